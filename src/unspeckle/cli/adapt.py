from pathlib import Path
from typing import Annotated, Literal

import typer

from unspeckle.cli.shared import DeviceOption, Overwrite
from unspeckle.core.errors import needs_extra
from unspeckle.core.scan import Modality


def adapt(
    folder: Annotated[
        Path, typer.Argument(help="Raw scans from one scanner: five frames or more.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The ONNX file to write.")],
    minutes: Annotated[float, typer.Option(help="Time to spend.")] = 5.0,
    steps: Annotated[
        int | None, typer.Option(min=2, help="Train this many steps instead, repeatably.")
    ] = None,
    model: Annotated[str, typer.Option(help="The model to start from.")] = "fast",
    modality: Annotated[Modality | None, typer.Option(help="Default: what the files say.")] = None,
    scale: Annotated[
        Literal["display", "amplitude", "intensity"] | None,
        typer.Option(help="What the values measure. Default: display."),
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32, help="Of the random crops and speckle.")
    ] = 0,
    overwrite: Overwrite = False,
    device: DeviceOption = "auto",
) -> None:
    """Fit the network to your scanner, without clean references.

    Example: unspeckle adapt raw_scans -o my_scanner.onnx --modality oct
    """
    with needs_extra("train", "Adapting"):
        from unspeckle.train.adapt import adapt

    assessment = adapt(
        folder,
        output,
        model=model,
        modality=modality,
        scale=scale,
        minutes=minutes,
        steps=steps,
        seed=seed,
        overwrite=overwrite,
        device=device,
    )
    before, after = assessment.edges_kept
    print(
        f"Estimated change on held-out frames: {assessment.gain_db:+.1f} dB. "
        f"Simulated edges kept: {before:.2f} before, {after:.2f} after."
    )
    if assessment.better:
        print(f"Wrote the adapted model. Use it with: unspeckle restore SCAN --model {output}")
    else:
        print(f"No gain could be shown, so {output} is the model that you started from.")
    print(f"Before and after: {output.with_suffix('.png')}")
