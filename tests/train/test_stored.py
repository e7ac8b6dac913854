"""Files as version 1 wrote them. They must open in every release, so they are never made afresh."""

import json
import shutil
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from unspeckle import restore
from unspeckle.models.session import load
from unspeckle.train.export import imported
from unspeckle.train.loop import Run
from unspeckle.train.networks.unet import UNetSettings
from unspeckle.train.recipes.supervised import Supervised
from unspeckle.train.settings import load_preset

RUN = Path(__file__).parents[1] / "stored/run-1"


def test_a_preset_a_checkpoint_and_a_model_still_mean_the_same_network(tmp_path, rng, monkeypatch):
    monkeypatch.setattr("unspeckle.train.data.simulated.HELD_OUT", 1)
    config = load_preset(Supervised, str(RUN / "preset.toml"), {"loop.steps": 41})
    run = Run(Supervised, config, shutil.copytree(RUN, tmp_path / "run"), "cpu")
    frames = rng.random((1, 32, 32), np.float32)
    expected = load(RUN / "model.onnx").run(frames, "despeckle", "oct")
    assert np.abs(expected - frames).mean() > 0.01
    inputs = torch.from_numpy(frames)[None], torch.tensor([[1.0, 0]]), torch.tensor([[0.0, 1]])
    for network in (run.recipe.generator, imported(RUN / "model.onnx")[1]):
        np.testing.assert_allclose(network(*inputs)[0].detach(), expected, atol=1e-4)
    assert run.step == 40
    run.until(41)


def test_a_version_1_model_gives_the_results_that_it_gave():
    for stored, expected in np.load(RUN / "restored.npz").values():
        assert np.abs(expected - stored.astype(float)).mean() > 0.3
        tolerance = 1 if stored.dtype == np.uint8 else 1e-3  # processors round differently
        result = restore(stored, model=RUN / "model.onnx")
        np.testing.assert_allclose(result.astype(float), expected, atol=tolerance)


def test_a_version_1_preset_may_give_a_network_other_kinds_settings(tmp_path):
    text = 'version = 1\n[network]\nkind = "unet"\nwidths = [4, 4]\nblocks = [1]\ndepth = 3\n'
    (tmp_path / "old.toml").write_text(text)
    config = load_preset(Supervised, str(tmp_path / "old.toml"), {})
    assert (config.network, config.form) == (UNetSettings((4, 4)), "nominal")


def test_a_run_that_started_from_an_earlier_fast_still_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr("unspeckle.train.data.simulated.HELD_OUT", 1)
    with safe_open(RUN / "checkpoint.safetensors", "pt") as file:
        header = json.loads(file.metadata()["unspeckle"])
    header["settings"]["start"] = "fast"
    tensors = load_file(RUN / "checkpoint.safetensors")
    save_file(tensors, tmp_path / "checkpoint.safetensors", {"unspeckle": json.dumps(header)})
    config = load_preset(Supervised, str(RUN / "preset.toml"), {"loop.steps": 41, "start": "fast"})
    run = Run(Supervised, config, tmp_path, "cpu")
    run.until(41)
    assert (run.recipe.config.network.widths, run.recipe.card().form) == ((4, 4), "nominal")
