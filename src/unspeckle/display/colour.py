"""Telling tissue from colour overlays, and keeping its colour map.

Unequal channels do not mean Doppler: scanners tint B-mode, and JPEG leaves colour noise in grey.
Tissue is what lies on one curve through the colours; everything else is an overlay.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unspeckle.core.scan import LUMA, is_grey, luminance, without_alpha
from unspeckle.display.scales import BYTES, Window, sample

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)
_NEAR = 12 / 255
# Flow maps are saturated too, but never make up this much of a picture's texture.
_NEARLY_ALL = 0.85
_PALETTES = ["hot", "afmhot", "gist_heat", "inferno", "magma", "plasma", "viridis", "jet", "turbo"]


@dataclass(frozen=True, eq=False)
class Tint:
    """Tissue whose colour follows from its luma. Grey tissue has a tint of zeros."""

    window: Window
    """The range of the channels."""
    offsets: np.ndarray
    """(256, 3): each channel's excess over the luma, at each level of luma, from 0 to 1."""
    tolerance: float = 0.0
    saturated: bool = False
    """Compression leaves such colours noisy, so a result takes the curve's own."""

    @property
    def name(self) -> str:
        return "tinted" if self.offsets.any() else "grey"

    def at(self, luma: np.ndarray) -> np.ndarray:
        return self.offsets.take((luma * 255 + 0.5).astype(np.uint8), axis=0)

    def split(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Grey in the stored units, and where a pixel is not of the tissue's colour."""
        grey = luminance(rgb)
        if self.offsets.any():
            luma = np.nan_to_num(self.window.to_display(grey))
            return grey, _spread(self.window.to_display(rgb) - self.at(luma)) > self.tolerance
        if rgb.dtype == np.uint8 and self.window == BYTES:
            return grey, _spread(rgb) > 255 * self.tolerance
        return grey, _spread(self.window.to_display(rgb)) > self.tolerance

    def changes(self, rgb: np.ndarray, change: np.ndarray) -> list[np.ndarray]:
        """Of each channel, when the grey of stored pixels moves by ``change``."""
        if not self.offsets.any():
            return [change] * 3
        before = luminance(rgb)
        old, new = (np.nan_to_num(self.window.to_display(g)) for g in (before, before + change))
        stored = (rgb - before[..., None]) / self.window.span if self.saturated else self.at(old)
        shifts = (self.at(new) - stored) * self.window.span
        return [change + shifts[..., channel] for channel in range(3)]


@dataclass(frozen=True, eq=False)
class Palette:
    """Tissue in one of Matplotlib's colour maps. Its grey is its place in the map."""

    window: Window
    name: str
    tolerance: float = 20 / 255

    def split(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places, distances = _places(self.name, np.nan_to_num(self.window.to_display(rgb)))
        return self.window.value_at(places), distances > self.tolerance

    def changes(self, rgb: np.ndarray, change: np.ndarray) -> list[np.ndarray]:
        places = self.window.to_display(self.split(rgb)[0] + change)
        return [
            self.window.value_at(np.interp(places, _LEVELS, curve)) - rgb[..., channel]
            for channel, curve in enumerate(_colours(self.name).T)
        ]


ColourMap = Tint | Palette


def to_grey(pixels: np.ndarray, colours: ColourMap | None) -> tuple[np.ndarray, np.ndarray | None]:
    """A stored frame as (depth, lateral) grey in its own units, and its colour overlays, if any."""
    # Each channel in one piece, which makes all that follows several times as quick.
    channels = np.ascontiguousarray(without_alpha(pixels).transpose(2, 0, 1)).transpose(1, 2, 0)
    if colours is None or is_grey(channels):
        return channels[..., 0], None
    with np.errstate(invalid="ignore", over="ignore"):  # empty pixels
        return colours.split(channels)


def fit_colours(frames: Sequence[np.ndarray], window: Window) -> ColourMap:
    """The curve that most textured pixels of (depth, lateral, 3 or 4) frames lie on."""
    span, count = min(frames[0].shape[1], 3), 8_000 // len(frames)
    views = (sliding_window_view(frame[..., :3], span, axis=1) for frame in frames)
    runs = np.concatenate([sample(view, 2, count) for view in views])  # (count, 3, span)
    runs = np.nan_to_num(window.to_display(runs))
    rgb = runs[..., span // 2]
    luma = rgb @ LUMA
    # Flat panels say nothing about the tissue, and black has every tint.
    textured = (np.diff(runs.sum(axis=1)) != 0).all(axis=1) & (luma > 0.08)
    rgb, luma = rgb[textured], luma[textured]
    chroma = rgb - luma[:, None]
    tint = Tint(window, np.zeros((256, 3), np.float32))
    if len(luma) < 20:
        return replace(tint, tolerance=2 / 255)

    def distance(candidate: Tint) -> np.ndarray:
        return _spread(chroma - candidate.at(luma))

    if np.mean(_spread(chroma) <= 2 / 255) < 0.25:
        # Flow may fill most of a picture, so a pale tint is looked for first.
        pale = _spread(chroma) < 1.1 * luma
        if pale.any():
            line = _LEVELS[:, None] * np.median((chroma / luma[:, None])[pale], axis=0)
            tinted, powers = Tint(window, line), np.arange(1, 4)
            for _ in range(6):
                near = pale & (distance(tinted) < _NEAR)
                terms = np.linalg.lstsq(luma[near, None] ** powers, chroma[near], rcond=1e-2)[0]
                tinted = Tint(window, (_LEVELS[:, None] ** powers @ terms).astype(np.float32))
            if np.sum(distance(tinted) < _NEAR / 3) > 1.5 * np.sum(distance(tint) < _NEAR / 3):
                tint = tinted
        unexplained = np.mean(distance(tint) < _NEAR) < _NEARLY_ALL
        if unexplained and (strong := _strong_map(rgb, luma, window)):
            return strong
    distances = distance(tint)
    noise = np.quantile(distances[distances < _NEAR], 0.8) if (distances < _NEAR).any() else 0
    widest = 20 if tint.offsets.any() else 8.5
    return replace(tint, tolerance=float(min(2.5 / 255 + 6 * noise, widest / 255)))


def _strong_map(rgb: np.ndarray, luma: np.ndarray, window: Window) -> ColourMap | None:
    """A saturated colour map that nearly all of (count, 3) colours are in, if there is one."""
    chroma = rgb - luma[:, None]
    groups = np.array_split(np.argsort(luma), 12)
    groups += np.array_split(groups.pop(), min(4, len(luma) // 12))  # bright tissue is scarce
    knots = np.array(
        [[0] * 4, *(np.median(np.c_[luma, chroma][group], axis=0) for group in groups)]
    )
    # Beyond the brightest knot, the hue stays until a channel is full.
    beyond = np.maximum(_LEVELS / knots[-1, 0], 1)[:, None]
    offsets = np.transpose([np.interp(_LEVELS, knots[:, 0], each) for each in knots.T[1:]]) * beyond
    offsets = np.minimum(offsets, 1 - _LEVELS[:, None]).astype(np.float32)
    distances = _spread(chroma - Tint(window, offsets).at(luma))
    straight = np.linalg.svd(rgb, compute_uv=False)[1] < 0.01 * np.linalg.norm(rgb)
    if not straight and (name := _palette_of(rgb)):
        return Palette(window, name)
    if np.mean(distances < _NEAR + 0.25 * _spread(chroma)) < _NEARLY_ALL:
        return None
    return Tint(window, offsets, float(_NEAR + 4 * np.quantile(distances, 0.8)), saturated=True)


def _palette_of(rgb: np.ndarray) -> str | None:
    """The colour map that nearly all of (count, 3) colours are in, if there is one."""
    some = rgb[:: len(rgb) // 300 + 1]
    distances = {name: _nearest(some, _colours(name))[1] for name in _PALETTES}
    best = min(distances, key=lambda name: np.minimum(distances[name], _NEAR).mean())
    return best if np.mean(distances[best] < _NEAR) >= _NEARLY_ALL else None


@cache
def _colours(name: str) -> np.ndarray:
    from matplotlib import colormaps

    return colormaps[name](np.arange(256))[:, :3].astype(np.float32)


def _nearest(rgb: np.ndarray, colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nearest = ((colours**2).sum(axis=1) - 2 * rgb @ colours.T).argmin(axis=1)
    return nearest, np.abs(rgb - colours[nearest]).max(axis=1)


@cache
def _inverse(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The nearest entry to each of 32 x 32 x 32 colours, and the map's direction at each entry."""
    cube = (np.indices((32, 32, 32), np.float32).reshape(3, -1).T + 0.5) / 32
    colours = _colours(name)
    slopes = np.gradient(colours, axis=0)
    return _nearest(cube, colours)[0], slopes / np.maximum((slopes**2).sum(1, keepdims=True), 1e-6)


def _places(name: str, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where (..., 3) colours lie along a map, from 0 to 1, and how far beside it."""
    (table, directions), colours = _inverse(name), _colours(name)
    entries = table[
        np.ravel_multi_index((*np.moveaxis((rgb * 31.999).astype(int), -1, 0),), (32,) * 3)
    ]
    places = (entries + ((rgb - colours[entries]) * directions[entries]).sum(axis=-1)).clip(0, 255)
    distances = np.abs(rgb - colours[np.rint(places).astype(int)]).max(axis=-1)
    return (places / 255).astype(np.float32), distances


def _spread(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(rgb, -1, 0)
    return np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
