"""Restoring files: which output each input gets, and the work on each, here or on a cluster."""

from unspeckle.batch.planning import Job, plan
from unspeckle.batch.work import Outcome, Request, run, run_all

__all__ = ["Job", "Outcome", "Request", "plan", "run", "run_all"]
