"""Scans in and out of files: one module per format, and one table of them."""

from unspeckle.io.access import read, stream, write
from unspeckle.io.folders import scans_in

__all__ = ["read", "scans_in", "stream", "write"]
