"""Rules for the files that commands make from several inputs."""

from collections.abc import Iterable
from pathlib import Path

from unspeckle.core.errors import FileError
from unspeckle.core.files import refuse_existing

MARK = "_unspeckled"
"""Added to the name of a result that is saved beside its input."""


def check_output(target: Path, inputs: Iterable[Path | None], *, overwrite: bool) -> None:
    """Refuse, before any work, to replace an input at all or another file unasked."""
    if target.exists() and any(path and path.exists() and target.samefile(path) for path in inputs):
        raise FileError(f"{target} is an input, which is never overwritten; choose another name.")
    refuse_existing(target, overwrite=overwrite)


def printable(text: object) -> str:
    """Names and tags from files, with control characters and undecodable bytes spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
