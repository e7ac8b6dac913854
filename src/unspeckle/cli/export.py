from pathlib import Path
from typing import Annotated

import typer

from unspeckle.cli.shared import Grain, Overwrite, WindowOption
from unspeckle.core.scan import Modality


def export(
    output: Annotated[Path, typer.Option("--output", "-o", help="The ONNX file to write.")],
    model: Annotated[
        str,
        typer.Option("--model", "--method", help="A shipped network, or one from train or adapt."),
    ] = "fast",
    task: Annotated[
        str | None, typer.Option(help="despeckle (default), deconvolve or both.")
    ] = None,
    modality: Annotated[Modality | None, typer.Option(help="That of the device.")] = None,
    strength: Annotated[float, typer.Option(min=0, max=1, help="0 changes nothing.")] = 1.0,
    shape: Annotated[
        tuple[int, int, int] | None,
        typer.Option(metavar="FRAMES DEPTH LATERAL", help="Fix the size. Default: any size."),
    ] = None,
    like: Annotated[
        Path | None, typer.Option(help="A recording from the device, to calibrate the model on.")
    ] = None,
    window: WindowOption = None,
    grain: Grain = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a self-contained ONNX model, uint8 in and out, with test vectors beside it.

    Example: unspeckle export -o probe.onnx --like sample.png --modality us --strength 0.8
    """
    from unspeckle.models.session import load
    from unspeckle.pipeline.methods import network_file
    from unspeckle.workflows.export import export

    paths = export(
        output,
        model=model,
        task=task,
        modality=modality,
        strength=strength,
        shape=shape,
        like=like,
        window=window,
        grain=grain,
        overwrite=overwrite,
    )
    print(*paths, sep="\n")
    if not (like or grain) and load(network_file(model)).card.form == "standard":
        advice = "give a recording from the device (--like) to fit its grey range and zoom."
        typer.echo(f"It assumes one pixel to a speckle grain; {advice}", err=True)
