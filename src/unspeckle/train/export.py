"""A trained network as an ONNX file with its card, and back."""

import copy
import json
import logging
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch

from unspeckle.core.errors import ModelError, TrainingError
from unspeckle.core.settings import checked
from unspeckle.io.outputs import atomic
from unspeckle.models.card import CARD_KEY, Card, modality_vector
from unspeckle.models.session import Model, load, parse
from unspeckle.train.networks import Generator, Network, network_table

TOLERANCE = 0.1 / 255


def export(generator: Generator, card: Card, path: Path, *, like: Path | None = None) -> None:
    """Write ``path``, unless ONNX Runtime and PyTorch disagree on any task.

    ``like`` is a model of the same network. Taking its graph saves the seconds of tracing.
    """
    network = copy.deepcopy(generator).cpu().eval()
    network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    proto = _refilled(like, network) if like else _traced(network, card)

    def with_card(stated: Card) -> bytes:
        onnx.helper.set_model_props(proto, {CARD_KEY: stated.to_json()})
        return proto.SerializeToString()

    # The nominal form runs the bare graph. On CUDA, TF32 alone would exceed the tolerance.
    model = Model(with_card(replace(card, form="nominal")), "cpu")
    # Another size than was traced, so that a shape frozen into the graph is noticed.
    side = max(card.multiple, 16)
    frames = np.random.default_rng(0).random((1, 5 * side, 3 * side), np.float32)
    for domain in card.domains:
        modality = card.modalities[0] if card.modalities else None
        inputs = (frames, np.array(domain.mask, np.float32), modality_vector(modality))
        with torch.no_grad():
            expected = network(*(torch.from_numpy(array)[None] for array in inputs))[0].numpy()
        error = np.abs(model.run(frames, domain.task, modality) - expected).max()
        if not error <= TOLERANCE:
            raise TrainingError(
                f"the ONNX export differs from PyTorch by {255 * error:.2g} grey levels for "
                f"{domain.task}, so it was not written; the checkpoint is intact."
            )
    with atomic(path) as partial:
        partial.write_bytes(with_card(card))


def imported(path: Path) -> tuple[Network, Generator]:
    """The network in a model that the supervised recipe or adaptation wrote, ready to train on."""
    card = load(path).card
    try:
        if card.recipe not in ("supervised", "adapt"):
            raise ValueError(card.recipe)
        network = checked("network", network_table(json.loads(card.settings)["network"]), Network)
        generator = network.build(len(card.domains[0].mask))
        stored = {tensor.name: tensor for tensor in parse(path.read_bytes()).graph.initializer}
        for name, weight in generator.state_dict().items():
            if weight.is_floating_point():
                weight.copy_(torch.tensor(onnx.numpy_helper.to_array(stored[name])))
    except (ValueError, KeyError, RuntimeError) as error:
        raise ModelError(
            f"model {path} cannot be trained further; "
            "use one from unspeckle adapt or unspeckle train supervised."
        ) from error
    return network, generator


def _refilled(path: Path, network: Generator) -> onnx.ModelProto:
    proto, weights = parse(path.read_bytes()), network.state_dict()
    for tensor in proto.graph.initializer:
        if tensor.name in weights:
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights[tensor.name].numpy(), tensor.name))
    return proto


def _traced(network: Generator, card: Card) -> onnx.ModelProto:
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
            optimize=False,  # which keeps every weight under its name, for `imported`
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    graph = proto.graph
    # The exporter's notes hold stack traces, with the paths of whoever trained the model.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return proto
