from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

import unspeckle
from unspeckle.cli import app
from unspeckle.metrics import Point, fwhm
from unspeckle.simulate import Scanner, Tissue, anatomy_map, simulate
from unspeckle.simulate.grid import BeamGrid

# Wide enough that nothing clips.
PLAIN = Scanner(psf=(1.5, 2.5), range_db=110, noise_db=0, brightest_db=100)


def uniform(scanner, seed=0, shape=(320, 320), level=0.7):
    return simulate(
        np.random.default_rng(seed),
        shape=shape,
        scanner=scanner,
        tissue=lambda grid: Tissue.diffuse(np.full(grid, level, np.float32)),
    )


def amplitude(picture):
    return 10 ** (picture.astype(float) * PLAIN.range_db / 20)


def correlation(values, down, across):
    depth, width = values.shape
    pair = values[down:, across:].ravel(), values[: depth - down, : width - across].ravel()
    return np.corrcoef(*pair)[0, 1]


def test_one_look_is_rayleigh():
    noisy = uniform(PLAIN).noisy
    echoes = amplitude(noisy)
    assert echoes.mean() / echoes.std() == pytest.approx(1.91, abs=0.04)
    assert noisy.std() * PLAIN.range_db == pytest.approx(5.57, abs=0.12)
    independent = echoes[::6, ::10].ravel()
    assert stats.kstest(independent**2 / np.mean(echoes**2), "expon").pvalue > 0.01


@pytest.mark.parametrize("looks", [2, 5])
def test_compounding_gives_that_many_equivalent_looks(looks):
    power = amplitude(uniform(replace(PLAIN, looks=looks, averaging="intensity")).noisy) ** 2
    assert power.mean() ** 2 / power.var() == pytest.approx(looks, rel=0.08)


def test_the_grain_is_that_of_the_point_spread_function():
    scene = uniform(PLAIN)
    power, sharper = amplitude(scene.noisy) ** 2, amplitude(scene.deconvolved) ** 2
    assert correlation(power, 2, 0) == pytest.approx(np.exp(-4 / 2 / 1.5**2), abs=0.03)
    assert correlation(power, 0, 3) == pytest.approx(np.exp(-9 / 2 / 2.5**2), abs=0.03)
    assert correlation(sharper, 1, 0) < correlation(power, 1, 0) - 0.2
    assert np.corrcoef(power.ravel(), sharper.ravel())[0, 1] > 0.5  # the same scatterers


def test_the_beam_widens_with_depth():
    noisy = uniform(replace(PLAIN, widening=2.0)).noisy
    assert correlation(noisy[-60:], 0, 2) > correlation(noisy[:60], 0, 2) + 0.15


@pytest.mark.parametrize(
    "changes",
    [
        {"range_db": 40, "brightest_db": 15},  # clipped at black
        {"looks": 3, "gamma": 1.6, "s_curve": 0.7, "black": 0.1},
        {"linear_power": 1.0, "range_db": 30, "brightest_db": 30},
        {"blur": (0.8, 1.2), "sharpen": 0.5, "zoom": (1.5, 2.0), "jpeg_quality": 80},
    ],
)
def test_the_clean_answer_is_the_mean_of_the_speckle(changes):
    scene = uniform(replace(PLAIN, psf=(0.8, 0.8), **changes))
    assert scene.clean.std() < 1e-3 < 0.02 < scene.noisy.std()
    assert scene.clean.mean() == pytest.approx(scene.noisy.mean(), abs=0.004)


def test_a_point_lands_where_it_was_put_and_deconvolution_narrows_it():
    scanner = replace(PLAIN, psf=(2.5, 3.0))
    top, left = BeamGrid(scanner, (64, 64)).margin

    def tissue(grid):
        made = Tissue.diffuse(np.full(grid, 0.5, np.float32))
        made.points[top + 20, left + 41] = 100
        return made

    scene = simulate(np.random.default_rng(0), shape=(64, 64), scanner=scanner, tissue=tissue)
    assert np.unravel_index(scene.clean.argmax(), (64, 64)) == (20, 41)
    wide, narrow = (
        fwhm(amplitude(p), Point(20, 41))[0] for p in (scene.clean, scene.deconvolved_clean)
    )
    assert wide == pytest.approx(2.355 * 2.5, rel=0.05)
    assert narrow / wide == pytest.approx(0.45, abs=0.05)


def test_a_sector_is_black_outside_its_fan():
    scene = uniform(replace(PLAIN, sector=0.5), shape=(96, 128))
    assert not scene.noisy[:20, :20].any() and not scene.clean[:20, :20].any()
    assert scene.clean[50, 64] > 0.5


@given(
    st.integers(0, 2**32), st.sampled_from(["us", "oct"]), st.integers(8, 48), st.integers(8, 48)
)
def test_any_random_scene_is_a_repeatable_picture(seed, modality, depth, width):
    anatomy = [anatomy_map(np.tri(40, dtype=np.float32), modality)]

    def scene():
        rng = np.random.default_rng(seed)
        return np.array(simulate(rng, modality=modality, shape=(depth, width), anatomy=anatomy))

    pictures = scene()
    assert pictures.shape == (4, depth, width)
    assert pictures.min() >= 0 and pictures.max() <= 1 + 1e-6
    assert np.array_equal(pictures, scene())


def test_the_command_writes_every_answer_and_keeps_earlier_ones(tmp_path):
    command = ["simulate", "-o", str(tmp_path), "--count", "2", "--size", "40", "56"]
    assert CliRunner().invoke(app, [*command, "--set", "looks=2"]).exit_code == 0
    files = sorted(tmp_path.glob("*/*"))
    assert len(files) == 8
    assert {unspeckle.read(path).frames.shape for path in files} == {(1, 40, 56)}
    assert "already exists" in str(CliRunner().invoke(app, command).exception)
    assert "lookz" in str(CliRunner().invoke(app, [*command, "--set", "lookz=2"]).exception)
