"""One numeric array out of a NumPy, MATLAB or HDF5 file."""

from pathlib import Path

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.io.variables import read_variables


def read_array(path: Path, variable: str | None) -> np.ndarray:
    """The array called ``variable``, or the only large one, as ``read_variables`` finds it."""
    with path.open("rb") as file:
        if file.read(6) != b"\x93NUMPY":
            return read_variables(path, variable, "set variable in the acquisition file")[1]
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.dtype.kind not in "iufc":
        raise InputError(f"it holds {array.dtype}, not numbers; save a plain numeric array.")
    return array
