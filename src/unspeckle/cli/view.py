from pathlib import Path
from typing import Annotated

import typer

from unspeckle.cli import shared
from unspeckle.core.scan import Modality, Scale


def view(
    file: Annotated[Path | None, typer.Argument(help="A scan.", readable=False)] = None,
    modality: Annotated[Modality | None, typer.Option(help="Default: what the file says.")] = None,
    scale: Annotated[Scale | None, typer.Option(help="What the values measure.")] = None,
    model: Annotated[Path | None, typer.Option(help="An ONNX file to start with.")] = None,
    variable: shared.Variable = None,
    axes: shared.Axes = None,
    shape: shared.Shape = None,
    dtype: shared.Dtype = None,
    offset: shared.Offset = None,
) -> None:
    """Try methods on a scan in a napari window, measure them and save the result.

    Example: unspeckle view cine.dcm
    """
    from dataclasses import replace

    from unspeckle.io import read
    from unspeckle.viewer.window import open_window

    layout = shared.parse_layout(variable, axes, shape, dtype, offset)
    scan = read(file, **layout) if file else None
    if scan:
        scan = replace(scan, modality=modality or scan.modality, scale=scale or scan.scale)
    _, panel = open_window(scan)
    if model:
        panel.controls.add_model(model)
    import napari

    napari.run()
