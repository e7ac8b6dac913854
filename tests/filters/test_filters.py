import inspect

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from unspeckle.filters.gaussian import gaussian
from unspeckle.filters.local import frost, lee
from unspeckle.filters.low_rank import low_rank
from unspeckle.filters.nllr import nllr
from unspeckle.filters.nlm import nlm, nlm_anisotropic
from unspeckle.filters.noise import estimate_noise
from unspeckle.filters.patches import Patches
from unspeckle.filters.srad import srad
from unspeckle.filters.strips import in_strips
from unspeckle.filters.strollr import learn_transform, strollr
from unspeckle.metrics import edges_kept, psnr
from unspeckle.pipeline.methods import METHODS
from unspeckle.simulate import Scanner, Tissue, simulate

FILTERS = [row.load() for row in METHODS.values() if row.function and not row.on_echoes]
ADAPTIVE = [method for method in FILTERS if method is not gaussian]
adaptive = pytest.mark.parametrize("method", ADAPTIVE)
every = pytest.mark.parametrize("method", FILTERS)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def scan(tissue, psf=(1.2, 1.6)):
    rng = np.random.default_rng(1)
    return simulate(rng, shape=(96, 96), scanner=Scanner(psf=psf), tissue=tissue)


@pytest.fixture(scope="module")
def layers():
    """One look at a bright band between darker ones."""

    def tissue(grid):
        brightness = np.full(grid, 0.45, np.float32)
        brightness[grid[0] // 2 - 16 : grid[0] // 2 + 16] = 0.9
        return Tissue.diffuse(brightness)

    return scan(tissue)


@pytest.mark.parametrize("blur", [(0, 0), (1, 1), (0.8, 2.5), (4, 0)])
def test_noise_level_and_grain_are_found_beside_edges_and_black(rng, blur):
    noise = ndimage.gaussian_filter(rng.normal(size=(256, 256)), blur)
    image = 0.4 + 0.05 * noise / noise.std()
    image[100:150] += 0.3
    image[:, :110] = 0
    found = estimate_noise(image.astype(np.float32))
    assert found.sigma == pytest.approx(0.05, rel=0.15)
    # Blurring by s leaves a correlation of exp(-lag² / 4s²), which halves at 1.665 s.
    assert found.grain == pytest.approx(np.maximum(1.665 * np.array(blur), 0.5), rel=0.2)


@adaptive
def test_pictures_without_speckle_come_back_unchanged(method):
    ramp = np.linspace(0, 1, 40 * 40, dtype=np.float32).reshape(40, 40)
    for image in (ramp, np.float32(ramp > 0.5)):
        result = method(image)
        assert result is not image and np.array_equal(result, image)


@every
def test_constant_pictures_come_back_unchanged(method):
    for level in (0, 0.3, 1):
        image = np.full((20, 21), level, np.float32)
        assert np.array_equal(method(image), image)


@every
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 2), (3, 5), (17, 9)])
def test_any_size_and_memory_layout(rng, method, shape):
    image = rng.random(shape[::-1], np.float32).T
    image.flags.writeable = False
    result = method(image)
    assert result.shape == shape and result.dtype == np.float32
    assert result.min() >= 0 and result.max() <= 1
    assert result.mean() == pytest.approx(image.mean(), abs=0.005)


@adaptive
def test_speckle_goes_while_edges_and_brightness_stay(layers, method):
    noisy, clean = layers.noisy, layers.clean
    result = method(noisy)
    assert psnr(result, clean) > psnr(noisy, clean) + 5
    assert edges_kept(result, clean) > edges_kept(gaussian(noisy), clean) + 0.03
    assert result.mean() == pytest.approx(noisy.mean(), abs=1e-4)


@adaptive
def test_smoothing_has_one_direction(layers, method):
    crop = layers.noisy[:48, :48]
    gentle, strong = (np.abs(method(crop, smoothing=s) - crop).mean() for s in (0.3, 1.5))
    assert gentle < 0.8 * strong


@adaptive
def test_a_black_surround_stays_black_and_does_not_hide_the_speckle(layers, method):
    image = np.pad(layers.noisy[:, :48], ((0, 0), (64, 0)))
    result = method(image)
    assert not result[:, :64].any()
    truth = layers.clean[:, :48]
    assert psnr(result[:, 64:], truth) > psnr(image[:, 64:], truth) + 3


@adaptive
def test_two_threads_give_the_same_result(layers, method, monkeypatch):
    tall = np.vstack([layers.noisy[:, :24], layers.noisy[:48, 24:48]])
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    alone = method(tall)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    assert np.array_equal(method(tall), alone)


@pytest.mark.parametrize("method", [srad, lee, frost, nlm, nlm_anisotropic])
def test_bands_leave_no_seam(layers, method, monkeypatch):
    whole = method(layers.noisy[:, :32])
    monkeypatch.setattr("unspeckle.filters.strips._STRIP_ROWS", 25)
    assert np.abs(method(layers.noisy[:, :32]) - whole).max() < 1e-3


def test_bands_cover_every_row(rng):
    image = rng.random((300, 4))
    assert np.array_equal(in_strips(np.negative, image, radius=200), -image)


def test_nllr_beats_non_local_means_at_any_smoothing():
    rng = np.random.default_rng(200)
    scans = [simulate(rng, shape=(96, 96), scanner=Scanner(looks=n)) for n in (1, 1, 1, 2, 3, 5)]

    def score(method, **options):
        return np.mean([psnr(method(s.noisy, **options), s.clean, data_range=1) for s in scans])

    assert score(nllr) > max(score(nlm, smoothing=s) for s in (0.8, 1, 1.3, 1.7))


def test_nllr_keeps_a_point_reflector_and_flattens_the_rest():
    def tissue(grid):
        wire = Tissue.diffuse(np.full(grid, 0.5, np.float32))
        wire.points[grid[0] // 2, grid[1] // 2] = 12
        return wire

    noisy = scan(tissue).noisy
    result = nllr(noisy)
    assert result.max() - result.mean() > 0.9 * (noisy.max() - noisy.mean())
    assert result[:32].std() < 0.3 * noisy[:32].std()


def test_low_rank_matches_the_singular_value_decomposition(rng):
    left, right = (np.linalg.qr(rng.normal(size=(n, 4)))[0] for n in (31, 49))
    group = (left * [40, 20, 10, 2]) @ right.T + 5
    u, s, vt = np.linalg.svd(group - group.mean(axis=0), full_matrices=False)
    kept = np.where(s > 6, s, 0)
    for shrink, values in ((False, kept), (True, kept - (s > 6) * 6**4 / np.maximum(s, 6) ** 3)):
        result, ranks = low_rank(np.float32([group, 0 * group]), 6.0, shrink)
        assert list(ranks) == [3, 0] and not result[1].any()
        assert np.abs(result[0] - group.mean(axis=0) - (u * values) @ vt).max() < 0.05


def test_patch_search_matches_brute_force_and_aggregation_inverts_it(rng):
    image = rng.random((19, 23), np.float32)
    patches = Patches(size=5, radius=3)
    padded = patches.pad(image)

    def estimate(references):
        distances = patches.distances(padded, references)
        own = patches.gather(padded, references[:, None])
        others = patches.gather(padded, patches.candidates(padded, references))
        assert np.allclose(distances, ((others - own) ** 2).mean(axis=2), atol=1e-6)
        corners = patches.nearest(padded, references, distances, 6)
        assert (corners == references[:, None]).any(axis=1).all()
        return corners, patches.gather(padded, corners), np.ones(corners.shape, np.float32)

    assert np.allclose(patches.aggregate(padded, estimate, stride=4)[0], image, atol=1e-6)


def test_the_learned_transform_is_unitary_and_sparser_than_cosines(monkeypatch):
    y, x = np.mgrid[:64, :64]
    stripes = np.float32(0.5 + 0.3 * np.sin(0.9 * x + 0.6 * y))
    samples = np.lib.stride_tricks.sliding_window_view(stripes, (8, 8)).reshape(-1, 64)
    learned = learn_transform(stripes, 0.05)
    monkeypatch.setattr(inspect.getmodule(strollr), "_LEARNING_STEPS", 0)
    cosines = learn_transform(stripes, 0.05)
    assert np.allclose(learned @ learned.T, np.eye(64), atol=1e-4)
    assert np.abs(samples @ learned.T).sum() < 0.9 * np.abs(samples @ cosines.T).sum()


@pytest.mark.parametrize("method", [nllr, strollr])
def test_a_real_retina_moves_towards_its_average(real_data, method):
    folder = real_data / "evaluation" / "oct-duke-dev"
    noisy, clean = (
        np.float32(Image.open(folder / kind / "02.tif").convert("L"))[:, 200:296] / 255
        for kind in ("noisy", "clean")
    )
    result = method(noisy)
    assert psnr(result, clean) > psnr(gaussian(noisy), clean)
    assert edges_kept(result, clean) > edges_kept(gaussian(noisy), clean) + 0.1
