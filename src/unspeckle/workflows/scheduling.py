"""Where each file's work is done: in turn, side by side, or on a cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from threading import Event

from unspeckle.core.threads import in_threads
from unspeckle.io.access import quiet
from unspeckle.io.outputs import remove_partials
from unspeckle.workflows.batch import Outcome, Progress, Request, run
from unspeckle.workflows.planning import Job

_SMALL_BYTES = 2**20
_FEWEST_TOGETHER = 8
# Beyond this, threads only wait for the interpreter lock.
_MOST_THREADS = 4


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
        from unspeckle.workflows.cluster import run_on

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
            if not together or len(batch) < _FEWEST_TOGETHER:
                yield from (run(job, request, progress) for job in batch)
                continue
            stopped.clear()
            yield from in_threads(
                lambda job: run(job, request, watch), batch, _MOST_THREADS, stopped
            )
