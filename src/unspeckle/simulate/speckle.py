"""Coherent imaging: random scatterers seen through a point-spread function.

Echoes are simulated at baseband, where the scatterers in one sample sum to a circular Gaussian
(Goodman, 1976). Bright reflectors add a fixed phasor, which makes the envelope Rician.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import fft

from unspeckle.simulate.sampling import Shape, complex_noise
from unspeckle.simulate.scanner import Averaging, Scanner
from unspeckle.simulate.tissue import Tissue

# Widths of the deconvolved targets' point-spread function, over the scanner's own.
NARROWING = (0.45, 0.65)


@dataclass(frozen=True, eq=False)
class Echoes:
    """One imaging of a tissue. Maps are (depth, lateral) on the beam grid."""

    level_db: np.ndarray
    """The speckled signal."""
    mean_db: np.ndarray
    """Its mean power over all arrangements of the scatterers."""
    diffuse_fraction: np.ndarray
    """The share of that mean's amplitude that is speckle or noise: 1 except at reflectors."""


def psf_radius(scanner: Scanner) -> Shape:
    """Half the support of the point-spread function. Echoes this near the border wrap round."""
    deviations = 3.5 + 2.5 * scanner.ringing
    across = deviations * scanner.psf[1] * max(scanner.widening, 1 / scanner.widening) ** 0.5
    down = deviations * scanner.psf[0] + (abs(scanner.tilt) + scanner.steering) * across / 2
    return int(down) + 1, int(across) + 1


def image(rng: np.random.Generator, tissue: Tissue, scanner: Scanner) -> tuple[Echoes, Echoes]:
    """Image the same scatterers and noise twice: with the scanner's PSF and a narrower one."""
    shape = depth, width = tissue.brightness.shape
    rows = np.arange(depth, dtype=np.float32)[:, None] - depth / 2
    noise_db = scanner.noise_db + np.clip(scanner.noise_slope_db * rows / 100, -6, 6)
    noise = 10 ** (noise_db / 10)
    total = noise * 10 ** (tissue.brightness * (scanner.brightest_db - scanner.noise_db) / 10)
    power = np.maximum(total - noise, 0).astype(np.float32)

    narrow = replace(
        scanner,
        psf=(scanner.psf[0] * NARROWING[0], scanner.psf[1] * NARROWING[1]),
        ringing=scanner.ringing / 2,
    )
    psfs = [_PointSpread(scanner, shape), _PointSpread(narrow, shape)]
    # Receiver noise is band-limited in depth alone, and no deconvolution sharpens it.
    receiver = _PointSpread(Scanner(psf=(scanner.psf[0] * rng.uniform(0.6, 1), 0.1)), shape)

    kernel = np.abs(psfs[0].kernels(0)).mean(axis=0)
    reflectors = tissue.points / kernel.max() + tissue.sheets / kernel.sum(axis=1).max()
    # In fluid a reflector is still as bright as it would be in dim tissue.
    background = np.maximum(
        total, noise * 10 ** (0.025 * (scanner.brightest_db - scanner.noise_db))
    )
    fixed: list[np.ndarray] = [np.zeros((1, 1), np.complex64)] * 2
    if reflectors.any():
        spectrum = fft.fft2((reflectors * np.sqrt(background)).astype(np.complex64))
        fixed = [psf.field(spectrum) for psf in psfs]

    looks = np.empty((2, scanner.looks, depth, width), np.float32)
    for look, steer in enumerate(scanner.steering * _steering_fractions(scanner.looks)):
        scatterers = fft.fft2(complex_noise(rng, shape) * np.sqrt(power))
        receiver_noise = receiver.field(fft.fft2(complex_noise(rng, shape))) * np.sqrt(noise)
        for which, psf in enumerate(psfs):
            looks[which, look] = np.abs(
                psf.field(scatterers, steer) + fixed[which] + receiver_noise
            )

    def echoes(which: int) -> Echoes:
        random = psfs[which].mean_power(power) + noise
        mean = random + np.abs(fixed[which]) ** 2
        level_db = _average_db(looks[which], scanner.averaging)
        return Echoes(level_db, 10 * np.log10(mean), np.sqrt(random / mean))

    return echoes(0), echoes(1)


@cache
def speckle_quantiles(looks: int, averaging: Averaging) -> np.ndarray:
    """Equally likely levels of averaged speckle, in dB over its mean power.

    Returns (17, 40): one row for each step of ``Echoes.diffuse_fraction`` from 0 to 1.
    """
    share = np.linspace(0, 1, 17)[:, None]
    noise = complex_noise(np.random.default_rng(0), (looks, 40 * 2500))[:, None]
    levels = _average_db(np.abs(np.sqrt(1 - share**2) + share * noise), averaging)
    return np.sort(levels).reshape(17, 40, -1).mean(axis=-1)


def _average_db(amplitudes: np.ndarray, averaging: Averaging) -> np.ndarray:
    amplitudes = np.maximum(amplitudes, 1e-6)
    if averaging == "log":
        return 20 * np.log10(amplitudes).mean(axis=0)
    exponent = 1 if averaging == "amplitude" else 2
    return 20 / exponent * np.log10((amplitudes**exponent).mean(axis=0))


def _steering_fractions(looks: int) -> np.ndarray:
    return np.linspace(-1, 1, looks) if looks > 1 else np.zeros(1)


class _PointSpread:
    """A point-spread function of unit energy that blends from a near shape to a far one."""

    def __init__(self, scanner: Scanner, shape: Shape) -> None:
        self.scanner, self.shape = scanner, shape
        self.psf_radius = psf_radius(scanner)
        self.transfers: dict[float, np.ndarray] = {}
        kernels = self.kernels(0)
        self.products = (kernels[:, None] * kernels.conj()).real
        far = np.linspace(0, 1, shape[0])
        weights = np.array([1 - far, far] if len(kernels) == 2 else [np.ones_like(far)])
        energy = np.einsum("ad,bd,ab->d", weights, weights, self.products.sum(axis=(2, 3)))
        self.weights = (weights / np.sqrt(energy)).astype(np.float32)[..., None]

    def kernels(self, steer: float) -> np.ndarray:
        scanner, (down, across) = self.scanner, self.psf_radius
        rows, columns = np.ogrid[-down : down + 1, -across : across + 1]

        def profile(u: np.ndarray) -> np.ndarray:
            # 0.551 gives the sinc the Gaussian's curvature, so ringing keeps the main lobe.
            ringing = scanner.ringing
            return np.exp((ringing - 1) * u**2 / 2) * np.sinc(0.551 * ringing**0.5 * u)

        widths = [1.0] if scanner.widening == 1 else scanner.widening ** np.array([-0.5, 0.5])
        lateral = columns / (scanner.psf[1] * np.reshape(widths, (-1, 1, 1)))
        axial = (rows - (scanner.tilt + steer) * columns) / scanner.psf[0]
        kernels = profile(axial) * profile(lateral) * np.exp(1j * scanner.defocus * lateral**2)
        return kernels / np.linalg.norm(kernels, axis=(1, 2), keepdims=True)

    def field(self, spectrum: np.ndarray, steer: float = 0) -> np.ndarray:
        if steer not in self.transfers:
            kernels = self.kernels(steer).astype(np.complex64)
            self.transfers[steer] = fft.fft2(kernels, self.shape)
        return self._blend(fft.ifft2(spectrum * self.transfers[steer]), self.weights)

    def mean_power(self, power: np.ndarray) -> np.ndarray:
        # Double precision: power spans more decades than single-precision transforms hold.
        a, b = np.triu_indices(len(self.weights))
        transfers = fft.rfft2(self.products[a, b], self.shape)
        blurred = fft.irfft2(fft.rfft2(power.astype(float)) * transfers, self.shape)
        weights = self.weights[a] * self.weights[b] * np.where(a == b, 1, 2)[:, None, None]
        return np.maximum(self._blend(blurred, weights), 0).astype(np.float32)

    def _blend(self, images: np.ndarray, weights: np.ndarray) -> np.ndarray:
        centred = np.roll(images, (-self.psf_radius[0], -self.psf_radius[1]), axis=(1, 2))
        return (centred * weights).sum(axis=0)
