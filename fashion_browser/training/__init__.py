"""The trainer process, which imports torch and so never shares a process with the app."""
