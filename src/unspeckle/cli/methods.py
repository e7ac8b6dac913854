from typing import Annotated

import typer

from unspeckle.core.settings import choose
from unspeckle.pipeline.methods import METHODS


def methods(
    name: Annotated[str | None, typer.Argument(help="Show one method's settings.")] = None,
) -> None:
    """List the methods.

    Example: unspeckle methods nllr
    """
    if name is None:
        for row in METHODS.values():
            print(
                f"{row.name:<16}{'/'.join(row.modalities):<8}{'/'.join(row.tasks):<27}{row.summary}"
            )
        return
    choose("method", name, METHODS)
    row = METHODS[name]
    print(f"{row.summary}. Source: {row.citation}.")
    for option in row.options().values():
        bounds = getattr(option.annotation, "__metadata__", ())
        limits = "".join(f" ({bound.ge:g} to {bound.le:g})" for bound in bounds)
        print(f"  --set {option.name}={option.default}{limits}")
