"""The command line. `main.py` says which module holds each command."""
