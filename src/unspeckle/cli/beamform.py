"""``unspeckle beamform``."""

from pathlib import Path
from typing import Annotated

import typer

from unspeckle.core.errors import FileError, InputError
from unspeckle.io.outputs import atomic, refuse_existing


def beamform(
    file: Annotated[Path, typer.Argument(help="Channel data: .uff, .mat, HDF5 or .npy.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The B-mode picture or cine.")
    ] = None,
    acquisition: Annotated[
        Path | None, typer.Option("--acquisition", "-a", help="TOML file that describes the data.")
    ] = None,
    preset: Annotated[
        str | None, typer.Option(help="A known probe and sequence instead: l3-12h.")
    ] = None,
    iq: Annotated[Path | None, typer.Option(help="Save beamformed IQ to this .npy file.")] = None,
    rf: Annotated[Path | None, typer.Option(help="Save beamformed RF to this .npy file.")] = None,
    frame: Annotated[int | None, typer.Option(help="Form only this frame, from 1.")] = None,
    f_number: Annotated[float, typer.Option(help="Depth over receive aperture.")] = 1.2,
    apodisation: Annotated[str, typer.Option(help="tukey, hann or none.")] = "tukey",
    range_db: Annotated[float, typer.Option(help="From black to white.")] = 60.0,
    gain_db_per_cm: Annotated[float, typer.Option(help="Brighten deeper tissue.")] = 0.0,
    pixel_mm: Annotated[
        float | None, typer.Option(help="Pixel size; a third of a wavelength if left out.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace outputs.")] = False,
) -> None:
    """Form a B-mode picture, IQ or RF from channel data, by delay-and-sum.

    Example: unspeckle beamform wires.mat -a wires.toml -o wires.png --iq wires_iq.npy
    """
    import numpy as np

    from unspeckle import beamform as forming
    from unspeckle.core.settings import checked_options

    _check_paths([file, acquisition], output, [iq, rf], overwrite)
    focusing = checked_options(
        forming.delay_and_sum, {"f_number": f_number, "apodisation": apodisation}
    )
    display = checked_options(
        forming.b_mode,
        {"range_db": range_db, "gain_db_per_cm": gain_db_per_cm, "pixel_mm": pixel_mm},
    )
    if acquisition and preset:
        raise InputError(f"--preset and {acquisition} both describe the data; give one of them.")
    described = forming.read_acquisition(acquisition) if acquisition else None
    if preset:
        described = forming.Acquisition.from_settings({"preset": preset})

    channels, geometry = forming.read_channels(file, described)
    if frame is not None:
        if not 1 <= frame <= len(channels):
            raise InputError(f"{file} has no frame {frame}; choose from 1 to {len(channels)}.")
        channels = channels[frame - 1 : frame]
    try:
        echoes = forming.delay_and_sum(channels, geometry, **focusing)
    except InputError as error:
        raise FileError(f"{file}: {error}") from error

    top, bottom = echoes.depths[[0, -1]] * 1e3
    if output:
        from unspeckle.io import write

        scan = forming.b_mode(echoes, **display)
        write(scan, output, overwrite=overwrite)
        typer.echo(f"Wrote {output}: {top:.1f} to {bottom:.1f} mm deep, {scan.frames.shape}")
    for path, scale in ((iq, "iq"), (rf, "rf")):
        if path:
            array = echoes.iq if scale == "iq" else echoes.rf
            array = array[0] if len(array) == 1 else array
            with atomic(path, overwrite=overwrite) as partial, partial.open("wb") as stream:
                np.save(stream, array)
            typer.echo(f"Wrote {path}: {top:.1f} to {bottom:.1f} mm deep, {array.shape}")


def _check_paths(
    inputs: list[Path | None], picture: Path | None, arrays: list[Path | None], overwrite: bool
) -> None:
    outputs = [path for path in (picture, *arrays) if path]
    if not outputs:
        raise InputError("there is nothing to write; give -o, --iq or --rf.")
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("two outputs have the same name; give each its own.")
    for path in outputs:
        if path.exists() and any(read and read.exists() and path.samefile(read) for read in inputs):
            raise FileError(f"{path} is an input; choose another name for the output.")
        if path in arrays and path.suffix != ".npy":
            raise FileError(f"{path} would hold a NumPy array; end its name with .npy.")
        refuse_existing(path, overwrite=overwrite)
