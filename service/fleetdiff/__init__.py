"""Finds the real differences between environments that are meant to be identical."""

__version__ = "0.1.0"
