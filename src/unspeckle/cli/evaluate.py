import sys
from pathlib import Path
from typing import Annotated

import typer

from unspeckle.cli.shared import Overwrite
from unspeckle.core.errors import FileError
from unspeckle.display.b_mode import B_MODE_RANGE_DB

Reference = Annotated[Path | None, typer.Option(help="A clean picture of the same place.")]
RegionsFile = Annotated[
    Path | None, typer.Option("--regions", help="A regions file. Default: found automatically.")
]


def evaluate(
    output: Annotated[Path, typer.Argument(help="A restored file or folder.", readable=False)],
    reference: Reference = None,
    raw: Annotated[Path | None, typer.Option(help="The scan before restoring.")] = None,
    regions: RegionsFile = None,
    data_range: Annotated[
        float | None,
        typer.Option("--range", help="White minus black. Default: that of the integer type."),
    ] = None,
    range_db: Annotated[
        float, typer.Option(help="Decibels from black to white.")
    ] = B_MODE_RANGE_DB,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    csv: Annotated[Path | None, typer.Option(help="Also save every frame's figures here.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure restored scans: agreement with a reference, contrast, and detail kept.

    With folders, files are paired by name.

    Example: unspeckle evaluate restored --raw noisy --reference clean --csv figures.csv
    """
    from unspeckle.core.terminal import progress_bar
    from unspeckle.io.outputs import check_output
    from unspeckle.metrics.files import evaluate_cases, find_cases
    from unspeckle.report import tables

    cases = find_cases(output, reference, raw, regions)
    if csv:
        check_output(csv, (path for case in cases.values() for path in case), overwrite=overwrite)
    with progress_bar() as bar:
        tracked = bar.track(cases.items(), description="Files")
        evaluation = evaluate_cases(tracked, data_range=data_range, range_db=range_db)
    if not evaluation.summary:
        raise FileError(f"{output} has nothing to measure; give --reference, --raw or --regions.")
    if csv:
        tables.write_csv(evaluation, csv, overwrite=overwrite)
    print(tables.as_json(evaluation) if json else tables.as_text(evaluation))
    if not (reference or raw):
        print("Blur alone improves these figures; add --raw to see detail kept.", file=sys.stderr)
