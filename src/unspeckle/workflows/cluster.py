"""Files on a Dask cluster. Only paths and settings travel; the workers share the storage."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from unspeckle.core.errors import InputError, needs_extra
from unspeckle.io.access import brief
from unspeckle.pipeline.methods import network_file
from unspeckle.workflows.batch import Outcome, Request, run
from unspeckle.workflows.planning import Job

with needs_extra("cluster", "--scheduler"):
    import distributed


def run_on(address: str, jobs: Sequence[Job], request: Request) -> Iterator[Outcome]:
    """Dask gives the files of a worker that dies to the others."""
    # A shipped network keeps its name, since each worker has its own copy.
    if (model := request.settings.get("model")) and network_file(model) == Path(model):
        request = replace(request, settings=request.settings | {"model": Path(model).absolute()})
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address} ({brief(error)}); check the address."
        ) from error
    with client:
        placed = [
            job._replace(source=job.source.absolute(), target=job.target.absolute()) for job in jobs
        ]
        futures = client.map(run, placed, request=request, pure=False)
        waiting = {future.key: job for future, job in zip(futures, jobs, strict=True)}
        for future in distributed.as_completed(futures, loop=client.loop):
            job = waiting[future.key]
            try:
                outcome = future.result()._replace(job=job)
            except Exception as error:  # it killed each worker in turn, or the scheduler has gone
                message = f"{job.source} failed on the cluster ({brief(error)}); run it again."
                outcome = Outcome(job, "failed", message)
            future.release()  # or Dask would do it again, should the worker with its result die
            yield outcome
