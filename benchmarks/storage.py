"""Ways of storing one scan, and how far restoring each strays from the plain result."""

import numpy as np
from matplotlib import colormaps
from PIL import Image
from scipy import ndimage


def resized(image, shape):
    depth, width = np.rint(shape).astype(int)
    return np.array(Image.fromarray(image).resize((width, depth), Image.Resampling.BICUBIC))


def rescaled(black, white, dtype):
    def way(restore, image):
        unit = (white - black) / 255
        stored = black + image * unit
        stored = (stored if dtype[0] == "f" else np.rint(stored)).astype(dtype)
        return image + (restore(stored) - stored.astype(float)) / unit

    return way


def padded(value, dtype):
    def way(restore, image):
        return restore(np.pad(image.astype(dtype), 21, constant_values=value))[21:-21, 21:-21]

    return way


def coloured(colours):
    """By a (256, 3) uint8 table whose channels' sum rises."""
    sums = colours.sum(axis=1)
    return lambda restore, image: np.interp(restore(colours[image]).sum(axis=2), sums, range(256))


def zoomed(*zoom):
    def way(restore, image):
        return resized(restore(resized(image, np.multiply(image.shape, zoom))), image.shape)

    return way


# Each takes `restore` and a uint8 picture, and gives the result on that picture's grid and scale.
WAYS = {
    "0 to 70": rescaled(0, 70, "f4"),
    "decibels": rescaled(-100, 0, "f8"),
    "11 bits": rescaled(0, 2047, "u2"),
    "dim": rescaled(0, 140, "u1"),
    "black on white": rescaled(255, 0, "u1"),
    "low padding": padded(-32768, "i2"),
    "high padding": padded(65535, "u2"),
    "amber": coloured(np.rint(np.arange(256)[:, None] * [1, 0.6, 0.1]).astype("u1")),
    "hot": coloured(colormaps["hot"](np.arange(256), bytes=True)[:, :3]),
    "on its side": lambda restore, image: restore(image.T).T,
    "upside down": lambda restore, image: restore(image[::-1, ::-1])[::-1, ::-1],
    "enlarged": zoomed(2.7, 2.7),
    "stretched": zoomed(1, 3),
}


def disagreement(restore, image, way):
    """The difference between two results, over the change that restoring makes, in lit tissue.

    A change of under four grey levels counts as four, or rounding would outweigh it.
    """
    plain, lit = restore(image).astype(float), ndimage.gaussian_filter(image, 4) > 20
    difference = (WAYS[way](restore, image) - plain)[lit]
    return np.sqrt(np.mean(difference**2)) / max(np.std((plain - image)[lit]), 4)
