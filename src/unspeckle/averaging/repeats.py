"""Choosing a reference among repeats, and averaging those that register with it."""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple

import numpy as np
from scipy import fft

from unspeckle.averaging.registration import Motion, find_motion
from unspeckle.averaging.similarity import BandPass
from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scale, as_frames, luminance
from unspeckle.core.settings import Range, checked, choose
from unspeckle.display.morphology import filled, flat_areas
from unspeckle.display.scales import fit_window, measured

MIN_MATCH = 0.9
_MIN_SIZE = 32
_ATTEMPTS = 3


class Repeat(NamedTuple):
    """How one frame was registered to the reference.

    Attributes
    ----------
    motion : Motion
        Shifts in pixels: ``motion.lateral`` for the frame, and ``motion.depth`` for each column.
        The reference's pixel (r, c) lies at (r + depth[c], c + lateral) in this frame.
    match : float
        Similarity to the reference once registered, from 0 (unrelated) to 1.
    used : bool
        Whether the frame is part of the average.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.averaging import average
    >>> rows, columns = np.indices((96, 64))
    >>> tissue = np.exp(-(((rows - 48 - 8 * np.sin(columns / 6)) / 5) ** 2))
    >>> noise = np.random.default_rng(0).normal(0, 0.02, (2, 96, 64))
    >>> repeat = average(noise + [tissue, np.roll(tissue, 3, axis=0)], reference=0).repeats[1]
    >>> repeat.used, round(repeat.motion.depth.mean())
    (True, 3)
    """

    motion: Motion
    match: float
    used: bool


class Average(NamedTuple):
    """The result of ``average``.

    Attributes
    ----------
    image : (depth, lateral), with a last axis for colour
        The mean, with the dtype and scale of the frames, aligned with the reference frame.
    reference : int
        The index of that frame.
    repeats : list of Repeat
        The registration of each frame, in order.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.averaging import average
    >>> rows, columns = np.indices((96, 64))
    >>> tissue = np.exp(-(((rows - 48 - 8 * np.sin(columns / 6)) / 5) ** 2))
    >>> noise = np.random.default_rng(0).normal(0, 0.02, (3, 96, 64))
    >>> blink = np.zeros_like(tissue)
    >>> image, reference, repeats = average(noise + [tissue, tissue, blink], reference=0)
    >>> [repeat.used for repeat in repeats]
    [True, True, False]
    """

    image: np.ndarray
    reference: int
    repeats: list[Repeat]


def average(
    frames: np.ndarray,
    *,
    reference: int | None = None,
    min_match: float = MIN_MATCH,
    scale: Scale = "display",
    progress: Callable[[int], None] | None = None,
) -> Average:
    """Register B-scans of one place and average them, leaving out those that do not register.

    Parameters
    ----------
    frames : (frames, depth, lateral), with a last axis of 3 or 4 for colour
        Two or more repeats, of at least 32 x 32 pixels.
    reference : int, optional
        The index of the frame to register to. If not given, a typical frame is chosen.
    min_match : float
        The least similarity to the reference, from 0 to 1, at which a frame is used.
    scale : {"display", "amplitude", "intensity"}
        What the values measure. Frames are registered as they would be shown, and averaged as
        they are stored.
    progress : callable, optional
        Called with the number of frames just registered.

    Returns
    -------
    Average
        The mean image, the index of the reference, and each frame's registration.

    Examples
    --------
    Four repeats halve the noise.

    >>> import numpy as np
    >>> from unspeckle.averaging import average
    >>> rows, columns = np.indices((96, 64))
    >>> tissue = np.exp(-(((rows - 48 - 8 * np.sin(columns / 6)) / 5) ** 2))
    >>> frames = tissue + np.random.default_rng(0).normal(0, 0.05, (4, 96, 64))
    >>> error = average(frames).image - tissue
    >>> round(float(error.std() / (frames[0] - tissue).std()), 1)
    0.5
    """
    frames = as_frames(np.asarray(frames))
    choose("scale", scale, ("display", "amplitude", "intensity"))
    checked("min_match", min_match, Annotated[float, Range(0, 1)])
    if len(frames) < 2:
        raise InputError("there is one frame to average; give two or more of the same place.")
    if min(frames.shape[1:3]) < _MIN_SIZE:
        raise InputError(f"the frames are too small to register; use {_MIN_SIZE} pixels or more.")
    window = fit_window(frames, scale)

    def picture(number: int) -> np.ndarray:
        grey = _grey(frames[number])
        return filled(window.to_display(grey), ~measured(grey))

    def register(chosen: int) -> Average:
        band_pass = BandPass.fit(picture(chosen))
        fixed = band_pass.of(picture(chosen))
        repeats = []
        for number in range(len(frames)):
            motion, match = Motion(np.zeros(fixed.shape[1]), 0.0), 1.0
            if number != chosen:
                moving = band_pass.of(picture(number))
                motion = find_motion(fixed, moving)
                match = band_pass.match(fixed, motion.undo(moving, order=1))
            repeats.append(Repeat(motion, match, match >= min_match))
            if progress:
                progress(1)
        return Average(frames[chosen], chosen, repeats)

    if reference is None:
        candidates = _most_typical([_depth_spectrum(picture(n)) for n in range(len(frames))])
    else:
        candidates = [checked("reference", reference, Annotated[int, Range(0, len(frames) - 1)])]
    attempts = []
    for candidate in candidates[:_ATTEMPTS]:  # a blink as the reference would reject the rest
        attempts.append(register(candidate))
        if 2 * _used(attempts[-1]) > len(frames):
            break
    best = max(attempts, key=_used)
    if _used(best) < 2:
        closest = sorted(repeat.match for repeat in best.repeats)[-2]
        raise InputError(
            f"no frame registers with another (best match {closest:.2f}, needed {min_match:g}); "
            "give repeats of one place, or lower min_match (--min-match)."
        )
    return best._replace(image=_mean(frames, best))


def _used(result: Average) -> int:
    return sum(repeat.used for repeat in result.repeats)


def _grey(frame: np.ndarray) -> np.ndarray:
    return luminance(frame) if frame.ndim == 3 else frame


def _depth_spectrum(picture: np.ndarray) -> np.ndarray:
    """A shift-invariant signature of the layers: the low frequencies of the depth spectrum."""
    return np.abs(fft.rfft(picture[:, ::4], axis=0)[1 : len(picture) // 8]).mean(axis=1)


def _most_typical(spectra: Sequence[np.ndarray]) -> list[int]:
    distances = np.linalg.norm(spectra - np.median(spectra, axis=0), axis=1)
    return np.argsort(distances, kind="stable").tolist()


def _mean(frames: np.ndarray, result: Average) -> np.ndarray:
    """Each pixel's mean over the frames that cover it. Empty pixels and padding are ignored."""
    fixed = np.atleast_3d(frames[result.reference])
    valid = measured(fixed).all(axis=2)
    sums, counts = np.where(np.atleast_3d(valid), fixed, 0).astype(float), valid.astype(int)
    for number, (motion, _, used) in enumerate(result.repeats):
        if not used or number == result.reference:
            continue
        frame = np.atleast_3d(frames[number])
        absent = ~measured(frame).all(axis=2) | flat_areas(_grey(frame))
        covered = motion.undo(absent.astype(np.float32), order=1) < 0.01
        counts += covered
        for channel in range(frame.shape[2]):
            values = filled(frame[..., channel].astype(float), absent)
            moved = motion.undo(values, order=3).clip(values.min(), values.max())
            sums[..., channel] += np.where(covered, moved, 0)
    mean = sums / np.maximum(counts, 1)[..., None]
    if frames.dtype.kind != "f":
        mean = np.rint(mean)
    image = np.where(counts[..., None] > 0, mean, fixed)
    return image.astype(frames.dtype).reshape(frames.shape[1:])
