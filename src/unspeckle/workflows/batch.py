"""The work on one file, which is the same here and on a cluster's workers."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, Literal, NamedTuple

from unspeckle.core.errors import FileError, InputError, UnspeckleError
from unspeckle.core.scan import Scan
from unspeckle.core.settings import Device
from unspeckle.io.access import brief, quiet, stream, written
from unspeckle.io.formats import NoImageError
from unspeckle.io.outputs import refuse_existing
from unspeckle.pipeline.methods import Engine, engine
from unspeckle.pipeline.restoring import restore
from unspeckle.workflows.planning import Job
from unspeckle.workflows.resuming import fingerprint, work_behind, write_receipt

Progress = Callable[[int, int], None]
"""Gets the number of frames just finished, and their total."""

_RELEASE = version("unspeckle")


@dataclass(frozen=True)
class Request:
    """What to do with every file."""

    settings: dict[str, Any] = field(default_factory=dict)
    """The named arguments of ``restore``."""
    options: dict[str, Any] = field(default_factory=dict)
    """The method's own."""
    layout: dict[str, Any] = field(default_factory=dict)
    """The arguments of ``read``."""
    overwrite: bool = False
    device: Device = "auto"

    def engine(self) -> Engine:
        method, model, task, modality = map(
            self.settings.get, ("method", "model", "task", "modality")
        )
        return engine(method, model, task, modality, self.options, self.device)


class Outcome(NamedTuple):
    job: Job
    status: Literal["restored", "already done", "left out", "failed"]
    message: str = ""


def run(job: Job, request: Request, progress: Progress | None = None) -> Outcome:
    """Restore one file. A failure is an outcome, so that it does not stop the others."""
    try:
        with quiet():
            return _run(job, request, progress or (lambda done, total: None))
    except NoImageError as error:
        return Outcome(job, "left out" if job.found else "failed", str(error))
    except InputError as error:
        return Outcome(job, "failed", f"{job.source}: {error}")
    except UnspeckleError as error:
        return Outcome(job, "failed", str(error))
    except Exception as error:
        return Outcome(job, "failed", f"{job.source} could not be restored: {brief(error)}.")


def _run(job: Job, request: Request, progress: Progress) -> Outcome:
    scan = stream(job.source, **request.layout)
    work = _work(scan, request) if job.resumable else None
    if work and (earlier := work_behind(job.target)):
        if earlier == work:
            return Outcome(job, "already done")
        if not request.overwrite:
            cause = "another input" if earlier["input"] != work["input"] else "other settings"
            raise FileError(f"{job.target} was made from {cause}; add --overwrite, or change -o.")
    refuse_existing(job.target, overwrite=request.overwrite)
    if job.found and scan.other_modality and not request.settings.get("modality"):
        raise NoImageError(
            f"{job.source} is of modality {scan.other_modality}; give --modality to restore it."
        )
    total = len(scan.frames)
    restored = restore(
        scan,
        device=request.device,
        progress=lambda done: progress(done, total),
        **request.settings,
        **request.options,
    )
    with written(restored, job.target, overwrite=request.overwrite) as finished:
        if work:
            write_receipt(job.target, finished, work)
    return Outcome(job, "restored")


def _work(scan: Scan, request: Request) -> dict[str, Any]:
    """All that decides an output's pixels, as JSON would give it back."""
    chosen = request.engine()
    settings = {**request.settings, **request.layout, "options": request.options}
    settings |= {"method": chosen.name, "task": chosen.task, "model": chosen.model_hash}
    work = {
        "release": _RELEASE,
        "input": [fingerprint(path) for path in scan.files],
        "settings": {name: value for name, value in settings.items() if value is not None},
    }
    return json.loads(json.dumps(work, default=str))
