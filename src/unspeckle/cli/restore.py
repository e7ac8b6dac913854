import signal
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from unspeckle.cli import shared
from unspeckle.core.scan import Modality, Scale


def restore(
    inputs: Annotated[list[Path], typer.Argument(help="Files or folders.", readable=False)],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A file or folder. Default: NAME_unspeckled."),
    ] = None,
    task: Annotated[
        str | None, typer.Option(help="despeckle (default), deconvolve or both.")
    ] = None,
    modality: Annotated[Modality | None, typer.Option(help="Default: what the file says.")] = None,
    strength: Annotated[float, typer.Option(min=0, max=1, help="0 changes nothing.")] = 1.0,
    scale: Annotated[
        Scale | None, typer.Option(help="What the values measure. Default: display.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="See unspeckle methods. Default: fast.")
    ] = None,
    model: Annotated[Path | None, typer.Option(help="An ONNX file from unspeckle train.")] = None,
    settings: shared.Settings = None,
    neighbours: Annotated[
        int, typer.Option(min=0, max=8, help="Also use this many frames on each side.")
    ] = 0,
    whole_frame: Annotated[
        bool, typer.Option("--whole-frame", help="Also restore what looks like text or colour.")
    ] = False,
    spacing_mm: shared.SpacingMm = None,
    window: shared.WindowOption = None,
    polarity: shared.PolarityOption = None,
    grain: shared.Grain = None,
    format: Annotated[
        str | None, typer.Option(help="The outputs' suffix, such as tif. Default: as the input.")
    ] = None,
    overwrite: shared.Overwrite = False,
    device: shared.DeviceOption = "auto",
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask cluster.")
    ] = None,
    variable: shared.Variable = None,
    axes: shared.Axes = None,
    shape: shared.Shape = None,
    dtype: shared.Dtype = None,
    offset: shared.Offset = None,
) -> None:
    """Remove speckle, blur or both from scans.

    Example: unspeckle restore cine.dcm --task both -o clean.dcm
    """
    from unspeckle.core.terminal import printable, progress_bar
    from unspeckle.workflows.batch import Request
    from unspeckle.workflows.planning import plan
    from unspeckle.workflows.scheduling import run_all

    choices: dict[str, Any] = {
        "task": task,
        "modality": modality,
        "strength": strength,
        "scale": scale,
        "method": method,
        "model": model,
        "neighbours": neighbours,
        "whole_frame": whole_frame,
        "spacing": shared.in_metres(spacing_mm),
        "window": window,
        "polarity": polarity,
        "grain": grain,
    }
    layout = shared.parse_layout(variable, axes, shape, dtype, offset)
    request = Request(choices, shared.parse_settings(settings), layout, overwrite, device)
    jobs = plan(inputs, output, suffix=format, raw=shape is not None)
    outcomes = []
    # Job schedulers stop a run this way. As an exception, it also removes the unfinished file.
    handler = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        with progress_bar() as bar:
            files = bar.add_task("Files", total=len(jobs), visible=len(jobs) > 1)
            frames = bar.add_task("Frames", total=None, visible=not scheduler)
            for outcome in run_all(
                jobs,
                request,
                scheduler=scheduler,
                progress=lambda done, total: bar.update(frames, advance=done, total=total),
            ):
                outcomes.append(outcome)
                bar.advance(files)
                bar.reset(frames)
    finally:
        signal.signal(signal.SIGTERM, handler)
        for status, label in (("left out", "left out"), ("failed", "error")):
            for outcome in outcomes:
                if outcome.status == status:
                    typer.echo(f"{label}: {printable(outcome.message)}", err=True)

    counts = Counter(outcome.status for outcome in outcomes)
    if len(jobs) == counts["restored"] == 1:
        typer.echo(printable(jobs[0].target))
    elif len(jobs) > 1 or not counts["failed"]:
        others = "".join(f"; {n} {status}" for status, n in counts.items() if status != "restored")
        typer.echo(f"Restored {counts['restored']} of {len(jobs)} files{others}.")
    raise typer.Exit(1 if counts["failed"] or counts["left out"] == len(jobs) else 0)
