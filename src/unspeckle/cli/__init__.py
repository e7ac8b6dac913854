"""The command line: one thin module per command, each importing its slow parts when run."""

import sys

import typer

from unspeckle.cli import beamform, demo, methods, restore, simulate, train
from unspeckle.core.errors import UnspeckleError

app = typer.Typer(
    help="Remove speckle and blur from ultrasound and OCT scans.\n\nExample: unspeckle restore scan.dcm",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # a traceback's local variables could show patients' data
)
for command in (
    demo.demo,
    restore.restore,
    methods.methods,
    simulate.simulate,
    beamform.beamform,
    train.train,
):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="unspeckle")
    except UnspeckleError as error:
        sys.exit(f"error: {error}")
