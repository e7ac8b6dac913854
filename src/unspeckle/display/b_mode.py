"""From echoes to a B-mode picture."""

from dataclasses import dataclass

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scale, Scan, checked_frames
from unspeckle.core.settings import choose
from unspeckle.core.stream import Stream
from unspeckle.display.scales import SIDEWAYS_RF, as_bytes, rf_axis

B_MODE_RANGE_DB = 60.0
HEADROOM_DB = 6.0
"""Deconvolution gathers a point's echo into fewer pixels, which outshine any input."""


def envelope(echoes: np.ndarray) -> np.ndarray:
    """Linear amplitude of real RF or complex IQ, shaped (..., depth, lateral)."""
    if np.iscomplexobj(echoes):
        return np.abs(echoes).astype(np.float32, copy=False)
    from scipy import fft, signal

    rf = echoes.astype(np.float32)
    rf -= rf.mean(axis=-2, keepdims=True)  # converters store RF with an offset
    depth = rf.shape[-2]
    # Padding keeps the strong echoes at the surface from wrapping round to the deepest rows.
    analytic = signal.hilbert(rf, fft.next_fast_len(depth + 64), axis=-2)
    return np.abs(analytic[..., :depth, :])


def log_compress(
    amplitude: np.ndarray, *, peak: float | None = None, range_db: float = B_MODE_RANGE_DB
) -> np.ndarray:
    """Display values from 0 to 1, where 1 is ``peak`` (by default the largest amplitude)."""
    peak = (float(amplitude.max()) if peak is None else peak) or 1.0
    ratio = np.clip(amplitude / peak, 10 ** (-range_db / 20), 1).astype(np.float32, copy=False)
    return np.maximum(1 + np.log10(ratio) * np.float32(20 / range_db), 0)


@dataclass(frozen=True)
class BMode:
    """The 60 dB below one level, for every frame of a recording of RF or IQ."""

    white: float
    """The amplitude that is shown as white."""

    @classmethod
    def fit(cls, frames: Stream, scale: Scale, task: str | None = None) -> "BMode":
        """With white at the recording's strongest echo, or above it if ``task`` deconvolves."""
        if frames.ndim != 3 or (frames.dtype.kind == "c") != (scale == "iq"):
            kind = "complex (I + 1j * Q)" if scale == "iq" else "real"
            raise InputError(
                f"{scale} must be {kind}, as (depth, lateral) or (frames, depth, lateral)."
            )

        def peak(frame: np.ndarray) -> float:
            if not np.isfinite(frame).all():
                raise InputError(f"the {scale} holds NaN or infinity; set those samples to zero.")
            unit = float(np.abs(frame.astype(np.result_type(frame, np.float32))).max()) or 1.0
            return unit * float(envelope(cls(unit).scaled(frame)).max())

        if scale == "rf" and rf_axis(next(frames.spread(1))) == 1:
            raise InputError(SIDEWAYS_RF)
        headroom_db = 0 if task in (None, "despeckle") else HEADROOM_DB
        return cls((max(map(peak, frames)) or 1.0) * 10 ** (headroom_db / 20))

    def scaled(self, frame: np.ndarray) -> np.ndarray:
        """Echoes over white, in single precision, which any units fit once they are scaled."""
        kind = np.complex64 if np.iscomplexobj(frame) else np.float32
        return (frame / np.float64(self.white)).astype(kind)

    def of(self, frame: np.ndarray) -> np.ndarray:
        """(depth, lateral) float32 from 0 to 1."""
        return log_compress(envelope(self.scaled(frame)), peak=1)


def as_b_mode(scan: Scan, task: str | None = None) -> Scan:
    """The plain picture of RF or IQ: 60 dB of its envelope, with nothing restored.

    Parameters
    ----------
    scan : Scan
        (frames, depth, lateral), with the scale ``rf`` or ``iq``.
    task : "despeckle", "deconvolve" or "both", optional
        Use the grey scale that ``restore`` gives this task, which leaves room for deconvolution.

    Returns
    -------
    Scan
        uint8 frames of the same shape, on the ``display`` scale.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle import Scan
    >>> from unspeckle.display import as_b_mode
    >>> as_b_mode(Scan(np.array([[[1j, 0.1, 0.001]]]), scale="iq")).frames.tolist()
    [[[255, 170, 0]]]
    """
    choose("scale", scan.scale, ("rf", "iq"))
    echoes = checked_frames(scan)
    b_mode = BMode.fit(echoes, scan.scale, task)
    frames = echoes.map(lambda frame: as_bytes(b_mode.of(frame)))
    streamed = isinstance(scan.frames, Stream)
    return scan.with_frames(frames if streamed else frames.load(), scale="display")
