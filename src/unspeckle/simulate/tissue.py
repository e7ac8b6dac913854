"""What is scanned: diffuse tissue, and the reflectors in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

from unspeckle.core.scan import Modality
from unspeckle.simulate.anatomy import anatomy_patch
from unspeckle.simulate.sampling import Shape, log_uniform, smooth_curve, smooth_field, sometimes

# Features are counted per this many pixels, so that their density is the same at any size.
AREA = 160 * 160


@dataclass(frozen=True, eq=False)
class Tissue:
    """What is scanned, as maps on the beam grid.

    Attributes
    ----------
    brightness : (depth, lateral) float32
        Diffuse scattering on a log scale, from 0 (none) to 1 (the brightest tissue).
    points, sheets : (depth, lateral) complex64
        Coherent reflectors. Points are wires, needle tips and calcifications; sheets are fasciae
        and vessel walls. Magnitudes are the echo's peak amplitude over that of the speckle
        around it.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.simulate import Scanner, Tissue, simulate
    >>> def wire(grid):
    ...     tissue = Tissue.diffuse(np.full(grid, 0.4, np.float32))
    ...     tissue.points[30, 30] = 10  # 20 dB above the speckle
    ...     return tissue
    >>> scan = simulate(np.random.default_rng(0), shape=(64, 64), scanner=Scanner(), tissue=wire)
    >>> assert scan.clean.max() - np.median(scan.clean) > 20 / Scanner().range_db
    """

    brightness: np.ndarray
    points: np.ndarray
    sheets: np.ndarray

    @classmethod
    def diffuse(cls, brightness: np.ndarray) -> "Tissue":
        """Tissue with no reflectors yet."""
        points, sheets = np.zeros((2, *brightness.shape), np.complex64)
        return cls(brightness, points, sheets)


def random_tissue(
    rng: np.random.Generator, modality: Modality, shape: Shape, anatomy: Sequence[np.ndarray] = ()
) -> Tissue:
    """Procedural tissue, or a patch of real ``anatomy`` with features added to it."""
    ultrasound = modality == "us"
    real = len(anatomy) > 0 and rng.random() < (0.4 if ultrasound else 0.85)
    if real:
        brightness = anatomy_patch(rng, anatomy, shape, modality)
    elif ultrasound and rng.random() < 0.5:  # a phantom, or a uniform organ
        brightness = rng.uniform(0.4, 0.85) + smooth_field(rng, shape, (200, 200)) * 0.03
    else:
        brightness = _layers(rng, shape, below_surface=not ultrasound)
    if not real and rng.random() < (0.35 if ultrasound else 0.7):
        brightness += _texture(rng, shape) * np.clip(4 * brightness, 0, 1)

    def count(chance: float, mean: float) -> range:
        present = rng.random() < chance * (0.25 if real else 1)
        return range(rng.poisson(mean * brightness.size / AREA) if present else 0)

    grain = 2.0 if ultrasound else 1.2
    for _ in count(0.7 if ultrasound else 0.5, 2.5):
        _add_lesion(rng, brightness, log_uniform(rng, 4, 40), grain)
    for _ in count(0.5, 9):
        _add_lesion(rng, brightness, grain * log_uniform(rng, 1.3, 5), grain)
    for _ in count(0.3, 3):
        _add_band(rng, brightness)
    for _ in count(0.25 if ultrasound else 0.6, 1.5):
        _add_shadow(rng, brightness, 25 if ultrasound else 7)
    tissue = Tissue.diffuse(np.clip(brightness, 0, 1.1).astype(np.float32))
    for _ in count(0.65, 7) if ultrasound else count(0.25, 4):
        _add_point(rng, tissue.points)
    for _ in count(0.35 if ultrasound else 0.15, 2.5):
        _add_sheet(rng, tissue.sheets)
    return tissue


def slanted_tissue(
    rng: np.random.Generator, modality: Modality, shape: Shape, anatomy: Sequence[np.ndarray] = ()
) -> Tissue:
    """``random_tissue`` at any angle to the beam, as in a vessel's wall or a steep retina."""
    angle = rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    places = np.tensordot(turn, np.indices(shape), 1)
    places -= places.min(axis=(1, 2), keepdims=True)
    depth, width = (places.max(axis=(1, 2)).astype(int) + 2).tolist()
    level = random_tissue(rng, modality, (depth, width), anatomy)
    maps = (level.brightness, level.points, level.sheets)
    return Tissue(*(ndimage.map_coordinates(each, places, order=1) for each in maps))


def _contour(rng: np.random.Generator, width: int) -> np.ndarray:
    """Depth offsets of a gently sloping, undulating interface."""
    scale = log_uniform(rng, 25, 250)
    slope = rng.normal(0, 0.12) * (np.arange(width) - width / 2)
    return slope + smooth_curve(rng, width, scale) * scale * rng.uniform(0, 0.12)


def _layers(rng: np.random.Generator, shape: Shape, *, below_surface: bool) -> np.ndarray:
    """Roughly parallel strata, from membranes a pixel thick to thick bands."""
    depth, width = shape
    rows = (np.arange(depth)[:, None] - _contour(rng, width)).astype(np.float32)
    level = 0.0 if below_surface else rng.uniform(0.2, 0.9)
    image = np.full(shape, level, np.float32)
    top = rng.uniform(-0.1, 0.4) * depth
    bottom = top + max(depth / 2, log_uniform(rng, 60, 200)) if below_surface else depth
    thickest = rng.uniform(15, 40) if below_surface else rng.uniform(25, 120)
    edge = np.full(width, top, np.float32)
    while edge.mean() < bottom:
        new = 0.0 if rng.random() < 0.08 else rng.uniform(0.15, 1)
        image += (new - level) * expit((rows - edge) / log_uniform(rng, 0.2, 1.6))
        swell = np.exp(rng.uniform(0, 0.3) * smooth_curve(rng, width, log_uniform(rng, 40, 200)))
        level, edge = new, edge + log_uniform(rng, 2, thickest) * swell
    if below_surface:  # light fades below the last layer
        image *= np.exp(-np.maximum(rows - edge, 0) / log_uniform(rng, 15, 120))
    return image


def _texture(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """Lobules and fibres, longer across than deep."""
    size, stretch = log_uniform(rng, 5, 30), log_uniform(rng, 1, 6)
    field = smooth_field(rng, shape, (size, size * stretch))
    field += 0.5 * smooth_field(rng, shape, (size / 2, size * stretch / 2))
    if rng.random() < 0.4:
        field = np.tanh(3 * field)
    return field * log_uniform(rng, 0.015, 0.12)


def _add_lesion(
    rng: np.random.Generator, brightness: np.ndarray, radius: float, grain: float
) -> None:
    """A round or lobed inclusion: a pocket of fluid, or tissue darker or brighter than around it.

    ``grain`` is about the size of the speckle that it will lie in.
    """
    depth, width = brightness.shape
    rows, columns = np.ogrid[:depth, :width]
    down = (rows - rng.uniform(0, depth)).astype(np.float32)
    across = (columns - rng.uniform(0, width)).astype(np.float32)
    across /= log_uniform(rng, 0.7, 2.2)
    distance = np.hypot(down + sometimes(rng, 0.5, -0.7, 0.7) * across, across)
    if rng.random() < 0.5:
        lobes = smooth_field(rng, (depth, width), (radius, radius))
        distance += lobes * radius * rng.uniform(0, 0.25)
    inside = expit((radius - distance) / log_uniform(rng, 0.12, min(radius / 6, 1.5)))
    # A small lesion that is bright or faint looks like speckle, and would teach false spots.
    if rng.random() < 0.45 or radius < 1.8 * grain:
        brightness *= 1 - inside * rng.uniform(0.6, 1)
    else:
        faintest = np.clip(0.7 / radius, 0.06, 0.25)
        brightness += inside * rng.choice([-1, 1]) * rng.uniform(faintest, 0.38)


def _add_band(rng: np.random.Generator, brightness: np.ndarray) -> None:
    """A thin layer that ends: a septum, a small vessel along the scan, or a film of fluid."""
    depth, width = brightness.shape
    thickness = log_uniform(rng, 1.2, 10)
    down = np.abs(np.arange(depth)[:, None] - rng.uniform(0, depth) - _contour(rng, width))
    across = np.abs(np.arange(width) - rng.uniform(0, width))
    inside = expit((thickness / 2 - down) / 0.25) * expit(log_uniform(rng, 12, 100) - across)
    faintest = np.clip(0.35 / thickness, 0.08, 0.25)
    brightness += inside * rng.choice([-1.2, 1]) * rng.uniform(faintest, 0.38)


def _add_shadow(rng: np.random.Generator, brightness: np.ndarray, widest: float) -> None:
    """The shadow of a vessel or stone, or the posterior enhancement behind fluid."""
    depth, width = brightness.shape
    below = expit((np.arange(depth)[:, None] - rng.uniform(-0.3, 0.8) * depth) / 3)
    half = log_uniform(rng, 1.5, widest)
    beside = np.abs(np.arange(width) - rng.uniform(0, width))
    brightness *= 1 - rng.uniform(-0.2, 0.8) * below * expit((half - beside) / (0.25 * half))


def _add_point(rng: np.random.Generator, points: np.ndarray) -> None:
    row, column = rng.uniform(0, np.array(points.shape) - 1)
    share = np.outer([1 - row % 1, row % 1], [1 - column % 1, column % 1])
    # Fainter points cannot be told from bright speckle, and would teach a network false spots.
    amplitude = 10 ** (rng.uniform(13.5, 32) / 20) * np.exp(2j * np.pi * rng.random())
    points[int(row) : int(row) + 2, int(column) : int(column) + 2] += amplitude * share


def _add_sheet(rng: np.random.Generator, sheets: np.ndarray) -> None:
    """A thin specular interface, sometimes with a fainter twin like an artery's intima."""
    depth, width = sheets.shape
    columns = np.arange(width)
    rows = rng.uniform(0, depth) + _contour(rng, width)
    extent = expit((log_uniform(rng, 10, 200) - np.abs(columns - rng.uniform(0, width))) / 3)
    level_db = rng.uniform(5, 24)
    for _ in range(rng.choice([1, 1, 2])):
        flicker_db = rng.uniform(0, 3) * smooth_curve(rng, width, log_uniform(rng, 10, 60))
        phase = 2 * np.pi * rng.random() + smooth_curve(rng, width, log_uniform(rng, 10, 80))
        echo = extent * 10 ** ((level_db + flicker_db) / 20) * np.exp(1j * phase)
        inside = (rows >= 0) & (rows < depth - 1)
        row, share = np.divmod(rows[inside], 1)
        sheets[row.astype(int), columns[inside]] += echo[inside] * (1 - share)
        sheets[row.astype(int) + 1, columns[inside]] += echo[inside] * share
        rows = rows - rng.uniform(4, 14)
        level_db -= rng.uniform(0, 8)
