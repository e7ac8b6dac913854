"""Write docs/reference.md from the commands and the docstrings: ``make reference``."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path, PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import typer

from unspeckle.cli import app

PAGE = Path(__file__).with_name("reference.md")
PACKAGES = (
    "unspeckle",
    "unspeckle.io",
    "unspeckle.display",
    "unspeckle.filters",
    "unspeckle.deconvolve",
    "unspeckle.beamform",
    "unspeckle.averaging",
    "unspeckle.metrics",
    "unspeckle.simulate",
    "unspeckle.report",
)
INTRODUCTION = """# Reference

Every command, and the public Python API. `make reference` generates this page from the source, and
the tests run its Python examples."""
_METAVARS = {int: "INTEGER", float: "NUMBER", str: "TEXT", Path: "PATH", bool: ""}
_LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises")


def public_names() -> Iterator[tuple[str, str, Any]]:
    """(package, name, object) for every entry of an ``__all__``."""
    for package in PACKAGES:
        module = import_module(package)
        for name in sorted(getattr(module, "__all__", ()), key=str.lower):
            yield package, name, getattr(module, name)


def sections(member: Any) -> dict[str, str]:
    """A NumPy-style docstring by heading. The summary is under the empty heading."""
    summary, *rest = re.split(r"\n(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(member.__doc__ or ""))
    return {"": summary.strip()} | dict(zip(rest[::2], map(str.strip, rest[1::2]), strict=True))


def entries(section: str) -> Iterator[tuple[list[str], str, str]]:
    """The names, type and description of each entry in a section such as Parameters."""
    for entry in filter(None, re.split(r"\n(?=\S)", section)):
        head, _, description = entry.partition("\n")
        named = re.fullmatch(r"(\*{0,2}\w+(?:, \*{0,2}\w+)*) :(.*)|(\*{1,2}\w+)", head)
        names = (named[1] or named[3]).split(", ") if named else []
        yield names, (named[2] or "").strip() if named else head, " ".join(description.split())


def reference() -> str:
    commands = typer.main.get_command(app).commands
    names = list(public_names())
    contents = [("Commands", [_link(name, f"unspeckle-{name}") for name in commands])]
    python, anchors = [], {}
    for package in PACKAGES:
        python += [f"## `{package}`", _prose(inspect.getdoc(import_module(package)))]
        links, described = [], []
        for name, member in ((name, member) for home, name, member in names if home == package):
            if id(member) not in anchors:  # one that two packages export is described in the first
                anchor = f"{package}{name}".replace(".", "").lower()
                # Headings that differ only in case are numbered.
                anchors[id(member)] = f"{anchor}-1" if anchor in anchors.values() else anchor
                described += [f"### `{package}.{name}`", *_member(name, member)]
            links.append(_link(name, anchors[id(member)]))
        python += [", ".join(links), *described]
        contents.append((f"`{package}`", links))
    blocks = [
        INTRODUCTION,
        _table(("Part", "Contents"), [(part, ", ".join(links)) for part, links in contents]),
        "## Commands",
        *(block for name, command in commands.items() for block in _command(name, command)),
        *python,
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _command(name: str, command: Any) -> list[str]:
    """Built from the parameters, because ``--help`` varies with the terminal and with Typer."""
    hints = get_type_hints(inspect.unwrap(command.callback))
    defaults = inspect.signature(inspect.unwrap(command.callback)).parameters
    usage, rows = f"unspeckle {name} [OPTIONS]", []
    for parameter in command.params:
        hint, default = _required(hints[parameter.name]), defaults[parameter.name].default
        if parameter.param_type_name == "argument":
            label = parameter.name.upper() + ("..." if get_origin(hint) is list else "")
            usage += f" {label}" if parameter.required else f" [{label}]"
        else:
            flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
            label = f"{flags} {parameter.metavar or _metavar(hint)}".strip()
        if parameter.required:
            shown = "required"
        elif default is None or default is False:
            shown = ""
        else:
            parts = default if isinstance(default, tuple) else [default]
            words = (part.as_posix() if isinstance(part, PurePath) else str(part) for part in parts)
            shown = f"`{' '.join(words)}`"
        declared = getattr(defaults[parameter.name].annotation, "__metadata__", [None])[-1]
        limits = _limits(getattr(declared, "min", None), getattr(declared, "max", None))
        rows.append((f"`{label}`", shown, f"{parameter.help or ''} {limits}".strip()))
    text, _, example = inspect.cleandoc(command.help).partition("Example: ")
    return [
        f"### `unspeckle {name}`",
        text.strip(),
        f"```sh\n{usage}\n{example}".strip() + "\n```",
        _table(("Option", "Default", "Meaning"), rows) if rows else "",
    ]


def _metavar(hint: Any) -> str:
    if get_origin(hint) is Literal:
        return "|".join(get_args(hint))
    if get_origin(hint) in (list, tuple):
        return " ".join(map(_metavar, get_args(hint)))
    return _METAVARS[hint]


def _member(name: str, member: Any) -> Iterator[str]:
    if not callable(member):
        yield f"Keys: {', '.join(f'`{key}`' for key in member)}." if type(member) is dict else ""
        return
    parameters: Any = {}
    if inspect.isclass(member) and issubclass(member, Exception):
        yield f"Subclass of {' and '.join(f'`{base.__name__}`' for base in member.__bases__)}."
    else:
        parameters = inspect.signature(member).parameters
        yield f"```python\n{_signature(name, member)}\n```"
    for heading, text in sections(member).items():
        yield f"**{heading}**" if heading else ""
        if heading in _LISTS:
            yield "\n".join(_entry(*entry, parameters) for entry in entries(text))
        else:
            for paragraph in text.split("\n\n"):
                is_code = paragraph.startswith(">>>")
                yield f"```pycon\n{paragraph}\n```" if is_code else _prose(paragraph)
    if inspect.isclass(member) and (methods := "\n".join(_methods(member))):
        yield from ("**Methods and properties**", methods)


def _methods(kind: type) -> Iterator[str]:
    for name, value in vars(kind).items():
        if name.startswith("_") or not isinstance(value, property | classmethod | type(_methods)):
            continue
        if summary := " ".join(sections(value)[""].split()):
            call = name if isinstance(value, property) else _signature(name, getattr(kind, name))
            yield f"- `{' '.join(call.split())}`: {_prose(summary)}"


def _signature(name: str, member: Any) -> str:
    """Without annotations, whose text varies between versions of Python and NumPy."""
    signature = inspect.signature(member)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    text = str(inspect.Signature([p for p in bare if p.name != "self"]))
    lines = [name]
    for word in re.split(r"(?<=,) (?![^()]*\)[,)])", text):  # not within a default's brackets
        if len(lines[-1]) + len(word) >= 96:
            lines.append("    " + word)
        else:
            lines[-1] += word if lines == [name] else f" {word}"
    return "\n".join(lines)


def _entry(names: list[str], kind: str, description: str, parameters: Any) -> str:
    head = " ".join(filter(None, [", ".join(f"`{name}`" for name in names), kind and f"*{kind}*"]))
    hints = {_required(parameters[name].annotation) for name in names if name in parameters}
    hint = hints.pop() if len(hints) == 1 else None
    bounds = get_args(hint)[1] if get_origin(hint) is Annotated else None
    limits = _limits(getattr(bounds, "ge", None), getattr(bounds, "le", None))
    text = f"{description} {limits}".strip()
    return _prose(f"- {head}: {text}" if text else f"- {head}")


def _required(hint: Any) -> Any:
    """``X`` for ``X | None``."""
    if get_origin(hint) in (Union, UnionType):
        return next(kind for kind in get_args(hint) if kind is not NoneType)
    return hint


def _limits(low: float | None, high: float | None) -> str:
    if low is None:
        return "" if high is None else f"At most {high:g}."
    return f"At least {low:g}." if high is None else f"From {low:g} to {high:g}."


def _prose(text: str) -> str:
    return text.replace("``", "`")


def _link(name: str, anchor: str) -> str:
    return f"[`{name}`](#{anchor})"


def _table(header: tuple[str, ...], rows: list[Any]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (header, *rows)]
    lines.insert(1, " | ".join("---" for _ in header))
    return "\n".join(f"| {line} |" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
