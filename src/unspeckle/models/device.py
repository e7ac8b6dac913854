"""A network with its choices, padding and calibration inside its graph."""

import json
from collections.abc import Mapping

import numpy as np
import onnx
from onnx import compose, numpy_helper, parser

from unspeckle.display.calibration import NULL_SLOPE, Calibration
from unspeckle.models import resampling
from unspeckle.models.card import EXPORT_KEY

VERSION = 2
"""Version 2 adds ``window`` and ``grain`` to the settings."""

_BEFORE = """
    planes = Unsqueeze(frames, channel)
    bytes = Cast<to = 1>(planes)
    above = Sub(bytes, black)
    unclipped = Div(above, span)
    shown = Clip(unclipped, nought, unity)
"""
# In place of the resampling, where each pixel is one grain already.
_SCALED = "standard = Mul(shown, gain)", "enlarged = Div(result, gain)"
# As NumPy's "symmetric" padding, which ONNX's own Pad lacks. It holds down to one pixel.
_PAD = """
    shape{n} = Shape<start = {axis}, end = {next}>(padded{n})
    size{n} = Squeeze(shape{n})
    minus{n} = Neg(size{n})
    missing{n} = Mod(minus{n}, multiple)
    full{n} = Add(size{n}, missing{n})
    beyond{n} = Range(size{n}, full{n}, one)
    period{n} = Add(size{n}, size{n})
    phase{n} = Mod(beyond{n}, period{n})
    last{n} = Sub(period{n}, one)
    back{n} = Sub(last{n}, phase{n})
    source{n} = Min(phase{n}, back{n})
    rim{n} = Gather<axis = {axis}>(padded{n}, source{n})
    padded{after} = Concat<axis = {axis}>(padded{n}, rim{n})
"""
_CROP = """
    ends = Shape(standard)
    result = Slice(padded_result, origin, ends)
"""
# As `Calibration.paint` does it.
_AFTER = """
    bounded = Clip(enlarged, nought, ceiling)
    under = Min(unclipped, nought)
    lifted = Mul(bounded, null_slope)
    filled = Min(lifted, unity)
    null = Mul(under, filled)
    before = Add(shown, null)
    change = Sub(bounded, before)
    step = Mul(change, scaled_strength)
    moved = Add(bytes, step)
    halves = Add(moved, half)
    levels = Clip(halves, nought, highest)
    whole = Cast<to = 2>(levels)
    restored = Squeeze(whole, channel)
"""


def standalone(
    model: onnx.ModelProto,
    *,
    multiple: int,
    calibration: Calibration,
    strength: float,
    shape: tuple[int, int, int] | None,
    settings: Mapping[str, object],
) -> bytes:
    """A graph from uint8 ``frames`` (frames, depth, lateral) to ``restored``, which is alike."""
    network = compose.add_prefix_graph(model.graph, "network/")
    sizes = ", ".join(map(str, shape or ("count", "depth", "lateral")))

    def parsed(nodes: str) -> onnx.GraphProto:
        head = f"unspeckle (uint8[{sizes}] frames) => (uint8[{sizes}] restored)"
        return parser.parse_graph(f"{head} {{{nodes}}}")

    def renamed(old: str, new: str) -> onnx.NodeProto:
        return onnx.helper.make_node("Identity", [old], [new])

    resampled = resampling.TO_STANDARD, resampling.FROM_STANDARD
    inward, outward = _SCALED if calibration.grain == (1, 1) else resampled
    pads = (_PAD.format(n=n, after=n + 1, axis=n + 2, next=n + 3) for n in range(2))
    graph = parsed(f"{_BEFORE} {inward} padded0 = Identity(standard) {''.join(pads)}")
    graph.node.extend([renamed("padded2", "network/image"), *network.node])
    graph.node.append(renamed("network/restored", "padded_result"))
    graph.node.extend(parsed(f"{_CROP} {outward} {_AFTER}").node)

    window = calibration.window
    integers = {"channel": [1], "multiple": multiple, "one": 1, "origin": [0, 0, 0, 0]}
    floats = {
        "black": window.low,
        "span": window.span,
        "ceiling": calibration.ceiling,
        "scaled_strength": strength * window.span,
        "null_slope": calibration.gain * NULL_SLOPE * (calibration.form == "standard"),
        "half": 0.5,
        "highest": 255,
    }
    constants = resampling.CONSTANTS | resampling.settings(calibration.gain, calibration.grain)
    constants |= {name: np.array(value, np.int64) for name, value in integers.items()}
    constants |= {name: np.array(value, np.float32) for name, value in floats.items()}
    used = {name for node in graph.node for name in node.input}
    constants = {name: value for name, value in constants.items() if name in used}
    graph.initializer.extend(network.initializer)
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in constants.items())
    model.graph.CopyFrom(graph)
    onnx.helper.set_model_props(model, {EXPORT_KEY: json.dumps({"version": VERSION, **settings})})
    return model.SerializeToString()
