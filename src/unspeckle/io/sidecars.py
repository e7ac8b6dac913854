"""Headers whose pixels are in a second file."""

import os
from pathlib import Path

from unspeckle.core.errors import InputError


def sidecar(header: Path, name: str) -> Path:
    """The file that a header names. One from elsewhere would be copied into the output."""
    path = Path(os.path.normpath(header.parent / name))
    if not path.is_relative_to(os.path.normpath(header.parent)):
        raise InputError(f"its pixels are outside its folder, in {name}; put them beside it.")
    if not path.is_file():
        raise InputError(f"its pixels are in {name}, which is not one file beside it; add that.")
    return path
