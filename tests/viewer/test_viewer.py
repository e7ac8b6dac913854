"""The plugin in a real window. On Linux, a virtual screen is started if there is no other."""

import os
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pytest

from unspeckle import InputError, Scan, metrics, read, restore, write
from unspeckle.metrics import Boundary, Point, Region, Regions
from unspeckle.pipeline.methods import METHODS, Method
from unspeckle.viewer.reader import get_reader
from unspeckle.viewer.window import open_window


@pytest.fixture(scope="module")
def window(tmp_path_factory):
    pytest.importorskip("napari")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME"):  # leaves the user's settings alone
            patch.setenv(name, str(tmp_path_factory.mktemp("napari")))
        if sys.platform == "linux" and not os.environ.get("DISPLAY"):
            if not shutil.which("Xvfb"):
                pytest.skip("there is no display")
            # It ends when its last client, this process, does.
            command = ["Xvfb", "-displayfd", "1", "-terminate", "-screen", "0", "1280x900x24"]
            server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            with server.stdout:
                patch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
        viewer, panel = open_window()
        yield viewer, panel
        viewer.close()


@pytest.fixture
def frames(rng):
    tissue = np.full((64, 96), 80)
    tissue[24:44] = 170
    return rng.normal(tissue, 20, (4, 64, 96)).clip(0, 255).astype(np.uint8)


@pytest.fixture
def opened(window, frames, tmp_path):
    """A cine opened as a user's own napari would, and blurred."""
    viewer, panel = window
    write(Scan(frames, spacing=(1e-4, 2e-4)), tmp_path / "cine.tif")
    panel.controls.method.setCurrentText("gaussian")
    panel.controls.strength.setValue(1)
    panel.sides.button(1).click()
    (source,) = viewer.open(tmp_path / "cine.tif", plugin="unspeckle")
    viewer.dims.set_current_step(0, 0)
    wait(lambda: shows(viewer, restore(frames[0], method="gaussian")) and panel.table.rowCount())
    yield viewer, panel
    viewer.layers.remove(source)
    wait(lambda: panel.preview is None or panel.shown.source != source)


def wait(condition):
    from qtpy.QtWidgets import QApplication

    deadline = time.monotonic() + 120  # only so that a failure ends
    while not condition():
        assert time.monotonic() < deadline
        QApplication.processEvents()
        time.sleep(0.02)


def shows(viewer, picture):
    images = [layer for layer in viewer.layers if layer.visible and hasattr(layer, "rgb")]
    same = len(images) == 1 and images[0].data.shape == picture.shape
    return same and np.abs(images[0].data - picture.astype(float)).max() <= 1


def click(panel, label, path=None):
    """Press a button, and answer its file dialog."""
    from qtpy.QtWidgets import QFileDialog

    with pytest.MonkeyPatch.context() as patch:
        for dialog in ("getSaveFileName", "getOpenFileName"):
            patch.setattr(QFileDialog, dialog, lambda *_: (str(path), ""))
        panel.buttons[label].click()


def test_the_reader_gives_spacing_and_leaves_other_files_alone(frames, tmp_path):
    write(Scan(frames[:1], spacing=(1e-4, 2e-4)), tmp_path / "scan.tif")
    path = str((tmp_path / "scan.tif").rename(tmp_path / "IM0001"))
    ((pixels, settings, _),) = get_reader(path)(path)
    assert np.array_equal(pixels, frames[0])
    assert (settings["scale"], settings["units"]) == (pytest.approx([0.1, 0.2]), ["mm", "mm"])
    (tmp_path / "notes.txt").write_text("not a scan")
    assert get_reader(str(tmp_path / "notes.txt")) is get_reader(str(tmp_path)) is None


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_is_a_sentence_and_not_a_crash(monkeypatch):
    pytest.importorskip("napari")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match="no display"):
        open_window()


def test_the_picture_follows_the_controls_and_the_frame_slider(opened, frames):
    from qtpy.QtTest import QTest

    viewer, panel = opened
    canvas = viewer.screenshot(canvas_only=True, flash=False)[..., 0]
    column = canvas[:, canvas.shape[1] // 2]
    band, width = np.sum(column > 125), np.sum(canvas[len(canvas) // 2] > 125)
    assert band / width == pytest.approx(20 * 0.1 / (96 * 0.2), rel=0.15)

    viewer.dims.set_current_step(0, 2)
    panel.controls.settings["sigma"].setValue(4)
    panel.controls.strength.setValue(0.5)
    expected = restore(frames[2], method="gaussian", sigma=4, strength=0.5)
    wait(lambda: shows(viewer, expected))
    panel.sides.button(2).click()
    wait(lambda: shows(viewer, frames[2] - expected.astype(float)))
    panel.window().activateWindow()
    wait(panel.isActiveWindow)
    QTest.keyClick(viewer.window._qt_viewer.canvas.native, "w")
    wait(lambda: shows(viewer, frames[2]))
    panel.flip()
    panel.controls.method.setCurrentText("fast")
    panel.controls.task.setCurrentText("both")
    expected = restore(frames[2], task="both", strength=0.5)
    wait(lambda: shows(viewer, expected))
    assert viewer.canvas.overlays.text.text == "After fast"


def test_every_method_gets_its_controls_and_a_refusal_is_shown(opened, frames):
    viewer, panel = opened
    for name, row in METHODS.items():
        panel.controls.method.setCurrentText(name)
        options = panel.controls.options()
        assert options["task"] in row.tasks
        assert all(options[key] == option.default for key, option in row.options().items())
    panel.controls.method.setCurrentText("joint-sparse")
    wait(lambda: "needs the phase" in panel.status.text())
    assert shows(viewer, frames[0]) and "no result" in viewer.canvas.overlays.text.text


def test_slow_work_is_off_the_interface_thread_and_stops_when_cancelled(
    opened, frames, monkeypatch, tmp_path
):
    viewer, panel = opened
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")  # so that each job holds one frame
    threads, gate, load = [], threading.Semaphore(0), Method.load

    def slow(image):
        threads.append(threading.current_thread())
        gate.acquire(timeout=120)
        return image / 2

    monkeypatch.setattr(Method, "load", lambda row: slow if row.name == "lee" else load(row))
    panel.controls.method.setCurrentText("lee")
    wait(lambda: threads and panel.buttons["Cancel"].isEnabled())
    stopped = panel.preview
    click(panel, "Save result…", tmp_path / "result.tif")
    wait(lambda: len(threads) == 2)
    unsaved = panel.saving
    click(panel, "Cancel")
    assert panel.status.text() == "Cancelled."
    panel.controls.method.setCurrentText("gaussian")  # does not wait for the abandoned frame
    wait(lambda: panel.preview is not stopped and panel.preview.done == 4)
    gate.release(8)
    wait(lambda: stopped._future.done() and unsaved._future.done())
    assert len(threads) == 2 and threading.main_thread() not in threads
    assert [path.name for path in tmp_path.iterdir()] == ["cine.tif"]
    wait(lambda: shows(viewer, restore(frames[0], method="gaussian")))


def test_regions_are_drawn_measured_saved_and_loaded(opened, frames, tmp_path):
    from qtpy.QtCore import QPoint, Qt
    from qtpy.QtTest import QTest

    viewer, panel = opened
    click(panel, "Signal")
    canvas = viewer.window._qt_viewer.canvas.native
    centre = canvas.rect().center()
    QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=centre)
    QTest.mouseMove(canvas, centre + QPoint(60, 15))
    wait(lambda: viewer.layers["signal"].nshapes)
    QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=centre + QPoint(60, 15))
    (box,) = panel.annotations.regions().signal
    assert abs(box.top - 32) <= 1 and abs(box.left - 48) <= 1 and box.width > 2

    panel.annotations.layer("background").add_ellipses(
        [[1.5, 3.5], [1.5, 40.5], [17.5, 40.5], [17.5, 3.5]]
    )
    panel.annotations.layer("boundaries").add_paths([[24.2, 90], [23, 40], [24, 5]])
    panel.annotations.layer("points").add([30.2, 10])
    click(panel, "Save…", tmp_path / "regions.toml")
    saved = metrics.read_regions(tmp_path / "regions.toml")
    ellipse, line = Region(2, 4, 16, 37, "ellipse"), Boundary((24, 23, 24), (5, 40, 90))
    assert replace(saved, origin="") == Regions((box,), (ellipse,), (line,), (Point(30, 10),))
    figures = metrics.evaluate(restore(frames[0], method="gaussian"), raw=frames[0], regions=saved)
    wait(lambda: panel.table.rowCount() == len(figures))
    shown = [float(panel.table.item(row, 1).text()) for row in range(len(figures))]
    assert shown == pytest.approx(list(figures.values()), abs=0.06)

    click(panel, "Find")
    assert panel.annotations.regions() == metrics.find_regions(frames[0])
    click(panel, "Load…", tmp_path / "regions.toml")
    assert panel.annotations.regions() == saved
    panel.annotations.layer("signal").add_rectangles([[50, 80], [70, 90]])
    click(panel, "Save…", tmp_path / "outside.toml")
    assert "outside the 64 x 96" in panel.status.text() and not (tmp_path / "outside.toml").exists()


def test_the_saved_result_is_that_of_restore_and_never_replaces_the_input(opened, frames, tmp_path):
    _, panel = opened
    click(panel, "Save result…", tmp_path / "cine.tif")
    assert "never overwritten" in panel.status.text()
    panel.controls.strength.setValue(0.5)
    click(panel, "Save result…", tmp_path / "result.tif")
    wait(lambda: panel.status.text().startswith("Saved"))
    result = read(tmp_path / "result.tif")
    assert np.array_equal(result.frames, restore(frames, method="gaussian", strength=0.5))
    assert result.spacing == pytest.approx((1e-4, 2e-4))


def test_a_layer_from_elsewhere_is_restored_on_the_chosen_scale(opened, rng):
    viewer, panel = opened
    rf = rng.normal(size=(128, 40))
    viewer.add_image(rf)
    wait(lambda: panel.source.count() == 2)
    panel.source.setCurrentIndex(1)
    panel.source.activated.emit(1)
    panel.controls.scale.setCurrentText("rf")
    expected = restore(rf, scale="rf", method="gaussian")
    wait(lambda: shows(viewer, expected))
