"""The settings files that users write."""

import tomllib
from pathlib import Path
from typing import Any

from unspeckle.core.errors import FileError


def read_toml(path: Path, version: int, *, implied: bool = False) -> dict[str, Any]:
    """A settings file of this version, less that key. If ``implied``, it may leave the key out."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise FileError(f"{path} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise FileError(f"{path} is not valid UTF-8 TOML: {error}.") from error
    stated = table.pop("version", version if implied else None)
    if stated is None:
        raise FileError(f"{path} has no version; put `version = {version}` on its first line.")
    if stated != version or not (implied or type(stated) is int):
        raise FileError(
            f"{path} has version {stated!r}, but this unspeckle reads version {version}; "
            "correct the number (it takes no quotes) or upgrade unspeckle."
        )
    return table
