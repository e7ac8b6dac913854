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
from unspeckle.core.scan import SCALES, TASKS, Scale, Scan, Task
from unspeckle.core.settings import Range, checked, choose
from unspeckle.core.threads import thread_count, thread_pool
from unspeckle.display.b_mode import as_b_mode
from unspeckle.display.colour import to_grey
from unspeckle.display.fitting import calibrate
from unspeckle.display.scales import as_bytes
from unspeckle.io import read, stream
from unspeckle.io.access import written
from unspeckle.io.folders import scans_by_stem
from unspeckle.pipeline.restoring import restore
from unspeckle.workflows.resuming import RECEIPTS, work_behind, write_receipt

# The subfolders that training reads: the inputs, and each task's answers or target domain.
INPUTS = "noisy"
ANSWERS: dict[Task, str] = {
    "despeckle": "clean",
    "deconvolve": "deconvolved",
    "both": "deconvolved_clean",
}

Zoom = Annotated[float, Range(1 / 16, 16)]


class TargetCounts(NamedTuple):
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
) -> TargetCounts:
    """Write each scan's picture and its targets as 8-bit TIFF, without the scan's metadata.

    Parameters
    ----------
    scale : what the scans' values measure. Only RF and IQ can be deconvolved.
    tasks : if empty, all that the scale allows.
    zoom : (depth, lateral) factors by which pictures are resampled, before despeckling.
    progress : called with the number of scans, as each is finished.

    Notes
    -----
    Each scan's picture has a receipt, with a digest of the scan and the settings. A scan with no
    matching receipt is made afresh.
    """
    choose("scale", scale, SCALES)
    zoom = checked("zoom", zoom, tuple[Zoom, Zoom])
    possible = TASKS if scale in ("rf", "iq") else TASKS[:1]
    for task in tasks:
        choose("task", task, TASKS)
        if task not in possible:
            raise InputError(f"task {task} needs RF or IQ; give those, with --scale rf or iq.")
    wanted = tuple(dict.fromkeys(tasks)) or possible
    sources = _sources(folder, output)
    _claim(output)

    def update(name: str) -> bool:
        """Whether anything had to be made."""
        work = _work(_digest(sources[name], [scale, zoom]))
        paths = {sub: output / sub / name for sub in (INPUTS, *ANSWERS.values())}
        current = work_behind(paths[INPUTS]) == work
        missing = [task for task in wanted if not (current and paths[ANSWERS[task]].exists())]
        if not missing:
            return False
        pictures = _pictures(sources[name], scale, missing, zoom)
        for path in () if current else paths.values():
            path.unlink(missing_ok=True)  # none may outlive the scan that it was made from
        for subfolder, frames in pictures.items():
            with written(Scan(frames), paths[subfolder], overwrite=True) as finished:
                if subfolder == INPUTS:
                    write_receipt(paths[INPUTS], finished, work)
        return True

    made, failures = 0, []
    threads = thread_pool(min(thread_count(), len(sources)))
    try:
        for job in as_completed([threads.submit(update, name) for name in sources]):
            try:
                made += job.result()
            except UnspeckleError as error:
                failures.append(str(error))
            progress(len(sources))
    finally:
        threads.shutdown(cancel_futures=True)
    return TargetCounts(made, len(sources) - made - len(failures), sorted(failures))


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

    try:
        if scale in ("rf", "iq"):
            pictures = {
                INPUTS: resampled(as_b_mode(replace(scan, scale=scale), "deconvolve").frames)
            }
        else:
            found = calibrate(replace(scan, scale=scale))
            grey = np.array([to_grey(frame, found.colours)[0] for frame in scan.frames])
            pictures = {INPUTS: resampled(as_bytes(np.nan_to_num(found.window.to_display(grey))))}
        if "despeckle" in tasks:
            pictures[ANSWERS["despeckle"]] = despeckled(pictures[INPUTS])
        if "deconvolve" in tasks or "both" in tasks:
            sharp = resampled(restore(scan, scale=scale, method="joint-sparse").frames)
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
    return {f"{stem.as_posix()}.tif": path for stem, path in scans_by_stem(folder).items()}


def _digest(path: Path, settings: list[object]) -> str:
    digest = hashlib.sha256()
    for part in stream(path).files:
        with part.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    digest.update(json.dumps(settings).encode())
    return digest.hexdigest()


def _work(digest: str) -> dict[str, str]:
    return {"command": "targets", "input": digest}


def _claim(output: Path) -> None:
    """Refuse a folder that holds anything else. Turn a version 1 ``targets.json`` into receipts."""
    record, receipts = output / "targets.json", output / INPUTS / RECEIPTS
    ours = record.exists() or receipts.is_dir()
    if not ours and (output.is_file() or any(output.glob("[!.]*"))):
        raise FileError(f"{output} is in use, and not for targets; choose another -o.")
    try:
        table = json.loads(
            record.read_bytes() if record.exists() else '{"version": 1, "scans": {}}'
        )
        if table["version"] != 1:
            raise FileError(f"{record} has version {table['version']}; upgrade unspeckle.")
        digests = {output / INPUTS / name: digest for name, digest in table["scans"].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise FileError(f"{record} is damaged; choose another -o.") from error
    try:
        receipts.mkdir(parents=True, exist_ok=True)
        for picture, digest in digests.items():
            if picture.exists():
                write_receipt(picture, picture, _work(digest))
        record.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"{output} cannot be written: {error.strerror}.") from error
