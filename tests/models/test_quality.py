"""What the shipped networks do to pictures. Each floor pairs smoothing with detail kept."""

from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage
from storage import WAYS, disagreement, resized

from unspeckle import metrics, restore
from unspeckle.display.scales import as_bytes
from unspeckle.simulate import Scanner, Tissue, simulate

SCANNERS = {
    "us": Scanner(psf=(1.4, 2.3), ringing=0.3, brightest_db=50),
    "oct": Scanner(psf=(0.7, 0.5), range_db=45, noise_db=9, brightest_db=39),
}
COMPOUNDED = Scanner(psf=(1.3, 2.4), looks=5, steering=0.2, gamma=1.4, brightest_db=52)


@cache
def scene(modality, seed=0, scanner=None):
    """Layers, a cyst and a bright lesion, as uint8: the input, then each task's answer."""

    def tissue(shape):
        rows, columns = np.indices(shape)
        brightness = 0.55 + 0.2 * np.sign(np.sin((rows + 0.15 * columns) / 9))
        brightness[np.hypot(rows - 70, columns - 80) < 22] = 0.1
        brightness[np.hypot(rows - 140, columns - 170) < 14] = 1
        return Tissue.diffuse(brightness.astype(np.float32))

    rng, scanner = np.random.default_rng([77, seed]), scanner or SCANNERS[modality]
    made = simulate(rng, modality=modality, shape=(208, 240), scanner=scanner, tissue=tissue)
    return as_bytes(np.array(made))


def grey(path):
    return np.array(Image.open(path).convert("L"))


def texture(image):
    return image - ndimage.gaussian_filter(image.astype(float), 4)


@pytest.mark.parametrize(
    ("method", "modality", "task", "gain_db", "edges"),
    [
        ("fast", "us", "despeckle", 10, 0.83),
        ("fast", "oct", "despeckle", 14.3, 0.88),
        ("fast", "us", "deconvolve", 0.5, 0.7),
        ("fast", "us", "both", 7, 0.7),
        ("ot", "us", "despeckle", 4, 0.6),
        ("hrnet", "oct", "despeckle", 11, 0.85),
    ],
)
def test_floors_in_simulation(method, modality, task, gain_db, edges):
    noisy, *answers = scene(modality)
    answer = answers[("despeckle", "deconvolve", "both").index(task)]
    result = restore(noisy, method=method, modality=modality, task=task)
    assert metrics.psnr(result, answer) - metrics.psnr(noisy, answer) > gain_db
    assert metrics.edges_kept(result, answer) > edges


@pytest.mark.parametrize(("method", "psnr", "edges"), [("fast", 32, 0.85), ("hrnet", 32, 0.8)])
def test_floors_on_real_oct(real_data, method, psnr, edges):
    folder, rows = real_data / "evaluation/oct-duke-dev", []
    for path in sorted((folder / "noisy").iterdir()):
        result, clean = restore(grey(path), method=method), grey(folder / "clean" / path.name)
        rows.append(
            (metrics.psnr(result, clean), metrics.edges_kept(result, clean, sigma=(0.8, 2)))
        )
    assert (np.mean(rows, axis=0) > (psnr, edges)).all()


@pytest.mark.parametrize(("method", "left", "edges"), [("fast", 0.85, 0.97), ("ot", 0.85, 0.85)])
def test_floors_on_real_ultrasound(real_data, method, left, edges):
    rows = []
    for path in sorted((real_data / "open/us-breast/images").iterdir())[24:36:3]:
        image = grey(path)
        result = restore(image, method=method)
        rows.append(
            (texture(result).std() / texture(image).std(), metrics.edges_kept(result, image))
        )
    smoothing, kept = np.mean(rows, axis=0)
    assert smoothing < left and kept > edges


# The most that each may differ from the plain result, over the change that restoring makes.
MOST = dict.fromkeys(WAYS, 0.1) | dict.fromkeys(["11 bits", "dim", "amber", "hot"], 0.3)
MOST |= dict.fromkeys(["on its side", "upside down", "enlarged", "stretched"], 0.35)


@pytest.mark.parametrize("way", WAYS)
def test_storage_does_not_change_the_result(way):
    for noisy in (scene("oct")[0], scene("us", 0, COMPOUNDED)[0]):
        assert disagreement(restore, noisy, way) < MOST[way]


@pytest.mark.parametrize("way", WAYS)
def test_storage_does_not_change_real_muscle(real_data, way):
    image = grey(real_data / "open/us-muscle/ge_vastus/S10_R20_step_175.png")
    assert disagreement(restore, image, way) < MOST[way]


def uniform(seed, scanner):
    def tissue(shape):
        return Tissue.diffuse(np.full(shape, 0.7, np.float32))

    rng = np.random.default_rng([78, seed])
    return as_bytes(simulate(rng, shape=(160, 160), scanner=scanner, tissue=tissue).noisy)


@pytest.mark.parametrize("zoom", [(1, 1), (4, 4), (8, 1)])
def test_enlarged_speckle_leaves_no_strong_spots(zoom):
    noisy = resized(uniform(0, SCANNERS["us"]), np.multiply(160, zoom))
    clean = resized(restore(noisy, modality="us"), (160, 160))[8:-8, 8:-8]
    assert np.abs(clean - clean.mean()).max() * 60 / 255 < 5


@pytest.mark.parametrize("deviations", [5.5, -7])
def test_faint_spots_in_smooth_speckle_survive(deviations):
    """Speckle has deep nulls of its own, so a dark spot needs more contrast to be told apart."""
    noisy = uniform(1, COMPOUNDED)
    spots = np.zeros(noisy.shape)
    spots[20::40, 20::40] = 1
    shapes = ndimage.gaussian_filter(spots, (1.5, 2.5))
    marked = np.rint(noisy + deviations * noisy.std() * shapes / shapes.max()).clip(0, 255)
    left = restore(marked.astype("u1"), modality="us") - restore(noisy, modality="us").astype(float)
    assert 0.85 < left[spots > 0].sum() / (marked - noisy)[spots > 0].sum() < 1.15


@pytest.mark.parametrize("modality", SCANNERS)
def test_a_picture_with_no_speckle_is_usually_left_as_it_is(modality):
    """Not always: anatomy that is dense and random is what enlarged speckle looks like."""
    changes = []
    for seed in range(8):
        rng = np.random.default_rng([79, seed])
        made = simulate(rng, modality=modality, shape=(192, 192), scanner=SCANNERS[modality])
        clean = as_bytes(made.clean)
        changes.append(np.std(restore(clean, modality=modality) - clean.astype(float)))
    assert np.median(changes) < 0.5 and np.mean(changes) < 1.5


def test_text_on_an_enlarged_scan_stays_sharp():
    picture = Image.fromarray(resized(scene("us", 0, COMPOUNDED)[0], (624, 720)))
    plain = np.array(picture)
    ImageDraw.Draw(picture).text((300, 200), "+ 12.5 mm", 250, font_size=16)
    ink = np.array(picture) - plain.astype(float) > 60
    assert np.abs(restore(np.array(picture)) - np.array(picture, float))[ink].mean() < 3


def test_a_cine_does_not_flicker():
    """What stays still comes out the same, whatever happens elsewhere in the frame."""
    frames = np.repeat(resized(scene("us", 0, COMPOUNDED)[0], (416, 480))[None], 12, axis=0)
    for number, frame in enumerate(frames):
        frame[-40:] = (frame[-40:] * (0.3 + 0.1 * number)).clip(0, 255)
    clean = restore(frames)[:, :120].astype(int)
    assert np.abs(clean - clean[0]).max() <= 1


def test_a_zero_delay_line_does_not_set_the_window(rng):
    rows = np.arange(256)[:, None] - 60
    mean = 1 + np.where(rows >= 0, 3e3 * np.exp(-0.02 * rows.clip(0)), 0)
    plain = mean * rng.exponential(size=(256, 224))
    lined = plain.copy()
    lined[:4] *= 3e9
    ours, theirs = (
        restore(each, scale="intensity", modality="oct")[24:] for each in (lined, plain)
    )
    assert np.sqrt(np.mean((10 * np.log10(ours / theirs)) ** 2)) < 0.5
