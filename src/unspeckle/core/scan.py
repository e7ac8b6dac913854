"""The record that carries pixels and what is known about them."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, get_args

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.stream import Stream

Modality = Literal["us", "oct"]
Task = Literal["despeckle", "deconvolve", "both"]
Scale = Literal["display", "amplitude", "intensity", "rf", "iq"]
Polarity = Literal["white-on-black", "black-on-white"]

MODALITIES: tuple[Modality, ...] = get_args(Modality)
TASKS: tuple[Task, ...] = get_args(Task)
SCALES: tuple[Scale, ...] = get_args(Scale)

LUMA = np.array([0.299, 0.587, 0.114], np.float32)

Frames = TypeVar("Frames", np.ndarray, Stream)


@dataclass(frozen=True)
class Processing:
    """What was done to a scan; written into its output file."""

    method: str
    task: str
    model_hash: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        model = {"model_sha256": self.model_hash} if self.model_hash else {}
        facts = {"method": self.method, "task": self.task, **model, **self.settings}
        return "unspeckle " + " ".join(f"{name}={value}" for name, value in facts.items())


@dataclass(frozen=True, eq=False)
class Scan(Generic[Frames]):
    """A recording, as read from a file.

    Attributes
    ----------
    frames : (frames, depth, lateral) or (frames, depth, lateral, channels) array
        Channels are grey and alpha, RGB or RGBA. From ``stream``, a Stream in place of the array.
    spacing : (depth, lateral) float, optional
        Pixel size in metres.
    modality : "us" or "oct", optional
    scale : "display", "amplitude", "intensity", "rf" or "iq"
        What the values measure.
    tissue : (depth, lateral) bool, optional
        Where the file says that tissue may be. Nothing outside it is restored.
    path : Path, optional
        The file that it was read from, which is never overwritten.
    source : object
        The reader's own record of the file, which the same format's writer carries over.
    processing : tuple of Processing
        What was done to it since, oldest first.
    frame_rate : float, optional
        Frames a second, if they are a cine.
    slice_spacing : float, optional
        Metres from one frame to the next, if they are a volume.
    other_modality : str, optional
        What the file says that it is, if neither ultrasound nor OCT.
    facts : dict of str
        How the file stores it, in words, for ``unspeckle info``.
    sidecars : tuple of Path
        Other files that ``path`` led to, which are never overwritten either.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle import Scan
    >>> scan = Scan(np.zeros((10, 64, 48), np.uint8), spacing=(1e-4, 2e-4), modality="us")
    >>> scan.with_frames(scan.frames[:2]).spacing
    (0.0001, 0.0002)
    """

    frames: Frames
    spacing: tuple[float, float] | None = None
    modality: Modality | None = None
    scale: Scale = "display"
    tissue: np.ndarray | None = field(default=None, repr=False)
    path: Path | None = None
    source: Any = field(default=None, repr=False)
    processing: tuple[Processing, ...] = ()
    frame_rate: float | None = None
    slice_spacing: float | None = None
    other_modality: str | None = None
    facts: dict[str, str] = field(default_factory=dict, repr=False)
    sidecars: tuple[Path, ...] = field(default=(), repr=False)

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path, *self.sidecars) if self.path else self.sidecars

    @property
    def history(self) -> str:
        return "; ".join(map(str, self.processing))

    def with_frames(self, frames: np.ndarray | Stream, **changes: Any) -> "Scan[Any]":
        """A copy with other frames, of either kind."""
        return replace(self, **{"frames": frames, **changes})


def as_frames(pixels: np.ndarray) -> np.ndarray:
    """An array in the axes of ``Scan.frames``. A last axis of 3 or 4 is colour."""
    if pixels.dtype.kind not in "uifc":
        raise InputError(f"its values are {pixels.dtype}; give integers or floats.")
    colour = pixels.ndim > 2 and pixels.shape[-1] in (3, 4)
    if pixels.ndim - colour not in (2, 3) or pixels.size == 0:
        raise InputError(
            f"shape {pixels.shape} is not an image; give (depth, lateral) or "
            "(frames, depth, lateral), with a last axis of 3 or 4 for colour."
        )
    return pixels[None] if pixels.ndim - colour == 2 else pixels


def without_alpha(pixels: np.ndarray) -> np.ndarray:
    """A frame as a (depth, lateral, 1 or 3) view."""
    if pixels.ndim == 2:
        return pixels[..., None]
    return pixels[..., : 3 if pixels.shape[2] > 2 else 1]


def luminance(pixels: np.ndarray) -> np.ndarray:
    """Rec. 601 luma of (..., channels) pixels in their own units. Grey is returned as it is."""
    if is_grey(pixels):
        return pixels[..., 0]
    kind = np.result_type(pixels, np.float32)
    red, green, blue = (np.multiply(pixels[..., n], LUMA[n], dtype=kind) for n in range(3))
    return red + green + blue


def is_grey(pixels: np.ndarray) -> bool:
    return pixels.shape[-1] < 3 or all(
        np.array_equal(pixels[..., 0], pixels[..., channel]) for channel in (1, 2)
    )


def checked_frames(scan: Scan) -> Stream:
    """A scan's frames, of either kind, once their axes and type are known to be usable."""
    frames = scan.frames
    if not isinstance(frames, np.ndarray | Stream) or frames.ndim not in (3, 4):
        raise InputError("a Scan's frames are (frames, depth, lateral); add an axis with [None].")
    if 0 in frames.shape or frames.shape[3:] not in ((), (2,), (3,), (4,)):
        raise InputError(f"shape {frames.shape} is not frames of 2, 3 or 4 channels; reshape it.")
    if frames.dtype.kind not in "uifc":
        raise InputError(f"its values are {frames.dtype}; give integers or floats.")
    return Stream.of(frames)
