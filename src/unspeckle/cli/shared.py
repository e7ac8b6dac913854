"""Options that several commands take."""

import tomllib
from typing import Annotated, Any

import typer

from unspeckle.core.errors import InputError

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Change a setting. May be repeated."),
]


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    """Values are read as TOML; what is not TOML is text."""
    parsed = {}
    for setting in settings or ():
        name, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting} has no value; write NAME=VALUE.")
        try:
            parsed[name.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            parsed[name.strip()] = text
    return parsed
