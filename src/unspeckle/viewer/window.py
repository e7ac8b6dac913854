"""A napari window with the panel in it."""

import os
import sys
from typing import Any

from unspeckle.core.errors import InputError, needs_extra
from unspeckle.core.scan import Scan
from unspeckle.viewer.reader import layer_data


def open_window(scan: Scan | None = None) -> tuple[Any, Any]:
    """The viewer and its panel. ``napari.run()`` then hands over to the user."""
    with needs_extra("view", "the viewer"):
        import napari
    # Without a display, Qt would abort the process.
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, screens)):
        raise InputError("there is no display for a window; make a page with unspeckle compare.")
    viewer = napari.Viewer(title="unspeckle")
    if scan:
        pixels, settings, _ = layer_data(scan)
        viewer.add_image(pixels, **settings)
        viewer.canvas.overlays.scale_bar.visible = scan.spacing is not None
    _, panel = viewer.window.add_plugin_dock_widget("unspeckle", "Restore")
    return viewer, panel
