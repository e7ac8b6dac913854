"""From echo levels to the picture on a scanner's screen."""

import io
import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from unspeckle.display.scales import as_bytes
from unspeckle.simulate.scanner import Scanner
from unspeckle.simulate.speckle import Echoes, speckle_quantiles


def grey(level_db: np.ndarray, scanner: Scanner) -> np.ndarray:
    """Display values from 0 to 1."""
    if scanner.linear_power:
        shown = 10 ** (np.minimum(level_db - scanner.range_db, 0) * scanner.linear_power / 20)
    else:
        shown = np.clip(level_db / scanner.range_db, 0, 1) ** scanner.gamma
        shown += scanner.s_curve * (shown**2 * (3 - 2 * shown) - shown)
    return (scanner.black + (scanner.white - scanner.black) * shown).astype(np.float32)


def speckled_and_clean(echoes: Echoes, scanner: Scanner) -> tuple[np.ndarray, np.ndarray]:
    """The picture, and its expected value: the same brightness with no speckle."""
    quantiles = speckle_quantiles(scanner.looks, scanner.averaging)
    levels_db = np.arange(-20.0, scanner.range_db + 30)
    table = grey(levels_db[:, None, None] + quantiles, scanner).mean(axis=-1)
    places = [echoes.mean_db - levels_db[0], echoes.diffuse_fraction * (len(quantiles) - 1)]
    clean = ndimage.map_coordinates(table, places, order=1, mode="nearest")
    return clean + scanner.speckle_kept * (grey(echoes.level_db, scanner) - clean), clean


def post_process(pictures: np.ndarray, scanner: Scanner) -> np.ndarray:
    """The scanner's filters, on (speckled, clean, speckled, clean) pictures of one scene."""
    if scanner.adaptive:
        # Smooth most where the coarse slope is no steeper than speckle explains.
        speckled = pictures[::2]
        local = ndimage.gaussian_filter(speckled, (0, *scanner.psf))
        slope = ndimage.gaussian_gradient_magnitude(local[0], scanner.psf)
        flat = 1 / (1 + (slope / (2 * np.median(slope) + 1e-6)) ** 2)
        pictures = pictures.copy()
        pictures[::2] += scanner.adaptive * flat * (local - speckled)
    pictures = ndimage.gaussian_filter(pictures, (0, *scanner.blur))
    if scanner.sharpen:
        pictures += scanner.sharpen * (pictures - ndimage.gaussian_filter(pictures, (0, 2, 1)))
    return np.clip(pictures, 0, 1)


def burn_in(rng: np.random.Generator, pictures: np.ndarray) -> np.ndarray:
    """The same text, callipers, trace and border on every one of ``pictures``."""
    _, depth, width = pictures.shape
    canvas = Image.new("L", (width, depth))
    pen = ImageDraw.Draw(canvas)
    pen.fontmode = "L" if rng.random() < 0.5 else "1"
    letters = list(string.ascii_letters + string.digits * 3 + ".:/% ")
    for _ in range(rng.integers(1, 5)):
        x, y = rng.uniform(0, (width, depth))
        font = ImageFont.load_default(int(rng.integers(9, 22)))
        pen.text((x - 20, y), "".join(rng.choice(letters, rng.integers(2, 12))), 255, font)
    for _ in range(rng.integers(4)):
        x, y = rng.integers(0, (width, depth)).tolist()
        arm, thickness = int(rng.integers(3, 8)), int(rng.integers(1, 3))
        pen.line([x - arm, y, x + arm, y], 255, thickness)
        pen.line([x, y - arm, x, y + arm], 255, thickness)
        if rng.random() < 0.5:
            end = rng.uniform(0, (width, depth))
            for dot in np.linspace((x, y), end, 14).astype(int).tolist():
                pen.rectangle([*dot, dot[0] + thickness - 1, dot[1] + thickness - 1], 255)
    if rng.random() < 0.3:
        trace = rng.uniform(0, depth) + rng.standard_t(2, 12) * 2
        pen.line(np.c_[np.linspace(0, width, 12), trace].ravel().tolist(), 255)
    pictures = pictures.copy()
    if rng.random() < 0.6:
        border = np.rot90(pictures, int(rng.integers(4)), axes=(1, 2))
        border[:, : rng.integers(border.shape[1] // 2 + 1)] = rng.choice([0, 0, 0, 0.1, 0.25, 1])
    ink = np.asarray(canvas, np.float32) / 255
    return pictures + ink * (np.float32(rng.uniform(0.65, 1)) - pictures)


def stored(picture: np.ndarray, jpeg_quality: int) -> np.ndarray:
    """``picture`` quantised to 8 bits, and JPEG-compressed unless ``jpeg_quality`` is 0."""
    pixels = as_bytes(picture)
    if jpeg_quality:
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=jpeg_quality)
        pixels = np.asarray(Image.open(file))
    return pixels / np.float32(255)
