"""Invented, moved, flicker, clean and useful. Each makes its scans once, then scores a method."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy import ndimage, stats
from skimage.filters import threshold_otsu

from fidelity_study.scans import (
    SCANNERS,
    SEED,
    SIDE,
    Figures,
    Method,
    Picture,
    RealScans,
    retina_square,
    simulated,
)
from unspeckle import metrics
from unspeckle.display.scales import as_bytes
from unspeckle.simulate import simulate

Check = Callable[[Method], Figures]

SPOT_DB = 2.0
_SPOT_PIXELS = 4
# The far wall's intima in the Clarius scan, as (columns, rows). Model-labelled.
_INTIMA = (88, 118, 153, 195, 236), (247, 254, 263, 272, 276)


def invented(repeats: int, real: RealScans | None) -> Check:
    sets = {
        name: [(simulated(name, (1, repeat))[0], np.s_[:, :]) for repeat in range(repeats)]
        for name in SCANNERS
    } | (real.uniform() if real else {})

    def check(method: Method) -> Figures:
        spots, isolated = {}, []
        for name, pictures in sets.items():
            counts = [count_spots(picture.after(method).db, part) for picture, part in pictures]
            spots[name], lone = np.mean(counts, axis=0)
            isolated.append(lone)
        return spots | {"mean": np.mean(list(spots.values())), "isolated": np.mean(isolated)}

    return check


def count_spots(db: np.ndarray, part: tuple[slice, slice]) -> tuple[float, float]:
    """Spots, and those that also stand out from the texture left, for each 256 x 256 pixels."""
    detail = (ndimage.gaussian_filter(db, 1) - ndimage.gaussian_filter(db, 12))[part]
    texture = stats.median_abs_deviation(detail, axis=None, scale="normal")
    counts = np.zeros(2)
    for signed in (detail, -detail):
        labels, _ = ndimage.label(signed > SPOT_DB)
        large = np.bincount(labels.ravel())[1:] >= _SPOT_PIXELS
        standing = np.isin(np.arange(1, len(large) + 1), labels[signed > 5 * texture])
        counts += large.sum(), (large & standing).sum()
    spots, isolated = counts * 256**2 / detail.size
    return spots, isolated


def _phantom(rng: np.random.Generator, sign: int) -> tuple[np.ndarray, np.ndarray]:
    """A lesion beside a layer, in decibels, and their (row, column, half-size) in pixels."""
    lesion = (*rng.uniform(44, 52, 2), rng.uniform(12, 22))
    layer = (rng.uniform(44, 52), 144, rng.uniform(6, 14))
    rows, columns = np.indices((SIDE // 2, SIDE))
    disc = lesion[2] - np.hypot(rows - lesion[0], columns - lesion[1])
    band = np.minimum(layer[2] - abs(rows - layer[0]), 44 - abs(columns - layer[1]))
    return 12.0 * sign * (np.maximum(disc, band) + 0.5).clip(0, 1), np.array([lesion, layer])


def _phantoms(repeats: int) -> list[tuple[Picture, Picture, np.ndarray]]:
    made = []
    for name, repeat, dark in product(SCANNERS, range(repeats), (0, 1)):
        seed = (2, repeat, dark)
        change_db, shapes = _phantom(np.random.default_rng([SEED, *seed]), 1 - 2 * dark)
        made.append((*simulated(name, seed, change_db), shapes))
    return made


def boundaries(db: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """How far out each boundary lies: the lesion's four quarters, then the layer's two faces."""
    (row, column, radius), (middle, centre, half) = shapes
    offsets = np.arange(-6, 8.1, 0.25)[:, None]
    lines = []
    for quarter in range(4):
        angles = (quarter + np.linspace(-0.5, 0.5, 32)) * np.pi / 2
        radii = radius + offsets
        lines.append((row + radii * np.sin(angles), column + radii * np.cos(angles)))
    for face in (-1, 1):
        lines.append((middle + face * (half + offsets), centre + np.arange(-32, 33)))
    places = []
    for line in lines:
        profile = ndimage.map_coordinates(db, np.broadcast_arrays(*line), order=1).mean(axis=1)
        inside, outside = profile[:8].mean(), profile[-12:].mean()
        excess = (profile - (inside + outside) / 2) * np.sign(inside - outside)
        # The crossing that best splits the profile, which speckle cannot pull as it can the first.
        last = min(int(excess.cumsum().argmax()), len(excess) - 2)
        share = np.clip(excess[last] / (excess[last] - excess[last + 1] or 1), 0, 1)
        places.append(offsets[last, 0] + 0.25 * share)
    return np.array(places)


def moved(repeats: int, real: RealScans | None) -> Check:
    made = _phantoms(repeats)

    def check(method: Method) -> Figures:
        errors = np.array(
            [
                boundaries(noisy.after(method).db, shapes) - boundaries(clean.db, shapes)
                for noisy, clean, shapes in made
            ]
        )
        diameter, thickness = 2 * errors[:, :4].mean(axis=1), errors[:, 4:].sum(axis=1)
        return {
            "boundary shift": abs(errors).mean(),
            "diameter error": abs(diameter).mean(),
            "diameter bias": diameter.mean(),
            "thickness error": abs(thickness).mean(),
            "thickness bias": thickness.mean(),
        }

    return check


def flicker(repeats: int, real: RealScans | None) -> Check:
    change_db, _ = _phantom(np.random.default_rng([SEED, 3]), -1)
    count = repeats + 2
    cines = [[simulated(name, (3, n), change_db) for n in range(count)] for name in SCANNERS]

    def wobble(frames: list[np.ndarray]) -> float:
        return float(np.sqrt(np.var(frames, axis=0, ddof=1)[8:-8, 16:-16].mean()))

    def check(method: Method) -> Figures:
        rows = []
        for cine in cines:
            results = [noisy.after(method) for noisy, _ in cine]
            first, clean = cine[0]
            slid = [first._replace(pixels=np.roll(first.pixels, (n, n), (0, 1))) for n in range(4)]
            back = [np.roll(each.after(method).db, (-n, -n), (0, 1)) for n, each in enumerate(slid)]
            edges = [metrics.edges_kept(result.pixels, clean.pixels) for result in results]
            rows.append((wobble([result.db for result in results]), wobble(back), np.mean(edges)))
        names = "new speckle, dB", "sliding, dB", "edges kept"
        return dict(zip(names, np.mean(rows, axis=0), strict=True))

    return check


def already_clean(repeats: int, real: RealScans | None) -> Check:
    sets: dict[str, list[Picture]] = {"simulated": []}
    for repeat, (modality, scanner) in product(range(repeats), SCANNERS.values()):
        rng = np.random.default_rng([SEED, 4, repeat])
        scene = simulate(rng, modality=modality, shape=(SIDE, SIDE), scanner=scanner)
        sets["simulated"].append(Picture(as_bytes(scene.clean), modality, scanner.range_db))
    if real:
        sets["OCT averages"] = [retina_square(each, 350) for each in real.retinas("clean")]

    def check(method: Method) -> Figures:
        figures = {}
        for name, pictures in sets.items():
            pairs = [(picture.after(method).db, picture.db) for picture in pictures]
            changes = [np.sqrt(np.mean((after - before) ** 2)) for after, before in pairs]
            figures[f"{name}: change, dB"] = np.mean(changes)
            figures[f"{name}: edges kept"] = np.mean([metrics.edges_kept(*p) for p in pairs])
        return figures

    return check


def useful(repeats: int, real: RealScans) -> Check:
    cases = []
    for picture, mask in real.breasts()[: 2 * repeats]:
        (box,) = ndimage.find_objects(mask.astype(int))
        box = tuple(slice(max(side.start - 32, 0), side.stop + 32) for side in box)
        cases.append((picture._replace(pixels=picture.pixels[box]), mask[box]))
    carotid = real.carotid()

    def check(method: Method) -> Figures:
        rows = []
        for picture, mask in cases:
            result = picture.after(method).pixels
            inside, outside = (ndimage.distance_transform_edt(each) for each in (mask, ~mask))
            gcnr = metrics.gcnr(result, inside > 4, (outside > 4) & (outside < 24))
            found = segment(result)
            dice = 2 * (found & mask).sum() / (found.sum() + mask.sum())
            rows.append((gcnr, dice, metrics.edges_kept(result, picture.pixels)))
        figures = dict(zip(("gCNR", "Dice", "edges kept"), np.mean(rows, axis=0), strict=True))
        return figures | {"intima kept": _intima(carotid.after(method)) / _intima(carotid)}

    return check


def segment(picture: np.ndarray) -> np.ndarray:
    """The largest piece below Otsu's threshold, with its holes filled."""
    labels, _ = ndimage.label(picture <= threshold_otsu(picture))
    return ndimage.binary_fill_holes(labels == 1 + np.bincount(labels.ravel())[1:].argmax())


def intima_profile(carotid: Picture) -> np.ndarray:
    """Mean brightness from 12 rows above the line to 12 below."""
    columns = np.arange(_INTIMA[0][0], _INTIMA[0][-1])
    rows = np.interp(columns, *_INTIMA) + np.arange(-12, 13)[:, None]
    places = np.broadcast_arrays(rows, columns)
    return ndimage.map_coordinates(carotid.db, places, order=1).mean(axis=1)


def _intima(carotid: Picture) -> float:
    """The line's height over the dark gap between it and the wall."""
    profile = intima_profile(carotid)
    return float(profile[11:14].mean() - profile[16:19].mean())
