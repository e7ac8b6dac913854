"""Blind deconvolution of beamformed RF and IQ echoes."""
