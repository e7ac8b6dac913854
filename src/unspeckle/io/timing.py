"""What formats that must have a frame rate use for frames that have none."""

DEFAULT_RATE = 25
