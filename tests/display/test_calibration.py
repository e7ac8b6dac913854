"""What is measured of a recording, whatever network is then shown it."""

import io
from functools import cache

import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image, ImageDraw
from scipy import ndimage

from unspeckle import InputError, Scan, restore
from unspeckle.display.fitting import Overrides, calibrate
from unspeckle.display.scales import as_bytes
from unspeckle.models.resampling import through_standard, to_standard
from unspeckle.simulate import Scanner, simulate

SCANNERS = {
    "raw": ("us", Scanner(psf=(2.0, 3.2), brightest_db=48)),
    "compounded": ("us", Scanner(psf=(1.5, 2.5), looks=5, gamma=1.5, brightest_db=50)),
    "oct": ("oct", Scanner(psf=(0.6, 0.5), range_db=45, noise_db=10, brightest_db=38)),
}


@cache
def picture(kind="compounded", seed=5):
    modality, scanner = SCANNERS[kind]
    rng = np.random.default_rng(seed)
    return as_bytes(simulate(rng, modality=modality, shape=(224, 256), scanner=scanner).noisy)


def measure(frame, **fields):
    return calibrate(Scan(frame[None], **fields), "standard")


def standard(frame, grain):
    found = measure(frame)
    return to_standard(found.view(frame).shown[None, *found.box], found.gain, grain)[0]


def zoomed(frame, zoom):
    depth, width = np.rint(np.multiply(frame.shape, zoom)).astype(int)
    return np.array(Image.fromarray(frame).resize((width, depth), Image.Resampling.BICUBIC))


STORAGE = {
    "0 to 70": lambda p: p * np.float32(70 / 255),
    "decibels": lambda p: p / 2.55 - 100,
    "far from zero": lambda p: p + 1e7,
    "11 bits": lambda p: p * np.uint16(8),
    "black on white": lambda p: 255 - p,
    "low padding": lambda p: np.pad(p.astype("i2"), 37, constant_values=-32768),
    "high padding": lambda p: np.pad(p * np.uint16(16), (5, 70), constant_values=65535),
    "NaN padding": lambda p: np.pad(p / 255, 21, constant_values=np.nan),
    "amber": lambda p: np.rint(p[..., None] * [1, 0.6, 0.1]).astype("u1"),
    "blue": lambda p: np.rint(p[..., None] * [0.3, 0.6, 1]).astype("u1"),
    **{n: lambda p, n=n: colormaps[n](p, bytes=True) for n in ("hot", "viridis", "jet")},
}


@pytest.mark.parametrize("way", STORAGE)
@pytest.mark.parametrize("kind", SCANNERS)
def test_every_way_of_storing_has_one_standard_form(kind, way):
    plain, stored = picture(kind), STORAGE[way](picture(kind))
    grain = measure(plain).grain
    assert measure(stored).grain == pytest.approx(grain, rel=0.06)
    assert np.abs(standard(stored, grain) - standard(plain, grain)).mean() < 1.5 / 255


@pytest.mark.parametrize("zoom", [(1.5, 1.5), (3, 3), (1, 3), (4, 1)])
@pytest.mark.parametrize("kind", ["raw", "compounded"])
def test_grain_grows_with_the_picture(kind, zoom):
    grain = np.array(measure(picture(kind)).grain)
    assert measure(zoomed(picture(kind), zoom)).grain == pytest.approx(grain * zoom, rel=0.15)
    assert measure(picture(kind).T).grain == pytest.approx(grain[::-1], rel=0.03)


def test_fine_speckle_is_not_resampled_and_repeated_pixels_are_merged():
    assert measure(picture("oct")).grain == (1, 1)
    repeated = picture("oct").repeat(2, axis=0).repeat(3, axis=1)
    assert measure(repeated).grain == pytest.approx((2, 3), rel=0.02)


def test_spacing_finds_the_grain_of_unconverted_lines_but_leaves_oct_alone():
    noisy = picture("oct")
    assert measure(noisy, spacing=(2e-5, 4e-4)).grain == pytest.approx((5, 1))
    assert measure(noisy, spacing=(3.9e-6, 4.7e-5)).grain == (1, 1)


def test_unconverted_lines_are_told_from_a_narrow_oct_scan_without_a_spacing(rng):
    def noisy(anatomy):
        return as_bytes(0.5 + 0.1 * anatomy / anatomy.std() + rng.normal(0, 0.08, anatomy.shape))

    field = rng.normal(size=(1600, 80))
    assert measure(noisy(ndimage.gaussian_filter(field, (60, 5)))).grain == pytest.approx((5, 1))
    assert measure(noisy(ndimage.gaussian_filter(field, (4, 20)))).grain == (1, 1)


def test_a_compressed_amber_scan_is_tissue_and_a_drawn_line_is_not():
    colours = np.rint(255 * (picture("oct")[..., None] / 255) ** [0.6, 1.3, 4]).astype("u1")
    colours[100:103] = (0, 200, 255)
    Image.fromarray(colours).save(saved := io.BytesIO(), "JPEG", quality=90)
    stored = np.array(Image.open(saved))
    clean = restore(stored)
    np.testing.assert_array_equal(clean[101], stored[101])
    steps = [
        np.abs(np.diff(each[:90].astype(int), axis=1)).mean((0, 1)) for each in (clean, stored)
    ]
    assert (steps[0] < 0.2 * steps[1]).all()


def test_nothing_jumps_as_a_picture_is_enlarged_or_dimmed():
    zooms = np.geomspace(1, 2.5, 24)
    grains = np.array([measure(zoomed(picture("oct"), (z, z))).grain for z in zooms])
    assert np.abs(np.diff(np.log(grains), axis=0)).max() < 0.12
    gains = np.linspace(0.2, 1.2, 21)
    whites = np.array([measure(picture() * np.float32(gain)).white for gain in gains])
    np.testing.assert_allclose(whites / gains, whites[0] / gains[0], rtol=1e-4)


def test_text_hot_pixels_and_a_line_do_not_move_the_window():
    plain = picture() * np.uint16(4)
    marked = Image.fromarray(np.zeros(plain.shape, np.uint8))
    ImageDraw.Draw(marked).text((20, 20), "LIVER 12 cm", 255)
    spoiled = np.where(np.array(marked) > 128, np.uint16(4095), plain)
    spoiled[100, 100], spoiled[:3] = 65535, plain[:3] + 30000
    ours, theirs = measure(spoiled), measure(plain)
    assert ours.white == pytest.approx(theirs.white, rel=0.05)
    assert ours.grain == pytest.approx(theirs.grain, rel=0.08)


@pytest.mark.parametrize("method", ["fast", "gaussian", "hrnet"])
@pytest.mark.parametrize("padding", [-32768, 32767])
def test_padding_round_a_fan_is_kept_to_the_last_pixel(method, padding):
    rows, columns = np.indices(picture().shape)
    fan = np.abs(columns - 128) < 0.55 * rows + 20
    stored = np.where(fan, picture().astype("i2"), np.int16(padding))
    clean = restore(stored, method=method)
    np.testing.assert_array_equal(clean[~fan], padding)
    assert clean[fan].min() >= -20 and clean[fan].max() <= 275
    assert (clean != stored)[fan].mean() > 0.6


@pytest.mark.parametrize("kind", SCANNERS)
def test_polarity_is_found_in_scenes_that_it_was_not_fitted_to(kind):
    for seed in range(20, 26):
        assert measure(picture(kind, seed)).window.span > 0
        assert measure(255 - picture(kind, seed)).window.span < 0


def test_what_is_stated_replaces_what_is_measured():
    scan = Scan(picture()[None])
    found = calibrate(scan, "standard", Overrides((10, 300), grain=(2, 3)))
    assert (found.window.low, found.white, found.grain) == (10, pytest.approx(300), (2, 3))
    assert calibrate(scan, "standard", Overrides(polarity="black-on-white")).window.span < 0
    measured = calibrate(scan, "standard")
    stated = {"window": (measured.window.low, measured.white), "grain": measured.grain}
    np.testing.assert_allclose(restore(picture(), **stated), restore(picture()), atol=1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"window": (5, 5)}, "two different"),
        ({"window": (0, np.nan)}, "window"),
        ({"window": (0, 9), "scale": "intensity"}, "above zero"),
        ({"polarity": "negative"}, "white-on-black"),
        ({"grain": (0.5, 2)}, "grain"),
        ({"grain": 2}, "grain"),
        ({"grain": (2, 2), "method": "lee"}, "stored size"),
        ({"spacing": (0, 1e-4)}, "spacing"),
    ],
)
def test_a_bad_statement_gets_its_cause(settings, cause):
    with pytest.raises(InputError, match=cause):
        restore(picture(), **settings)


def test_detail_finer_than_the_grain_returns_only_where_the_network_kept_detail(rng):
    shown = rng.random((1, 120, 160), np.float32)

    def left_half_smoothed(small):
        smooth = ndimage.gaussian_filter(small, (0, 3, 3))
        return np.where(np.arange(small.shape[2]) < small.shape[2] / 2, smooth, small)

    result = through_standard(left_half_smoothed, shown, 1.3, (2.5, 3))
    assert result[..., :60].std() < 0.05 * shown.std()
    np.testing.assert_allclose(result[..., 104:], shown[..., 104:], atol=0.01)


def attenuating(rng):
    """OCT intensity that fades by 0.02 a pixel below a surface at row 60, over a noise floor."""
    depth = np.arange(256)[:, None] - 60
    mean = 1 + np.where(depth >= 0, 3e3 * np.exp(-0.02 * depth.clip(0)), 0) + np.zeros(224)
    return mean, rng.exponential(size=mean.shape)


@pytest.mark.parametrize("method", ["fast", "hrnet"])
def test_a_glint_leaves_the_mean_under_it_alone(rng, method):
    mean, speckle = attenuating(rng)
    intensity = mean * speckle
    intensity[59:61] += 3e6
    clean = restore(intensity, scale="intensity", modality="oct", method=method)
    ratio = clean.mean(axis=1)[68:200] / mean[68:200, 0]
    assert np.abs(10 * np.log10(ndimage.uniform_filter1d(ratio, 5))).max() < 0.5
    slope = np.polyfit(np.arange(68, 130), np.log(clean.mean(axis=1)[68:130]), 1)[0]
    assert slope == pytest.approx(-0.02, rel=0.05)
    assert clean[59:61].mean() == pytest.approx(3e6, rel=0.3)


@pytest.mark.parametrize("zoom", [2, 3])
def test_repeated_pixels_are_found_through_compression(zoom):
    larger = picture("oct").repeat(zoom, axis=0).repeat(zoom, axis=1)
    Image.fromarray(larger).save(saved := io.BytesIO(), "JPEG", quality=85)
    assert measure(np.array(Image.open(saved))).grain == pytest.approx((zoom, zoom), rel=0.1)


@pytest.mark.parametrize("how", [Image.Resampling.NEAREST, Image.Resampling.BILINEAR])
@pytest.mark.parametrize("kind", SCANNERS)
def test_coarse_enlarging_does_not_reverse_the_polarity(kind, how):
    found = measure(np.array(Image.fromarray(picture(kind)).resize((768, 672), how)))
    assert found.window.span > 0 and not found.rival


@pytest.mark.parametrize(("others", "gain"), [(0, 1), (0.3, 1), (1, 0.1)])
def test_a_frame_unlike_those_measured_is_restored_as_it_is_alone(others, gain):
    plain = picture("raw")[:96, :96] + np.float32(60)
    frames = np.repeat(others * plain[None], 30, axis=0)
    frames[1] = gain * plain
    np.testing.assert_allclose(restore(frames)[1], restore(frames[1]), atol=1e-3)


@pytest.mark.parametrize("padding", [65535, -1, 1e9])
def test_padding_of_linear_data_stays_and_does_not_glow(rng, padding):
    rows, columns = np.indices((160, 160))
    disc = np.hypot(rows - 80, columns - 80) < 60
    stored = np.where(disc, rng.exponential(100, disc.shape), padding)
    clean = restore(stored, scale="intensity")
    np.testing.assert_array_equal(clean[~disc], padding)
    assert clean[disc].std() < 0.2 * stored[disc].std()
    assert clean[disc & ~ndimage.binary_erosion(disc, iterations=3)].mean() == pytest.approx(
        100, 0.2
    )


def test_markers_of_missing_pixels_stay():
    stored = picture().astype("i2")
    stored[100, 100], stored[30, 200] = -32768, 32767
    clean = restore(stored)
    assert (clean[100, 100], clean[30, 200]) == (-32768, 32767)
    near = np.s_[101:106, 95:106]
    assert np.abs(clean - restore(picture()))[near].mean() < 2


@pytest.mark.parametrize("window", [(0, 65535), (0, 1), (300, 600)])
def test_a_window_in_other_units_is_refused(window):
    with pytest.raises(InputError, match="does not fit"):
        restore(picture(), window=window)


def test_a_usual_window_fits_a_nearly_black_frame():
    dark = picture() // 50
    assert np.abs(restore(dark, window=(0, 255)).astype(int) - dark).max() <= 3


def test_the_flat_tops_of_enlarged_grains_are_tissue():
    larger = zoomed(picture("compounded")[:100, :100] // 3 + 30, (8, 12))
    assert measure(larger).view(larger).tissue.mean() > 0.99
