"""DICOM. What is written is a derived object: new identity, same patient, study and calibration."""

from unspeckle.io.dicom.reader import read
from unspeckle.io.dicom.writer import write

__all__ = ["read", "write"]
