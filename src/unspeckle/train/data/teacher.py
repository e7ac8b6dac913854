"""A slow filter that says how a scanner-processed picture should be smoothed.

Such a picture has no clean answer, and what is left of its speckle is as faint as its anatomy.
So the filter only turns down texture that is no stronger than the texture around it, in any
direction. Fibres, edges and whatever else stands out come through as they were.
"""

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter, maximum_filter

_SCALES, _DIRECTIONS, _PAD = 4, 6, 24
# The share of plain texture that is kept at each scale, finest first. With none it looks plastic.
_TEXTURE_KEPT = (0.28, 0.22, 0.15, 0.4)
# The share of the rest that is kept along fibres and edges.
_ALIGNED_KEPT = (0.3, 1.0, 1.0, 1.0)
# Each of these runs from where a structure starts to be kept to where it is kept whole.
_ENERGY = (2.0, 12.0)  # of one band, over the usual
_DEVIATIONS = (2.7, 4.6)  # of a spot, over the texture around it
_SLOPES = (4.0, 9.5)  # of fibres and edges, in grey levels a pixel
_SURROUND = 14.0
_ROUNDING = 0.7 / 255


def teacher(picture: np.ndarray) -> np.ndarray:
    """Shrink the weak coefficients of an undecimated steerable pyramid.

    Parameters
    ----------
    picture : (depth, lateral) float32
        In the standard form.
    """
    return picture - _texture(picture, _aligned(picture), _standing_out(picture))


def _texture(picture: np.ndarray, aligned: np.ndarray, standing: np.ndarray) -> np.ndarray:
    extra = [(_PAD, fft.next_fast_len(size + 2 * _PAD) - size - _PAD) for size in picture.shape]
    spectrum = fft.fft2(np.pad(picture, extra, "symmetric"))
    down, across = np.meshgrid(*map(fft.fftfreq, spectrum.shape), indexing="ij")
    octaves = np.log2(0.3 / (np.hypot(down, across) + 1e-9)).clip(0)
    angles = np.arctan2(down, across)
    inner = np.s_[_PAD : _PAD + picture.shape[0], _PAD : _PAD + picture.shape[1]]
    removed = np.zeros_like(picture)

    def blurred(values: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        half = kernel[:, : kernel.shape[1] // 2 + 1].astype(np.float32)
        return fft.irfft2(fft.rfft2(values) * half, kernel.shape)

    wide = np.exp(-2 * (np.pi * _SURROUND) ** 2 * (down**2 + across**2))
    for scale, kept in enumerate(_TEXTURE_KEPT):
        ring = np.cos(np.pi / 2 * np.minimum(np.abs(octaves - scale), 1)) ** 2
        bands, energies = [], []
        for angle in np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS:
            # One side of the spectrum, so that a band's magnitude is its envelope.
            wedge = np.maximum(np.cos(angles - angle), 0) ** 8 * (2 / (_DIRECTIONS * 35 / 128))
            band = fft.ifft2(spectrum * (ring * wedge).astype(np.float32))
            # A fibre runs on along its own direction, and speckle does not.
            along = across * np.sin(angle) - down * np.cos(angle)
            spread = (2.5 * along) ** 2 + 0.6 * (down**2 + across**2)
            kernel = np.exp(-2 * np.pi**2 * 2**scale * spread)
            bands.append(band.real)
            energies.append(
                np.maximum(blurred(np.abs(band) ** 2, kernel), 0) + (_ROUNDING / 4) ** 2
            )
        usual = np.array([blurred(np.log(energy), wide) for energy in energies])
        usual = 0.3 * usual + 0.7 * usual.mean(axis=0)
        weak = (np.array(bands) * (1 - _ramp(np.log(energies) - usual, *np.log(_ENERGY)))).sum(0)
        # No map changes faster than the band that it weighs, or it would draw lines of its own.
        spared = np.maximum(aligned * _ALIGNED_KEPT[scale], standing)
        spared = gaussian_filter(maximum_filter(spared, (1, 1, 3, 5)[scale]), 0.7 * 1.6**scale)
        removed += weak[inner] * (1 - kept) * (1 - spared)
    return removed


def _aligned(picture: np.ndarray) -> np.ndarray:
    """From 0 to 1 where steep slopes share a direction, however crowded they are, as in muscle."""
    down, across = (gaussian_filter(picture, 1.2, order) for order in ((1, 0), (0, 1)))
    # The difference of the structure tensor's eigenvalues.
    parts = (gaussian_filter(part, 2) for part in (down**2 - across**2, 2 * down * across))
    return _ramp(255 * np.sqrt(np.hypot(*parts)), *_SLOPES)


def _standing_out(picture: np.ndarray) -> np.ndarray:
    """From 0 in plain texture to 1 on and around spots, thin lines and edges of any size."""
    kept = np.zeros_like(picture)
    for sigma in (0.55, 1.1, 2.2):
        contrast = gaussian_filter(picture, sigma) - gaussian_filter(picture, 3.5 * sigma)
        deviation = 1.25 * gaussian_filter(np.abs(contrast), _SURROUND) + _ROUNDING
        # Speckle is full of narrow nulls, so a dark spot has to stand out further.
        peaks = _ramp(np.maximum(contrast, -0.85 * contrast) / deviation, *_DEVIATIONS)
        kept = np.maximum(kept, maximum_filter(peaks, 3 if sigma < 2 else 5))
    return _ramp(gaussian_filter(kept, 0.7), 0, 0.8)


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    share = np.clip((values - low) / (high - low), 0, 1)
    return share * share * (3 - 2 * share)
