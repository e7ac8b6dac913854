from pathlib import Path
from typing import Annotated, Any

import typer

from unspeckle.core.scan import Scale


def targets(
    folder: Annotated[Path, typer.Argument(help="Ultrasound pictures, RF or IQ.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder.")] = Path("domains"),
    scale: Annotated[Scale, typer.Option(help="What the values measure.")] = "display",
    task: Annotated[
        list[str] | None,
        typer.Option(help="despeckle, deconvolve or both; may be repeated. Default: all possible."),
    ] = None,
    zoom: Annotated[
        tuple[float, float],
        typer.Option(metavar="DEPTH LATERAL", help="Resample the pictures by these factors."),
    ] = (1, 1),
) -> None:
    """Make target domains for train, with nllr and joint-sparse. Run it again to resume.

    Example: unspeckle targets echoes --scale rf -o domains
    """
    from unspeckle.core.terminal import progress_bar
    from unspeckle.workflows.targets import make_targets

    options: dict[str, Any] = {"scale": scale, "tasks": task or (), "zoom": zoom}
    with progress_bar() as bar:
        job = bar.add_task("Scans", total=None)
        made, kept, failures = make_targets(
            folder, output, progress=lambda n: bar.update(job, total=n, advance=1), **options
        )
    for failure in failures:
        typer.echo(f"error: {failure}", err=True)
    print(f"Targets in {output}: {made} scans made, {kept} up to date, {len(failures)} failed.")
    if failures:
        raise typer.Exit(1)
