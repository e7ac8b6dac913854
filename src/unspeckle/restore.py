"""The main job: scales, masks, frames and strength around one method."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np

from unspeckle.core.canvas import Canvas, Cleaned, View
from unspeckle.core.envelope import envelope, log_compress
from unspeckle.core.errors import InputError
from unspeckle.core.masks import flat_areas
from unspeckle.core.options import Device, Range, checked, choose
from unspeckle.core.scales import BYTES, SIDEWAYS_RF, as_bytes, rf_axis
from unspeckle.core.scan import (
    MODALITIES,
    SCALES,
    Modality,
    Processing,
    Scale,
    Scan,
    as_frames,
    checked_frames,
)
from unspeckle.core.stream import Stream
from unspeckle.core.threads import in_threads
from unspeckle.methods import Engine, engine

Image = TypeVar("Image", np.ndarray, Scan)

# Sharpening gathers a point's echo into fewer pixels, which come out brighter than any input.
HEADROOM_DB = 6.0
MAX_NEIGHBOURS = 8
# A method gets the tissue and at least this much around it, on a grid of the same size.
_MARGIN = 32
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
    device: Device = "auto",
    progress: Callable[[int], None] | None = None,
    **options: Any,
) -> Image:
    """Remove speckle, blur or both.

    Parameters
    ----------
    image : array or Scan
        (depth, lateral) or (frames, depth, lateral); a last axis of 3 or 4 is colour. A Scan
        from ``unspeckle.stream`` is restored frame by frame as its result is read or written.
    modality : "us" or "oct"
        Optional. A Scan's own is used if not given.
    task : "despeckle", "deconvolve" or "both"
        Despeckle if not given, unless the method cannot.
    strength : 0 returns the input exactly, and 1 is the full effect.
    scale : "display", "amplitude", "intensity", "rf" or "iq"
        What the values measure. If not given, a Scan's own; an array is a picture as shown.
    method : a name from ``unspeckle methods``; ``fast`` if not given.
    model : an ONNX file from ``unspeckle train``, in place of a method.
    neighbours : also use this many frames on each side, where they show the same tissue.
    whole_frame : also restore what looks like text, graphics or colour flow.
    device : "cpu" or "cuda", for a network. "auto" is a GPU if there is one.
    progress : called with the number of frames just finished.
    **options : the method's own settings.

    Returns
    -------
    A new array or Scan of the same shape, dtype and intensity scale. RF and IQ come back as a
    uint8 B-mode picture. Only tissue changes: NaN, graphics and flat areas come back as they were.
    """
    scan: Scan = image if isinstance(image, Scan) else Scan(as_frames(np.asarray(image)))
    modality, scale = modality or scan.modality, scale or scan.scale
    if modality is not None:
        choose("modality", modality, MODALITIES)
    choose("scale", scale, SCALES)
    strength = checked("strength", strength, Annotated[float, Range(0, 1)])
    neighbours = checked("neighbours", neighbours, Annotated[int, Range(0, MAX_NEIGHBOURS)])
    chosen = engine(method, model, task, modality, options, device)
    frames = checked_frames(scan)
    streamed = isinstance(scan.frames, Stream)

    echoes = scale in ("rf", "iq")
    if echoes:
        canvas = Canvas(BYTES)
        untouched, clean = _on_echoes(frames, scale, chosen)
    elif chosen.on_echoes:
        raise InputError(
            f"{chosen.name} needs the phase that a picture has lost; give RF or IQ with scale "
            "(--scale) rf or iq, or deconvolve the picture with the fast method."
        )
    else:
        canvas = Canvas.fit(frames, scale, scan.tissue, whole=whole_frame)
        untouched, clean = np.copy, lambda frame: _cleaned(canvas.view(frame), chosen)

    def painted(numbers: Sequence[int]) -> Iterator[np.ndarray]:
        if not strength:
            return map(untouched, frames.at(numbers))
        if neighbours:
            from unspeckle.core.neighbours import with_neighbours

            results = with_neighbours(frames.ahead(), numbers, neighbours, clean)
            return (canvas.paint(view, cleaned, strength) for view, cleaned in results)
        # A core for each frame is quicker than all cores on one.
        most = min(len(numbers) // 2, _PIXELS_AT_ONCE // (frames.shape[1] * frames.shape[2]), 8)
        return in_threads(lambda f: canvas.paint(*clean(f), strength), frames.at(numbers), most)

    def at(numbers: Sequence[int]) -> Iterator[np.ndarray]:
        for frame in painted(numbers):
            if progress:
                progress(1)
            yield frame

    restored = Stream(frames.shape, np.dtype(np.uint8) if echoes else frames.dtype, at)
    if not isinstance(image, Scan):
        return restored.load().reshape(np.shape(image))
    settings = {"strength": strength, "scale": scale, "modality": modality, **options}
    settings |= {"neighbours": neighbours} if neighbours else {}
    settings |= {"whole_frame": True} if whole_frame else {}
    step = Processing(chosen.name, chosen.task, chosen.model_hash, settings)
    result: Any = scan.with_frames(
        restored.ahead() if streamed else restored.load(),
        modality=modality,
        scale="display" if echoes else scale,
        processing=(*scan.processing, step),
    )
    return result


def _cleaned(view: View, chosen: Engine) -> Cleaned:
    """The method's result. Most of a screenshot is not tissue, and need not be worked on."""
    box = []
    for axis in (1, 0):
        (lines,) = np.nonzero(~view.kept.all(axis=axis))
        if not lines.size:
            return view, view.shown
        first, last = lines[0] // _MARGIN - 1, lines[-1] // _MARGIN + 2
        box.append(slice(max(first, 0) * _MARGIN, last * _MARGIN))
    part = np.ascontiguousarray(view.shown[*box])
    if part.shape == view.shown.shape:
        return view, chosen.run(part[None])[0]
    cleaned = view.shown.copy()
    cleaned[*box] = chosen.run(part[None])[0]
    return view, cleaned


def _on_echoes(
    frames: Stream, scale: Scale, chosen: Engine
) -> tuple[Callable[[np.ndarray], np.ndarray], Callable[[np.ndarray], Cleaned]]:
    """How to show a frame as B-mode, and how to restore it.

    All are on the 60 dB below one level, which is set by the recording's strongest echo.
    """
    if frames.ndim != 3 or (frames.dtype.kind == "c") != (scale == "iq"):
        kind = "complex (I + 1j * Q)" if scale == "iq" else "real"
        raise InputError(
            f"{scale} must be {kind}, as (depth, lateral) or (frames, depth, lateral)."
        )

    def scaled(frame: np.ndarray, unit: float) -> np.ndarray:
        """In single precision, which any units fit once they are scaled."""
        return (frame / np.float64(unit)).astype(np.complex64 if scale == "iq" else np.float32)

    def peak(frame: np.ndarray) -> float:
        if not np.isfinite(frame).all():
            raise InputError(f"the {scale} holds NaN or infinity; set those samples to zero.")
        unit = float(np.abs(frame.astype(np.result_type(frame, np.float32))).max()) or 1.0
        return unit * float(envelope(scaled(frame, unit)).max())

    if scale == "rf" and rf_axis(next(frames.spread(1))) == 1:
        raise InputError(SIDEWAYS_RF)
    white = max(map(peak, frames)) or 1.0
    white *= 1 if chosen.task == "despeckle" else 10 ** (HEADROOM_DB / 20)

    def view(frame: np.ndarray) -> View:
        shown = log_compress(envelope(scaled(frame, white)), peak=1)
        return View(as_bytes(shown), shown, flat_areas(shown))

    def clean(frame: np.ndarray) -> Cleaned:
        if not chosen.on_echoes:
            return _cleaned(view(frame), chosen)
        return view(frame), log_compress(np.abs(chosen.run(scaled(frame, white)[None])[0]), peak=1)

    return lambda frame: view(frame).pixels, clean
