import numpy as np
import pytest
from scipy import ndimage
from typer.testing import CliRunner

import unspeckle
from unspeckle import Scan
from unspeckle.cli import app
from unspeckle.display.scales import as_bytes
from unspeckle.pipeline.methods import network_file
from unspeckle.simulate import Scanner, Simulation, simulate
from unspeckle.train.adapt import adapt
from unspeckle.train.adapt.assessment import assess
from unspeckle.train.adapt.scans import Frame, read_scans
from unspeckle.train.adapt.speckle import fit_speckle, psf_width

# Its speckle is wider than that of any scanner in training.
STRANGE = Scanner(psf=(0.7, 5.0), range_db=40, noise_db=9, brightest_db=37)


def scenes(scanner, count, side=128):
    return [
        simulate(np.random.default_rng(n), shape=(side, side), scanner=scanner)
        for n in range(count)
    ]


def saved(folder, pictures):
    for number, picture in enumerate(pictures):
        unspeckle.write(Scan(as_bytes(picture)[None]), folder / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def fitted():
    made = scenes(Scanner(psf=(1.0, 2.0), tilt=0.3), 4, 192)
    frames = [Frame(scene.noisy, np.ones(scene.noisy.shape, bool)) for scene in made]
    rough = [ndimage.gaussian_filter(scene.noisy, 2) for scene in made]
    return made, frames, fit_speckle(np.random.default_rng(0), frames, rough, psf_width(frames))


def test_resynthesised_speckle_has_the_scanners_strength_and_texture(rng, fitted):
    made, _, noise = fitted
    real = np.concatenate([scene.noisy - scene.clean for scene in made])
    ours = noise.on(rng, np.concatenate([scene.clean for scene in made]))
    assert ours.std() == pytest.approx(real.std(), rel=0.1)
    assert abs(ours.mean()) < 0.005
    for shift in [(1, 0), (0, 2), (1, 2), (1, -2)]:
        a, b = (np.mean(n * np.roll(n, shift, (0, 1))) / n.var() for n in (real, ours))
        assert b == pytest.approx(a, abs=0.08)


@pytest.mark.parametrize(
    ("before", "after", "better"), [(0.5, 2, True), (2, 0.5, False), (2, 16, False)]
)
def test_the_verdict_prefers_neither_speckle_nor_blur(rng, fitted, before, after, better):
    made, frames, noise = fitted
    models = tuple(lambda x, s=s: ndimage.gaussian_filter(x, s) for s in (before, after))
    errors = [np.mean([(model(s.noisy) - s.clean) ** 2 for s in made]) for model in models]
    assert (errors[1] < errors[0]) == better
    assert assess(rng, models, frames, [(1, s.clean) for s in made], noise).better == better


def test_five_frames_of_a_strange_scanner_give_a_better_model_with_every_task(tmp_path):
    made = scenes(STRANGE, 11, 256)
    raw, unseen = made[:5], Simulation(*np.stack(made[5:], axis=1))
    model = tmp_path / "mine.onnx"
    folder = saved(tmp_path / "raw", [scene.noisy for scene in raw])
    assert adapt(folder, model, modality="us", steps=150, minutes=0.1).better

    def error(answer, **choices):
        return np.mean((unspeckle.restore(unseen.noisy, modality="us", **choices) - answer) ** 2)

    assert error(unseen.clean, model=model) < 0.97 * error(unseen.clean)
    for task, answer in [("deconvolve", unseen.deconvolved), ("both", unseen.deconvolved_clean)]:
        assert error(answer, model=model, task=task) < 1.1 * error(answer, task=task)
    assert (tmp_path / "mine.png").exists()


def test_a_model_that_takes_anatomy_for_speckle_is_not_kept(tmp_path):
    """Grains this wide look like layers, which misleads the fit and the estimate of the gain."""
    scanner = Scanner(psf=(0.6, 7.0), range_db=35, noise_db=9, brightest_db=32)
    folder = saved(tmp_path / "raw", [scene.noisy for scene in scenes(scanner, 5, 192)])
    assert not adapt(folder, tmp_path / "mine.onnx", modality="us", steps=100, minutes=0.1).better


def test_with_no_gain_the_command_says_so_and_writes_the_model_it_started_from(tmp_path):
    folder = saved(tmp_path / "raw", [scene.noisy for scene in scenes(Scanner(), 5, 96)])
    model = tmp_path / "mine.onnx"
    result = CliRunner().invoke(app, ["adapt", str(folder), "-o", str(model), "--minutes", "0.01"])
    assert result.exit_code == 0, result.exception
    assert "No gain" in result.output
    assert model.read_bytes() == network_file("fast").read_bytes()


def test_files_are_held_out_whole(tmp_path, rng):
    for number in range(3):
        frames = rng.integers(60 * number + 20, 60 * number + 60, (4, 70, 80), np.uint8)
        unspeckle.write(Scan(frames), tmp_path / f"{number}.npy")
    scans = read_scans(tmp_path, None, "nominal")
    assert (len(scans.training), len(scans.held_out)) == (8, 4)
    assert max(f.shown.max() for f in scans.training) < min(f.shown.min() for f in scans.held_out)


def test_too_few_frames_and_an_existing_output_are_refused(tmp_path, rng):
    folder = saved(tmp_path / "raw", rng.random((4, 80, 80)))
    with pytest.raises(unspeckle.FileError, match=r"4 frames.*at least 5"):
        adapt(folder, tmp_path / "mine.onnx")
    saved(folder / "more", rng.random((1, 80, 80)))
    with pytest.raises(unspeckle.FileError, match="is an input"):
        adapt(folder, folder / "0.onnx", overwrite=True)
