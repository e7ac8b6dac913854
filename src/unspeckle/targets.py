"""Target domains for training, made from scans by the classical methods."""

import hashlib
import json
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from scipy import ndimage

from unspeckle.core.errors import FileError, InputError, UnspeckleError
from unspeckle.core.files import atomic
from unspeckle.core.options import Range, checked, choose
from unspeckle.core.scan import SCALES, TASKS, Scale, Scan, Task
from unspeckle.core.threads import thread_count, thread_pool
from unspeckle.display.colour import luminance
from unspeckle.display.scales import as_bytes, fit_window
from unspeckle.io import read, stream, write
from unspeckle.io.formats import format_named, suffix_of
from unspeckle.io.grey import folder_scans
from unspeckle.restore import restore

# The subfolders that training reads: the inputs, and each task's answers or target domain.
INPUTS = "noisy"
ANSWERS: dict[Task, str] = {
    "despeckle": "clean",
    "deconvolve": "deconvolved",
    "both": "deconvolved_clean",
}
RECORD = "targets.json"
VERSION = 1

Zoom = Annotated[float, Range(1 / 16, 16)]


class Outcome(NamedTuple):
    made: int
    kept: int
    """Scans whose targets were already up to date."""
    failures: list[str]


def make_targets(
    folder: Path,
    output: Path,
    *,
    scale: Scale = "display",
    tasks: Sequence[Task] = (),
    zoom: tuple[float, float] = (1, 1),
    progress: Callable[[int], None] = lambda total: None,
) -> Outcome:
    """Write each scan's picture and its targets as 8-bit TIFF, without the scan's metadata.

    Parameters
    ----------
    scale : what the scans' values measure. Only RF and IQ can be deconvolved.
    tasks : if empty, all that the scale allows.
    zoom : (depth, lateral) factors by which pictures are resampled, before despeckling.
    progress : called with the number of scans, as each is finished.

    Notes
    -----
    ``RECORD`` holds a digest of each finished scan and its settings. Any other is made afresh.
    """
    choose("scale", scale, SCALES)
    zoom = checked("zoom", zoom, tuple[Zoom, Zoom])
    possible = TASKS if scale in ("rf", "iq") else TASKS[:1]
    for task in tasks:
        choose("task", task, TASKS)
        if task not in possible:
            raise InputError(f"task {task} needs RF or IQ; give those, with --scale rf or iq.")
    wanted = tuple(dict.fromkeys(tasks)) or possible
    sources, record = _sources(folder, output), _read_record(output)

    def update(name: str) -> str | None:
        """The scan's new digest, or None if its targets are current."""
        digest = _digest(sources[name], [scale, zoom])
        paths = {sub: output / sub / name for sub in (INPUTS, *ANSWERS.values())}
        current = record.get(name) == digest and paths[INPUTS].exists()
        missing = [task for task in wanted if not (current and paths[ANSWERS[task]].exists())]
        if not missing:
            return None
        pictures = _pictures(sources[name], scale, missing, zoom)
        for path in () if current else paths.values():
            path.unlink(missing_ok=True)  # none may outlive the scan that it was made from
        for subfolder, frames in pictures.items():
            write(Scan(frames), paths[subfolder], overwrite=True)
        return digest

    _write_record(output, record)
    made, failures = 0, []
    threads = thread_pool(min(thread_count(), len(sources)))
    try:
        jobs = {threads.submit(update, name): name for name in sources}
        for job in as_completed(jobs):
            try:
                if digest := job.result():
                    record[jobs[job]], made = digest, made + 1
                    _write_record(output, record)
            except UnspeckleError as error:
                failures.append(str(error))
            progress(len(sources))
    finally:
        threads.shutdown(cancel_futures=True)
    return Outcome(made, len(sources) - made - len(failures), sorted(failures))


def _pictures(
    path: Path, scale: Scale, tasks: Sequence[Task], zoom: tuple[float, float]
) -> dict[str, np.ndarray]:
    """uint8 (frames, depth, lateral), by subfolder."""
    scan = read(path)

    def resampled(frames: np.ndarray) -> np.ndarray:
        if zoom == (1, 1):
            return frames
        zoomed = ndimage.zoom(frames / np.float32(255), (1, *zoom), mode="mirror")
        if not zoomed.size:
            raise InputError("nothing is left of it; raise --zoom.")
        return as_bytes(zoomed)

    def despeckled(frames: np.ndarray) -> np.ndarray:
        tissue = scan.tissue if zoom == (1, 1) else None
        return restore(Scan(frames, tissue=tissue), method="nllr").frames

    def b_mode(strength: float) -> np.ndarray:
        shown = restore(scan, scale=scale, method="joint-sparse", strength=strength)
        return resampled(shown.frames)

    try:
        if scale in ("rf", "iq"):
            pictures = {INPUTS: b_mode(0)}
        else:
            window = fit_window(scan.frames, scale)
            scan = replace(scan, frames=luminance(scan.frames)) if scan.frames.ndim == 4 else scan
            pictures = {INPUTS: resampled(as_bytes(np.nan_to_num(window.to_display(scan.frames))))}
        if "despeckle" in tasks:
            pictures[ANSWERS["despeckle"]] = despeckled(pictures[INPUTS])
        if "deconvolve" in tasks or "both" in tasks:
            sharp = b_mode(1)
            pictures |= {ANSWERS["deconvolve"]: sharp} if "deconvolve" in tasks else {}
            pictures |= {ANSWERS["both"]: despeckled(sharp)} if "both" in tasks else {}
    except InputError as error:
        raise FileError(f"{path}: {error}") from error
    return pictures


def _sources(folder: Path, output: Path) -> dict[str, Path]:
    """The scans, by the name that their targets get."""
    inner, outer = sorted((folder.resolve(), output.resolve()), reverse=True)
    if inner.is_relative_to(outer):
        raise FileError(f"one of {folder} and {output} holds the other; choose another -o.")
    sources: dict[str, Path] = {}
    for path in folder_scans(folder):
        # A DICOM file may be named by its UID, whose last part is no suffix.
        suffix = suffix_of(path) if format_named(path) else ""
        name = path.relative_to(folder).as_posix().removesuffix(suffix) + ".tif"
        if sources.setdefault(name, path) != path:
            raise FileError(f"{sources[name]} and {path} would both be {name}; rename one.")
    return sources


def _digest(path: Path, settings: list[object]) -> str:
    digest = hashlib.sha256()
    for part in stream(path).files:
        with part.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    digest.update(json.dumps(settings).encode())
    return digest.hexdigest()


def _read_record(output: Path) -> dict[str, str]:
    path = output / RECORD
    if not path.exists():
        if output.is_file() or any(output.glob("[!.]*")):
            raise FileError(f"{output} is in use, and not for targets; choose another -o.")
        return {}
    try:
        table = json.loads(path.read_bytes())
        if table["version"] != VERSION:
            raise FileError(f"{path} has version {table['version']}; upgrade unspeckle.")
        return dict(table["scans"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise FileError(f"{path} is damaged; choose another -o.") from error


def _write_record(output: Path, record: dict[str, str]) -> None:
    with atomic(output / RECORD) as partial:
        partial.write_text(json.dumps({"version": VERSION, "scans": record}, indent=1))
