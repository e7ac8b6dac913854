"""The record by which a rerun knows finished work: one small file for each output.

A receipt is written just before its output takes its name, and describes that very file. So
whenever a run is killed, an output under its final name has one.
"""

import json
from pathlib import Path
from typing import Any

from unspeckle.core.files import atomic

FOLDER = ".unspeckle"
VERSION = 1


def _place(target: Path) -> Path:
    return target.parent / FOLDER / target.name


def stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def has_receipt(target: Path) -> bool:
    return _place(target).is_file()


def write_receipt(target: Path, finished: Path, work: dict[str, Any]) -> None:
    """``finished`` is about to be renamed to ``target``; ``work`` is how it was made."""
    with atomic(_place(target)) as partial:
        partial.write_text(
            json.dumps({"version": VERSION, "output": stamp(finished), "work": work})
        )


def work_behind(target: Path) -> dict[str, Any] | None:
    """How ``target`` was made, if we made it and it has not changed since."""
    try:
        receipt = json.loads(_place(target).read_bytes())
        same = receipt["version"] == VERSION and receipt["output"] == stamp(target)
        return receipt["work"] if same else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
