"""Options that several commands take."""

import re
import tomllib
from typing import Annotated, Any

import typer

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Polarity
from unspeckle.core.settings import Device

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
DeviceOption = Annotated[Device, typer.Option("--device", help="auto is a GPU if there is one.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Change a setting. May be repeated."),
]
Variable = Annotated[
    str | None, typer.Option(help="Which array of a MATLAB, HDF5 or NPZ file, or series number.")
]
Axes = Annotated[
    str | None, typer.Option(help="An array's axes in order, such as depth,lateral,frames.")
]
Shape = Annotated[
    str | None, typer.Option(help="Of raw binary, slowest axis first. -1 fills the file.")
]
Dtype = Annotated[str | None, typer.Option(help="Of raw binary: uint8, float32, '>u2' and so on.")]
Offset = Annotated[int | None, typer.Option(min=0, help="Bytes of header in raw binary.")]
SpacingMm = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="DEPTH LATERAL", help="Pixel size. Default: what the file says."),
]
WindowOption = Annotated[
    tuple[float, float] | None,
    typer.Option("--window", metavar="BLACK WHITE", help="Stored values. Default: measured."),
]
PolarityOption = Annotated[Polarity | None, typer.Option("--polarity", help="Default: measured.")]
Grain = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="DEPTH LATERAL", help="Pixels to a speckle grain. Default: measured."),
]


def in_metres(spacing_mm: tuple[float, float] | None) -> tuple[float, float] | None:
    if spacing_mm is None:
        return None
    if not all(1e-6 <= size <= 1e3 for size in spacing_mm):
        raise InputError(f"--spacing-mm must be from 1e-06 to 1000, not {spacing_mm}.")
    return spacing_mm[0] / 1e3, spacing_mm[1] / 1e3


def parse_layout(
    variable: str | None, axes: str | None, shape: str | None, dtype: str | None, offset: int | None
) -> dict[str, Any]:
    """The arguments of ``unspeckle.read``."""
    sizes = re.findall(r"[^\s,xX()\[\]]+", shape or "")
    if shape is not None and not (sizes and all(re.fullmatch(r"-1|\d+", size) for size in sizes)):
        raise InputError(f"--shape {shape} is not whole numbers; write it like 100,512,512.")
    return {
        "variable": variable,
        "axes": re.findall(r"\w+", axes.lower()) if axes else None,
        "shape": [int(size) for size in sizes] or None,
        "dtype": dtype,
        "offset": offset,
    }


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
