"""Fitting a model to one scanner, from its raw scans alone."""

from unspeckle.train.adapt.assessment import Assessment
from unspeckle.train.adapt.fitting import adapt

__all__ = ["Assessment", "adapt"]
