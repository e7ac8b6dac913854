"""Channel data in the UltraSound ToolBox's file format, which describes its own geometry."""

from pathlib import Path
from typing import Any

import numpy as np

from unspeckle.beamform.acquisition import in_order
from unspeckle.beamform.geometry import Geometry, Lines
from unspeckle.core.errors import InputError, needs_extra

# Positions that differ by less than this many metres are the same.
TOLERANCE = 1e-5
_PLANE, _SPHERICAL = 0, 1


def read_uff(path: Path) -> tuple[np.ndarray, Geometry]:
    """(frames, transmits, channels, samples) data and its geometry."""
    with needs_extra("formats", f"Reading {path}"):
        import h5py
        import pyuff_ustb

    with h5py.File(path, "r") as file:
        names = [name for name in file if _class_of(file[name]) == "uff.channel_data"]
        if len(names) != 1 and "channel_data" not in names:
            raise InputError(
                f"it holds {len(names)} sets of channel data; save the one to use as channel_data."
            )
        name = names[0] if len(names) == 1 else "channel_data"
        fronts = _wavefronts(file[name]["sequence"])
    record = pyuff_ustb.Uff(str(path)).read(name)
    data = np.asarray(record.data)
    data = data.reshape(data.shape + (1,) * (4 - data.ndim)).T
    waves = record.sequence if isinstance(record.sequence, list) else [record.sequence]
    probe, speed = record.probe, float(record.sound_speed)
    if np.ptp(probe.y) > TOLERANCE or any(abs(wave.source.elevation) > 1e-4 for wave in waves):
        raise InputError("its probe or waves leave the image plane; use a recording of one plane.")
    if not (record.sampling_frequency > 0 and speed > 0):
        raise InputError("its sampling frequency or sound speed is not positive; correct it.")

    plane = [f == _PLANE or np.isinf(w.source.distance) for f, w in zip(fronts, waves, strict=True)]
    if all(plane):
        transmits = Lines(np.array([wave.source.azimuth for wave in waves], float), 0)
        path_to_origin = np.zeros(len(waves))
    elif not any(plane) and set(fronts) == {_SPHERICAL}:
        foci = np.array([(wave.source.x, wave.source.z) for wave in waves], float)
        transmits = _beams(foci, float(getattr(probe, "radius", 0)))
        # On the file's clock a wave reaches its focus as if it had set out from (0, 0).
        path_to_origin = np.hypot(*foci.T) - np.hypot(*(foci - transmits.origins).T)
    else:
        raise InputError("its waves are not all plane or all focused; save one kind to a file.")
    delays = np.array([wave.delay or 0 for wave in waves], float)
    modulation = float(record.modulation_frequency or 0)
    return data, Geometry(
        elements=np.stack([probe.x, probe.z], axis=1).astype(float),
        transmits=transmits,
        focused=not all(plane),
        launch=path_to_origin / speed - delays - record.initial_time,
        channels=len(probe.x),
        first_element=np.zeros(len(waves), int),
        sampling=float(record.sampling_frequency),
        centre=modulation or _centre(record, data),
        demodulation=modulation,
        sound_speed=speed,
    )


def _wavefronts(sequence: Any) -> list[int]:
    """Each wave's wavefront type. Read directly, since pyuff-ustb fails on it in Python 3.13."""
    waves = [sequence] if "source" in sequence else sequence.values()
    return [int(np.ravel(wave.get("wavefront", _SPHERICAL))[0]) for wave in waves]


def _class_of(item: Any) -> str:
    name = item.attrs.get("class", "")
    return name.decode() if isinstance(name, bytes) else str(name)


def _beams(foci: np.ndarray, radius: float) -> Lines:
    """The parallel lines or the fan on which (transmits, 2) focal points lie."""
    lateral, behind = foci[:, 0], foci[:, 1] + radius
    distance = np.hypot(lateral, behind)
    if (behind > 0).all() and (distance > radius + 1e-3).all() and in_order(lateral):
        if not radius and np.ptp(behind) < TOLERANCE:
            return Lines(lateral)
        if np.ptp(distance) < TOLERANCE:
            return Lines(np.arctan2(lateral, behind), radius)
    raise InputError(
        "its waves diverge, or are not one sweep at one focal depth; "
        "use a recording of plane waves or of one focused sweep."
    )


def _centre(record: Any, data: np.ndarray) -> float:
    """The pulse's stated frequency, or else the median frequency of the RF."""
    if record.pulse is not None and record.pulse.center_frequency:
        return float(record.pulse.center_frequency)
    traces = data[0, data.shape[1] // 2].real
    power = np.abs(np.fft.rfft(traces - traces.mean(axis=1, keepdims=True))) ** 2
    below = np.cumsum(power.sum(axis=0))
    median = max(int(np.searchsorted(below, below[-1] / 2)), 1)
    return median * float(record.sampling_frequency) / traces.shape[1]
