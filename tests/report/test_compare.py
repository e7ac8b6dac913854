import base64
import io
import os
import re
import shutil

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.data import get_testdata_file
from typer.testing import CliRunner

from unspeckle import FileError, InputError, Scan, UnspeckleError, metrics, restore, write
from unspeckle.cli import app
from unspeckle.display.scales import as_bytes
from unspeckle.report.comparison import choose_methods, compare
from unspeckle.report.figure import figure
from unspeckle.simulate import Scanner, simulate

NAME = "<img src=x onerror=alert(1)> {{7*7}} $x^$ &amp;.tif"


@pytest.fixture(scope="module")
def scene():
    scanner = Scanner(psf=(0.7, 0.6), range_db=45, noise_db=10, brightest_db=40)
    made = simulate(np.random.default_rng(3), modality="oct", shape=(120, 160), scanner=scanner)
    return as_bytes(made.noisy), as_bytes(made.clean)


@pytest.fixture(scope="module")
def scan_file(scene, tmp_path_factory):
    path = tmp_path_factory.mktemp("private_folder") / NAME
    write(Scan(scene[0][None], spacing=(1e-4, 1e-4)), path)
    return path


def run(*arguments):
    CliRunner().invoke(app, ["compare", *map(str, arguments)], catch_exceptions=False)


def pictures_in(html):
    encoded = re.findall(r'base64,([^"]+)"', html)
    return [np.array(Image.open(io.BytesIO(base64.b64decode(each)))) for each in encoded]


def test_every_entry_is_what_restore_and_evaluate_give(scene):
    noisy, clean = scene
    methods = choose_methods(["fast", "gaussian"], settings={"gaussian": {"sigma": 3}})
    cine = Scan(np.array([noisy[::-1], noisy, noisy // 2]))
    entries = compare(cine, methods, reference=Scan(clean[None])).entries
    assert [entry.label for entry in entries] == ["Input", "fast", "gaussian", "Reference"]
    results = [noisy, restore(noisy), restore(noisy, method="gaussian", sigma=3), clean]
    for entry, result in zip(entries, results, strict=True):
        assert np.array_equal(entry.picture, result)
        expected = metrics.evaluate(result, reference=clean, raw=noisy)
        assert entry.scores == pytest.approx(expected, nan_ok=True)


def test_results_from_rf_share_one_brightness_whatever_their_task(rng):
    from scipy import ndimage

    pulse = np.cos(np.arange(-12, 13) * np.pi / 2) * np.hanning(25)
    rf = ndimage.convolve1d(rng.normal(size=(256, 48)), pulse, axis=0)
    methods = choose_methods(["gaussian", "joint-sparse"])
    before, blurred, _ = compare(Scan(rf[None], scale="rf"), methods).entries
    assert abs(blurred.picture.mean() - before.picture.mean()) < 1


def test_a_page_holds_no_tags_no_folder_and_no_burned_in_banner(tmp_path):
    dataset = pydicom.dcmread(get_testdata_file("examples_palette.dcm", download=False))
    dataset.PatientName, dataset.PatientID = "Secret^Sam", "ID90210"
    dataset.save_as(tmp_path / "scan.dcm")
    options = [tmp_path / "scan.dcm", "--methods", "gaussian", "-o"]
    run(*options, tmp_path / "cropped.html")
    run(*options, tmp_path / "whole.html", "--uncropped")
    html = (tmp_path / "cropped.html").read_text("utf-8")
    for private in ("Secret", "ID90210", dataset.StudyInstanceUID, tmp_path.name):
        assert private not in html
    whole = pictures_in((tmp_path / "whole.html").read_text("utf-8"))[0]
    assert whole.shape[:2] == (dataset.Rows, dataset.Columns)
    banner = dataset.SequenceOfUltrasoundRegions[0].RegionLocationMinY0
    assert whole[:banner].any() and len(pictures_in(html)[0]) <= dataset.Rows - banner


def test_text_beside_the_tissue_does_not_pass_for_edges_kept(scene):
    screen = np.zeros((120, 260), np.uint8)
    screen[:, :160] = scene[0]
    screen[10:110:8, 200:250] = screen[11:110:8, 200:250] = 255
    blur = choose_methods(["gaussian"], settings={"gaussian": {"sigma": 4}})
    plain, with_text = (compare(Scan(each[None]), blur).entries[1] for each in (scene[0], screen))
    assert with_text.scores["edges_kept"] == pytest.approx(plain.scores["edges_kept"], abs=0.05)


def test_the_figure_magnifies_the_boxes_that_it_is_given(scene):
    comparison = compare(Scan(scene[0][None]), {"$\\oops$": {"method": "gaussian"}})
    sheet = figure(comparison, [metrics.Region(30, 40, 20, 25)])
    shown = [axes.images[0].get_array() for axes in sheet.axes]
    before, after = (entry.picture for entry in comparison.entries)
    inset = np.s_[30:50, 40:65]
    expected = [before, before[inset], after, after[inset], before - after.astype(float)]
    assert all(np.array_equal(*pair) for pair in zip(shown, expected, strict=True))
    sheet.draw_without_rendering()  # raises if the label is taken for mathematics
    with pytest.raises(InputError, match="within rows 0 to 119"):
        figure(comparison, [metrics.Region(110, 0, 20, 20)])


def test_the_command_draws_a_figure_and_protects_files(scan_file, tmp_path):
    options = [scan_file, "--methods", "gaussian", "-o", tmp_path / "figure.png"]
    run(*options)
    assert np.array(Image.open(tmp_path / "figure.png").convert("L")).std() > 30
    with pytest.raises(FileError, match="already exists"):
        run(*options)
    with pytest.raises(FileError, match="is an input"):
        run(*options, "--overwrite", "--reference", tmp_path / "figure.png")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--methods", "gaussian,"], "method '' is unknown"),
        (["--methods", "nlm", "--task", "both"], "nlm cannot do"),
        (["--set", "sigma=2"], "names no method"),
        (["--set", "lee.radius=2"], "'lee' is unknown"),
        (["--frame", "1"], "frame must be from 0 to 0"),
        (["--inset", "1,2,3"], "not a box"),
        (["-o", "report.doc"], "no kind of report"),
    ],
)
def test_bad_choices_get_a_sentence_and_no_file(arguments, message, scan_file, tmp_path):
    with pytest.raises(UnspeckleError, match=message):
        run(scan_file, "-o", tmp_path / "report.html", *arguments)
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def tab():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    sandbox = not (hasattr(os, "geteuid") and os.geteuid() == 0)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=chromium, args=["--disable-gpu"], chromium_sandbox=sandbox
        )
        yield browser.new_page(viewport={"width": 1000, "height": 800}, offline=True)
        browser.close()


def test_the_page_works_offline_in_a_browser(tab, scene, scan_file, tmp_path):
    report = tmp_path / "report.html"
    run(scan_file, "--methods", "gaussian,lee", "-o", report)
    complaints, requests = [], []
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, lambda complaint: complaints.append(complaint))
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(report.as_uri())
    tab.wait_for_selector("body.ready")
    assert tab.inner_text("h1") == tab.title() == NAME
    assert "Edges kept" in tab.inner_text("thead") and tab.locator("tbody tr").count() == 3

    def seen(selector):
        """A pane, sampled at the centres of 120 x 160 cells."""
        url = tab.eval_on_selector(selector, "canvas => canvas.toDataURL()")
        picture = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("L")
        return np.array(picture.resize((160, 120), Image.Resampling.NEAREST), float)

    def shows(pane, picture):
        return np.mean(np.abs(pane - picture) <= 1) > 0.9

    noisy = scene[0]
    blurred, lee = (restore(noisy, method=name) for name in ("gaussian", "lee"))
    tab.fill("#split", "25")
    wipe = seen("#wipe")
    assert shows(wipe[:, :38], noisy[:, :38]) and shows(wipe[:, 42:], blurred[:, 42:])
    tab.select_option("#right", "lee")
    assert shows(seen("#removed"), np.clip(128 + 2 * (noisy - lee.astype(float)), 0, 255))

    box = tab.locator("#wipe").bounding_box()

    def drag(*places):
        for step, (across, down) in enumerate(places):
            tab.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
            (tab.mouse.up if step else tab.mouse.down)()

    drag((0.25, 0.5), (0.75, 0.5))
    assert float(tab.input_value("#split")) == pytest.approx(75, abs=0.5)
    profile = seen("#profile")
    tab.select_option("#tool", "line")
    drag((20.5 / 160, 30.5 / 120), (60.5 / 160, 60.5 / 120))
    label = tab.get_attribute("#profile", "aria-label")
    assert "5.0 mm, from row 30, column 20 to row 60, column 60" in label
    assert not np.array_equal(seen("#profile"), profile)

    tab.mouse.wheel(0, -400 * np.log(4))  # four times, about the end of the line
    tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    for pane, picture in (("#wipe", noisy), ("#all figure:last-child canvas", lee)):
        zoomed = seen(pane)[4:100:4, 4:100:4]
        assert np.corrcoef(zoomed.flat, picture[46:70, 46:70].flat)[0, 1] > 0.95
    assert not complaints
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
