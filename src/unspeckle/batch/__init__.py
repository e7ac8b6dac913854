"""Restoring files: which output each input gets, and the work on each, here or on a cluster."""

from unspeckle.batch.planning import Job, plan
from unspeckle.batch.scheduling import run_all
from unspeckle.batch.work import Outcome, Request, run

__all__ = ["Job", "Outcome", "Request", "plan", "run", "run_all"]
