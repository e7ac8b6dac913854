from pathlib import Path
from typing import Annotated

import typer

from unspeckle.cli.shared import Overwrite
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
    overwrite: Overwrite = False,
) -> None:
    """Write a self-contained ONNX model, uint8 in and out, with test vectors beside it.

    Example: unspeckle export -o probe.onnx --modality us --strength 0.8
    """
    from unspeckle.export import export

    paths = export(
        output,
        model=model,
        task=task,
        modality=modality,
        strength=strength,
        shape=shape,
        overwrite=overwrite,
    )
    print(*paths, sep="\n")
