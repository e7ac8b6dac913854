"""The main job: scales, masks, frames and strength around one method."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.scan import (
    MODALITIES,
    SCALES,
    Modality,
    Polarity,
    Processing,
    Scale,
    Scan,
    as_frames,
    checked_frames,
)
from unspeckle.core.settings import Device, Range, checked, choose, from_table
from unspeckle.core.stream import Stream
from unspeckle.core.threads import in_threads
from unspeckle.display.b_mode import BMode, log_compress
from unspeckle.display.calibration import Calibration, Restored, View
from unspeckle.display.fitting import Overrides, calibrate
from unspeckle.display.levels import bounding_box
from unspeckle.display.scales import as_bytes
from unspeckle.pipeline.methods import Engine, engine

Image = TypeVar("Image", np.ndarray, Scan)

MAX_NEIGHBOURS = 8
# In the nominal form, a method gets the tissue with a margin, cut at multiples of this.
_MARGIN = 32
_Spacing = Annotated[float, Range(1e-10, 10)]
_PIXELS_AT_ONCE = 2**22

# glibc gives freed memory back to the system until a block this large has come and gone. Faulting
# it in again for every frame takes a quarter of a frame's time.
np.empty(2**24, np.uint8)


def restore(
    image: Image,
    *,
    modality: Modality | None = None,
    task: str | None = None,
    strength: float = 1.0,
    scale: Scale | None = None,
    method: str | None = None,
    model: str | Path | None = None,
    neighbours: int = 0,
    whole_frame: bool = False,
    spacing: tuple[float, float] | None = None,
    window: tuple[float, float] | None = None,
    polarity: Polarity | None = None,
    grain: tuple[float, float] | None = None,
    device: Device = "auto",
    progress: Callable[[int], None] | None = None,
    **options: Any,
) -> Image:
    """Remove speckle, blur or both.

    Parameters
    ----------
    image : array or Scan
        One recording: (depth, lateral) or (frames, depth, lateral), with a last axis of 3 or 4
        for colour. A Scan from ``stream`` is restored frame by frame as its result is used.
    modality : "us" or "oct", optional
        A Scan's own is used if not given.
    task : "despeckle", "deconvolve" or "both", optional
        Despeckle if not given, unless the method cannot.
    strength : float
        0 returns the input exactly, and 1 is the full effect.
    scale : "display", "amplitude", "intensity", "rf" or "iq", optional
        What the values measure. If not given, a Scan's own; an array is a picture as shown.
    method : str, optional
        A name from ``unspeckle methods``; ``fast`` if not given.
    model : path, optional
        An ONNX file from ``unspeckle train`` or ``unspeckle adapt``, in place of a method.
    neighbours : int
        Also use this many frames on each side, where they show the same tissue.
    whole_frame : bool
        Also restore what looks like text, graphics or colour flow.
    spacing : (depth, lateral) float, optional
        Pixel size in metres. A Scan's own is used if not given.
    window : (black, white) float, optional
        In stored values. Measured if not given.
    polarity : "white-on-black" or "black-on-white", optional
        Measured if not given.
    grain : (depth, lateral) float, optional
        Pixels to one grain of speckle, from 1. Measured if not given.
    device : "auto", "cpu" or "cuda"
        Where a network runs. "auto" is a GPU if there is one.
    progress : callable, optional
        Called with the number of frames just finished.
    **options
        The method's own settings.

    Returns
    -------
    array or Scan
        New, and of the same shape, dtype and intensity scale. RF and IQ come back as a uint8
        B-mode picture. Only tissue changes: NaN, graphics and flat areas come back as they were.

    Examples
    --------
    >>> import numpy as np
    >>> import unspeckle
    >>> power = np.random.default_rng(0).exponential(size=(128, 128))
    >>> power[64:] *= 100
    >>> clean = unspeckle.restore(power, scale="intensity", modality="oct")
    >>> bool(clean[80:].std() < 0.2 * power[80:].std())
    True
    >>> round(float(clean[80:].mean()), -1)
    100.0
    """
    scan: Scan = image if isinstance(image, Scan) else Scan(as_frames(np.asarray(image)))
    modality, scale = modality or scan.modality, scale or scan.scale
    if modality is not None:
        choose("modality", modality, MODALITIES)
    choose("scale", scale, SCALES)
    strength = checked("strength", strength, Annotated[float, Range(0, 1)])
    neighbours = checked("neighbours", neighbours, Annotated[int, Range(0, MAX_NEIGHBOURS)])
    overrides = {"window": window, "polarity": polarity, "grain": grain}
    stated = from_table(Overrides, overrides | {"whole_frame": bool(whole_frame)})
    spacing = checked("spacing", spacing, tuple[_Spacing, _Spacing] | None)
    chosen = engine(method, model, task, modality, options, device)
    if stated.grain and chosen.form != "standard":
        raise InputError(f"{chosen.name} works at the stored size; leave grain (--grain) out.")
    source = replace(scan, modality=modality, scale=scale, spacing=spacing or scan.spacing)
    echoes = scale in ("rf", "iq")
    if chosen.on_echoes and not echoes:
        raise InputError(
            f"{chosen.name} needs the phase that a picture has lost; give RF or IQ with scale "
            "(--scale) rf or iq, or deconvolve the picture with the fast method."
        )
    restorer = _from_echoes if echoes else _from_pictures
    frames = restorer(source, chosen, stated, strength, neighbours)

    def at(numbers: Sequence[int]) -> Iterator[np.ndarray]:
        for frame in frames.at(numbers):
            if progress:
                progress(1)
            yield frame

    restored = replace(frames, at=at)
    if not isinstance(image, Scan):
        return restored.load().reshape(np.shape(image))
    settings = {"strength": strength, "scale": scale, "modality": modality, **options}
    optional = {"neighbours": neighbours, "spacing": spacing, **asdict(stated)}
    settings |= {name: value for name, value in optional.items() if value}
    step = Processing(chosen.name, chosen.task, chosen.model_hash, settings)
    result: Any = source.with_frames(
        restored.ahead() if isinstance(scan.frames, Stream) else restored.load(),
        scale="display" if echoes else scale,
        processing=(*scan.processing, step),
    )
    return result


def _from_pictures(
    scan: Scan, chosen: Engine, stated: Overrides, strength: float, neighbours: int
) -> Stream:
    frames, calibration = checked_frames(scan), calibrate(scan, chosen.form, stated)
    if not strength:
        return frames.map(np.copy)

    def restored_with(calibration: Calibration) -> Stream:
        def run(frame: np.ndarray) -> Restored:
            view = calibration.only_view or calibration.view(frame)
            return view, _restored(view, calibration, chosen)

        def paint(view: View, result: np.ndarray) -> np.ndarray:
            if stated.window or len(frames) == 1 or calibration.suits(view.pixels):
                return calibration.paint(view, result, strength)
            # A frame unlike all that were measured, as after a change of gain, gets its own.
            alone = scan.with_frames(view.pixels[None])
            return _from_pictures(alone, chosen, stated, strength, 0).load()[0]

        return _each_frame(frames, run, paint, neighbours)

    if not calibration.rival:
        return restored_with(calibration)
    share, rival = calibration.rival
    ours, theirs = restored_with(calibration), restored_with(rival)

    def blended(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # empty pixels, which are alike in both
            step = np.nan_to_num(share * np.subtract(other, one, dtype=float))
        return (one + (step if one.dtype.kind == "f" else np.rint(step))).astype(one.dtype)

    return replace(frames, at=lambda numbers: map(blended, ours.at(numbers), theirs.at(numbers)))


def _from_echoes(
    scan: Scan, chosen: Engine, stated: Overrides, strength: float, neighbours: int
) -> Stream:
    """A uint8 B-mode picture. A ``stated`` window is in that picture's levels, 0 to 255."""
    if stated.polarity == "black-on-white":
        raise InputError("RF and IQ have no polarity; leave it (--polarity) out.")
    echoes = checked_frames(scan)
    b_mode = BMode.fit(echoes, scan.scale, chosen.task)
    pictures = Stream(echoes.shape, np.dtype(np.float32), lambda n: map(b_mode.of, echoes.at(n)))
    window = (stated.window[0] / 255, stated.window[1] / 255) if stated.window else None
    if chosen.form == "nominal":
        window = window or (0, 1)
    stated = Overrides(window, "white-on-black", stated.grain, whole_frame=True)
    shown = scan.with_frames(pictures, scale="display")
    if chosen.on_echoes and strength:
        calibration = calibrate(shown, "nominal", replace(stated, window=(0, 1)))

        def run(frame: np.ndarray) -> Restored:
            sharp = chosen.run(b_mode.scaled(frame)[None])[0]
            return calibration.view(b_mode.of(frame)), log_compress(np.abs(sharp), peak=1)

        restored = _each_frame(
            echoes, run, partial(calibration.paint, strength=strength), neighbours
        )
    else:
        restored = _from_pictures(shown, chosen, stated, strength, neighbours)
    return Stream(echoes.shape, np.dtype(np.uint8), lambda n: map(as_bytes, restored.at(n)))


def _each_frame(
    frames: Stream,
    run: Callable[[np.ndarray], Restored],
    paint: Callable[[View, np.ndarray], np.ndarray],
    neighbours: int,
) -> Stream:
    def at(numbers: Sequence[int]) -> Iterator[np.ndarray]:
        if neighbours:
            from unspeckle.pipeline.neighbours import with_neighbours

            return starmap(paint, with_neighbours(frames.ahead(), numbers, neighbours, run))
        # A core for each frame is quicker than all cores on one.
        most = min(len(numbers) // 2, _PIXELS_AT_ONCE // (frames.shape[1] * frames.shape[2]), 8)
        return in_threads(lambda frame: paint(*run(frame)), frames.at(numbers), most)

    return replace(frames, at=at)


def _restored(view: View, calibration: Calibration, chosen: Engine) -> np.ndarray:
    """The method's result. Most of a screenshot is not tissue, and need not be worked on."""
    box = bounding_box(view.tissue)
    if box is None:
        return view.shown
    if calibration.form == "nominal":
        rows, columns = (
            slice(max(s.start // _MARGIN - 1, 0) * _MARGIN, ((s.stop - 1) // _MARGIN + 2) * _MARGIN)
            for s in box
        )
        result = chosen.run(np.ascontiguousarray(view.shown[None, rows, columns]))[0]
    else:
        from unspeckle.models.resampling import through_standard

        # The recording's box keeps the grid still. It grows if this frame's tissue is outside it.
        rows, columns = (
            slice(min(span.start, fixed.start), max(span.stop, fixed.stop))
            for span, fixed in zip(box, calibration.box or box, strict=True)
        )
        part = view.shown[None, rows, columns]
        result = through_standard(chosen.run, part, calibration.gain, calibration.grain)[0]
    if result.shape == view.shown.shape:
        return result
    whole = view.shown.copy()
    whole[rows, columns] = result
    return whole
