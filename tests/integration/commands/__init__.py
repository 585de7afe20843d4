"""The command line itself, and `check`."""
