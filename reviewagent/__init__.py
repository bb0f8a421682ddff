"""Keeps a patch out of your files until tests and security scans pass and you approve it."""

__version__ = "0.1.0"
