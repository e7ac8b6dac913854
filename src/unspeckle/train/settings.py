"""Presets: a recipe's settings as TOML."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unspeckle.core.errors import InputError
from unspeckle.core.settings import as_builtins, from_table, options_of
from unspeckle.io.toml import read_toml
from unspeckle.train.networks import Network, network_table
from unspeckle.train.recipe import Recipe

PRESETS = Path(__file__).parent / "presets"
VERSION = 1


def load_preset(recipe: type[Recipe], preset: str, overrides: Mapping[str, Any]) -> Any:
    """The recipe's settings, from a shipped preset or a file, then ``overrides``.

    Overrides are keyed by dotted name, such as ``loop.steps``.
    """
    shipped = {path.stem: path for path in sorted((PRESETS / recipe.name).glob("*.toml"))}
    path = shipped.get(preset, Path(preset))
    if not path.is_file():
        raise InputError(f"preset {preset!r} is not a file, nor one of {', '.join(shipped)}.")
    table = read_toml(path, VERSION, implied=True)
    for dotted, value in overrides.items():
        *parents, name = dotted.split(".")
        inner = table
        for parent in parents:
            inner = inner.setdefault(parent, {})
            if not isinstance(inner, dict):
                raise InputError(f"{dotted} cannot be set, as {parent} is not a table.")
        inner[name] = value
    try:
        return config_from(recipe, table)
    except InputError as error:
        raise InputError(f"preset {preset}: {error}") from error


def config_from(recipe: type[Recipe], table: Mapping[str, Any]) -> Any:
    """The recipe's settings from a table, as a preset or a checkpoint stores it."""
    networks = [
        name for name, each in options_of(recipe.Config).items() if each.annotation == Network
    ]
    stated = {n: network_table(table[n]) for n in networks if isinstance(table.get(n), dict)}
    return from_table(recipe.Config, {**table, **stated})


def as_table(config: Any, *, paths: bool = True) -> dict[str, Any]:
    """Settings as plain JSON values. Without ``paths``, folders are left unnamed."""
    return json.loads(json.dumps(as_builtins(config, lambda path: str(path) if paths else None)))
