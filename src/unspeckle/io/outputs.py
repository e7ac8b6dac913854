"""Writing that never leaves a partial file, and never replaces an input."""

import hashlib
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from unspeckle.core.errors import FileError

MARK = "_unspeckled"
"""Added to the name of a result that is saved beside its input."""


def refuse_existing(path: Path, *, overwrite: bool) -> None:
    if not overwrite and path.exists():
        raise FileError(
            f"{path} already exists; choose another name, or overwrite it (--overwrite)."
        )


@contextmanager
def atomic(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a hidden path beside ``path``, which is renamed to it once the block succeeds."""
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


def check_output(target: Path, inputs: Iterable[Path | None], *, overwrite: bool) -> None:
    """Raise, before any work, if ``target`` is an input, or exists without ``overwrite``."""
    if target.exists() and any(path and path.exists() and target.samefile(path) for path in inputs):
        raise FileError(f"{target} is an input, which is never overwritten; choose another name.")
    refuse_existing(target, overwrite=overwrite)
