"""One self-contained model for a device, with test vectors."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from unspeckle.core.errors import InputError, ModelError
from unspeckle.core.scan import MODALITIES, Modality, Scan
from unspeckle.core.settings import Range, checked, choose, from_table
from unspeckle.display.fitting import Overrides, calibrate
from unspeckle.io import stream
from unspeckle.io.outputs import atomic, check_output
from unspeckle.models.device import standalone
from unspeckle.models.session import load, open_session
from unspeckle.pipeline.methods import METHODS, network_file
from unspeckle.pipeline.restoring import restore

# The test vectors of a fixed shape are held in memory and restored twice.
MOST_PIXELS = 2**25
# Odd, so that the vectors exercise the padding.
_TEST_SHAPE = (2, 203, 301)


def export(
    path: Path,
    *,
    model: str | Path = "fast",
    task: str | None = None,
    modality: Modality | None = None,
    strength: float = 1.0,
    shape: tuple[int, int, int] | None = None,
    like: Path | None = None,
    window: tuple[float, float] | None = None,
    grain: tuple[float, float] | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write the model, an input and the output to expect; return their paths.

    A live feed needs one calibration for all its frames, so it is fixed in the graph. It is
    measured on ``like``, a recording from the device, unless ``window`` or ``grain`` states it.
    With none of them, black is 0, white is 255 and each pixel is one grain.

    Nothing is written unless the model gives what ``restore`` does, to one grey level.
    """
    strength = checked("strength", strength, Annotated[float, Range(0, 1)])
    if modality is not None:
        choose("modality", modality, MODALITIES)
    if shape and not (min(shape) >= 1 and np.prod(shape, dtype=float) <= MOST_PIXELS):
        raise InputError(f"shape must be from 1 pixel to {MOST_PIXELS:,} in all, not {shape}.")
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path} would hold an ONNX model; end its name with .onnx.")
    if (row := METHODS.get(str(model))) and row.function:
        raise InputError(f"{model} is not a network, so it cannot be exported; choose fast.")
    source = network_file(model)
    paths = [path, *(path.with_name(f"{path.stem}_{end}.npy") for end in ("input", "output"))]
    for target in paths:
        check_output(target, [source, like], overwrite=overwrite)

    network = load(source)
    task = task or network.card.default_task
    stated = from_table(Overrides, {"window": window, "grain": grain})
    if network.card.form == "standard":
        stated = _settled(stated, like, modality)
    elif like or grain:
        raise InputError(f"{model} takes the picture as it is; leave --like and --grain out.")
    # Every level is in this picture, so that the calibration clips none that a frame could hold.
    ramp = Scan(np.arange(256, dtype=np.uint8).reshape(1, 16, 16))
    calibration = calibrate(ramp, network.card.form, stated)
    settings: dict[str, Any] = {"task": task, "modality": modality, "strength": strength}
    settings |= {"window": stated.window, "grain": stated.grain}
    content = standalone(
        network.specialised(task, modality),
        multiple=network.card.multiple,
        calibration=calibration,
        strength=strength,
        shape=shape,
        settings={
            **settings,
            "model_sha256": network.sha256,
            "data": network.card.data,
            "licence": network.card.licence,
        },
    )
    frames = _speckle(shape or _TEST_SHAPE)
    (restored,) = open_session(content).run(None, {"frames": frames})
    expected = restore(Scan(frames), model=source, whole_frame=True, **settings).frames
    # A line or two of pixels is too little for `restore` to tell from a blank.
    if min(frames.shape[1:]) > 2 and (error := np.abs(restored.astype(int) - expected).max()) > 1:
        raise ModelError(f"the export differs from restore by {error} grey levels; report this.")
    with atomic(path) as partial:
        partial.write_bytes(content)
        for target, array in zip(paths[1:], (frames, restored), strict=True):
            with atomic(target) as vector, vector.open("wb") as file:
                np.save(file, array)
    return paths


def _settled(stated: Overrides, like: Path | None, modality: Modality | None) -> Overrides:
    """With both a window and a grain."""
    if like is None:
        return Overrides(stated.window or (0, 255), grain=stated.grain or (1, 1))
    scan = stream(like)
    if scan.frames.dtype != np.uint8 or scan.scale != "display":
        raise InputError(f"{like} is not an 8-bit picture; give what the device will feed it.")
    found = calibrate(replace(scan, modality=modality or scan.modality), "standard", stated)
    if not found.box:
        raise InputError(f"{like} shows no tissue; give a scan from the device.")
    return Overrides((found.window.low, found.white), grain=found.grain)


def _speckle(shape: tuple[int, int, int]) -> np.ndarray:
    """Log-compressed speckle over bands, from the same seed every time."""
    bands = 140 + 50 * np.sign(np.sin(np.arange(shape[1])[:, None] / 11))
    power = np.random.default_rng(0).standard_exponential(shape, np.float32)
    return np.clip(bands + 18 * np.log(power + 1e-3), 0, 255).astype(np.uint8)
