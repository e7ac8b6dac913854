"""The record by which a rerun knows finished work: one small file for each output.

A receipt is written just before its output takes its name, and describes that very file. So
whenever a run is killed, an output under its final name has one.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from unspeckle.io.outputs import atomic

RECEIPTS = ".unspeckle"
VERSION = 1
_SAMPLE = 2**16


def _place(target: Path) -> Path:
    return target.parent / RECEIPTS / target.name


def stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def fingerprint(path: Path) -> list[object]:
    """An input's identity. Files from one archive may share name, size and time, but not bytes."""
    return [path.name, *stamp(path), _sample(path)]


def _sample(path: Path) -> str:
    """A digest of about a megabyte from all over the file, so that a rerun need not read it all."""
    size, digest = path.stat().st_size, hashlib.sha256()
    with path.open("rb") as file:
        for start in range(0, size, max(size // 16, _SAMPLE)):
            file.seek(start)
            digest.update(file.read(_SAMPLE))
    return f"{size}:{digest.hexdigest()}"


def write_receipt(target: Path, finished: Path, work: dict[str, Any]) -> None:
    """``finished`` is about to be renamed to ``target``; ``work`` is how it was made."""
    receipt = {"version": VERSION, "output": stamp(finished), "sample": _sample(finished)}
    with atomic(_place(target)) as partial:
        partial.write_text(json.dumps(receipt | {"work": work}))


def work_behind(target: Path) -> dict[str, Any] | None:
    """How ``target`` was made, if we made it and it is unchanged, though perhaps copied."""
    try:
        receipt = json.loads(_place(target).read_bytes())
        same = receipt["output"] == stamp(target) or receipt["sample"] == _sample(target)
        return receipt["work"] if same and receipt["version"] == VERSION else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
