"""One numeric array out of a NumPy, MATLAB or HDF5 file."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from unspeckle.core.errors import InputError, needs_extra


def read_array(path: Path, variable: str | None) -> np.ndarray:
    """The array called ``variable``, or the only large one, with axes as its writer saw them.

    Fields and groups are separated by ``/``. The arrays that match a name with ``*`` are stacked
    along a new first axis, in the order of the numbers in their names.
    """
    with path.open("rb") as file:
        header = file.read(10)
    if header.startswith(b"\x93NUMPY"):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        if array.dtype.kind not in "iufc":
            raise InputError(f"it holds {array.dtype}, not numbers; save a plain numeric array.")
        return array
    if header != b"MATLAB 7.3" and path.suffix.lower() == ".mat" and header[1:4] != b"HDF":
        from scipy.io import loadmat

        return _select(dict(_matlab_arrays(loadmat(path, struct_as_record=False))), variable)
    with needs_extra("formats", f"Reading {path}"):
        import h5py

    with h5py.File(path, "r") as file:
        arrays: dict[str, Any] = {}
        file.visititems(lambda name, item: arrays.update({name: item} if _numeric(item) else {}))
        # MATLAB stores its axes in reverse.
        return _select(arrays, variable, reverse=header == b"MATLAB 7.3")


def _numeric(item: Any) -> bool:
    if not hasattr(item, "dtype"):
        return False
    return item.dtype.kind in "iufc" or item.dtype.names == ("real", "imag")


def _matlab_arrays(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Flatten structures, and number the entries of cell and structure arrays from 1."""
    for name, value in fields.items():
        if hasattr(value, "_fieldnames"):
            yield from _matlab_arrays(vars(value), f"{prefix}{name}/")
        elif isinstance(value, np.ndarray) and _numeric(value):
            yield prefix + name, value
        elif isinstance(value, np.ndarray) and value.dtype == object:
            entries = {
                name if value.size == 1 else f"{name}/{number}": entry
                for number, entry in enumerate(value.ravel("F"), 1)
            }
            yield from _matlab_arrays(entries, prefix)


def _select(arrays: Mapping[str, Any], variable: str | None, reverse: bool = False) -> np.ndarray:
    # Complex data is also kept as a group of two arrays, real and imag.
    pairs = {
        name.removesuffix("/real")
        for name in arrays
        if name.endswith("/real") and name.removesuffix("real") + "imag" in arrays
    }
    shapes = {name: arrays[f"{name}/real"].shape for name in pairs} | {
        name: array.shape for name, array in arrays.items() if name.rpartition("/")[0] not in pairs
    }
    names = sorted(shapes, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))
    large = [name for name in names if sum(side >= 8 for side in shapes[name] or ()) >= 2]
    found = large if variable is None else [n for n in names if fnmatchcase(n, variable.strip("/"))]
    if not found or (variable is None and len(found) > 1):
        cause = "no single array stands out" if variable is None else f"{variable!r} is not in it"
        if not large:
            raise InputError("it holds no array of samples by channels; choose another file.")
        listed = ", ".join(large[:6]) + (" and more" if len(large) > 6 else "")
        raise InputError(f"{cause}; set variable in the acquisition file (it holds {listed}).")
    if len({shapes[name] for name in found}) > 1:
        raise InputError(f"the arrays that match {variable!r} differ in shape; narrow the name.")

    def load(name: str) -> np.ndarray:
        if name in pairs:
            array = arrays[f"{name}/real"][()] + np.complex64(1j) * arrays[f"{name}/imag"][()]
        else:
            array = np.asarray(arrays[name])
        if array.dtype.names:
            array = array["real"] + np.complex64(1j) * array["imag"]
        return array.T if reverse else array

    return np.stack([load(name) for name in found]) if "*" in (variable or "") else load(found[0])
