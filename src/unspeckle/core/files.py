"""Writing that never leaves a partial file, and the settings files that users write."""

import hashlib
import os
import secrets
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from unspeckle.core.errors import FileError


def refuse_existing(path: Path, *, overwrite: bool) -> None:
    if not overwrite and path.exists():
        raise FileError(f"{path} already exists; choose another name, or ask to overwrite it.")


@contextmanager
def atomic(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a hidden path beside ``path``, which takes its name once the block succeeds."""
    refuse_existing(path, overwrite=overwrite)
    partial = path.parent / f"{_prefix(path)}-{secrets.token_hex(4)}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            refuse_existing(path, overwrite=overwrite)  # it may have appeared meanwhile
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"{path} cannot be written: {error.strerror or error}.") from error


def remove_partials(paths: Iterable[Path]) -> None:
    """Remove what killed attempts at writing ``paths`` left behind."""
    wanted = {(path.parent, _prefix(path)) for path in paths}
    for folder in {folder for folder, _ in wanted}:
        for partial in folder.glob(".unspeckle-*.partial"):
            if (folder, partial.name.rpartition("-")[0]) in wanted:
                partial.unlink(missing_ok=True)


def _prefix(path: Path) -> str:
    return f".unspeckle-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}"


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
    if stated != version:
        raise FileError(
            f"{path} has version {stated!r}, but this unspeckle reads version {version}; "
            "correct the number (it takes no quotes) or upgrade unspeckle."
        )
    return table
