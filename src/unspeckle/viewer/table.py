"""The metrics of one frame, before and after."""

from collections.abc import Mapping

from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from unspeckle.metrics.labels import LABELS


class ScoreTable(QTableWidget):
    def __init__(self) -> None:
        super().__init__(0, 2)
        self.setHorizontalHeaderLabels(["Before", "After"])
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setDefaultSectionSize(22)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)

    def fill(self, before: Mapping[str, float], after: Mapping[str, float]) -> None:
        self.setRowCount(len(before))
        self.setVerticalHeaderLabels([LABELS[key].name for key in before])
        for row, key in enumerate(before):
            self.verticalHeaderItem(row).setToolTip(LABELS[key].meaning)
            for column, scores in enumerate((before, after)):
                self.setItem(row, column, QTableWidgetItem(LABELS[key].number(scores[key])))
