"""The settings of a simulated scanner, and their random distribution in training."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np

from unspeckle.core.scan import Modality
from unspeckle.core.settings import Range
from unspeckle.simulate.sampling import log_uniform, sometimes

Averaging = Literal["log", "amplitude", "intensity"]
Width = Annotated[float, Range(0.1, 30)]
Blur = Annotated[float, Range(0, 10)]
Zoom = Annotated[float, Range(0.5, 8)]
Place = Annotated[float, Range(-3, 1)]


@dataclass(frozen=True)
class Scanner:
    """The settings of a simulated scanner: how echoes become a picture.

    Lengths are in samples of the beam grid (the lines before scan conversion), ordered (depth,
    lateral). Decibels count up from the level shown as black.

    Attributes
    ----------
    psf : (float, float)
        Standard deviations of the point-spread function's amplitude at mid-depth.
    widening : float
        Its lateral width at the bottom over that at the top.
    tilt : float
        Its slope, in rows per column.
    ringing : float
        Its profile, from a Gaussian (0) to a sinc with side lobes (1).
    defocus : float
        Its lateral phase curvature, in radians at one standard deviation.
    looks : int
        Number of independent speckle patterns that are compounded or averaged.
    steering : float
        Largest extra tilt of a compounded look.
    averaging : {"log", "amplitude", "intensity"}
        The scale on which looks are averaged.
    range_db : float
        Dynamic range, from black to white.
    noise_db : float
        Level of the noise floor at mid-depth.
    noise_slope_db : float
        Rise of the noise floor over 100 rows: time-gain compensation, or roll-off in OCT.
    brightest_db : float
        Level of the brightest diffuse tissue.
    gamma : float
        Exponent of the grey map. Larger is darker.
    s_curve : float
        From a straight grey map (0) to a smooth step (1).
    linear_power : float
        Above zero, the picture shows amplitude to this power instead of its logarithm.
    black, white : float
        The ends of the grey map, on the display scale from 0 to 1.
    speckle_kept : float
        Share of the speckle that is left after long averaging or the scanner's own reduction.
    adaptive : float
        Weight of the scanner's edge-aware smoothing.
    blur : (float, float)
        Standard deviations of its Gaussian smoothing.
    sharpen : float
        Gain of its unsharp mask.
    zoom : (float, float)
        Pixels per beam sample.
    nearest : bool
        Resample by repeating samples instead of interpolating.
    sector : float
        Half-angle of the fan in radians; zero for a linear scan.
    apex : (float, float)
        The fan's apex, as fractions of the picture's height and width.
    graphics : bool
        Burn in text, callipers and borders.
    jpeg_quality : int
        Zero for a lossless picture.

    Examples
    --------
    Compounding weakens the speckle.

    >>> import numpy as np
    >>> from unspeckle.simulate import Scanner, simulate
    >>> def speckle(scanner):
    ...     scan = simulate(np.random.default_rng(0), shape=(64, 64), scanner=scanner)
    ...     return (scan.noisy - scan.clean).std()
    >>> assert speckle(Scanner(looks=9)) < speckle(Scanner(looks=1)) / 2
    """

    psf: tuple[Width, Width] = (1.5, 2.0)
    widening: Annotated[float, Range(0.25, 4)] = 1.0
    tilt: Annotated[float, Range(-1, 1)] = 0.0
    ringing: Annotated[float, Range(0, 1)] = 0.0
    defocus: Annotated[float, Range(-2, 2)] = 0.0
    looks: Annotated[int, Range(1, 32)] = 1
    steering: Annotated[float, Range(0, 1)] = 0.0
    averaging: Averaging = "amplitude"
    range_db: Annotated[float, Range(10, 120)] = 60.0
    noise_db: Annotated[float, Range(-40, 100)] = 0.0
    noise_slope_db: Annotated[float, Range(-20, 20)] = 0.0
    brightest_db: Annotated[float, Range(0, 140)] = 55.0
    gamma: Annotated[float, Range(0.2, 5)] = 1.0
    s_curve: Annotated[float, Range(0, 1)] = 0.0
    linear_power: Annotated[float, Range(0, 2)] = 0.0
    black: Annotated[float, Range(0, 1)] = 0.0
    white: Annotated[float, Range(0, 1)] = 1.0
    speckle_kept: Annotated[float, Range(0, 1)] = 1.0
    adaptive: Annotated[float, Range(0, 1)] = 0.0
    blur: tuple[Blur, Blur] = (0.0, 0.0)
    sharpen: Annotated[float, Range(0, 5)] = 0.0
    zoom: tuple[Zoom, Zoom] = (1.0, 1.0)
    nearest: bool = False
    sector: Annotated[float, Range(0, 1.5)] = 0.0
    apex: tuple[Place, Place] = (-0.2, 0.5)
    graphics: bool = False
    jpeg_quality: Annotated[int, Range(0, 100)] = 0


def random_scanner(rng: np.random.Generator, modality: Modality) -> Scanner:
    """Sample a scanner from the distribution that the shipped network is trained on.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of randomness.
    modality : {"us", "oct"}
        The kind of scanner.

    Returns
    -------
    Scanner
        Settings for ``simulate``.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.simulate import random_scanner
    >>> scanners = [random_scanner(np.random.default_rng(seed), "oct") for seed in (0, 0, 1)]
    >>> scanners[0] == scanners[1] != scanners[2]
    True
    """
    scanner = _ultrasound(rng) if modality == "us" else _oct(rng)
    if rng.random() < 0.06:
        range_db = rng.uniform(20, 36)
        scanner = replace(
            scanner,
            linear_power=float(rng.choice([0.5, 0.5, 1.0, 1.0, 2.0])),
            range_db=range_db,
            noise_db=rng.uniform(-0.2, 0.3) * range_db,
            brightest_db=rng.uniform(0.7, 1.0) * range_db,
        )
    if rng.random() < 0.07:  # nearly clean
        scanner = replace(scanner, speckle_kept=sometimes(rng, 0.5, 0, 0.08))
    return replace(
        scanner,
        black=sometimes(rng, 0.15, 0, 0.2),
        white=1 - sometimes(rng, 0.15, 0, 0.4),
        nearest=rng.random() < 0.08,
        graphics=rng.random() < 0.12,
        jpeg_quality=round(sometimes(rng, 0.15, 60, 96)),
    )


def _ultrasound(rng: np.random.Generator) -> Scanner:
    axial = log_uniform(rng, 0.7, 2.6)
    psf = (axial, min(axial * log_uniform(rng, 0.8, 2.8), 6.0))
    zoom = (1.0, 1.0)
    screen = rng.random() < 0.13  # few samples, enlarged to fill a large display
    if rng.random() < 0.1:  # unconverted lines: many samples in depth, few across
        psf = (log_uniform(rng, 2.5, 10), log_uniform(rng, 0.4, 1.6))
    elif rng.random() < 0.3:
        zoom = (log_uniform(rng, 0.7, 1.8), log_uniform(rng, 0.8, 3))
        psf = (min(psf[0], 2.0), log_uniform(rng, 0.6, 2.5))
    elif screen:
        zoom = (enlarged := log_uniform(rng, 1.8, 4), enlarged * log_uniform(rng, 1, 1.8))
        psf = (log_uniform(rng, 0.6, 1.3), log_uniform(rng, 0.6, 1.8))
    range_db = rng.uniform(40, 75)
    raw = Scanner(
        psf=psf,
        widening=log_uniform(rng, 0.8, 1.6),
        tilt=sometimes(rng, 0.3, -0.3, 0.3) * min(psf[0] / psf[1], 1),
        ringing=sometimes(rng, 0.7, 0, 0.9),
        defocus=sometimes(rng, 0.3, -0.6, 0.6),
        range_db=range_db,
        noise_db=rng.uniform(-0.25, 0.15) * range_db,
        noise_slope_db=sometimes(rng, 0.5, 0, 3),
        brightest_db=rng.uniform(0.7, 1.0) * range_db,
        zoom=zoom,
        sector=sometimes(rng, 0.15, 0.4, 0.8),
        apex=(-log_uniform(rng, 0.1, 2), rng.uniform(0, 1)),
    )
    if rng.random() < (0.2 if screen else 0.6):
        return raw
    blur = sometimes(rng, 0.6, 0.3, 1.0)
    return replace(
        raw,
        looks=int(rng.choice([1, 2, 3, 3, 5, 7])),
        steering=sometimes(rng, 0.6, 0.05, 0.3),
        averaging=("log", "amplitude", "intensity")[rng.integers(3)],
        gamma=log_uniform(rng, 0.8, 1.8),
        s_curve=sometimes(rng, 0.5, 0, 0.8),
        speckle_kept=1 - sometimes(rng, 0.4, 0, 0.6),
        adaptive=sometimes(rng, 0.4, 0.2, 0.8),
        blur=(blur, blur * rng.uniform(1, 2)),
        sharpen=sometimes(rng, 0.3, 0.2, 1),
    )


def _oct(rng: np.random.Generator) -> Scanner:
    coarse = rng.random() < 0.22
    range_db = rng.uniform(30, 55)
    noise = rng.uniform(0.12, 0.36) if rng.random() < 0.7 else rng.uniform(-0.1, 0.12)
    raw = Scanner(
        psf=(
            log_uniform(rng, 0.45, 2.2 if coarse else 0.9),
            log_uniform(rng, 0.3, 2.0 if coarse else 0.7),
        ),
        widening=log_uniform(rng, 0.9, 1.15),
        ringing=sometimes(rng, 0.5, 0, 0.8),
        range_db=range_db,
        noise_db=noise * range_db,
        noise_slope_db=-sometimes(rng, 0.8, 0, 1.6),
        brightest_db=rng.uniform(0.62, 1.0) * range_db,
    )
    if rng.random() < 0.7:
        return raw
    resampled = rng.random() < 0.5
    blur = sometimes(rng, 0.3, 0.3, 0.8)
    return replace(
        raw,
        looks=int(rng.choice([1, 1, 2, 3, 4])),
        averaging=("log", "amplitude", "intensity")[rng.integers(3)],
        gamma=log_uniform(rng, 0.8, 1.6),
        speckle_kept=1 - sometimes(rng, 0.45, 0, 0.8),
        blur=(blur, blur),
        zoom=(log_uniform(rng, 0.6, 2), log_uniform(rng, 0.6, 2.5)) if resampled else (1.0, 1.0),
    )
