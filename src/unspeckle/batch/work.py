"""The work on one file, which is the same here and on a cluster's workers."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from itertools import groupby
from threading import Event
from typing import Any, Literal, NamedTuple

from unspeckle.batch.planning import Job
from unspeckle.batch.receipts import stamp, work_behind, write_receipt
from unspeckle.core.errors import FileError, InputError, UnspeckleError
from unspeckle.core.files import refuse_existing, remove_partials
from unspeckle.core.options import Device
from unspeckle.core.threads import in_threads
from unspeckle.io.access import brief, quiet, stream, written
from unspeckle.io.formats import NoImageError
from unspeckle.methods import Engine, engine
from unspeckle.restore import restore

Progress = Callable[[int, int], None]
"""Gets the number of frames just finished, and their total."""

_SMALL_BYTES = 2**20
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


def run_all(
    jobs: Sequence[Job],
    request: Request,
    *,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Iterator[Outcome]:
    """Each job's outcome as it comes, from this process or from a Dask ``scheduler``."""
    # A wrong choice fails once, and not for every file. A cluster's GPUs are not on this machine.
    replace(request, device="cpu" if scheduler else request.device).engine()
    if scheduler:
        from unspeckle.batch.cluster import run_on

        outcomes = run_on(scheduler, jobs, request)
    else:
        outcomes = _run_here(jobs, request, progress)
    finished = []
    for outcome in outcomes:
        finished += [outcome.job.target] if outcome.status in ("restored", "already done") else []
        yield outcome
    remove_partials(finished)


def _run_here(
    jobs: Sequence[Job], request: Request, progress: Progress | None
) -> Iterator[Outcome]:
    """Small files go side by side, since much of their time is spent outside the method."""
    stopped = Event()

    def watch(done: int, total: int) -> None:
        if stopped.is_set():
            raise KeyboardInterrupt

    def small(job: Job) -> bool:
        return job.source.is_file() and job.source.stat().st_size < _SMALL_BYTES

    with quiet():  # threads that each quieten warnings would restore each other's settings
        for together, group in groupby(jobs, small):
            batch = list(group)
            if not together or len(batch) < 8:
                yield from (run(job, request, progress) for job in batch)
                continue
            stopped.clear()
            yield from in_threads(lambda job: run(job, request, watch), batch, 4, stopped)


def _run(job: Job, request: Request, progress: Progress) -> Outcome:
    work = _work(job, request)
    if job.resumable and (earlier := work_behind(job.target)):
        if earlier == work:
            return Outcome(job, "already done")
        if not request.overwrite:
            cause = "another input" if earlier["input"] != work["input"] else "other settings"
            raise FileError(f"{job.target} was made from {cause}; add --overwrite, or change -o.")
    refuse_existing(job.target, overwrite=request.overwrite)
    scan = stream(job.source, **request.layout)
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
        if job.resumable:
            write_receipt(job.target, finished, work)
    return Outcome(job, "restored")


def _work(job: Job, request: Request) -> dict[str, Any]:
    """All that decides an output's pixels, as JSON would give it back."""
    chosen = request.engine()
    settings = {**request.settings, **request.layout, "options": request.options}
    settings |= {"method": chosen.name, "task": chosen.task, "model": chosen.model_hash}
    work = {
        "release": _RELEASE,
        "input": [job.source.name, *stamp(job.source)],
        "settings": {name: value for name, value in settings.items() if value is not None},
    }
    return json.loads(json.dumps(work, default=str))
