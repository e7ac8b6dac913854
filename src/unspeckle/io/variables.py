"""The numeric arrays inside MATLAB, HDF5 and NPZ files, by name."""

import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from unspeckle.core.errors import InputError, needs_extra
from unspeckle.io.limits import check_memory
from unspeckle.io.npy import read_header

Kind = Literal["NPZ", "MATLAB 5", "MATLAB 7.3", "HDF5"]


@dataclass(frozen=True)
class Variable:
    shape: tuple[int, ...]
    """Axes are in the order that the writing program used."""
    itemsize: int
    load: Callable[[], np.ndarray]


def kind_of(path: Path) -> Kind:
    with path.open("rb") as file:
        header = file.read(10)
    if header.startswith(b"PK"):
        return "NPZ"
    if header == b"MATLAB 7.3":
        return "MATLAB 7.3"
    old = header.startswith(b"MATLAB") or (path.suffix.lower() == ".mat" and header[1:4] != b"HDF")
    return "MATLAB 5" if old else "HDF5"


def read_variables(path: Path, pattern: str | None, remedy: str) -> tuple[list[str], np.ndarray]:
    """The names and values of the array called ``pattern``, or of the only large one.

    Fields and groups are separated by ``/``. The arrays that match a name with ``*`` are stacked
    along a new first axis, in the order of the numbers in their names. ``remedy`` tells the user
    how to choose one.
    """
    with _opened(path) as stored:
        variables = _paired(stored)
        names = sorted(variables, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))
        large = [name for name in names if sum(side >= 8 for side in variables[name].shape) >= 2]
        if pattern is None:
            found = large
        else:
            wanted = pattern.strip("/")
            found = [wanted] if wanted in names else [n for n in names if fnmatchcase(n, wanted)]
        if not found and not large:
            raise InputError("it holds no numeric array of 8 x 8 or more; choose another file.")
        if not found or (pattern is None and len(found) > 1):
            cause = "no single array stands out" if found else f"{pattern!r} is not in it"
            listed = ", ".join(large[:6]) + (" and more" if len(large) > 6 else "")
            raise InputError(f"{cause}; {remedy} (it holds {listed}).")
        first = variables[found[0]]
        if any(variables[name].shape != first.shape for name in found):
            raise InputError(f"the arrays that match {pattern!r} differ in shape; narrow the name.")
        check_memory((len(found), *first.shape), first.itemsize)
        if len(found) > 1 or "*" in (pattern or ""):
            return found, np.stack([variables[name].load() for name in found])
        return found, first.load()


def open_hdf5(path: Path, mode: str) -> Any:
    with needs_extra("formats", "HDF5"):
        import h5py

    return h5py.File(path, mode, locking=False)  # shared storage often has no locks


def load_matlab(file: Any) -> dict[str, Any]:
    """The variables of an old MATLAB file, each of the class that MATLAB would give it."""
    from scipy.io import loadmat

    # MATLAB packs doubles into the smallest type that holds them. SciPy can undo that, but then
    # drops imaginary parts.
    fields = loadmat(file, struct_as_record=False, appendmat=False)
    if any(array.dtype.kind == "c" for _, array in matlab_arrays(fields)):
        return fields
    file.seek(0)
    return loadmat(file, struct_as_record=False, appendmat=False, mat_dtype=True)


def matlab_arrays(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Flatten structures, and number the entries of cell and structure arrays from 1."""
    for name, value in fields.items():
        if hasattr(value, "_fieldnames"):
            yield from matlab_arrays(vars(value), f"{prefix}{name}/")
        elif isinstance(value, np.ndarray) and _numeric(value.dtype):
            yield prefix + name, value
        elif isinstance(value, np.ndarray) and value.dtype == object:
            entries = {
                name if value.size == 1 else f"{name}/{number}": entry
                for number, entry in enumerate(value.ravel("F"), 1)
            }
            yield from matlab_arrays(entries, prefix)


def _numeric(dtype: np.dtype) -> bool:
    return dtype.kind in "iufc" or dtype.names == ("real", "imag")


@contextmanager
def _opened(path: Path) -> Iterator[dict[str, Variable]]:
    kind, variables = kind_of(path), {}
    if kind == "MATLAB 5":
        with path.open("rb") as file:
            arrays = matlab_arrays(load_matlab(file))
        yield {name: Variable(array.shape, array.itemsize, array.view) for name, array in arrays}
    elif kind == "NPZ":
        with zipfile.ZipFile(path) as archive, np.load(path, allow_pickle=False) as loaded:
            for member in (name for name in archive.namelist() if name.endswith(".npy")):
                with archive.open(member) as stream:
                    shape, _, dtype = read_header(stream)
                if _numeric(dtype):
                    load = partial(loaded.__getitem__, member)
                    variables[member[:-4]] = Variable(shape, dtype.itemsize, load)
            yield variables
    else:
        step = -1 if kind == "MATLAB 7.3" else 1  # MATLAB stores its axes in reverse

        def values(item: Any) -> np.ndarray:
            array = np.asarray(item).transpose(range(item.ndim)[::step])
            return array["real"] + np.complex64(1j) * array["imag"] if array.dtype.names else array

        def note(name: str, item: Any) -> None:
            if getattr(item, "shape", None) and _numeric(item.dtype):
                load = partial(values, item)
                variables[name] = Variable(item.shape[::step], item.dtype.itemsize, load)

        with open_hdf5(path, "r") as file:
            file.visititems(note)
            yield variables


def _paired(variables: dict[str, Variable]) -> dict[str, Variable]:
    """Complex data is also kept as a group of two arrays, real and imag."""

    def joined(real: Variable, imag: Variable) -> np.ndarray:
        return real.load() + np.complex64(1j) * imag.load()

    for name in [name.removesuffix("/real") for name in variables if name.endswith("/real")]:
        if f"{name}/imag" in variables:
            real, imag = variables.pop(f"{name}/real"), variables.pop(f"{name}/imag")
            variables[name] = Variable(real.shape, 2 * real.itemsize, partial(joined, real, imag))
    return variables
