"""Between a calibrated picture and the standard form that a network sees.

Both ways are ONNX nodes, so that training, ``restore`` and an exported model run the same ones.
Pictures are (frames, 1, depth, lateral) float32.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import onnx
from onnx import numpy_helper, parser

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
# That share of it rises from 0 to 1 as it stands 0.06 to 0.14 above five times the usual residue.
# `rounding` is the least energy that counts as detail.
# The Laplacian is made of slices, which are five times as quick as a convolution of one channel.
FROM_STANDARD = f"""
    pair = Concat<axis = 0>(standard, result)
    framed = Pad<mode = "edge">(pair, rim)
    north = Slice(framed, north_from, north_to, picture_axes)
    south = Slice(framed, south_from, south_to, picture_axes)
    west = Slice(framed, west_from, west_to, picture_axes)
    east = Slice(framed, east_from, east_to, picture_axes)
    around = Sum(north, south, west, east)
    centre = Mul(pair, four)
    fine = Sub(centre, around)
    fine_before, fine_after = Split<axis = 0, num_outputs = 2>(fine)
    fine_twice = Concat<axis = 0>(fine_before, fine_before)
    moments = Mul(fine, fine_twice)
    moments_shape = Shape(moments)
    rounded_up = Add(moments_shape, block_less_one)
    blocks_shape = Div(rounded_up, block)
    means = Resize<mode = "linear", antialias = 1>(moments, "", "", blocks_shape)
    energy, overlap = Split<axis = 0, num_outputs = 2>(means)
    steady_energy = Add(energy, rounding)
    ratio = Div(overlap, steady_energy)
    block_share = Clip(ratio, nought, unity)
    full_shape = Shape(shown)
    share = Resize<mode = "linear">(block_share, "", "", full_shape)

    scaled_pair = Div(pair, gain)
    pair_shape = Mul(full_shape, twice)
    full_pair = Resize<{_CUBIC}>(scaled_pair, "", "", pair_shape)
    seen, smooth = Split<axis = 0, num_outputs = 2>(full_pair)
    unseen = Sub(shown, seen)
    detail = Mul(share, unseen)
    smoothed = Add(smooth, detail)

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

_END = 2**62
_NEIGHBOURS = {
    "north": ([0, 1], [-2, -1]),
    "south": ([2, 1], [_END, -1]),
    "west": ([1, 0], [-1, -2]),
    "east": ([1, 2], [-1, _END]),
}
CONSTANTS = {
    **{f"{name}_from": np.array(first) for name, (first, _) in _NEIGHBOURS.items()},
    **{f"{name}_to": np.array(last) for name, (_, last) in _NEIGHBOURS.items()},
    "picture_axes": np.array([2, 3]),
    "rim": np.array([0, 0, 1, 1, 0, 0, 1, 1]),
    "twice": np.array([2, 1, 1, 1]),
    "block": np.array([1, 1, 3, 3]),
    "block_less_one": np.array([0, 0, 2, 2]),
    "nought": np.array(0, np.float32),
    "unity": np.array(1, np.float32),
    "four": np.array(4, np.float32),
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
    return _session("standard").run(None, inputs)[0][:, 0]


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
    return _session("enlarged").run(None, inputs)[0][:, 0]


@cache
def _session(output: str) -> Session:
    # Threads of its own would spin while idle, and take the cores from the network's.
    return open_session(_model(output), "cpu", threads=1)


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
