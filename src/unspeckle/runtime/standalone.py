"""A network with its choices, padding and scaling inside its graph, for use without unspeckle."""

import json
from collections.abc import Mapping

import numpy as np
import onnx
from onnx import compose, numpy_helper, parser

from unspeckle.runtime.card import EXPORT_KEY

VERSION = 1

_BEFORE = """
    bytes = Cast<to = 1>(frames)
    shown = Div(bytes, white)
    padded0 = Unsqueeze(shown, channel)
"""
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
_AFTER = """
    plain = Squeeze(result, channel)
    ends = Shape(frames)
    cropped = Slice(plain, origin, ends)
    scaled = Mul(cropped, white)
    clipped = Clip(scaled, black, white)
"""
_BLEND = """
    change = Sub(clipped, bytes)
    weakened = Mul(change, strength)
    blended = Add(bytes, weakened)
"""
_STORE = """
    halves = Add({source}, half)
    restored = Cast<to = 2>(halves)
"""


def standalone(
    model: onnx.ModelProto,
    *,
    multiple: int,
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

    pads = (_PAD.format(n=n, after=n + 1, axis=n + 2, next=n + 3) for n in range(2))
    graph = parsed(_BEFORE + "".join(pads))
    graph.node.append(onnx.helper.make_node("Identity", ["padded2"], ["network/image"]))
    graph.node.extend(network.node)
    graph.node.append(onnx.helper.make_node("Identity", ["network/restored"], ["result"]))
    blend, source = ("", "clipped") if strength == 1 else (_BLEND, "blended")
    graph.node.extend(parsed(_AFTER + blend + _STORE.format(source=source)).node)

    integers = {"channel": [1], "multiple": multiple, "one": 1, "origin": [0, 0, 0]}
    floats = {"black": 0, "white": 255, "half": 0.5} | ({"strength": strength} if blend else {})
    constants = {name: np.array(value, np.int64) for name, value in integers.items()} | {
        name: np.array(value, np.float32) for name, value in floats.items()
    }
    graph.initializer.extend(network.initializer)
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in constants.items())
    model.graph.CopyFrom(graph)
    onnx.helper.set_model_props(model, {EXPORT_KEY: json.dumps({"version": VERSION, **settings})})
    return model.SerializeToString()
