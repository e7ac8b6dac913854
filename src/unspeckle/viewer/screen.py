"""The layers that show one frame before and after, and what was removed from it."""

from typing import Any

import numpy as np
from napari.layers import Image

from unspeckle.report.frames import RESIDUAL_LIMIT, residual
from unspeckle.viewer.background import Pair

SIDES = ("before", "after", "removed")
PREVIEW_KEY = "unspeckle preview"


class Screen:
    """2-D layers over a source layer, which stays hidden and gives napari its frame slider.

    The layers are reused for each source, since napari is slow to remove a layer.
    """

    def __init__(self, viewer: Any) -> None:
        self.viewer = viewer
        self.source: Any = None
        self.placement: dict[str, Any] = {}
        self._layers: dict[str, Any] = {}

    def attach(self, source: Any) -> None:
        """Align the preview with a new source layer, or detach it with None."""
        for layer in self._layers.values():
            layer.visible, layer.data = False, np.zeros_like(layer.data[:2, :2])
        self.viewer.canvas.overlays.text.visible = False
        self.source = source
        if source is not None:
            names = ("scale", "translate", "units")
            self.placement = {name: list(getattr(source, name))[-2:] for name in names}
            for layer in self._layers.values():
                place(layer, self.placement)
            # napari's own reset of the view would fit every layer, hidden ones included.
            first, last = source.extent.world[:, -2:]
            camera = self.viewer.scene.camera
            camera.center = tuple((first + last) / 2)
            camera.zoom = 0.95 * min(
                self.viewer.canvas.size / (last - first + self.placement["scale"])
            )

    def frame(self, count: int) -> int:
        """The number of the frame that the slider is on."""
        number = round(self.source.world_to_data(self.viewer.dims.point)[0]) if count > 1 else 0
        return int(np.clip(number, 0, count - 1))

    def show(self, pair: Pair | None, side: str, method: str) -> None:
        """Show one side of a pair. Without a result it shows the input, and the caption says so."""
        caption = {"before": "Before", "after": f"After {method}"}.get(side, f"Removed by {method}")
        if side != "before" and not (pair and pair.after):
            side, caption = "before", "Before (no result)"
        if pair:
            picture = pair.display.picture(pair.before.frames[0])
            if side != "before" and pair.after:
                after = pair.display.picture(pair.after.frames[0])
                picture = after if side == "after" else residual(picture, after)
            self._put(side, picture)
        wanted = [(layer, bool(pair) and name == side) for name, layer in self._layers.items()]
        for layer, visible in (*wanted, (self.source, not pair)):
            if layer.visible != visible:
                layer.visible = visible
        text = self.viewer.canvas.overlays.text
        text.text, text.visible = caption, True

    def _put(self, side: str, picture: np.ndarray) -> None:
        layers, layer = self.viewer.layers, self._layers.get(side)
        if layer is not None and layer in layers:
            if layer.data.ndim == picture.ndim:
                layer.data = picture
                return
            layers.remove(layer)  # grey cannot become colour
        limits = (-RESIDUAL_LIMIT, RESIDUAL_LIMIT) if side == "removed" else (0, 255)
        settings = {"name": side, "rgb": picture.ndim == 3, "metadata": {PREVIEW_KEY: True}}
        self._layers[side] = Image(picture, contrast_limits=limits, **settings, **self.placement)
        active = layers.selection.active
        layers.insert(0, self._layers[side])  # under any regions
        layers.selection.active = active


def place(layer: Any, placement: dict[str, Any]) -> None:
    for name, value in placement.items():
        setattr(layer, name, value)
