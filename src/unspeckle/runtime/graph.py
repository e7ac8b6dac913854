"""Reading a model's graph, and fixing its inputs."""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import numpy_helper

from unspeckle.core.errors import ModelError


def parse(content: bytes) -> onnx.ModelProto:
    """The model's own bytes, never files that it names."""
    try:
        return onnx.load_model_from_string(content)
    except Exception as error:  # each backend of Protocol Buffers has its own
        raise ModelError("it is damaged or not ONNX; use one from unspeckle train.") from error


def specialised(content: bytes, constants: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    """With these inputs fixed, so that a runtime computes and packs the chosen kernels once."""
    model = parse(content)
    for tensor in [tensor for tensor in model.graph.input if tensor.name in constants]:
        model.graph.initializer.append(numpy_helper.from_array(constants[tensor.name], tensor.name))
        model.graph.input.remove(tensor)
    return model
