from pathlib import Path
from typing import Annotated

import typer

from unspeckle.cli.shared import Overwrite, Settings, parse_settings
from unspeckle.core.scan import Modality


def simulate(
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder.")] = Path("simulated"),
    modality: Annotated[Modality, typer.Option(help="What to simulate.")] = "us",
    count: Annotated[int, typer.Option(min=1, help="Number of scans.")] = 16,
    size: Annotated[
        tuple[int, int], typer.Option(min=8, max=4096, metavar="DEPTH LATERAL", help="In pixels.")
    ] = (
        512,
        512,
    ),
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same scans.")] = 0,
    anatomy: Annotated[
        Path | None, typer.Option(help="A folder of real scans to take tissue from.")
    ] = None,
    settings: Settings = None,
    overwrite: Overwrite = False,
) -> None:
    """Simulate scans with their known answers, as folders that train --pairs reads.

    Each scan has a random scanner; --set fixes any of its settings.

    Example: unspeckle simulate -o pairs --modality oct --count 100 --set looks=1
    """
    from dataclasses import replace

    import numpy as np

    from unspeckle import Scan, write
    from unspeckle import simulate as simulator
    from unspeckle.core.settings import checked_options
    from unspeckle.core.terminal import progress_bar
    from unspeckle.display.scales import as_bytes
    from unspeckle.io.outputs import refuse_existing
    from unspeckle.workflows.pictures import folder_pictures

    fixed = checked_options(simulator.Scanner, parse_settings(settings))
    paths = [
        [output / folder / f"{modality}_{number:05}.png" for folder in simulator.Simulation._fields]
        for number in range(count)
    ]
    for scene_paths in paths:
        for path in scene_paths:
            refuse_existing(path, overwrite=overwrite)
    maps = [simulator.anatomy_map(p, modality) for p in folder_pictures(anatomy)] if anatomy else []
    with progress_bar() as bar:
        for number in bar.track(range(count), description="Simulating"):
            rng = np.random.default_rng([seed, number])
            scanner = replace(simulator.random_scanner(rng, modality), **fixed)
            scene = simulator.simulate(
                rng, modality=modality, shape=size, scanner=scanner, anatomy=maps
            )
            for path, picture in zip(paths[number], scene, strict=True):
                write(Scan(as_bytes(picture)[None]), path, overwrite=overwrite)
    print(f"Simulated {count} scans into {output}.")
