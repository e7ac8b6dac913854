"""Which output each input gets."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from unspeckle.core.errors import FileError, InputError
from unspeckle.io.folders import scans_in
from unspeckle.io.formats import format_named, identify, output_format, suffix_of
from unspeckle.io.outputs import MARK
from unspeckle.workflows.resuming import work_behind


class Job(NamedTuple):
    source: Path
    target: Path
    resumable: bool = False
    """Leaves a receipt, by which a later run knows that it is finished."""
    found: bool = False
    """In a folder, and not named by the user."""


def plan(
    inputs: Sequence[Path],
    output: Path | None,
    *,
    suffix: str | None = None,
    raw: bool = False,
) -> list[Job]:
    """Pair every scan with its output, or refuse before any work is done.

    Without ``output``, each goes beside its input with ``MARK`` added to its name. With a
    folder, names are kept and input folders mirrored. ``suffix`` chooses the outputs' format, and
    ``raw`` takes raw binary files from folders too.
    """
    inputs = list({path.resolve(): path for path in inputs}.values())
    if suffix:
        suffix = "." + suffix.lstrip(".")
        output_format(Path(f"NAME{suffix}"), None)
    single = len(inputs) == 1 and not inputs[0].is_dir()
    if single and not inputs[0].exists():
        raise FileError(f"{inputs[0]} does not exist; check the path.")
    if output and not output.is_dir() and (output.exists() or output.suffix):
        if single and suffix in (None, suffix_of(output)):
            output_format(output, inputs[0])
            return _checked([Job(inputs[0], output)])
        if output.exists() or format_named(output):
            raise InputError(f"{output} is one file; give a folder with -o, or one scan alone.")

    names: dict[Path, Path] = {}
    for given, place in zip(inputs, _places(inputs), strict=True):
        for source in _scans(given, output, raw) if given.is_dir() else [given]:
            name = place / source.relative_to(given)
            names.setdefault(source, output / name if output else _marked(source))
    # A pattern such as *.png also matches what the last run made from it.
    earlier = set(names.values())
    names = {s: t for s, t in names.items() if not (s in earlier and s != t and _is_output(s))}

    targets = {source: _converted(source, target, suffix) for source, target in names.items()}
    uses, named = Counter(targets.values()), set(inputs)
    jobs = []
    for source, target in targets.items():
        if uses[target] > 1 and target != names[source]:  # a.vol and a.tif: the first is a.vol.tif
            target = target.with_name(names[source].name + suffix_of(target))
        jobs.append(Job(source, target, bool(output) or not single, source not in named))
    return _checked(jobs)


def _places(inputs: list[Path]) -> list[Path]:
    """Where each input goes under the output folder: by its name, or by enough of its path."""
    if len(inputs) == 1 and inputs[0].is_dir():
        return [Path()]
    paths = [Path(os.path.normpath(path.absolute())) for path in inputs]
    if len({path.name for path in paths}) == len(paths):
        return [Path(path.name) for path in paths]
    common = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(common) for path in paths]


def _is_output(path: Path) -> bool:
    """Whether ``restore`` wrote it. Only the receipts of other commands have a "command"."""
    work = work_behind(path)
    return MARK in path.name or (work is not None and "command" not in work)


def _scans(folder: Path, output: Path | None, raw: bool) -> list[Path]:
    """A folder's scans, without earlier outputs unless those are all that it holds."""
    scans = scans_in(folder, raw=raw)
    if output and not folder.resolve().is_relative_to(outputs := output.resolve()):
        scans = [path for path in scans if not path.parent.resolve().is_relative_to(outputs)]
    scans = [path for path in scans if not _is_output(path)] or (scans if output else [])
    if not scans:
        raise FileError(f"{folder} holds no scans to restore; check the path.")
    return scans


def _marked(source: Path) -> Path:
    suffix = suffix_of(source)
    return source.with_name(f"{source.name.removesuffix(suffix)}{MARK}{suffix}")


def _converted(source: Path, target: Path, suffix: str | None) -> Path:
    """``target``, with the suffix of the format that it will be written in."""
    named = format_named(source)
    with suppress(FileError):  # reported when the file is read
        if not suffix and (format := identify(source)):
            misnamed = named and named.module != format.module
            suffix = format.saved_as or (format.suffixes[0] if misnamed else None)
    if not suffix:
        return target
    return target.with_name(target.name.removesuffix(suffix_of(target) if named else "") + suffix)


def _checked(jobs: list[Job]) -> list[Job]:
    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    sources = {identity(job.source) for job in jobs if job.source.exists()}
    claimed: dict[Path, Path] = {}
    for source, target, *_ in jobs:
        if target.exists() and identity(target) in sources:
            raise FileError(f"{target} is an input, which is never overwritten; change -o.")
        other = claimed.setdefault(target.resolve(), source)
        if other != source:
            raise FileError(f"{other} and {source} would both be {target}; restore them apart.")
    return jobs
