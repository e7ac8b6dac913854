"""The command line: one thin module per command, each importing its slow parts when run."""

import sys

import typer

from unspeckle.cli import (
    adapt,
    average,
    beamform,
    compare,
    demo,
    evaluate,
    export,
    info,
    methods,
    restore,
    simulate,
    targets,
    train,
    view,
)
from unspeckle.core.errors import UnspeckleError

app = typer.Typer(
    help="Remove speckle and blur from ultrasound and OCT scans.\n\n"
    "Example: unspeckle restore scan.dcm",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # a traceback's local variables could show patients' data
)
for command in (
    demo.demo,
    restore.restore,
    info.info,
    methods.methods,
    evaluate.evaluate,
    compare.compare,
    view.view,
    adapt.adapt,
    simulate.simulate,
    beamform.beamform,
    targets.targets,
    average.average,
    train.train,
    export.export,
):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="unspeckle")
    except UnspeckleError as error:
        sys.exit(f"error: {error}")
