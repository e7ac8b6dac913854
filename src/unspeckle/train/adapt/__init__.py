"""Fitting a model to one scanner, from its raw scans alone."""

from unspeckle.train.adapt.fitting import adapt
from unspeckle.train.adapt.verdict import Verdict

__all__ = ["Verdict", "adapt"]
