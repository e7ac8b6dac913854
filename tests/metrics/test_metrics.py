import numpy as np
import pytest
from scipy import ndimage, special
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from unspeckle import metrics
from unspeckle.core.errors import FileError, InputError
from unspeckle.metrics import Boundary, Point, Region, Regions

LEFT, RIGHT = Region(0, 0, 300, 300), Region(0, 300, 300, 300)


@pytest.fixture
def halves(rng):
    """Gaussian halves: mean 10 and deviation 2, then mean 4 and deviation 1."""
    return np.hstack([rng.normal(10, 2, (300, 300)), rng.normal(4, 1, (300, 300))])


@pytest.fixture
def layer(rng):
    """(raw, clean) uint8: a bright band from row 40 to 79 on a dark background."""
    clean = np.full((128, 160), 60.0)
    clean[40:80] = 170
    return (clean + rng.normal(0, 12, clean.shape)).astype(np.uint8), clean.astype(np.uint8)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_psnr_and_ssim_match_scikit_image(layer, dtype):
    raw, clean = (each.astype(dtype) for each in layer)
    span = {np.uint8: 255, np.uint16: 65535, np.float32: 110}[dtype]
    assert metrics.psnr(raw, clean) == pytest.approx(
        peak_signal_noise_ratio(clean, raw, data_range=span)
    )
    expected = structural_similarity(
        raw, clean, data_range=span, gaussian_weights=True, use_sample_covariance=False
    )
    assert metrics.ssim(raw, clean) == pytest.approx(expected, abs=1e-4)


def test_psnr_and_ssim_closed_forms():
    dark, light = np.full((16, 16), 100, np.uint8), np.full((16, 16), 110, np.uint8)
    assert metrics.psnr(dark, light) == pytest.approx(20 * np.log10(25.5))
    assert metrics.psnr(dark, light, data_range=100) == pytest.approx(20)
    assert metrics.psnr(dark, dark) == np.inf
    c1 = 2.55**2
    assert metrics.ssim(dark, light) == pytest.approx((22000 + c1) / (22100 + c1))


def test_region_measures_match_closed_forms(halves):
    assert metrics.cnr(halves, LEFT, RIGHT) == pytest.approx(6 / 5**0.5, rel=0.01)
    assert metrics.cr(halves, RIGHT, LEFT, db_per_level=0.5) == pytest.approx(3, rel=0.01)
    assert metrics.snr(halves, LEFT, RIGHT) == pytest.approx(10 * np.log10(4), abs=0.1)
    assert metrics.enl(halves, LEFT) == pytest.approx(25, rel=0.02)
    assert metrics.ssi((halves + 10) / 2, halves, LEFT) == pytest.approx(0.5, rel=0.01)


def test_gcnr_of_two_gaussians_survives_a_grey_map(rng):
    image = rng.normal(size=(300, 600)) + 2 * LEFT.mask((300, 600))
    expected = special.erf(2 / 8**0.5)
    assert metrics.gcnr(image, LEFT, RIGHT) == pytest.approx(expected, abs=0.01)
    assert metrics.gcnr(np.exp(image / 2), LEFT, RIGHT) == pytest.approx(expected, abs=0.01)
    assert metrics.gcnr(image, LEFT, LEFT) == pytest.approx(0)


def test_enl_counts_looks(rng):
    intensity = rng.exponential(size=(4, 300, 300)).mean(axis=0)
    assert metrics.enl(intensity, LEFT) == pytest.approx(4, rel=0.03)


def test_flat_regions_give_infinity_or_nan_without_warnings(recwarn):
    steps = np.where(LEFT.mask((300, 600)), 0.7, 0.1)
    assert metrics.cnr(steps, LEFT, RIGHT) == metrics.enl(steps, LEFT) == np.inf
    assert metrics.gcnr(steps, LEFT, RIGHT) == 1
    assert np.isnan(metrics.snr(steps, LEFT, RIGHT))
    assert not recwarn


def test_fwhm_of_a_gaussian_on_linear_and_log_scales():
    y, x = np.mgrid[:61, :81]
    exponent = -0.5 * (((y - 30) / 3) ** 2 + ((x - 42) / 6) ** 2)
    expected = pytest.approx(np.array([3, 6]) * np.sqrt(8 * np.log(2)), rel=0.02)
    assert metrics.fwhm(np.exp(exponent), Point(28, 40)) == expected
    levels = 255 + exponent * 20 / np.log(10) * 255 / 60
    assert metrics.fwhm(levels, Point(28, 40), db_per_level=60 / 255) == expected
    assert metrics.fwhm(np.ones((9, 9)), Point(0, 0)) == (np.inf, np.inf)


def test_epi_looks_only_near_boundaries(layer):
    clean = layer[1].astype(float)
    upper = [Boundary((40, 40), (0, 99))]
    changed = clean / 2
    changed[60:] = 0
    changed[:, 100:] = 0
    assert metrics.epi(changed, clean, upper) == pytest.approx(0.5)
    assert metrics.epi(layer[0], layer[0], upper) == 1


def test_edges_kept_sees_blur_but_not_noise(layer):
    raw, clean = layer
    assert metrics.edges_kept(raw, clean) == pytest.approx(1, abs=0.02)
    # At the edge, a step's gradient falls as the two Gaussian widths add in quadrature.
    blurred = ndimage.gaussian_filter(clean.astype(float), 2)
    assert metrics.edges_kept(blurred, clean) == pytest.approx(1.5 / 2.5, abs=0.04)


def test_an_ellipse_covers_its_area():
    mask = Region(10, 20, 40, 60, "ellipse").mask((100, 100))
    assert mask.sum() == pytest.approx(np.pi * 20 * 30, rel=0.01)
    assert ndimage.center_of_mass(mask) == pytest.approx((29.5, 49.5))


def test_found_regions_lie_in_the_layers_and_avoid_black(layer):
    raw, clean = layer
    raw[100:] = 0
    found = metrics.find_regions(raw)
    masks = [region.mask(raw.shape) for region in found.signal]
    assert len(masks) == 3 and np.sum(masks, axis=0).max() == 1
    assert all((clean[mask] == 170).all() for mask in masks)
    background = found.background[0].mask(raw.shape)
    assert raw[background].mean() == pytest.approx(60, abs=8)
    for boundary, row in zip(found.boundaries, (39.5, 79.5), strict=True):
        assert np.abs(np.array(boundary.rows) - row).max() <= 1.5
    assert "model-labelled" in found.origin


def test_evaluate_reports_what_its_inputs_allow(layer):
    raw, clean = layer
    smooth = ndimage.gaussian_filter(raw, 2)
    alone = {"cnr", "cnr_db", "gcnr", "cr", "snr", "enl"}
    assert set(metrics.evaluate(smooth)) == alone
    figures = metrics.evaluate(smooth, reference=clean, raw=raw)
    assert set(figures) == alone | {"psnr", "ssim", "edges_kept", "mean_shift", "ssi", "epi"}
    assert figures["cr"] == pytest.approx(110 * 60 / 255, rel=0.05)
    assert figures["ssi"] < 0.3 and figures["edges_kept"] < 0.7
    assert metrics.evaluate(smooth / 255, raw=raw / 255)["cr"] == pytest.approx(figures["cr"])
    assert set(metrics.evaluate(raw[:16], reference=clean[:16])) == {"psnr", "ssim", "edges_kept"}


def test_evaluate_measures_points():
    image = np.zeros((40, 40), np.uint8)
    image[20, 19:22] = 51  # 12 dB above black
    figures = metrics.evaluate(image, regions=Regions(points=(Point(18, 18),)))
    assert figures == pytest.approx({"fwhm_depth": 1, "fwhm_lateral": 3}, abs=0.01)


def test_regions_survive_a_file(tmp_path):
    regions = Regions(
        (Region(1, 2, 3, 4), Region(5, 6, 7, 8, "ellipse")),
        (Region(np.int64(0), 0, 2, 2),),
        (Boundary((3, 4), (0, 9)),),
        (Point(1, 2),),
        'model-labelled: "é"\n',
    )
    path = tmp_path / "regions.toml"
    metrics.write_regions(regions, path)
    assert metrics.read_regions(path) == regions
    with pytest.raises(FileError, match="already exists"):
        metrics.write_regions(Regions(), path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("signal = []", "has no version"),
        ("version = 2", "has version 2"),
        ("version = true", "has version True"),
        ("version = 1\nsignals = []", "'signals' is unknown"),
        ("version = 1\nsignal = [{top = 1, left = 1, height = 4}]", "'width' is missing"),
        ("version = 1\nsignal = [{top = 1, left = 1, height = 0, width = 1}]", "at least 1 x 1"),
        ("version = 1\npoints = [{row = 1.5, column = 1}]", "whole number"),
        ("version = 1\nboundaries = [{rows = [1], columns = [1, 2]}]", "as many rows"),
        ("version = 1\nboundaries = [{rows = [1, 1], columns = [2, 1]}]", "must increase"),
        ("version = ", "not valid"),
    ],
)
def test_a_bad_regions_file_is_named(tmp_path, text, message):
    path = tmp_path / "bad.toml"
    path.write_text(text)
    with pytest.raises(FileError, match=rf"bad\.toml.*{message}"):
        metrics.read_regions(path)


ONES = np.ones((20, 30))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.psnr(ONES, ONES.T), "reference is 30 x 20 but the image is 20 x 30"),
        (lambda: metrics.evaluate(ONES, raw=ONES.T), "raw image is 30 x 20"),
        (lambda: metrics.psnr(ONES, ONES), "give the data range"),
        (lambda: metrics.psnr(ONES, ONES, data_range=0), "positive"),
        (lambda: metrics.psnr(ONES.astype("u1"), ONES.astype("u2")), "uint8 but .* uint16"),
        (lambda: metrics.psnr(ONES * np.nan, ONES), "NaN"),
        (lambda: metrics.psnr(ONES * 1j, ONES), "real-valued"),
        (lambda: metrics.ssim(ONES[:10], ONES[:10]), "11 x 11"),
        (lambda: metrics.enl(ONES[None], LEFT), "one grey"),
        (lambda: metrics.enl(ONES, Region(11, 0, 10, 10)), "row 11 to 20.*outside the 20 x 30"),
        (lambda: metrics.enl(ONES, Region(0, -1, 5, 5)), "outside"),
        (lambda: metrics.enl(ONES, ONES), "boolean mask"),
        (lambda: metrics.enl(ONES, ONES < 0), "no pixels"),
        (lambda: metrics.epi(ONES, ONES, [Boundary((1, 1), (0, 30))]), "boundary.*outside"),
        (lambda: metrics.epi(ONES, ONES, []), "at least one boundary"),
        (lambda: metrics.fwhm(ONES, Point(20, 0)), "point.*outside"),
        (lambda: metrics.fwhm(-ONES, Point(0, 0)), "give db_per_level"),
        (lambda: metrics.find_regions(ONES), "too small"),
        (lambda: metrics.find_regions(np.ones((40, 40))), "constant"),
    ],
)
def test_bad_input_says_what_is_wrong(call, message):
    with pytest.raises(InputError, match=message):
        call()
