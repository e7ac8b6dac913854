"""Clean references from repeated B-scans of one place."""

from unspeckle.averaging.repeats import Average, Repeat, average

__all__ = ["Average", "Repeat", "average"]
