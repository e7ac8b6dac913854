import csv
import json
import math

import numpy as np
import pytest
from scipy import ndimage, stats
from typer.testing import CliRunner

from unspeckle import FileError, Scan, metrics, write
from unspeckle.cli import app
from unspeckle.metrics import Boundary, Point, Region, Regions
from unspeckle.metrics.labels import LABELS

CLEAN = np.full((64, 80), 60, np.uint8)
CLEAN[20:44] = 170
REGIONS = Regions(
    (Region(24, 5, 14, 30),),
    (Region(2, 5, 12, 30),),
    (Boundary((20, 20), (0, 79)),),
    (Point(30, 60),),
)


def save(path, *frames):
    write(Scan(np.array(frames)), path)
    return path


def noisy(rng, sigma=20):
    return rng.normal(CLEAN, sigma).clip(0, 255).astype(np.uint8)


def run(*arguments):
    return CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False)


def figures(*arguments):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(run(*arguments, "--json").stdout, parse_constant=refuse)


def test_a_file_gets_the_figures_of_its_array(rng, tmp_path):
    raw = noisy(rng)
    image = ndimage.gaussian_filter(raw, 1)
    metrics.write_regions(REGIONS, tmp_path / "regions.toml")
    arguments = [save(tmp_path / "image.png", image), "--regions", tmp_path / "regions.toml"]
    arguments += ["--raw", save(tmp_path / "raw.tif", raw)]
    arguments += ["--reference", save(tmp_path / "clean.npy", CLEAN)]
    expected = metrics.evaluate(image, reference=CLEAN, raw=raw, regions=REGIONS)
    assert expected.keys() == LABELS.keys()
    found = figures(*arguments)
    assert found["version"] == 1
    for key, value in expected.items():
        assert found[key] == (pytest.approx(value) if math.isfinite(value) else None)
    assert f"{expected['psnr']:.2f}" in run(*arguments).stdout.splitlines()[0]


def test_intervals_are_over_files_however_many_frames_they_have(rng, tmp_path):
    means = []
    for name, count, sigma in (("a", 1, 5), ("b", 6, 10), ("deep/a", 2, 20)):
        frames = [noisy(rng, sigma) for _ in range(count)]
        save(tmp_path / f"out/{name}.tif", *frames)
        save(tmp_path / f"clean/{name}.npy", *[CLEAN] * count)
        means.append(np.mean([metrics.psnr(frame, CLEAN) for frame in frames]))
    low, high = stats.ttest_1samp(means, 0).confidence_interval()
    arguments = tmp_path / "out", "--reference", tmp_path / "clean"
    found = figures(*arguments)
    expected = {"mean": np.mean(means), "low": low, "high": high, "n": 3}
    assert found["intervals"]["psnr"] == pytest.approx(expected)
    assert [len(file["frames"]) for file in found["files"]] == [1, 6, 2]
    assert f"{low:.2f} to {high:.2f}" in run(*arguments).stdout


def test_undefined_values_are_left_out_of_a_mean_and_infinite_ones_are_not():
    assert metrics.estimate([1, math.nan, 3])[::3] == (2, 2)
    assert metrics.estimate([1, math.inf]).mean == math.inf
    assert math.isnan(metrics.estimate([5]).low) and math.isnan(metrics.estimate([]).mean)


def test_a_perfect_result_is_still_valid_json(tmp_path):
    clean = save(tmp_path / "clean.png", CLEAN)
    found = figures(clean, "--reference", clean)
    assert (found["psnr"], found["ssim"]) == (None, 1)


def test_results_beside_their_inputs_are_told_from_them(rng, tmp_path):
    for name in ("a", "b"):
        raw = noisy(rng)
        save(tmp_path / f"{name}.tif", raw)
        save(tmp_path / f"{name}_unspeckled.png", raw // 2)
    files = metrics.evaluate_files(tmp_path, raw=tmp_path).files
    assert list(files) == ["a_unspeckled.png", "b_unspeckled.png"]
    assert all(row["edges_kept"] == pytest.approx(0.5, abs=0.01) for row in files.values())


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(rng, tmp_path):
    names = ["=1+1.png", "@SUM(1).png", "-2,3.png", " +4.png", "a\n=5\x1b[2J.png", "ü;=6.png"]
    for name in names:
        save(tmp_path / "out" / name, noisy(rng) // 2)
        save(tmp_path / "raw" / name, noisy(rng))
    table = tmp_path / "figures.csv"
    said = run(tmp_path / "out", "--raw", tmp_path / "raw", "--csv", table).stdout
    assert "\x1b" not in said and r"a\n=5\x1b[2J.png" in said
    text = table.read_text("utf-8-sig").splitlines()
    rows = list(csv.DictReader(text))
    assert {"./=1+1.png", "./-2,3.png", "ü;=6.png"} < {row["file"] for row in rows}
    assert len(rows) == 6 and all(float(row["mean_shift"]) < 0 for row in rows)
    for separator in ",;":
        cells = [cell for row in csv.reader(text, delimiter=separator) for cell in row]
        assert not any(cell.lstrip().startswith(("=", "+", "@")) for cell in cells)
    with pytest.raises(FileError, match="already exists"):
        run(tmp_path / "out", "--csv", table)
    with pytest.raises(FileError, match="is an input"):
        run(tmp_path / "out", "--csv", tmp_path / "out" / names[0], "--overwrite")


def test_colour_and_linear_scans_are_measured_as_they_are_shown(rng):
    raw = noisy(rng)
    tinted = np.stack([raw, raw, raw - raw // 10], axis=-1)
    (colour,) = metrics.evaluate_scan(Scan(tinted[None]), reference=Scan(CLEAN[None]))
    assert colour["psnr"] == pytest.approx(metrics.psnr(raw, CLEAN), abs=0.1)
    linear = np.where(CLEAN > 100, 100.0, 1.0) * rng.uniform(0.99, 1.01, CLEAN.shape)
    linear[-1] = np.nan
    (figures,) = metrics.evaluate_scan(Scan(linear[None], scale="intensity"), regions=REGIONS)
    assert figures["cr"] == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ([CLEAN[1:]], r"other\.npy: the reference is 63 x 80 but the image is 64 x 80"),
        ([CLEAN, CLEAN], "the reference is 2 x 64 x 80 but the image is 1 x 64 x 80"),
        ([CLEAN / 255], "different scales"),
        ([CLEAN * 1j], "holds echoes"),
    ],
)
def test_a_reference_that_does_not_fit_is_named(reference, message, rng, tmp_path):
    image = save(tmp_path / "image.png", noisy(rng))
    with pytest.raises(FileError, match=message):
        run(image, "--reference", save(tmp_path / "other.npy", *reference))


def test_a_region_outside_the_image_and_a_missing_partner_are_named(rng, tmp_path):
    image = save(tmp_path / "out/a.png", noisy(rng))
    metrics.write_regions(Regions(background=(Region(60, 0, 9, 9),)), tmp_path / "marks/a.toml")
    with pytest.raises(FileError, match=r"a\.toml: the region at row 60 to 68.* outside"):
        run(image.parent, "--regions", tmp_path / "marks")
    save(tmp_path / "clean/b.png", CLEAN)
    with pytest.raises(FileError, match=r"no partner for a\.png"):
        run(image.parent, "--reference", tmp_path / "clean")
