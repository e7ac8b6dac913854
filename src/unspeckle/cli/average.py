from pathlib import Path
from typing import Annotated

import typer

from unspeckle.cli import shared
from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scale


def average(
    inputs: Annotated[
        list[Path], typer.Argument(help="A stack, files or a folder.", readable=False)
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The average.")],
    raw: Annotated[
        Path | None,
        typer.Option(help="Also save the frame that the average lies on, for a training pair."),
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(min=2, help="Frames at each place of a volume. Default: all.")
    ] = None,
    reference: Annotated[
        int | None,
        typer.Option(min=0, help="The repeat to register to, from 0. Default: a typical one."),
    ] = None,
    min_match: Annotated[
        float | None, typer.Option(min=0, max=1, help="Leave out frames that match less well.")
    ] = None,
    scale: Annotated[
        Scale | None, typer.Option(help="What the values measure. Default: what the file says.")
    ] = None,
    overwrite: shared.Overwrite = False,
    variable: shared.Variable = None,
    axes: shared.Axes = None,
    shape: shared.Shape = None,
    dtype: shared.Dtype = None,
    offset: shared.Offset = None,
) -> None:
    """Register repeated B-scans and average them, leaving out those that do not register.

    Example: unspeckle average repeats.tif -o pairs/clean/eye.tif --raw pairs/noisy/eye.tif
    """
    from dataclasses import replace

    from unspeckle.averaging.repeats import MIN_MATCH
    from unspeckle.core.terminal import progress_bar
    from unspeckle.io import write
    from unspeckle.io.folders import folder_scans
    from unspeckle.io.formats import output_format
    from unspeckle.io.outputs import check_output
    from unspeckle.workflows.averages import average_groups, read_repeats

    paths = [p for given in inputs for p in (folder_scans(given) if given.is_dir() else [given])]
    if raw and raw.resolve() == output.resolve():
        raise InputError(f"-o and --raw are both {output}; give two names.")
    for target in filter(None, (output, raw)):
        check_output(target, paths, overwrite=overwrite)
        output_format(target, paths[0])
    layout = shared.parse_layout(variable, axes, shape, dtype, offset)
    scan, names = read_repeats(list(dict.fromkeys(paths)), **layout)
    with progress_bar() as bar:
        task = bar.add_task("Registering", total=len(names))
        averages, references, results = average_groups(
            replace(scan, scale=scale or scan.scale),
            repeats or len(names),
            reference=reference,
            min_match=MIN_MATCH if min_match is None else min_match,
            progress=lambda done: bar.advance(task, done),
        )
    write(averages, output, overwrite=overwrite)
    if raw:
        write(references, raw, overwrite=overwrite)
    every = [repeat for result in results for repeat in result.repeats]
    for name, repeat in zip(names, every, strict=True):
        if not repeat.used:
            print(f"Left out {name}: match {repeat.match:.2f}.")
    onto = f", on {names[results[0].reference]}," if len(results) == 1 else ""
    print(f"Averaged {sum(r.used for r in every)} of {len(every)} frames{onto} into {output}.")
