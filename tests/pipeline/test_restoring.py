"""What ``restore`` promises for every method, whatever the quality of its weights."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

from unspeckle import InputError, Scan, restore
from unspeckle.core.stream import Stream
from unspeckle.display.b_mode import envelope, log_compress
from unspeckle.display.fitting import calibrate
from unspeckle.display.scales import as_bytes
from unspeckle.pipeline.methods import METHODS, engine

ON_PICTURES = [name for name, row in METHODS.items() if not row.on_echoes]


def blur(image, **settings):
    return restore(image, method="gaussian", **settings)


@pytest.fixture
def echoes(rng):
    """Fully developed speckle, as IQ."""
    return ndimage.gaussian_filter(rng.normal(size=(96, 80, 2)), (1, 1, 0)) @ [1, 1j]


@pytest.fixture
def picture(echoes):
    return as_bytes(0.8 * log_compress(np.abs(echoes), range_db=50))


@pytest.mark.parametrize("method", ON_PICTURES)
def test_every_method_keeps_the_contract(method, picture):
    part = picture[:33, :47]
    part.flags.writeable = False
    clean = restore(part, method=method)
    assert (clean.shape, clean.dtype) == (part.shape, part.dtype)
    assert clean.std() < part.std()
    assert clean.mean() == pytest.approx(part.mean(), rel=0.05)
    for shape in ((1, 1), (1, 9), (2, 3), (7, 1)):
        small = restore(part[: shape[0], : shape[1]] / 255, method=method)
        assert small.shape == shape and np.isfinite(small).all()
    constant = np.full((20, 20), 7.5, np.float32)
    np.testing.assert_array_equal(restore(constant, method=method), constant)


@pytest.mark.parametrize("method", ON_PICTURES)
@pytest.mark.parametrize("level", [0.15, 0.6])
def test_every_method_leaves_a_constant_picture_constant(method, level):
    """``restore`` keeps flat areas from a method, so this goes to the method itself."""
    result = engine(method, None, None, None, {}).run(np.full((1, 64, 64), level, np.float32))
    errors = 255 * np.abs(result - level)
    assert errors.mean() < 1.5 and errors.max() < 5


@pytest.mark.parametrize(
    ("dtype", "unit"),
    [("u2", 257), (">u2", 257), ("i4", 1), ("f2", 1), ("f4", 1 / 255), (">f4", 1), ("f8", 257)],
)
def test_types_are_kept_and_restored_alike(picture, dtype, unit):
    clean = blur((picture * float(unit)).astype(dtype))
    assert clean.dtype == np.dtype(dtype)
    np.testing.assert_allclose(clean.astype(float) / unit, blur(picture), atol=1.01)


def test_sixteen_bits_are_not_banded(picture):
    assert len(np.unique(blur(picture * np.uint16(257)))) > 1000


def test_decibels_and_far_offsets_are_restored(picture):
    for values in (picture / 4 - 80, picture - picture.mean(), picture + 1e6):
        clean = blur(values)
        assert clean.std() < 0.7 * values.std()
        assert abs(clean.mean() - values.mean()) < 0.05 * values.std()


def test_strength_runs_from_the_input_to_the_full_effect(picture):
    values = picture / 255
    values[3, 3] = np.nan
    for image in (picture, values, np.dstack([picture] * 3)):
        untouched = blur(image, strength=0)
        np.testing.assert_array_equal(untouched, image)
        assert not np.shares_memory(untouched, image)
    np.testing.assert_allclose(
        blur(values, strength=0.25), 0.75 * values + 0.25 * blur(values), 1e-5
    )


@pytest.mark.parametrize("empty", [np.nan, np.inf, np.finfo(np.float32).max])
@pytest.mark.parametrize("method", ["fast", "gaussian"])
def test_empty_pixels_stay_and_do_not_spread(picture, empty, method):
    values = (picture / 255).astype(np.float32)
    holed, hole = values.copy(), np.zeros(values.shape, bool)
    hole[40:44, 30:60] = hole[5, 5] = True
    holed[hole] = empty
    clean = restore(holed, method=method)
    np.testing.assert_array_equal(clean[hole], holed[hole])
    assert np.abs(clean - restore(values, method=method))[~hole].max() < 0.15


def test_frames_of_nan_pass_through(picture):
    stack = np.stack([np.full(picture.shape, np.nan), picture / 255])
    clean = blur(stack)
    assert np.isnan(clean[0]).all() and np.isnan(blur(stack[0])).all()
    np.testing.assert_allclose(clean[1], blur(stack[1]))


def test_grey_as_colour_is_restored_as_grey_and_alpha_is_kept(picture, rng):
    alpha = rng.integers(256, size=picture.shape, dtype=np.uint8)
    clean = blur(np.dstack([picture, picture, picture, alpha]))
    np.testing.assert_array_equal(clean[..., 3], alpha)
    for channel in range(3):
        np.testing.assert_allclose(clean[..., channel], blur(picture), atol=1)


@pytest.mark.parametrize(("scale", "power"), [("amplitude", 1), ("intensity", 2)])
def test_linear_scales_keep_their_mean_in_any_unit(echoes, scale, power):
    values = np.abs(echoes) ** power
    clean = blur(values, scale=scale)
    assert clean.mean() == pytest.approx(values.mean(), rel=0.03)
    assert clean.std() < 0.7 * values.std() and clean.min() > 0
    np.testing.assert_allclose(blur(values * 1e-9, scale=scale), clean * 1e-9, rtol=1e-3)


def test_a_recording_has_one_scaling(picture, echoes):
    """A method sees a dim frame as dim, and echoes come back on one grey scale."""
    stack = np.stack([picture, picture // 8])
    clean = restore(stack * np.uint16(257)) / 257
    np.testing.assert_allclose(clean, restore(stack), atol=0.51)
    found = calibrate(Scan(stack), "standard")
    assert found.view(stack[1]).shown.max() < 0.15 < 0.9 < found.view(stack[0]).shown.max()
    bright, dim = blur(np.stack([echoes, echoes / 10]), scale="iq", strength=0)
    assert (bright.max(), dim.max()) == (255, 170)


@pytest.fixture
def rf(echoes):
    fine = ndimage.zoom(echoes, (4, 1), order=1)
    return (fine * np.exp(0.5j * np.pi * np.arange(len(fine)))[:, None]).real


def test_rf_comes_back_as_b_mode(rf):
    shown = blur(rf, scale="rf", strength=0)
    np.testing.assert_allclose(shown, as_bytes(log_compress(envelope(rf))), atol=1)
    clean = blur((rf * 1e4).astype(np.int16), scale="rf")
    assert clean.dtype == np.uint8 and clean.std() < shown.std()


def test_deconvolved_points_are_not_flattened(rng):
    time = np.arange(-24, 25)
    reflectors = rng.normal(size=(256, 24))
    reflectors[128, 12] = 60
    pulse = np.exp(-(time**2) / 50) * np.cos(time * np.pi / 2)
    rf = ndimage.convolve1d(reflectors, pulse, axis=0)
    before, after = (restore(rf, scale="rf", method="joint-sparse", strength=s) for s in (0, 1))
    assert before.max() < after.max() < 255


def test_rf_given_as_a_picture_names_the_option(rf, echoes):
    with pytest.raises(InputError, match=r"--scale\) to rf\."):
        blur(rf)
    with pytest.raises(InputError, match=r"--scale\) to rf\."):
        blur(rf + np.linspace(-9, 9, len(rf))[:, None])
    for scale in (None, "rf"):
        with pytest.raises(InputError, match=r"--scale.*--axes"):
            blur(rf.T, scale=scale)
    with pytest.raises(InputError, match=r"--scale\) to iq"):
        blur(echoes)


@pytest.mark.parametrize(
    ("image", "settings", "cause"),
    [
        (np.zeros(5), {}, "not an image"),
        (np.zeros((0, 5)), {}, "not an image"),
        (np.zeros((5, 5), bool), {}, "integers or floats"),
        (Scan(np.zeros((5, 5))), {}, "add an axis"),
        (np.zeros((5, 5)), {"strength": 2}, "strength must be"),
        (np.zeros((5, 5)), {"modality": "mri"}, "choose us, oct"),
        (np.zeros((5, 5)), {"method": "joint-sparse"}, "--scale"),
        (np.zeros((5, 5)), {"method": "lee", "task": "both"}, "cannot do"),
        (np.zeros((5, 5)), {"method": "gaussian", "size": 1}, "'size' is unknown"),
        (np.full((5, 5), np.nan), {"scale": "rf"}, "NaN"),
    ],
)
def test_bad_input_gets_its_cause(image, settings, cause):
    with pytest.raises(InputError, match=cause):
        restore(image, **settings)


def test_a_scan_keeps_its_fields_and_records_the_work(picture):
    scan = Scan(picture[None], spacing=(1e-4, 2e-4), modality="oct", frame_rate=30)
    clean = restore(scan, task="both", strength=0.5)
    assert (clean.spacing, clean.frame_rate) == (scan.spacing, 30)
    assert "method=fast task=both" in clean.history and "strength=0.5" in clean.history
    assert len(clean.processing[0].model_hash) == 64


def test_a_stream_is_restored_only_as_it_is_used_and_like_an_array(picture, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    stack, seen = np.stack([np.roll(picture, n, 0) for n in range(12)]), []

    def at(numbers):
        for number in numbers:
            seen.append(number)
            yield stack[number]

    frames = blur(Scan(Stream(stack.shape, stack.dtype, at))).frames
    assert not seen
    passing = iter(frames)
    next(passing)
    passing.close()
    assert 2 <= len(seen) <= 6  # it reads ahead, but not far
    np.testing.assert_array_equal(frames.load(), blur(stack))


def test_restoring_imports_neither_pytorch_nor_numba():
    code = (
        "import sys, numpy, unspeckle, unspeckle.cli;"
        "assert not {'scipy', 'onnxruntime', 'pydicom'} & set(sys.modules);"
        "unspeckle.restore(numpy.random.default_rng(0).integers(255, size=(64, 64), dtype='u1'));"
        "assert not {'torch', 'numba', 'scipy'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
