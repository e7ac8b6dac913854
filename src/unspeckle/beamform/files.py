"""Channel data and acquisition files. Only this module and ``uff`` open files."""

from pathlib import Path

import numpy as np

from unspeckle.beamform.acquisition import Acquisition
from unspeckle.beamform.geometry import Geometry
from unspeckle.beamform.uff import read_uff
from unspeckle.core.errors import FileError, InputError, UnspeckleError
from unspeckle.io.toml import read_toml
from unspeckle.io.variables import read_variables

VERSION = 1
"""The version of the acquisition file's format."""
ORDER = ("frames", "transmits", "channels", "samples")


def read_channels(
    path: str | Path, acquisition: Acquisition | None = None
) -> tuple[np.ndarray, Geometry]:
    """Read a UFF file, or a NumPy, MATLAB or HDF5 file that ``acquisition`` describes.

    Parameters
    ----------
    path : str or Path
        The file of channel data.
    acquisition : Acquisition, optional
        The probe, the sequence and the array's axes. Every format but UFF needs it.

    Returns
    -------
    channels : (frames, transmits, channels, samples) real RF or complex IQ
        The values as stored, on a linear scale.
    geometry : Geometry
        What ``delay_and_sum`` needs with them.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.beamform import Acquisition, read_channels
    >>> probe = Acquisition.from_settings({"preset": "l3-12h"})
    >>> np.save("channels.npy", np.zeros((100, 64, 96), np.int16))  # samples, channels, transmits
    >>> channels, geometry = read_channels("channels.npy", probe)
    >>> channels.shape
    (1, 96, 64, 100)
    """
    path = Path(path)
    if not path.is_file():
        raise FileError(f"{path} is not a file; check the path.")
    try:
        if (path.suffix.lower() == ".uff") == (acquisition is not None):
            raise InputError(
                "UFF describes itself; leave out the acquisition file or preset."
                if acquisition
                else "only UFF describes its own probe; give an acquisition file or a preset."
            )
        if acquisition is None:
            channels, geometry = read_uff(path)
        else:
            geometry = acquisition.geometry()
            array = _read_array(path, acquisition.variable)
            channels = _arranged(array, acquisition, len(geometry.launch))
    except InputError as error:
        raise FileError(f"{path}: {error}") from error
    except UnspeckleError:
        raise
    except Exception as error:  # the parsers raise many types on damaged files
        raise FileError(
            f"{path} cannot be read as NPY, MATLAB, HDF5 or UFF channel data "
            f"({' '.join(str(error).split()).rstrip('.')}); export it again."
        ) from error
    # Some formats keep RF as complex numbers with nothing in the imaginary part.
    is_rf = np.iscomplexobj(channels) and not channels.imag.any()
    return (channels.real if is_rf else channels), geometry


def _arranged(array: np.ndarray, acquisition: Acquisition, transmits: int) -> np.ndarray:
    if array.ndim > len(acquisition.axes):
        raise InputError(
            f"its array is shaped {array.shape}, but axes names only {len(acquisition.axes)}; "
            "name every axis in the acquisition file."
        )
    # Missing last axes have length 1, as in MATLAB.
    axes = [*acquisition.axes, *(name for name in ORDER if name not in acquisition.axes)]
    whole: np.ndarray = array.reshape(array.shape + (1,) * (4 - array.ndim))
    channels: np.ndarray = whole.transpose([axes.index(name) for name in ORDER])
    if channels.shape[1:3] != (transmits, acquisition.channels) or channels.shape[3] < 16:
        found = " x ".join(f"{size} {name}" for size, name in zip(whole.shape, axes, strict=True))
        raise InputError(
            f"its array reads as {found}, but the acquisition has {acquisition.channels} channels "
            f"and {transmits} transmits of 16 or more samples; correct axes or those counts."
        )
    return channels


def _read_array(path: Path, variable: str | None) -> np.ndarray:
    """The array called ``variable``, or the only large one, as ``read_variables`` finds it."""
    with path.open("rb") as file:
        if file.read(6) != b"\x93NUMPY":
            return read_variables(path, variable, "set variable in the acquisition file")[1]
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.dtype.kind not in "iufc":
        raise InputError(f"it holds {array.dtype}, not numbers; save a plain numeric array.")
    return array


def read_acquisition(path: str | Path) -> Acquisition:
    r"""Read and check an acquisition file.

    Parameters
    ----------
    path : str or Path
        A TOML file with a ``version``, and the fields of ``Acquisition`` or a ``preset``.

    Returns
    -------
    Acquisition
        The probe and its transmit sequence.

    Examples
    --------
    >>> from unspeckle.beamform import read_acquisition
    >>> with open("probe.toml", "w") as file:
    ...     print("version = 1", "preset = 'l3-12h'", "sound_speed = 1480", sep="\n", file=file)
    >>> probe = read_acquisition("probe.toml")
    >>> probe.elements, probe.sound_speed
    (192, 1480.0)
    """
    table = read_toml(Path(path), VERSION)
    try:
        acquisition = Acquisition.from_settings(table)
        acquisition.geometry()  # so that a missing setting is reported with this file's name
    except InputError as error:
        raise FileError(f"{path}: {error}") from error
    return acquisition
