"""The choices of ``restore`` as widgets, made from the method table."""

from inspect import Parameter
from pathlib import Path
from typing import Any, get_args

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QComboBox, QDoubleSpinBox, QFormLayout, QSpinBox, QWidget
from superqt import QLabeledDoubleSlider

from unspeckle.core.scan import MODALITIES, SCALES, TASKS, Scan
from unspeckle.pipeline.methods import METHODS

_UNKNOWN = "not given"


class Controls(QWidget):
    """Emits ``changed`` when the scan must be restored again, which ``strength`` never needs."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.method, self.task, self.modality, self.scale = (QComboBox() for _ in range(4))
        self.models: dict[str, Path] = {}
        for number, row in enumerate(METHODS.values()):
            self.method.addItem(row.name)
            self.method.setItemData(number, row.summary, Qt.ItemDataRole.ToolTipRole)
        self.modality.addItems([_UNKNOWN, *MODALITIES])
        self.scale.addItems(SCALES)
        self.strength = QLabeledDoubleSlider(Qt.Orientation.Horizontal)
        self.strength.setRange(0, 1)
        self.strength.setValue(1)
        self.settings: dict[str, Any] = {}
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        for name in ("modality", "scale", "method", "task", "strength"):
            self._form.addRow(name.capitalize(), getattr(self, name))
        self._rebuild()
        self.method.currentIndexChanged.connect(self._rebuild)
        for box in (self.task, self.modality, self.scale):
            box.currentIndexChanged.connect(self._announce)

    def add_model(self, path: Path) -> None:
        """Offer an ONNX file beside the methods, and choose it."""
        name = f"model {path.name}"
        if name not in self.models:
            self.method.addItem(name)
        self.models[name] = path
        self.method.setCurrentText(name)
        self._announce()

    def describe(self, scan: Scan) -> None:
        """Set the modality and scale to those of the file."""
        self.modality.setCurrentText(scan.modality or _UNKNOWN)
        self.scale.setCurrentText(scan.scale)

    def options(self) -> dict[str, Any]:
        """Arguments for ``restore``, apart from the strength and the scale."""
        name, modality = self.method.currentText(), self.modality.currentText()
        return {
            **({"model": self.models[name]} if name in self.models else {"method": name}),
            "task": self.task.currentText(),
            "modality": None if modality == _UNKNOWN else modality,
            **{name: widget.value() for name, widget in self.settings.items()},
        }

    def _announce(self, *_: object) -> None:
        self.changed.emit()

    def _rebuild(self, *_: object) -> None:
        row, task = METHODS.get(self.method.currentText()), self.task.currentText()
        self.task.clear()
        self.task.addItems(row.tasks if row else TASKS)
        self.task.setCurrentText(task)
        for widget in self.settings.values():
            self._form.removeRow(widget)
        options = row.options() if row else {}
        self.settings = {name: self._editor(option) for name, option in options.items()}
        for name, widget in self.settings.items():
            self._form.addRow(name.replace("_", " ").capitalize(), widget)
        self._announce()

    def _editor(self, option: Parameter) -> QWidget:
        kind, bounds = get_args(option.annotation)
        spin = QSpinBox() if kind is int else QDoubleSpinBox(decimals=4)
        spin.setRange(bounds.ge, bounds.le)
        spin.setStepType(QSpinBox.StepType.AdaptiveDecimalStepType)
        spin.setValue(option.default)
        spin.setKeyboardTracking(False)
        spin.valueChanged.connect(self._announce)
        return spin
