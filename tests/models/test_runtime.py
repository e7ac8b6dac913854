import os
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import onnx
import pytest

import unspeckle
from unspeckle.models.card import CARD_KEY, Card
from unspeckle.models.session import load
from unspeckle.models.tiling import tiled
from unspeckle.pipeline.methods import METHODS, network_file

NETWORKS = [name for name, row in METHODS.items() if not row.function]


@pytest.mark.parametrize("name", NETWORKS)
def test_tiles_give_the_whole_image(rng, name):
    model = load(network_file(name))
    run = partial(model.run, task="despeckle", modality=None)
    frames = rng.random((1, 403, 341), np.float32)
    calls = []

    def counted(part):
        calls.append(part.shape)
        return run(part)

    assert np.abs(tiled(counted, frames, model.card, tile=128) - run(frames)).max() < 1e-5
    assert len(calls) > 4


@pytest.mark.parametrize("name", NETWORKS)
def test_shipped_models_are_small_and_credit_their_data(name):
    path = network_file(name)
    card = load(path).card
    assert path.stat().st_size < 3e6
    assert card.data and card.licence
    assert tuple(domain.task for domain in card.domains) == METHODS[name].tasks
    assert b".py" not in path.read_bytes()  # the exporter's stack traces


def test_a_version_1_card_opens():
    text = """{"version": 1, "domains": [{"task": "despeckle", "mask": [1.0, 0.0]}],
        "modalities": ["oct"], "multiple": 16, "reach": null, "recipe": "supervised",
        "settings": "{}", "data": "d", "licence": "l"}"""
    card = Card.from_json(text)
    assert (card.domains[0].mask, card.modalities, card.receptive_radius) == (
        (1, 0),
        ("oct",),
        None,
    )
    assert Card.from_json(replace(card, receptive_radius=3).to_json()).receptive_radius == 3


@pytest.mark.parametrize(
    ("card", "message"),
    [(None, "no model card"), ('{"version": 99}', "upgrade"), ("[1", "damaged")],
)
def test_a_model_with_a_bad_card_is_named(tmp_path, card, message):
    model = onnx.load(network_file("fast"))
    onnx.helper.set_model_props(model, {CARD_KEY: card} if card else {})
    onnx.save(model, tmp_path / "other.onnx")
    with pytest.raises(unspeckle.ModelError, match=f"other.onnx.*{message}"):
        unspeckle.restore(np.zeros((8, 8)), model=tmp_path / "other.onnx")


def test_a_truncated_or_missing_model_is_named(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(network_file("fast").read_bytes()[:5000])
    for name, message in [("cut.onnx", "damaged"), ("gone.onnx", "cannot be read")]:
        with pytest.raises(unspeckle.ModelError, match=f"{name}.*{message}"):
            unspeckle.restore(np.zeros((8, 8)), model=tmp_path / name)


def test_telemetry_is_off_before_onnx_runtime_loads():
    script = """
import os, sys
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"])
sys.addaudithook(watch)
import numpy, unspeckle
unspeckle.restore(numpy.eye(8))
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).split() == [
        b"1"
    ]


def test_a_device_that_is_absent_is_named(rng):
    picture = rng.random((40, 40))
    on_cpu = unspeckle.restore(picture, device="cpu")
    try:
        assert np.abs(unspeckle.restore(picture, device="cuda") - on_cpu).max() < 1 / 255
    except unspeckle.InputError as error:
        assert "no CUDA device" in str(error)
    with pytest.raises(unspeckle.InputError, match="processor only"):
        unspeckle.restore(picture, method="lee", device="cuda")
