"""MATLAB, HDF5 and NPZ. An output is a copy of its source with the one array replaced."""

import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unspeckle.core.scan import Scan
from unspeckle.io.layout import Axes, Layout, fitting
from unspeckle.io.variables import (
    Kind,
    kind_of,
    load_matlab,
    matlab_arrays,
    open_hdf5,
    read_variables,
)

_NEW, _NOTE = "restored", "unspeckle"
_MATLAB_HEADER = 128


@dataclass(frozen=True)
class _Source:
    path: Path
    kind: Kind
    names: list[str]
    stacked: bool
    axes: Axes
    dtype: np.dtype


def read(path: Path, layout: Layout) -> Scan:
    names, array = read_variables(path, layout.variable, "choose one with variable (--variable)")
    kind, stacked = kind_of(path), len(names) > 1 or "*" in (layout.variable or "")
    order = layout.axes
    if order is None and kind.startswith("MATLAB") and array.ndim >= 2 + stacked:
        order = ("frames",) * stacked + _matlab_axes(array[0] if stacked else array)
    axes = Axes.of(array.shape, order)
    return Scan(
        axes.frames(array),
        source=_Source(path, kind, names, stacked, axes, array.dtype),
        facts={"format": kind, "variable": layout.variable or names[0], "stored": str(axes)},
    )


def _matlab_axes(array: np.ndarray) -> tuple[str, ...]:
    """MATLAB's own order. A third axis of 3 is RGB in a uint8 picture or a movie."""
    colour = array.shape[2:3] == (3,) and (array.dtype == np.uint8 or array.ndim == 4)
    return ("depth", "lateral", *["colour"] * colour, *["frames"] * (array.ndim - 2 - colour))


def write(scan: Scan, path: Path, format: str) -> None:
    frames = scan.frames
    source = scan.source if isinstance(scan.source, _Source) else None
    if source and not (source.kind.startswith(format) and source.axes.scan_shape == frames.shape):
        source = None
    axes = fitting(source.axes if source else None, frames)
    if format == "MATLAB" and not source and len(frames) > 1:
        axes = Axes((*axes.names[1:], "frames"), (*axes.shape[1:], len(frames)))
    array = axes.stored(frames)
    # A B-mode picture must not replace the RF or IQ variable that it was made from.
    if source and source.dtype == frames.dtype and frames.dtype.kind != "c":
        arrays = dict(zip(source.names, array if source.stacked else [array], strict=True))
    else:
        source, arrays = None, {_NEW: array}
    if format == "NPZ":
        _write_npz(path, source, arrays, scan.history)
    elif format == "HDF5" or (source and source.kind == "MATLAB 7.3"):
        _write_hdf5(path, source, arrays, scan.history)
    else:
        _write_matlab(path, source, arrays, scan.history)


def _write_npz(path: Path, source: _Source | None, arrays: dict, history: str) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.comment = history.encode()
        if source:  # as bytes, so that pickled members are never loaded
            with zipfile.ZipFile(source.path) as old:
                for member in old.namelist():
                    with archive.open(member, "w", force_zip64=True) as file:
                        if member.removesuffix(".npy") in arrays:
                            np.save(file, arrays[member.removesuffix(".npy")])
                        else:
                            shutil.copyfileobj(old.open(member), file)
        else:
            with archive.open(f"{_NEW}.npy", "w", force_zip64=True) as file:
                np.save(file, arrays[_NEW])


def _write_hdf5(path: Path, source: _Source | None, arrays: dict, history: str) -> None:
    if source:
        shutil.copyfile(source.path, path)
    with open_hdf5(path, "r+" if source else "w") as file:
        for name, array in arrays.items():
            values = array.T if source and source.kind == "MATLAB 7.3" else array
            old = file.get(name)
            # Writing through a dataset that is stored elsewhere would change the input.
            if old is not None and not (old.external or old.is_virtual):
                old[...] = values
            else:
                attributes = {} if old is None else dict(old.attrs)
                file.pop(name, None)
                file.create_dataset(name, data=values).attrs.update(attributes)
            file[name].attrs[_NOTE] = history


def _write_matlab(path: Path, source: _Source | None, arrays: dict, history: str) -> None:
    from scipy.io import matlab

    options = {"do_compression": True, "long_field_names": True}
    with path.open("wb") as file:
        matlab.savemat(file, {_NOTE: history} | ({} if source else arrays), **options)
        if not source:
            return
        with source.path.open("rb") as old:
            variables = matlab.varmats_from_mat(old)
        for name, part in variables:
            if any(name == wanted.partition("/")[0] for wanted in arrays):
                fields = {name: load_matlab(part)[name]}
                for leaf, array in matlab_arrays(fields):
                    array[...] = arrays.get(leaf, array)
                matlab.savemat(file, fields, **options)  # appends, past the start of a file
            elif name != _NOTE:  # as bytes, since SciPy cannot write every class
                file.write(part.getvalue()[_MATLAB_HEADER:])
