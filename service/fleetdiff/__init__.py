"""Finds the real differences between environments that are meant to be identical."""

__version__ = "0.2.0"
__path__.append(f"{__path__[0]}/compat")
