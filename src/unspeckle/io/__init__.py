"""Scans in and out of files: one module per format, and one table of them."""

from unspeckle.io.formats import read, scans_in, write

__all__ = ["read", "scans_in", "write"]
