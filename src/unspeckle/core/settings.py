"""Checks on what users choose. msgspec converts and validates; this puts its errors in words."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import asdict, is_dataclass
from functools import lru_cache
from inspect import Parameter, signature
from typing import Any, Literal, TypeVar, get_type_hints

import msgspec
from msgspec import inspect

from unspeckle.core.errors import InputError

T = TypeVar("T")
Device = Literal["auto", "cpu", "cuda"]

_TABLES = (inspect.DataclassType, inspect.StructType)
_WORDS: dict[type, str] = {
    inspect.IntType: "a whole number",
    inspect.FloatType: "a number",
    inspect.BoolType: "true or false",
    inspect.StrType: "text",
    inspect.CustomType: "a path",
    inspect.VarTupleType: "a list",
}
_type_info = lru_cache(maxsize=256)(inspect.type_info)


def Range(low: float, high: float) -> msgspec.Meta:
    """Inclusive bounds of a numeric option: ``radius: Annotated[int, Range(1, 15)]``."""
    return msgspec.Meta(ge=low, le=high)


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
    _refuse_unknown(values, known)
    return {name: checked(name, value, known[name].annotation) for name, value in values.items()}


def from_table(kind: type[T], table: Mapping[str, Any]) -> T:
    """Fill a dataclass from a TOML or JSON table. Unknown keys and wrong types are errors."""
    return checked("", dict(table), kind)


def as_builtins(value: Any, path: Callable[[os.PathLike], str | None] = os.fspath) -> Any:
    """Settings as dicts, lists and numbers. NumPy's own count as those."""

    def plain(other: Any) -> Any:
        if isinstance(other, os.PathLike):
            return path(other)
        if isinstance(other, str):
            return str(other)
        return other.tolist() if hasattr(other, "tolist") else repr(other)

    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)  # msgspec would leave out the fields that it left at their defaults
    return msgspec.to_builtins(value, enc_hook=plain)


def checked(name: str, value: Any, hint: Any) -> Any:
    """``value`` as the type ``hint``, or an error that names the setting."""
    value = as_builtins(value)
    parts = {place: part for place, *part in _parts(_type_info(hint), value, "$")}
    for kind, table in parts.values():
        if isinstance(kind, _TABLES) and isinstance(table, dict):  # msgspec passes over these
            tag = getattr(kind, "tag_field", None)
            _refuse_unknown(table.keys() - {tag}, [field.name for field in kind.fields])
    try:
        return msgspec.convert(value, hint, dec_hook=lambda kind, text: kind(text))
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, InputError):  # from a record's own check
            raise error.__cause__ from None
        place = str(error).partition(" - at `")[2].rstrip("`") or "$"
        label = re.sub(r"\[\d+\]", "", name + place[1:]).lstrip(".")
        raise InputError(_complaint(label, *parts[place])) from None


def _refuse_unknown(names: Collection[str], known: Collection[str]) -> None:
    if unknown := sorted(set(names) - set(known)):
        raise InputError(f"setting {unknown[0]!r} is unknown; known: {', '.join(known) or 'none'}.")


def _parts(kind: inspect.Type, value: Any, place: str) -> Iterator[tuple[str, inspect.Type, Any]]:
    """``value`` and all within it: the place as msgspec spells it, the type and the value."""
    if isinstance(kind, inspect.UnionType):  # of one type and None, or of tables with a kind
        stated = value.get("kind") if isinstance(value, dict) else None
        kind = next((t for t in kind.types if getattr(t, "tag", "") == stated), kind.types[0])
    yield place, kind, value
    if isinstance(kind, _TABLES) and isinstance(value, dict):
        for field in (field for field in kind.fields if field.name in value):
            yield from _parts(field.type, value[field.name], f"{place}.{field.name}")
    elif isinstance(value, list | tuple):
        every = [kind.item_type] * len(value) if isinstance(kind, inspect.VarTupleType) else ()
        for n, pair in enumerate(zip(getattr(kind, "item_types", every), value, strict=False)):
            yield from _parts(*pair, f"{place}[{n}]")


def _complaint(name: str, kind: Any, value: Any) -> str:
    if isinstance(kind, inspect.LiteralType):
        return f"{name} {value!r} is unknown; choose {', '.join(map(str, kind.values))}."
    if isinstance(kind, _TABLES) and isinstance(value, dict):
        missing = next(f.name for f in kind.fields if f.required and f.name not in value)
        return f"setting {missing!r} is missing; add it."
    wanted = _WORDS.get(type(kind), "a table")
    if isinstance(kind, inspect.TupleType):
        wanted = f"a list of {len(kind.item_types)}"
    elif getattr(kind, "ge", None) is not None and type(value) in (int, float):
        whole = isinstance(kind, inspect.FloatType) or isinstance(value, int)
        wanted = f"from {kind.ge:g} to {kind.le:g}" if whole else wanted
    return f"{name} must be {wanted}, not {value!r}."
