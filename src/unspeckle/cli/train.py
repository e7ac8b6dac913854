from pathlib import Path
from typing import Annotated

import typer

from unspeckle.cli.shared import Settings, parse_settings
from unspeckle.core.errors import needs_extra
from unspeckle.core.options import choose
from unspeckle.core.scan import Modality


def train(
    recipe: Annotated[str, typer.Argument(help="supervised.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder. Default: runs/RECIPE.")
    ] = None,
    preset: Annotated[str, typer.Option(help="A shipped preset or a TOML file.")] = "compact",
    pairs: Annotated[
        Path | None, typer.Option(help="Your pairs: a folder with noisy/ and clean/ in it.")
    ] = None,
    data: Annotated[Path | None, typer.Option(help="The scans that the preset names.")] = None,
    modality: Annotated[Modality | None, typer.Option(help="That of your scans.")] = None,
    steps: int | None = None,
    seed: int | None = None,
    settings: Settings = None,
) -> None:
    """Train a network and export it as ONNX. Run the same command again to resume.

    Example: unspeckle train supervised --pairs pairs --modality oct -o runs/mine
    """
    with needs_extra("train", "Training"):
        from unspeckle.train import loop
        from unspeckle.train.recipes import RECIPES
        from unspeckle.train.settings import load_preset

    choose("recipe", recipe, RECIPES)
    folders = {name: path and path.resolve() for name, path in (("pairs", pairs), ("data", data))}
    flags = {**folders, "modality": modality, "loop.steps": steps, "loop.seed": seed}
    overrides = parse_settings(settings) | {k: v for k, v in flags.items() if v is not None}
    config = load_preset(RECIPES[recipe], preset, overrides)
    print(loop.train(RECIPES[recipe], config, output or Path("runs", recipe)))
