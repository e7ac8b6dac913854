"""Checks on what users choose: names from a list, numbers in a range, tables of settings."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, is_dataclass
from inspect import Parameter, signature
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from unspeckle.core.errors import InputError

T = TypeVar("T")
Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class Range:
    """Inclusive bounds of a numeric option: ``radius: Annotated[int, Range(1, 15)]``."""

    low: float
    high: float


def choose(name: str, value: Any, choices: Collection[Any]) -> None:
    """Raise unless ``value`` is one of ``choices``."""
    if value not in tuple(choices):
        raise InputError(f"{name} {value!r} is unknown; choose {', '.join(map(str, choices))}.")


def options_of(function: Callable[..., Any]) -> dict[str, Parameter]:
    """The options of a function (its keyword-only parameters) or of a dataclass (its fields)."""
    hints = get_type_hints(function, include_extras=True)
    return {
        name: parameter.replace(annotation=hints[name])
        for name, parameter in signature(function).parameters.items()
        if parameter.kind is Parameter.KEYWORD_ONLY or is_dataclass(function)
    }


def checked_options(function: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """``values``, checked against the annotated options of ``function``."""
    known = options_of(function)
    for name in values:
        if name not in known:
            raise InputError(f"setting {name!r} is unknown; known: {', '.join(known) or 'none'}.")
    for name, parameter in known.items():
        if parameter.default is Parameter.empty and name not in values:
            raise InputError(f"setting {name!r} is missing; add it.")
    return {name: checked(name, value, known[name].annotation) for name, value in values.items()}


def from_table(kind: Callable[..., T], table: Mapping[str, Any]) -> T:
    """Fill a dataclass from a TOML or JSON table. Unknown keys and wrong types are errors."""
    return kind(**checked_options(kind, table))


def checked(name: str, value: Any, hint: Any) -> Any:
    """``value`` as the type ``hint``, or an error that names the setting."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):  # only ``X | None``
        return None if value is None else checked(name, value, arguments[0])
    if origin is Annotated:
        value, bounds = checked(name, value, arguments[0]), arguments[1]
        if not bounds.low <= value <= bounds.high:
            raise InputError(f"{name} must be from {bounds.low:g} to {bounds.high:g}, not {value}.")
        return value
    if origin is Literal:
        choose(name, value, arguments)
        return value
    if origin is tuple and isinstance(
        value, list | tuple | np.ndarray
    ):  # only of one type throughout
        if arguments[-1] is not ... and len(value) != len(arguments):
            raise InputError(f"{name} must be a list of {len(arguments)}, not {value!r}.")
        return tuple(checked(name, item, arguments[0]) for item in value)
    if isinstance(hint, type) and is_dataclass(hint) and isinstance(value, Mapping):
        return from_table(hint, value)
    kinds: dict[Any, tuple[Any, str]] = {
        int: (Integral, "a whole number"),
        float: (Real, "a number"),
        bool: (bool, "true or false"),
        str: (str, "text"),
        Path: (str | Path, "a path"),
    }
    accepted, described = kinds.get(hint, ((), "a list" if origin is tuple else "a table"))
    if not isinstance(value, accepted) or (isinstance(value, bool) and hint is not bool):
        raise InputError(f"{name} must be {described}, not {value!r}.")
    return hint(value)
