"""The trainer process. The only package that imports torch; nothing imports it."""
