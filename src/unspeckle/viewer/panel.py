"""The dock widget, which ties the controls, the jobs and the layers together."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Image
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QHideEvent, QKeySequence, QShortcut, QShowEvent
from qtpy.QtWidgets import (
    QButtonGroup,
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QProgressBar,
    QPushButton,
    QRadioButton,
    QVBoxLayout,
    QWidget,
)

from unspeckle.core.errors import InputError, UnspeckleError
from unspeckle.core.scan import Scan
from unspeckle.io.formats import output_format
from unspeckle.io.outputs import check_output
from unspeckle.metrics import Regions, evaluate_scan, find_regions, read_regions, write_regions
from unspeckle.viewer.annotations import KINDS, Annotations
from unspeckle.viewer.background import Pair, Preview, Saving
from unspeckle.viewer.controls import Controls
from unspeckle.viewer.reader import is_scan, scan_of
from unspeckle.viewer.screen import PREVIEW_KEY, SIDES, Screen
from unspeckle.viewer.table import ScoreTable
from unspeckle.workflows.planning import plan

_POLL_MS, _DEBOUNCE_MS, _MEASURE_MS = 25, 80, 300


class Panel(QWidget):
    """Restores one image layer of a napari viewer."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.viewer = napari_viewer
        self.shown = Screen(napari_viewer)
        self.annotations = Annotations(self.shown, self._annotations_changed)
        self.preview: Preview | None = None
        self.saving: Saving | None = None
        self._scan: Any = None
        # A second thread starts on new choices while the first finishes a cancelled frame.
        self._previews, self._saves = ThreadPoolExecutor(2), ThreadPoolExecutor(1)
        self._sources: list[Any] = []
        self._drawn: object = None
        self._method = self._problem = ""

        self.source, self.controls, self.table = QComboBox(), Controls(), ScoreTable()
        self.status, self.progress = QLabel(wordWrap=True), QProgressBar(format="%v of %m frames")
        self.status.setTextFormat(Qt.TextFormat.PlainText)
        self.sides = QButtonGroup(self)
        for number, side in enumerate(SIDES):
            self.sides.addButton(QRadioButton(side.capitalize()), number)
        self.sides.button(SIDES.index("after")).setChecked(True)
        self.buttons: dict[str, QPushButton] = {}
        self._lay_out()

        self._debounce = self._timer(_DEBOUNCE_MS, self.restore, once=True)
        self._measuring = self._timer(_MEASURE_MS, self._measure, once=True)
        self._polling = self._timer(_POLL_MS, self._poll, once=False)
        self.controls.changed.connect(self._debounce.start)
        self.source.activated.connect(self._showing_errors(self._open))
        QShortcut(QKeySequence("W"), self).activated.connect(self.flip)

    def showEvent(self, event: QShowEvent) -> None:
        self._polling.start()
        if not event.spontaneous():
            self._debounce.start()

    def hideEvent(self, event: QHideEvent) -> None:
        """A closed window must not go on restoring a long cine. A minimised one may."""
        if not event.spontaneous():
            for timer in (self._polling, self._debounce, self._measuring):
                timer.stop()
            if self.preview:
                self.preview.cancel()

    @property
    def scan(self) -> Scan:
        if self._scan is None:
            raise InputError("there is no scan; open one first.")
        return replace(self._scan, scale=self.controls.scale.currentText())

    def restore(self) -> None:
        if self.preview:
            self.preview.cancel()
        if self._scan is not None:
            self.status.clear()
            self._method = self.controls.method.currentText()
            self.preview = Preview(self._previews, self.scan, self.controls.options(), self._frame)

    def cancel(self) -> None:
        self._debounce.stop()
        for job in (self.saving, self.preview):
            if job and job.running:
                job.cancel()
                self.status.setText("Cancelled.")

    def flip(self) -> None:
        self.sides.button(int(self.sides.checkedId() == 0)).setChecked(True)

    def _draw(self, kind: str) -> None:
        self._pair()
        self.annotations.draw(kind)

    def _find_regions(self) -> None:
        display, before, _ = self._pair()
        raw = before.frames[0]
        self.annotations.show(find_regions(display.grey(raw), graphics=display.graphics(raw)))

    def _load_regions(self) -> None:
        self._pair()
        if path := QFileDialog.getOpenFileName(self, "Load regions", "", "*.toml")[0]:
            self.annotations.show(read_regions(path))

    def _load_model(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Load a model", "", "*.onnx")[0]:
            self.controls.add_model(Path(path))

    def _save_regions(self) -> None:
        before, regions = self._pair().before, self.annotations.regions()
        evaluate_scan(before, raw=before, regions=regions)  # refuses what evaluate would
        if path := self._ask("Save regions", (self.scan.path or Path("scan")).with_suffix(".toml")):
            write_regions(regions, path, overwrite=True)
            self.status.setText(f"Saved {path}")

    def _save_result(self) -> None:
        scan = self.scan
        beside = plan([scan.path], None)[0].target if scan.path and scan.path.is_file() else None
        if path := self._ask("Save the result", beside or Path("restored.tif")):
            output_format(path, scan.path)
            options = self.controls.options() | {"strength": self.controls.strength.value()}
            self.saving = Saving(self._saves, scan, options, path)
            self.buttons["Save result…"].setEnabled(False)

    def _ask(self, title: str, suggestion: Path) -> Path | None:
        """The dialog asks before replacing a file; a scan that is open is never replaced."""
        if not (name := QFileDialog.getSaveFileName(self, title, str(suggestion))[0]):
            return None
        opened = (Path(layer.source.path) for layer in self._sources if layer.source.path)
        check_output(Path(name), (self.scan.path, *opened), overwrite=True)
        return Path(name)

    @property
    def _frame(self) -> int:
        return self.shown.frame(len(self._scan.frames))

    def _current(self) -> Pair | None:
        strength = self.controls.strength.value()
        return self.preview.pair(self._frame, strength) if self.preview else None

    def _pair(self) -> Pair:
        if pair := self._current():
            return pair
        raise InputError("there is no picture yet; open a scan, and check its scale.")

    def _open(self) -> None:
        if self.preview:
            self.preview.cancel()
        source = self._sources[self.source.currentIndex()] if self._sources else None
        self._scan = self.preview = None
        self.shown.attach(source)
        self.annotations.show(Regions())
        self.table.fill({}, {})
        if source is not None:
            for layer in self._sources:  # another would cover the preview
                layer.visible = layer == source
            self._scan = scan_of(source)
            self.controls.describe(self._scan)
            self._debounce.start()

    def _annotations_changed(self, event: object) -> None:
        self._measuring.start()

    def _follow_layers(self) -> None:
        """Switch to a scan that has just been opened, or away from a layer that was removed."""
        sources = [
            layer
            for layer in self.viewer.layers
            if isinstance(layer, Image) and PREVIEW_KEY not in layer.metadata
        ]
        if sources == self._sources:
            return
        added = [layer for layer in sources if layer not in self._sources and is_scan(layer)]
        stays = self.shown.source in sources and not added
        self._sources = sources
        self.source.clear()
        self.source.addItems([layer.name for layer in sources])
        if sources:
            chosen = self.shown.source if stays else (added or sources)[-1]
            self.source.setCurrentIndex(sources.index(chosen))
        if not stays:
            self._open()

    def _poll(self) -> None:
        self._follow_layers()
        job = self.saving or self.preview
        self.buttons["Cancel"].setEnabled(bool(job and job.running))
        self.progress.setMaximum(job.total if job else 1)
        self.progress.setValue(job.done if job else 0)
        if self.saving and not self.saving.running:
            saved, self.saving = self.saving, None
            self.buttons["Save result…"].setEnabled(True)
            if not saved.cancelled:
                self.status.setText(
                    _sentence(saved.error) if saved.error else f"Saved {saved.path}"
                )
        if not self.preview:
            return
        self.preview.shown = frame = self._frame
        side, strength = SIDES[self.sides.checkedId()], self.controls.strength.value()
        error = self.preview.error
        state = self.preview, frame, self.preview.stage(frame), side, strength, error
        if state != self._drawn:
            self._drawn = state
            self.shown.show(self._current(), side, self._method)
            self.table.setEnabled(False)  # its scores are those of the previous picture
            self._measuring.start()
            if error:
                self.status.setText(_sentence(error))

    def _measure(self) -> None:
        """Fill the table. Debounced, so that it does not hold up a playing cine."""
        self.table.fill({}, {})
        self.table.setEnabled(True)
        if self.status.text() == self._problem:
            self.status.clear()
        pair = self._current()
        if pair and pair.after:
            measure = partial(evaluate_scan, raw=pair.before, regions=self.annotations.regions())
            self.table.fill(measure(pair.before)[0], measure(pair.after)[0])

    def _showing_errors(self, action: Callable[[], None]) -> Callable[..., None]:
        def run(*_: object) -> None:
            try:
                action()
            except UnspeckleError as error:
                self.status.setText(_sentence(error))
                self._problem = self.status.text() if action == self._measure else ""

        return run

    def _timer(self, interval: int, action: Callable[[], None], *, once: bool) -> QTimer:
        timer = QTimer(self, interval=interval, singleShot=once)
        timer.timeout.connect(self._showing_errors(action))
        return timer

    def _lay_out(self) -> None:
        column = QVBoxLayout(self)

        def row(*widgets: QWidget) -> None:
            line = QHBoxLayout()
            column.addLayout(line)
            for widget in widgets:
                line.addWidget(widget)

        def button(label: str, action: Callable[[], None]) -> QPushButton:
            self.buttons[label] = QPushButton(label)
            self.buttons[label].clicked.connect(self._showing_errors(action))
            return self.buttons[label]

        self.source.setMinimumContentsLength(12)
        self.source.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        row(self.source, button("Load model…", self._load_model))
        row(self.controls)
        row(*self.sides.buttons(), QLabel("W flips"))
        row(self.progress, button("Cancel", self.cancel), button("Restart", self.restore))
        row(QLabel("Regions to measure in"))
        row(*(button(kind.capitalize(), partial(self._draw, kind)) for kind in KINDS))
        row(
            button("Find", self._find_regions),
            button("Load…", self._load_regions),
            button("Save…", self._save_regions),
        )
        column.addWidget(self.table, stretch=1)
        row(self.status)
        row(button("Save result…", self._save_result))


def _sentence(error: BaseException) -> str:
    text = str(error) if isinstance(error, UnspeckleError) else f"it failed with {error!r}"
    return f"Error: {text}"
