from pathlib import Path
from typing import Annotated

import typer

from unspeckle.cli import shared
from unspeckle.core.scan import Scale


def info(
    file: Annotated[Path, typer.Argument(help="A scan.", readable=False)],
    scale: Annotated[Scale | None, typer.Option(help="As for restore.")] = None,
    spacing_mm: shared.SpacingMm = None,
    variable: shared.Variable = None,
    axes: shared.Axes = None,
    shape: shared.Shape = None,
    dtype: shared.Dtype = None,
    offset: shared.Offset = None,
) -> None:
    """Show what a file holds, and what restore will assume.

    Example: unspeckle info cine.dcm
    """
    from unspeckle.core.terminal import printable
    from unspeckle.workflows.info import describe

    layout = shared.parse_layout(variable, axes, shape, dtype, offset)
    for heading, facts in describe(file, scale, shared.in_metres(spacing_mm), layout).items():
        typer.echo(printable(heading))
        for name, value in facts.items():
            typer.echo(f"  {name:<14} {printable(value)}")
