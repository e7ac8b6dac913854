from pathlib import Path
from typing import Annotated, Any

import typer

from unspeckle.cli import shared
from unspeckle.cli.evaluate import Reference, RegionsFile
from unspeckle.core.errors import FileError, InputError
from unspeckle.core.scan import Modality, Scale


def compare(
    input: Annotated[Path, typer.Argument(help="A scan.", readable=False)],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A page (.html) or figure (.png, .pdf, .svg).")
    ] = Path("report.html"),
    methods: Annotated[
        str, typer.Option(metavar="A,B", help="Names of methods, or ONNX files.")
    ] = "fast,nlm,gaussian",
    reference: Reference = None,
    regions: RegionsFile = None,
    frame: Annotated[int | None, typer.Option(help="From 0. Default: the middle one.")] = None,
    task: Annotated[str | None, typer.Option(help="Default: each method's first.")] = None,
    modality: Annotated[Modality | None, typer.Option(help="Default: what the file says.")] = None,
    scale: Annotated[Scale | None, typer.Option(help="What the values measure.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="METHOD.NAME=VALUE", help="May be repeated."),
    ] = None,
    inset: Annotated[
        list[str] | None,
        typer.Option(metavar="TOP,LEFT,HEIGHT,WIDTH", help="Magnify this. May be repeated."),
    ] = None,
    title: Annotated[str | None, typer.Option(help="Default: the file's name.")] = None,
    uncropped: Annotated[
        bool, typer.Option("--uncropped", help="Also show the text around the tissue.")
    ] = False,
    overwrite: shared.Overwrite = False,
    variable: shared.Variable = None,
    axes: shared.Axes = None,
    shape: shared.Shape = None,
    dtype: shared.Dtype = None,
    offset: shared.Offset = None,
) -> None:
    """Show methods side by side, with what each removed and how much detail it kept.

    Example: unspeckle compare scan.dcm --methods fast,nllr -o report.html
    """
    from dataclasses import replace

    from unspeckle.core.terminal import printable, progress_bar
    from unspeckle.io import stream
    from unspeckle.io.access import quiet
    from unspeckle.io.outputs import check_output
    from unspeckle.metrics import Region, read_regions
    from unspeckle.report import comparison, saving

    saving.report_format(output)
    check_output(output, (input, reference, regions), overwrite=overwrite)
    insets = [Region(*_box(text)) for text in inset or ()]
    chosen = comparison.choose_methods(methods.split(","), task, _by_method(settings))
    scan = stream(input, **shared.parse_layout(variable, axes, shape, dtype, offset))
    with progress_bar() as bar, quiet():
        count = bar.add_task("Methods", total=len(chosen))
        try:
            result = comparison.compare(
                replace(scan, modality=modality or scan.modality, scale=scale or scan.scale),
                chosen,
                frame=frame,
                uncropped=uncropped,
                reference=stream(reference) if reference else None,
                regions=read_regions(regions) if regions else None,
                progress=lambda done: bar.advance(count, done),
            )
        except InputError as error:
            raise FileError(f"{input}: {error}") from error
    title = input.name if title is None else title
    saving.save(result, output, title=title, insets=insets, overwrite=overwrite)
    print(printable(output))


def _by_method(settings: list[str] | None) -> dict[str, dict[str, Any]]:
    grouped: dict[str, dict[str, Any]] = {}
    for key, value in shared.parse_settings(settings).items():
        method, dot, name = key.rpartition(".")
        if not dot:
            raise InputError(f"--set {key} names no method; write METHOD.{key}=VALUE.")
        grouped.setdefault(method, {})[name] = value
    return grouped


def _box(text: str) -> tuple[int, int, int, int]:
    try:
        top, left, height, width = map(int, text.split(","))
    except ValueError as error:
        raise InputError(f"--inset {text} is not a box; write TOP,LEFT,HEIGHT,WIDTH.") from error
    return top, left, height, width
