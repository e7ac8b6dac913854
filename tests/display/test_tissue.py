"""Only tissue changes. The plain blur is used, since it would smear anything that it was given."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from unspeckle import read, restore
from unspeckle.display.b_mode import log_compress
from unspeckle.display.morphology import block_reduce, dilate, erode, filled
from unspeckle.display.scales import as_bytes

ROWS, COLUMNS = np.mgrid[:400, :480]
FAN = (np.hypot(ROWS - 10, COLUMNS - 240) < 230) & (np.abs(COLUMNS - 240) < 0.8 * (ROWS - 20))


def blur(image, **settings):
    return restore(image, method="gaussian", **settings)


def speckle(rng, shape=FAN.shape, grain=(1.2, 3)):
    """As a scanner shows it: compounded, and wider than deep."""
    echoes = ndimage.gaussian_filter(rng.normal(size=(6, *shape)), (0, *grain))
    return as_bytes(0.55 * log_compress(np.sqrt((echoes**2).sum(axis=0)), range_db=30))


def screen(rng, background=0):
    """An RGB screenshot, and where something was drawn on it."""
    base = np.dstack([np.where(FAN, speckle(rng), np.uint8(background))] * 3)
    base[40:168, 450:464] = np.arange(255, 0, -2)[:, None, None]
    picture = Image.fromarray(base)
    draw = ImageDraw.Draw(picture)
    draw.multiline_text((8, 8), "DOE, JANE\nC5-1  28 Hz\nGain 60\nMI 1.1", "white", font_size=13)
    draw.text((215, 185), "LIVER", "white", font_size=14)
    for x, y in ((200, 130), (280, 150)):
        draw.line([x - 5, y, x + 5, y], "white")
        draw.line([x, y - 5, x, y + 5], "white")
    draw.line([(x, 290 - 25 * (x % 80 == 40)) for x in range(20, 460, 5)], "white")
    draw.ellipse([225, 80, 255, 100], (200, 20, 20))
    pixels = np.array(picture)
    return pixels, (np.abs(pixels.astype(int) - base) > 40).any(axis=2)


@pytest.mark.parametrize("background", [0, 60])
def test_a_screenshot_changes_only_in_its_tissue(rng, background):
    pixels, drawn = screen(rng, background)
    changed = (blur(pixels) != pixels).any(axis=2)
    assert not changed[~FAN].any()
    assert not changed[drawn].any()
    assert changed[FAN & ~dilate(drawn, 2)].mean() > 0.8


def test_overlays_do_not_bleed_into_tissue(rng):
    pixels, drawn = screen(rng)
    beside = dilate(drawn, 3) & ~dilate(drawn, 1) & erode(FAN, 8)
    assert abs((blur(pixels).astype(float) - pixels)[beside].mean()) < 2
    assert (blur(pixels, whole_frame=True).astype(float) - pixels)[beside].mean() > 5


def test_a_white_surround_does_not_glow_into_the_fan(rng):
    pixels = np.where(FAN, speckle(rng), np.uint8(255))
    rim = FAN & ~erode(FAN, 2)
    assert abs((blur(pixels).astype(float) - pixels)[rim].mean()) < 4


def test_text_is_kept_through_jpeg(rng):
    pixels, drawn = screen(rng)
    Image.fromarray(pixels).save(saved := io.BytesIO(), "JPEG", quality=85)
    pixels = np.array(Image.open(saved))
    changed = (blur(pixels) != pixels).any(axis=2)
    assert not changed[~dilate(FAN, 24)].any()
    assert changed[drawn].mean() < 0.02 and changed[FAN].mean() > 0.7


def test_a_spectrum_is_kept_and_a_second_view_is_restored(rng):
    pixels = np.where(FAN, speckle(rng), np.uint8(0))
    lower = (ROWS < 380) & (320 - 30 * np.sin(COLUMNS / 20) < ROWS) & (np.abs(COLUMNS - 240) < 200)
    pixels[lower] = speckle(rng)[lower]
    assert (blur(pixels) != pixels)[lower].mean() > 0.8
    pixels[380, 30:450] = 255
    changed = blur(pixels) != pixels
    assert not changed[lower].any() and changed[FAN].mean() > 0.8


def test_reflectors_in_black_water_are_tissue(rng):
    pixels = np.where((ROWS < 100), speckle(rng), np.uint8(0))
    pixels += as_bytes(0.8 * np.exp(-((ROWS - 300) ** 2) / 18 - (COLUMNS - 240) ** 2 / 72))
    assert blur(pixels)[300, 240] < pixels[300, 240] - 10


def test_tinted_tissue_is_restored_in_its_tint_and_flow_is_kept(rng):
    grey = speckle(rng, (128, 128))
    pixels = np.rint(grey[..., None] * [1.2, 0.95, 0.6]).astype(np.uint8)
    pixels[40:60, 40:80] = grey[40:60, 40:80, None] * [0, 0.4, 1.5]
    clean = blur(pixels)
    np.testing.assert_array_equal(clean[40:60, 40:80], pixels[40:60, 40:80])
    assert clean[70:, :, 0].std() < 0.85 * pixels[70:, :, 0].std()
    np.testing.assert_allclose(clean[70:, :, 2], clean[70:, :, 0] / 2, atol=2.5)


@pytest.mark.parametrize("power", [0.5, 1, 2])
def test_raw_speckle_is_not_taken_for_print(rng, power):
    layers = np.where(np.abs(ROWS - 200) < 30, 80, 3)
    pixels = (layers * rng.exponential(size=FAN.shape) ** power).clip(0, 255).astype(np.uint8)
    assert (blur(pixels) != pixels)[175:225].mean() > 0.95


def test_morphology_matches_scipy(rng):
    values = rng.integers(256, size=(23, 31), dtype=np.uint8)
    for radius in (1, 2, 5):
        size = 2 * radius + 1
        np.testing.assert_array_equal(dilate(values, radius), ndimage.maximum_filter(values, size))
        np.testing.assert_array_equal(erode(values, radius), ndimage.minimum_filter(values, size))
    assert block_reduce(values, np.maximum, 4)[5, 7] == values[20:, 28:].max()
    hidden = values > 30
    np.testing.assert_allclose(filled(np.where(hidden, np.nan, 0.5), hidden), 0.5)


@pytest.mark.parametrize(
    ("name", "tissue", "graphics"),
    [
        (
            "evaluation/formats/dicom/US1_UNCR.dcm",
            np.s_[305:330, 50:590],
            [np.s_[:100], np.s_[345:], np.s_[155:175, 9:17], np.s_[200:260, 88]],
        ),
        (
            "evaluation/formats/dicom/examples_ybr_color.dcm",
            np.s_[110:140, 140:155],
            [np.s_[:50, :50], np.s_[:, 290:], np.s_[225:]],
        ),
        (
            "evaluation/formats/handheld/interson-image.jpg",
            np.s_[600:800, 450:800],
            [np.s_[:, :300], np.s_[:, 1000:]],
        ),
        (
            "open/us-muscle/telemed_sma/GM_T_1.png",
            np.s_[60:600, 260:980],
            [np.s_[:36], np.s_[:, :225], np.s_[:, 1010:]],
        ),
    ],
)
def test_real_screens(real_data, name, tissue, graphics):
    pixels = read(real_data / name).frames[0]
    changed = (blur(pixels) != pixels).any(axis=2)
    assert changed[tissue].mean() > 0.6
    assert [changed[part].sum() for part in graphics] == [0] * len(graphics)
