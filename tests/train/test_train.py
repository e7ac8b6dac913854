"""The shared loop, through the supervised recipe."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy import ndimage
from typer.testing import CliRunner

import unspeckle
from unspeckle import Scan, TrainingError
from unspeckle.cli import app
from unspeckle.display.scales import as_bytes
from unspeckle.models.session import load
from unspeckle.pipeline.methods import network_file
from unspeckle.simulate import Scanner, simulate
from unspeckle.train.agreement import SecondPass, disagreement
from unspeckle.train.data.findings import Findings, add_findings
from unspeckle.train.data.folders import paired_folders
from unspeckle.train.data.teacher import teacher
from unspeckle.train.export import export, imported
from unspeckle.train.loop import Run
from unspeckle.train.recipes.supervised import Supervised
from unspeckle.train.settings import load_preset

TINY = {"network.widths": [32], "network.blocks": [0], "loop.crop": 32, "loop.precision": "float32"}


def scene(seed):
    scanner = Scanner(psf=(0.6, 0.6))
    return simulate(np.random.default_rng(seed), shape=(64, 64), scanner=scanner)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    root = tmp_path_factory.mktemp("patient Müller")
    for number in range(6):
        for name, picture in zip(("noisy", "clean"), scene(number), strict=False):
            unspeckle.write(Scan(as_bytes(picture)[None]), root / name / f"{number}.png")
    return root


def run(folder, **overrides):
    settings = TINY | {name.replace("__", "."): value for name, value in overrides.items()}
    return Run(Supervised, load_preset(Supervised, "compact", settings), folder)


def test_the_command_learns_and_exports_a_model_that_restore_runs(pairs, tmp_path):
    settings = [f"--set={name}={value}" for name, value in TINY.items()]
    command = ["train", "supervised", "--pairs", str(pairs), "-o", str(tmp_path), "--steps", "150"]
    result = CliRunner().invoke(app, [*command, *settings, "--set", "optimiser.rate=0.01"])
    assert result.exit_code == 0, result.exception
    model, (noisy, clean, *_) = tmp_path / "model.onnx", scene(99)
    restored = unspeckle.restore(noisy, model=model)
    assert np.mean((restored - clean) ** 2) < 0.6 * np.mean((noisy - clean) ** 2)
    assert [domain.task for domain in load(model).card.domains] == ["despeckle"]
    assert b"patient" not in model.read_bytes()
    assert list(tmp_path.glob("validation/*.png")) and list(tmp_path.glob("tensorboard/events*"))
    assert imported(model)[0].widths == (32,)


def test_bfloat16_trains_on_any_processor(pairs, tmp_path):
    training = run(tmp_path, pairs=pairs, loop__precision="bfloat16")
    training.until(2)
    assert training.recipe.generator.head.biases.any()


def test_a_resumed_run_ends_exactly_as_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr("unspeckle.train.data.simulated.HELD_OUT", 2)
    settings = {"simulated": [{"modality": "oct", "scenes": 3}], "loop__steps": 6, "grain": 1.0}
    run(tmp_path / "whole", **settings).until(6)
    run(tmp_path / "broken", **settings).until(3)
    resumed = run(tmp_path / "broken", **settings)
    assert resumed.step == 3
    resumed.until(6)
    whole, broken = (
        load_file(tmp_path / n / "checkpoint.safetensors") for n in ("whole", "broken")
    )
    assert whole.keys() == broken.keys()
    assert all(torch.equal(whole[name], broken[name]) for name in whole)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mappings")
def test_a_resumed_run_does_not_keep_its_checkpoint_mapped(pairs, tmp_path):
    run(tmp_path, pairs=pairs).until(1)
    resumed = run(tmp_path, pairs=pairs)
    assert resumed.step == 1
    assert str(resumed.checkpoint) not in Path("/proc/self/maps").read_text()


def test_a_diverged_run_keeps_its_last_good_checkpoint(pairs, tmp_path):
    good = run(tmp_path, pairs=pairs)
    good.until(2)
    saved = good.checkpoint.read_bytes()
    with pytest.raises(TrainingError, match=r"diverged.*keeps step 2"):
        run(tmp_path, pairs=pairs, optimiser__rate=1e6).until(20)
    assert good.checkpoint.read_bytes() == saved


def test_another_runs_folder_is_refused(pairs, tmp_path):
    run(tmp_path, pairs=pairs).until(1)
    with pytest.raises(TrainingError, match=r"loop\.seed"):
        run(tmp_path, pairs=pairs, loop__seed=1)


def test_training_can_start_from_the_shipped_model(pairs, tmp_path):
    started = run(tmp_path, pairs=pairs, start="fast").recipe
    card, noisy = load(network_file("fast")).card, scene(7).noisy
    export(started.generator, card, tmp_path / "same.onnx", like=network_file("fast"))
    same = unspeckle.restore(noisy, model=tmp_path / "same.onnx")
    assert np.array_equal(same, unspeckle.restore(noisy))


def test_an_export_that_disagrees_with_pytorch_is_not_written(tmp_path):
    source = network_file("fast")
    _, generator = imported(source)
    generator.register_forward_hook(lambda module, inputs, output: output + 0.01)
    with pytest.raises(TrainingError, match="differs from PyTorch"):
        export(generator, load(source).card, tmp_path / "model.onnx", like=source)
    assert not list(tmp_path.iterdir())


def test_files_named_by_dotted_numbers_keep_their_own_partners(tmp_path):
    for number in range(3):
        for folder, level in (("noisy", 0), ("clean", 1)):
            frames = np.full((1, 32, 32), 10 * number + level, np.uint8)
            frames[:, ::2, ::2] += 100
            unspeckle.write(unspeckle.Scan(frames), tmp_path / folder / "scan.dcm")
            (tmp_path / folder / "scan.dcm").rename(tmp_path / folder / f"1.2.840.{number}")
    found = paired_folders(tmp_path, None, "nominal", 32)
    levels = [
        np.rint(255 * pair[:, 11, 11]).tolist() for pair in (*found.training, *found.held_out)
    ]
    assert levels == [[0, 1], [10, 11], [20, 21]]


def test_a_standard_run_with_findings_and_agreement_resumes_and_says_its_form(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("unspeckle.train.data.simulated.HELD_OUT", 1)
    findings = {"count": 4, "share": 1, "weight": 3}
    source = {"modality": "us", "scenes": 3, "agreement": 1, "turns": 1, "findings": findings}
    settings = {"form": "standard", "simulated": [source], "network__filters": 2, "loop__steps": 4}
    run(tmp_path, **settings).until(2)
    resumed = run(tmp_path, **settings)
    resumed.until(4)
    assert load(resumed.export()).card.form == "standard"


def test_two_passes_agree_exactly_if_nothing_depends_on_place_or_direction(rng):
    pictures = rng.random((1, 40, 40), np.float32)
    passes = [SecondPass.drawn(rng, 2 * n, 8, 1) for n in range(12)]
    crops = np.array([c for how in passes for c in (pictures[:, :32, :32], how.of(pictures, 32))])
    assert not disagreement(torch.tensor(crops), passes).any()
    assert disagreement(torch.tensor(crops).roll(1, 3), passes).max() > 0.05


@pytest.mark.parametrize("grain", [0, 1.2])
def test_findings_are_as_detectable_as_was_asked(rng, grain):
    """A matched filter's response to each, over its deviation on the speckle alone."""
    found = []
    for _ in range(150):
        speckle = ndimage.gaussian_filter(rng.normal(size=(96, 96)), grain)
        speckle = (0.03 * speckle / speckle.std()).astype(np.float32)
        pair = np.array([0.5 + speckle, np.full_like(speckle, 0.5)])
        add_findings(rng, pair, speckle, Findings(0.7, 1, (6, 6), weight=1))
        drawn = pair[1] - 0.5
        if ndimage.label(np.abs(drawn) > 0.002)[1] == 1:
            responses = np.fft.irfft2(np.fft.rfft2(speckle) * np.fft.rfft2(drawn))
            found.append((drawn**2).sum() / responses.std())
    assert np.median(found) == pytest.approx(6, rel=0.12)


def test_the_teacher_smooths_texture_but_keeps_a_faint_spot_and_fibres(rng):
    texture = ndimage.gaussian_filter(rng.normal(size=(128, 128)), 0.8)
    plain = (0.4 + 0.025 * texture / texture.std()).astype(np.float32)
    rows, columns = np.indices(plain.shape)
    spot = 0.18 * np.exp(-((rows - 30) ** 2 + (columns - 64) ** 2) / 4)
    fibres = 0.1 * np.sin((rows + 0.4 * columns) * 0.8) * (rows > 80)
    result = teacher((plain + spot + fibres).astype(np.float32))
    assert result[:60, :45].std() < 0.55 * plain.std()
    assert result[30, 64] - 0.4 > 0.9 * (plain + spot)[30, 64] - 0.9 * 0.4
    assert np.sum((result - 0.4) * fibres) > 0.95 * np.sum(fibres**2)


def test_bad_pairs_are_named_before_training(pairs, tmp_path):
    root = shutil.copytree(pairs, tmp_path / "pairs")
    (root / "clean/3.png").unlink()
    with pytest.raises(TrainingError, match=r"no partner.*3\.png"):
        run(tmp_path / "run", pairs=root)
    unspeckle.write(Scan(np.ones((1, 64, 48), np.uint8)), root / "clean/3.png")
    with pytest.raises(TrainingError, match=r"3\.png.*same size"):
        run(tmp_path / "run", pairs=root)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[loop]\nstepz = 5", "stepz"),
        ("[loop]\nsteps = 0", "steps must be from"),
        ('[loop]\nsteps = "many"', "whole number"),
        ("version = 2", "version 2"),
        ("[loop", "not valid"),
    ],
)
def test_a_bad_preset_says_what_is_wrong(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(unspeckle.UnspeckleError, match=message):
        load_preset(Supervised, str(tmp_path / "mine.toml"), {})


def test_a_preset_saved_on_windows_reads_alike(tmp_path):
    (tmp_path / "mine.toml").write_bytes(b"\xef\xbb\xbfversion = 1\r\n[loop]\r\nsteps = 7\r\n")
    assert load_preset(Supervised, str(tmp_path / "mine.toml"), {}).loop.steps == 7


def test_the_shipped_preset_leaves_out_the_scored_and_development_scans(real_data):
    from unspeckle.train.data.folders import matching

    config, root = load_preset(Supervised, "fast", {}), real_data / "open"
    patterns = [p for s in config.simulated for p in s.anatomy]
    patterns += [p for t in config.taught for p in t.scans]
    scored = sorted((root / "us-breast/images").iterdir())[:36]
    assert not set(matching(root, patterns, config.exclude)) & set(scored)
