"""From echoes to a B-mode picture."""

import numpy as np

B_MODE_RANGE_DB = 60.0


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
