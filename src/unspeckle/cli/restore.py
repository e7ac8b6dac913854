import sys
from pathlib import Path
from typing import Annotated

import typer

from unspeckle.cli.shared import Overwrite, Settings, parse_settings
from unspeckle.core.errors import FileError, MissingExtraError
from unspeckle.core.scan import Modality, Scale


def restore(
    inputs: Annotated[list[Path], typer.Argument(help="Files or folders.", readable=False)],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A file or folder. Default: NAME_unspeckled."),
    ] = None,
    task: Annotated[
        str | None, typer.Option(help="despeckle (default), deconvolve or both.")
    ] = None,
    modality: Annotated[Modality | None, typer.Option(help="Default: what the file says.")] = None,
    strength: Annotated[float, typer.Option(min=0, max=1, help="0 changes nothing.")] = 1.0,
    scale: Annotated[
        Scale | None, typer.Option(help="What the values measure. Default: display.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="See unspeckle methods. Default: fast.")
    ] = None,
    model: Annotated[Path | None, typer.Option(help="An ONNX file from unspeckle train.")] = None,
    settings: Settings = None,
    overwrite: Overwrite = False,
) -> None:
    """Remove speckle, blur or both from scans.

    Example: unspeckle restore cine.dcm --task both -o clean.dcm
    """
    from unspeckle import batch
    from unspeckle.core.progress import progress_bar
    from unspeckle.methods import engine

    options = parse_settings(settings)
    jobs = batch.plan(inputs, output)
    engine(method, model, task, modality, options)  # a wrong choice fails once, not for every file
    options |= {"task": task, "modality": modality, "strength": strength, "scale": scale}
    options |= {"method": method, "model": model}
    failures = 0
    with progress_bar() as bar:
        files, frames = bar.add_task("Files", visible=len(jobs) > 1), bar.add_task("Frames")
        for job in bar.track(jobs, task_id=files):
            bar.reset(frames)
            try:
                batch.run(
                    job,
                    overwrite=overwrite,
                    progress=lambda done, total: bar.update(frames, advance=done, total=total),
                    **options,
                )
            except (FileError, MissingExtraError) as error:
                failures += 1
                print(f"error: {error}", file=sys.stderr)
    if len(jobs) > 1:
        print(f"Restored {len(jobs) - failures} of {len(jobs)} files.")
    elif not failures:
        print(jobs[0].target)
    raise typer.Exit(1 if failures else 0)
