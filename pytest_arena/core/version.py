"""The release's number. Asking importlib.metadata for it would add 8 ms to every run."""

VERSION = "0.3.0"
