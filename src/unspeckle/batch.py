"""Restoring files: which output each input gets, and the work on one of them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from unspeckle.core.errors import FileError, InputError
from unspeckle.core.files import refuse_existing
from unspeckle.io import read, scans_in, write
from unspeckle.io.formats import format_named, output_format
from unspeckle.restore import restore

MARK = "_unspeckled"


class Job(NamedTuple):
    source: Path
    target: Path


def plan(inputs: Sequence[Path], output: Path | None) -> list[Job]:
    """Pair every scan with its output, or refuse before any work is done.

    Without ``output``, each goes beside its input with ``MARK`` added to its name. With a
    folder, names are kept and input folders mirrored.
    """
    named = output is not None and not output.is_dir() and bool(output.suffix)
    jobs = []
    for given in dict.fromkeys(inputs):
        if not given.exists():
            raise FileError(f"{given} does not exist; check the path.")
        if output and named and len(inputs) == 1 and not given.is_dir():
            output_format(output, given)
            jobs.append(Job(given, output))
            continue
        if output and named and format_named(output):
            raise InputError(f"{output} is one file, for several scans; give a folder with -o.")
        for source in _scans(given, output) if given.is_dir() else [given]:
            name = source.relative_to(given) if given.is_dir() else Path(source.name)
            if given.is_dir() and len(inputs) > 1:
                name = given.resolve().name / name
            jobs.append(Job(source, output / name if output else _marked(source)))
    _refuse_clashes(jobs)
    return jobs


def run(
    job: Job, *, overwrite: bool, progress: Callable[[int, int], None], **settings: Any
) -> None:
    """Restore one file. ``progress`` gets the frames just finished and their total."""
    refuse_existing(job.target, overwrite=overwrite)
    scan = read(job.source)
    try:
        restored = restore(scan, progress=lambda done: progress(done, len(scan.frames)), **settings)
    except InputError as error:
        raise FileError(f"{job.source}: {error}") from error
    write(restored, job.target, overwrite=overwrite)


def _scans(folder: Path, output: Path | None) -> list[Path]:
    """A folder's scans, without earlier outputs."""
    outputs = output.resolve() if output else None
    if outputs and folder.resolve().is_relative_to(outputs):
        outputs = None
    scans = [
        path
        for path in scans_in(folder)
        if MARK not in path.name and not (outputs and path.resolve().is_relative_to(outputs))
    ]
    if not scans:
        raise FileError(f"{folder} holds no scans to restore; check the path.")
    return scans


def _marked(source: Path) -> Path:
    suffix = source.suffix
    return source.with_name(f"{source.name.removesuffix(suffix)}{MARK}{suffix}")


def _refuse_clashes(jobs: list[Job]) -> None:
    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    sources = {identity(job.source) for job in jobs}
    claimed: dict[Path, Path] = {}
    for source, target in jobs:
        if target.exists() and identity(target) in sources:
            raise FileError(f"{target} is an input, which is never overwritten; change -o.")
        other = claimed.setdefault(target.resolve(), source)
        if other != source:
            raise FileError(f"{other} and {source} would both be {target}; give their folders.")
