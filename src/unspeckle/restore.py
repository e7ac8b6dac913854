"""The main job: scales, masks, frames and strength around one method."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np

from unspeckle.core.colour import Tint, fit_tint, is_grey, luminance
from unspeckle.core.envelope import envelope, log_compress
from unspeckle.core.errors import InputError
from unspeckle.core.masks import filled, flat_areas
from unspeckle.core.options import Range, checked, choose
from unspeckle.core.scales import Window, as_bytes, fit_window, measured
from unspeckle.core.scan import MODALITIES, SCALES, Modality, Processing, Scale, Scan, as_frames
from unspeckle.methods import Engine, engine

Image = TypeVar("Image", np.ndarray, Scan)

# Small frames go to the method together, up to about this many pixels.
_CHUNK = 512 * 512


def restore(
    image: Image,
    *,
    modality: Modality | None = None,
    task: str | None = None,
    strength: float = 1.0,
    scale: Scale | None = None,
    method: str | None = None,
    model: str | Path | None = None,
    progress: Callable[[int], None] | None = None,
    **options: Any,
) -> Image:
    """Remove speckle, blur or both.

    Parameters
    ----------
    image : array or Scan
        (depth, lateral) or (frames, depth, lateral); a last axis of 3 or 4 is colour.
    modality : "us" or "oct"
        Optional. A Scan's own is used if not given.
    task : "despeckle", "deconvolve" or "both"
        Despeckle if not given, unless the method cannot.
    strength : 0 returns the input exactly, and 1 is the full effect.
    scale : "display", "amplitude", "intensity", "rf" or "iq"
        What the values measure. If not given, a Scan's own; an array is a picture as shown.
    method : a name from ``unspeckle methods``; ``fast`` if not given.
    model : an ONNX file from ``unspeckle train``, in place of a method.
    progress : called with the number of frames just finished.
    **options : the method's own settings.

    Returns
    -------
    A new array or Scan of the same shape, dtype and intensity scale. RF and IQ come back as a
    uint8 B-mode picture. NaN, colour overlays and flat areas come back unchanged.
    """
    scan = image if isinstance(image, Scan) else Scan(as_frames(np.asarray(image)))
    modality, scale = modality or scan.modality, scale or scan.scale
    if modality is not None:
        choose("modality", modality, MODALITIES)
    choose("scale", scale, SCALES)
    strength = checked("strength", strength, Annotated[float, Range(0, 1)])
    chosen = engine(method, model, task, modality, options)
    advance = progress or (lambda count: None)

    echoes = scale in ("rf", "iq")
    if echoes:
        frames = _from_echoes(scan.frames, scale, chosen, strength, advance)
    elif chosen.on_echoes:
        raise InputError(
            f"{chosen.name} needs the phase that a picture has lost; give RF or IQ with scale "
            "(--scale) rf or iq, or deconvolve the picture with the fast method."
        )
    else:
        frames = _from_pictures(scan.frames, scale, scan.tissue, chosen, strength, advance)

    if not isinstance(image, Scan):
        return frames.reshape(np.shape(image))
    settings = {"strength": strength, "scale": scale, "modality": modality, **options}
    step = Processing(chosen.name, chosen.task, chosen.model_hash, settings)
    return replace(
        image,
        frames=frames,
        modality=modality,
        scale="display" if echoes else scale,
        processing=(*image.processing, step),
    )


def _chunks(frames: np.ndarray, advance: Callable[[int], None]) -> Iterator[slice]:
    count = max(_CHUNK // (frames.shape[1] * frames.shape[2]), 1)
    for start in range(0, len(frames), count):
        yield slice(start, start + count)
        advance(min(count, len(frames) - start))


def _from_pictures(
    frames: np.ndarray,
    scale: Scale,
    tissue: np.ndarray | None,
    chosen: Engine,
    strength: float,
    advance: Callable[[int], None],
) -> np.ndarray:
    window = fit_window(frames, scale)
    if tissue is not None and tissue.shape != frames.shape[1:3]:
        raise InputError("the scan's tissue mask does not fit its frames; crop both, or drop it.")
    restored = frames.copy()
    if strength == 0:
        return restored
    tint = fit_tint(frames, window) if frames.ndim == 4 and not is_grey(frames) else None
    # One code path for every layout: a view of the colour channels, without alpha.
    channels = restored[..., None] if frames.ndim == 3 else restored
    channels = channels[..., : 3 if channels.shape[3] > 2 else 1]
    for chunk in _chunks(frames, advance):
        _restore_in_place(channels[chunk], window, tint, tissue, chosen, strength)
    return restored


def _restore_in_place(
    pixels: np.ndarray,
    window: Window,
    tint: Tint | None,
    tissue: np.ndarray | None,
    chosen: Engine,
    strength: float,
) -> None:
    """Add the method's change to (frames, depth, lateral, 1 or 3) pixels.

    Adding the change, and not mapping the result back, keeps values that the window clips.
    """
    with np.errstate(invalid="ignore", over="ignore"):  # empty pixels, which are hidden next
        grey = luminance(pixels) if tint else pixels[..., 0]
    shown = window.to_display(grey)
    hidden = np.zeros(grey.shape, bool)
    if pixels.dtype.kind == "f":
        hidden = ~measured(pixels).all(axis=3)
        shown[hidden] = 0
    if tint:
        hidden |= tint.overlay(window.to_display(pixels), shown)
    unchanged = hidden | flat_areas(grey)
    if tissue is not None:
        unchanged |= ~tissue

    shown = filled(shown, hidden)
    cleaned = chosen.run(shown).clip(0, 1)
    change = window.change(shown, cleaned, np.result_type(pixels, np.float32))[..., None]
    if tint and tint.offsets.any() and not window.logarithmic:
        change = change + (tint.at(cleaned) - tint.at(shown)) * window.span
    if strength != 1:
        change *= strength
    if pixels.dtype.kind == "f":
        limits: Any = np.finfo(pixels.dtype)
    else:
        limits = np.iinfo(pixels.dtype)
        np.rint(change, out=change)
    # The largest 64-bit integers round up, out of range, as floats.
    values = np.clip(
        change + pixels, limits.min, float(limits.max) * (1 - 2**-52 * (limits.bits > 32))
    )
    np.copyto(pixels, values, "unsafe", where=~unchanged[..., None])


def _from_echoes(
    frames: np.ndarray,
    scale: Scale,
    chosen: Engine,
    strength: float,
    advance: Callable[[int], None],
) -> np.ndarray:
    """B-mode pictures, all on the 60 dB below the recording's strongest echo."""
    if frames.ndim != 3 or (frames.dtype.kind == "c") != (scale == "iq"):
        kind = "complex (I + 1j * Q)" if scale == "iq" else "real"
        raise InputError(
            f"{scale} must be {kind}, as (depth, lateral) or (frames, depth, lateral)."
        )
    if not np.isfinite(frames).all():
        raise InputError(f"the {scale} holds NaN or infinity, which B-mode cannot; set it to zero.")
    # Scaled first, so that any units fit single precision.
    unit = (
        max(
            float(np.abs(frame.astype(np.result_type(frame, np.float32))).max()) for frame in frames
        )
        or 1.0
    )
    kind = np.complex64 if scale == "iq" else np.float32
    peak = max(float(envelope((frame / unit).astype(kind)).max()) for frame in frames)
    pictures = np.empty(frames.shape, np.uint8)
    for chunk in _chunks(frames, advance):
        echoes = (frames[chunk] / unit).astype(kind)
        shown = log_compress(envelope(echoes), peak=peak)
        if strength:
            if chosen.on_echoes:
                cleaned = log_compress(np.abs(chosen.run(echoes)), peak=peak)
            else:
                cleaned = chosen.run(shown).clip(0, 1)
            shown = np.where(flat_areas(shown), shown, shown + strength * (cleaned - shown))
        pictures[chunk] = as_bytes(shown)
    return pictures
