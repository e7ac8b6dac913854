"""Units as files spell them, and what to write where a scan has none."""

METRES = {
    **dict.fromkeys(("um", "µm", "μm", "\\u00B5m", "micron", "microns"), 1e-6),
    "nm": 1e-9,
    "mm": 1e-3,
    "cm": 1e-2,
    "m": 1.0,
}


DEFAULT_RATE = 25
"""Frames a second, for formats that must have a frame rate."""
