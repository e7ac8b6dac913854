"""Between a calibrated picture and the standard form that a network sees.

Both ways are ONNX nodes, so that training, ``restore`` and an exported model run the same ones.
Pictures are (frames, 1, depth, lateral) float32.
"""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
import onnx
from onnx import numpy_helper, parser

from unspeckle.core.threads import thread_count
from unspeckle.models.session import Session, open_session

_CUBIC = 'mode = "cubic", antialias = 1'

# From `shown`, `gain` and `grain` to `standard`.
TO_STANDARD = f"""
    stored_shape = Shape(shown)
    stored_sizes = Cast<to = 1>(stored_shape)
    exact_sizes = Div(stored_sizes, grain)
    whole_sizes = Round(exact_sizes)
    some_sizes = Max(whole_sizes, unity)
    standard_shape = Cast<to = 7>(some_sizes)
    shrunk = Resize<{_CUBIC}>(shown, "", "", standard_shape)
    standard = Mul(shrunk, gain)
"""

# From those and the network's `result` to `enlarged`, at the size and scale of `shown`.
# Shrinking dropped the very finest detail. It comes back in the share that the network kept of
# the finest that it saw: all of it at text and small spots, and none of it in plain speckle.
# A stroke so thin that the network hardly saw it stays as it was, since no echo is that sharp.
FROM_STANDARD = f"""
    pair = Concat<axis = 0>(standard, result)
    framed = Pad<mode = "edge">(pair, rim)
    fine = Conv(framed, laplacian)
    fine_before, fine_after = Split<axis = 0, num_outputs = 2>(fine)
    energy = Mul(fine_before, fine_before)
    overlap = Mul(fine_before, fine_after)
    moments = Concat<axis = 1>(energy, overlap)
    moments_shape = Shape(moments)
    rounded_up = Add(moments_shape, block_less_one)
    blocks_shape = Div(rounded_up, block)
    means = Resize<mode = "linear", antialias = 1>(moments, "", "", blocks_shape)
    mean_energy, mean_overlap = Split<axis = 1, num_outputs = 2>(means)
    steady_energy = Add(mean_energy, rounding)
    ratio = Div(mean_overlap, steady_energy)
    block_share = Clip(ratio, nought, unity)
    result_shape = Shape(result)
    share = Resize<mode = "linear">(block_share, "", "", result_shape)
    passed = Mul(share, standard)
    remainder = Sub(result, passed)
    offset = Div(remainder, gain)
    full_shape = Shape(shown)
    full_offset = Resize<{_CUBIC}>(offset, "", "", full_shape)
    full_share = Resize<{_CUBIC}>(share, "", "", full_shape)
    detail = Mul(full_share, shown)
    smoothed = Add(detail, full_offset)
    small = Div(standard, gain)
    seen = Resize<{_CUBIC}>(small, "", "", full_shape)
    unseen = Sub(shown, seen)
    size = Abs(unseen)
    usual = ReduceMean(size, picture_axes)
    allowance = Mul(usual, deviations)
    excess = Sub(unseen, allowance)
    brightness = Mul(excess, gain)
    stroke = HardSigmoid<alpha = 12.5, beta = -0.75>(brightness)
    removed = Sub(shown, smoothed)
    spared = Mul(stroke, removed)
    enlarged = Add(smoothed, spared)
"""

CONSTANTS = {
    "nought": np.array(0, np.float32),
    "unity": np.array(1, np.float32),
    "rim": np.array([0, 0, 1, 1, 0, 0, 1, 1]),
    "laplacian": np.array([[[[0, -1, 0], [-1, 4, -1], [0, -1, 0]]]], np.float32),
    "block": np.array([1, 1, 3, 3]),
    "block_less_one": np.array([0, 0, 2, 2]),
    "picture_axes": np.array([2, 3]),
    "deviations": np.array(5, np.float32),
    "rounding": np.array((0.25 / 255) ** 2, np.float32),
}


def settings(gain: float, grain: tuple[float, float]) -> dict[str, np.ndarray]:
    """A calibration as the nodes take it."""
    return {"gain": np.array(gain, np.float32), "grain": np.array([1, 1, *grain], np.float32)}


def to_standard(shown: np.ndarray, gain: float, grain: tuple[float, float]) -> np.ndarray:
    """(frames, depth, lateral) float32, times ``gain`` and with one pixel for each ``grain``."""
    if grain == (1, 1):
        return shown * np.float32(gain)
    inputs = {"shown": np.ascontiguousarray(shown[:, None]), **settings(gain, grain)}
    return _session("standard", thread_count()).run(None, inputs)[0][:, 0]


def through_standard(
    run: Callable[[np.ndarray], np.ndarray],
    shown: np.ndarray,
    gain: float,
    grain: tuple[float, float],
) -> np.ndarray:
    """What ``run`` makes of the standard form, at the size and on the scale of ``shown``."""
    shown = np.ascontiguousarray(shown)
    standard = to_standard(shown, gain, grain)
    result = run(standard)
    if shown.shape == standard.shape:
        return result / np.float32(gain)
    pictures = {"shown": shown, "standard": standard, "result": result}
    inputs = {name: np.ascontiguousarray(each[:, None]) for name, each in pictures.items()}
    inputs["gain"] = np.array(gain, np.float32)
    return _session("enlarged", thread_count()).run(None, inputs)[0][:, 0]


@lru_cache(maxsize=8)
def _session(output: str, threads: int) -> Session:
    return open_session(_model(output), "cpu")


@cache
def _model(output: str) -> bytes:
    picture = "float[?, 1, ?, ?]"
    inputs, nodes = {
        "standard": ("float[4] grain", TO_STANDARD),
        "enlarged": (f"{picture} standard, {picture} result", FROM_STANDARD),
    }[output]
    head = f"resampling ({picture} shown, float gain, {inputs}) => ({picture} {output})"
    model = onnx.helper.make_model(
        parser.parse_graph(f"{head} {{{nodes}}}"),
        opset_imports=[onnx.helper.make_opsetid("", 18)],
        ir_version=8,
    )
    model.graph.initializer.extend(numpy_helper.from_array(v, n) for n, v in CONSTANTS.items())
    return model.SerializeToString()
