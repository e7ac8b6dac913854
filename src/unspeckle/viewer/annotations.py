"""Converting regions to and from the napari layers that they are drawn on."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.metrics import Boundary, Point, Region, Regions
from unspeckle.viewer.screen import Screen, place

# The colours of the OCT paper's figures, and the tool that each kind starts with.
KINDS = {
    "signal": ("#ff5050", "add_rectangle"),
    "background": ("#40d070", "add_rectangle"),
    "boundaries": ("#50a0ff", "add_polyline"),
    "points": ("#f0e442", "add"),
}


class Annotations:
    """One 2-D layer for each field of ``Regions``, added when needed and shared by all frames."""

    def __init__(self, screen: Screen, changed: Callable[[object], None]) -> None:
        self._viewer, self._screen, self._changed = screen.viewer, screen, changed
        self._layers: dict[str, Any] = {}
        self._loaded = Regions()

    def layer(self, kind: str) -> Any:
        if not self._present(kind):
            colour, style = KINDS[kind][0], {"ndim": 2, "face_color": "transparent", "opacity": 1}
            if kind == "points":
                layer = self._viewer.add_points(
                    border_color=colour, **style, **self._screen.placement
                )
            else:
                layer = self._viewer.add_shapes(
                    edge_color=colour, **style, **self._screen.placement
                )
                layer.current_edge_width = 2
            layer.name = kind
            layer.events.data.connect(self._changed)
            self._layers[kind] = layer
        return self._layers[kind]

    def draw(self, kind: str) -> None:
        """Activate the drawing tool for this kind of annotation."""
        layer = self.layer(kind)
        self._viewer.layers.selection.active = layer
        layer.mode = KINDS[kind][1]

    def show(self, regions: Regions) -> None:
        """Replace everything that is drawn."""
        for kind in filter(self._present, KINDS):
            self._layers[kind].data = []
            place(self._layers[kind], self._screen.placement)
        self._loaded = regions
        for kind in ("signal", "background"):
            for area in getattr(regions, kind):
                first = np.array([area.top, area.left]) - 0.5  # pixels' centres are whole numbers
                corners = first + np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * (
                    area.height,
                    area.width,
                )
                shape = "ellipse" if area.shape == "ellipse" else "rectangle"
                self.layer(kind).add(corners, shape_type=shape)
        for line in regions.boundaries:
            self.layer("boundaries").add(np.c_[line.rows, line.columns], shape_type="path")
        if regions.points:
            self.layer("points").add([(point.row, point.column) for point in regions.points])

    def regions(self) -> Regions:
        """What is drawn. Its origin still names the regions that it started from."""
        points = self._layers["points"].data if self._present("points") else ()
        drawn = Regions(
            tuple(_region(*shape) for shape in self._shapes("signal")),
            tuple(_region(*shape) for shape in self._shapes("background")),
            tuple(_boundary(*shape) for shape in self._shapes("boundaries")),
            tuple(Point(round(row), round(column)) for row, column in points),
            self._loaded.origin,
        )
        if drawn == self._loaded:
            return drawn
        start = f"{drawn.origin}, then edited" if drawn.origin else "drawn"
        return replace(drawn, origin=f"{start} in unspeckle view")

    def _present(self, kind: str) -> bool:
        return kind in self._layers and self._layers[kind] in self._viewer.layers

    def _shapes(self, kind: str) -> list[tuple[np.ndarray, str]]:
        if not self._present(kind):
            return []
        return list(zip(self._layers[kind].data, self._layers[kind].shape_type, strict=True))


def _region(corners: np.ndarray, shape: str) -> Region:
    if shape not in ("rectangle", "ellipse") or np.abs(corners[1] - corners[0]).min() > 0.01:
        raise InputError("a region must be an upright rectangle or ellipse; redraw it as one.")
    first, last = (np.ceil(end).astype(int) for end in (corners.min(axis=0), corners.max(axis=0)))
    (top, left), (height, width) = first.tolist(), (last - first).tolist()
    return Region(top, left, height, width, "ellipse" if shape == "ellipse" else "box")


def _boundary(points: np.ndarray, shape: str) -> Boundary:
    if shape not in ("path", "line"):
        raise InputError("a boundary must be a line or a path; redraw it as one.")
    rows, columns = np.rint(points).astype(int).T
    columns, firsts = np.unique(columns, return_index=True)  # it may be drawn either way
    return Boundary(tuple(rows[firsts].tolist()), tuple(columns.tolist()))
