"""The settings of a simulated scanner, and the spread of them that training sees."""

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
    """How echoes become a picture. The defaults are one unprocessed look on a linear grid.

    Lengths are in samples of the beam grid, ordered (depth, lateral). Decibels count up from
    the level shown as black.
    """

    psf: tuple[Width, Width] = (1.5, 2.0)
    """Deviations of the point-spread function's amplitude at mid-depth."""
    widening: Annotated[float, Range(0.25, 4)] = 1.0
    """Lateral width at the bottom over that at the top."""
    tilt: Annotated[float, Range(-1, 1)] = 0.0
    """Slope of the point-spread function, in rows per column."""
    ringing: Annotated[float, Range(0, 1)] = 0.0
    """From a Gaussian (0) to a sinc with its side lobes (1)."""
    defocus: Annotated[float, Range(-2, 2)] = 0.0
    """Lateral phase curvature, in radians at one deviation."""
    looks: Annotated[int, Range(1, 32)] = 1
    """Independent speckle patterns that are compounded or averaged."""
    steering: Annotated[float, Range(0, 1)] = 0.0
    """Largest extra tilt of a compounded look."""
    averaging: Averaging = "amplitude"
    range_db: Annotated[float, Range(10, 120)] = 60.0
    noise_db: Annotated[float, Range(-40, 100)] = 0.0
    noise_slope_db: Annotated[float, Range(-20, 20)] = 0.0
    """Rise of the noise floor over 100 rows: time-gain compensation, or roll-off in OCT."""
    brightest_db: Annotated[float, Range(0, 140)] = 55.0
    """Level of the brightest diffuse tissue."""
    gamma: Annotated[float, Range(0.2, 5)] = 1.0
    s_curve: Annotated[float, Range(0, 1)] = 0.0
    """From a straight grey map (0) to a smooth step (1)."""
    linear_power: Annotated[float, Range(0, 2)] = 0.0
    """Above zero, the picture shows amplitude to this power instead of its logarithm."""
    black: Annotated[float, Range(0, 1)] = 0.0
    white: Annotated[float, Range(0, 1)] = 1.0
    speckle_kept: Annotated[float, Range(0, 1)] = 1.0
    """Share of the speckle that outlasts long averaging or the scanner's own reduction."""
    adaptive: Annotated[float, Range(0, 1)] = 0.0
    """Weight of the scanner's edge-aware smoothing."""
    blur: tuple[Blur, Blur] = (0.0, 0.0)
    sharpen: Annotated[float, Range(0, 5)] = 0.0
    zoom: tuple[Zoom, Zoom] = (1.0, 1.0)
    """Pixels per beam sample."""
    nearest: bool = False
    """Resample by repeating samples instead of interpolating."""
    sector: Annotated[float, Range(0, 1.5)] = 0.0
    """Half-angle of the fan in radians; zero for a linear scan."""
    apex: tuple[Place, Place] = (-0.2, 0.5)
    """The fan's apex, as fractions of the picture's height and width."""
    graphics: bool = False
    """Burn in text, callipers and borders."""
    jpeg_quality: Annotated[int, Range(0, 100)] = 0
    """Zero for a lossless picture."""


def random_scanner(rng: np.random.Generator, modality: Modality) -> Scanner:
    """One scanner from the range that the shipped network is trained on."""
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
