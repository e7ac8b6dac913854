"""Remove speckle and blur from ultrasound and OCT scans."""

from unspeckle.core.errors import (
    FileError,
    InputError,
    MissingExtraError,
    ModelError,
    TrainingError,
    UnspeckleError,
)
from unspeckle.core.scan import Scan
from unspeckle.io import read, stream, write
from unspeckle.pipeline.restoring import restore

__all__ = [
    "FileError",
    "InputError",
    "MissingExtraError",
    "ModelError",
    "Scan",
    "TrainingError",
    "UnspeckleError",
    "read",
    "restore",
    "stream",
    "write",
]
