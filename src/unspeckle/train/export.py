"""A trained network as an ONNX file with its card."""

import copy
import logging
import warnings
from pathlib import Path

import numpy as np
import torch

from unspeckle.core.errors import TrainingError
from unspeckle.core.files import atomic
from unspeckle.runtime.card import CARD_KEY, Card, modality_vector
from unspeckle.runtime.session import Model
from unspeckle.train.networks.generator import Generator

TOLERANCE = 0.1 / 255


def export(generator: Generator, card: Card, path: Path) -> None:
    """Write ``path``, unless ONNX Runtime and PyTorch disagree on any task."""
    network = copy.deepcopy(generator).cpu().eval()
    network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    content = _serialised(network, card)
    model = Model(content)
    # Another size than was traced, so that a shape frozen into the graph is noticed.
    side = max(card.multiple, 16)
    frames = np.random.default_rng(0).random((1, 5 * side, 3 * side), np.float32)
    for domain in card.domains:
        modality = card.modalities[0] if card.modalities else None
        inputs = (frames, np.array(domain.mask, np.float32), modality_vector(modality))
        with torch.no_grad():
            expected = network(*(torch.from_numpy(array)[None] for array in inputs))[0].numpy()
        error = np.abs(model.run(frames, model.conditions(domain.task, modality)) - expected).max()
        if not error <= TOLERANCE:
            raise TrainingError(
                f"the ONNX export differs from PyTorch by {255 * error:.2g} grey levels for "
                f"{domain.task}, so it was not written; the checkpoint is intact."
            )
    with atomic(path) as partial:
        partial.write_bytes(content)


def _serialised(network: Generator, card: Card) -> bytes:
    side = max(card.multiple, 16)
    example = (
        torch.zeros(2, 1, 4 * side, 6 * side),
        torch.tensor([card.domains[0].mask]),
        torch.zeros(1, 2),
    )
    free = torch.export.Dim.DYNAMIC
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            example,
            input_names=["image", "mask", "modality"],
            output_names=["restored"],
            dynamic_shapes=({0: free, 2: free, 3: free}, None, None),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    graph = proto.graph
    # The exporter's notes hold stack traces, with the paths of whoever trained the model.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    proto.metadata_props.add(key=CARD_KEY, value=card.to_json())
    return proto.SerializeToString()
