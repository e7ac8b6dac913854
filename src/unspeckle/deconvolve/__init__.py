"""Blind deconvolution of beamformed RF and IQ echoes."""

from unspeckle.deconvolve.joint_sparse import joint_sparse

__all__ = ["joint_sparse"]
