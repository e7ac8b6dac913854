from pathlib import Path
from typing import Annotated

import typer

from unspeckle.cli.shared import DeviceOption, Settings, parse_settings
from unspeckle.core.errors import InputError, needs_extra
from unspeckle.core.scan import Modality
from unspeckle.core.settings import choose, options_of


def train(
    recipe: Annotated[
        str,
        typer.Argument(help="Such as supervised, ot or hierarchical; a wrong name lists them all."),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder. Default: runs/RECIPE.")
    ] = None,
    preset: Annotated[str, typer.Option(help="A shipped preset or a TOML file.")] = "compact",
    pairs: Annotated[
        Path | None, typer.Option(help="Your pairs: a folder with noisy/ and clean/ in it.")
    ] = None,
    domains: Annotated[
        Path | None,
        typer.Option(help="Your unpaired scans: a folder with noisy/ and each target domain."),
    ] = None,
    task: Annotated[
        list[str] | None, typer.Option(help="A target domain to learn; may be repeated.")
    ] = None,
    unlabelled: Annotated[
        Path | None, typer.Option(help="A folder of raw scans from the scanner to adapt to.")
    ] = None,
    data: Annotated[Path | None, typer.Option(help="The scans that the preset names.")] = None,
    modality: Annotated[Modality | None, typer.Option(help="That of your scans.")] = None,
    steps: Annotated[int | None, typer.Option(help="In place of the preset's.")] = None,
    seed: Annotated[int | None, typer.Option(help="In place of the preset's.")] = None,
    settings: Settings = None,
    device: DeviceOption = "auto",
) -> None:
    """Train a network and export it as ONNX. Run the same command again to resume.

    Example: unspeckle train supervised --pairs pairs --modality oct -o runs/mine
    """
    with needs_extra("train", "Training"):
        from unspeckle.train import loop
        from unspeckle.train.recipes import RECIPES
        from unspeckle.train.settings import load_preset

    choose("recipe", recipe, RECIPES)
    kind = RECIPES[recipe]
    folders = {"pairs": pairs, "domains": domains, "unlabelled": unlabelled, "data": data}
    flags = {name: path and path.resolve() for name, path in folders.items()}
    given = {k: v for k, v in {**flags, "tasks": task, "modality": modality}.items() if v}
    known = options_of(kind.Config)
    if refused := sorted(given.keys() - known):
        flag = "task" if refused[0] == "tasks" else refused[0]
        own = " and ".join(f"--{name}" for name in folders if name in known)
        raise InputError(f"{recipe} takes no --{flag}; its data is given with {own}.")
    counts = {k: v for k, v in {"loop.steps": steps, "loop.seed": seed}.items() if v is not None}
    config = load_preset(kind, preset, parse_settings(settings) | given | counts)
    print(loop.train(kind, config, output or Path("runs", recipe), device))
