"""Users' scans as training data."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from unspeckle.core.errors import TrainingError
from unspeckle.core.scan import Modality
from unspeckle.display.calibration import Form
from unspeckle.display.scales import on_one_scale
from unspeckle.io.folders import scans_by_stem, some_of
from unspeckle.train.data.pairs import Pairs
from unspeckle.train.data.prepared import in_form, read_calibrated
from unspeckle.workflows.targets import ANSWERS, INPUTS


def matching(root: Path | None, patterns: Sequence[str], exclude: Sequence[str]) -> list[Path]:
    """The files under ``root`` that match a pattern and none of ``exclude``."""
    if not patterns:
        return []
    if root is None:
        raise TrainingError("this preset uses real scans; give their folder with --data.")
    excluded = {path for pattern in exclude for path in root.glob(pattern)}
    files = []
    for pattern in patterns:
        found = sorted(set(root.glob(pattern)) - excluded)
        if not found:
            raise TrainingError(f"{root} has no scans that match {pattern}; check --data.")
        files += found
    return files


def paired_folders(root: Path, modality: Modality | None, form: Form, side: int) -> Pairs:
    """Inputs in ``root/noisy``, with answers of the same name in the folders of ``ANSWERS``.

    The last tenth of the files by name is held out.
    """
    inputs = scans_by_stem(root / INPUTS)
    answers = {
        task: scans_by_stem(root / name) for task, name in ANSWERS.items() if (root / name).is_dir()
    }
    if not answers:
        raise TrainingError(f"{root} has no answers; put them in {', '.join(ANSWERS.values())}.")
    for files in answers.values():
        if alone := [(inputs | files)[name] for name in sorted(inputs.keys() ^ files.keys())]:
            raise TrainingError(f"no partner of the same name for {some_of(alone)}.")
    if len(inputs) < 2:
        raise TrainingError(f"{root} has one pair; add another, since one is held out.")

    def examples(name: Path) -> np.ndarray:
        scan, calibration = read_calibrated(inputs[name], form, side)
        noisy, stack = scan.frames, []
        for files in answers.values():
            answer = read_calibrated(files[name], "nominal", side)[0].frames
            if answer.shape[:3] != noisy.shape[:3]:
                sizes = f"{inputs[name]} is {noisy.shape} but {files[name]} is {answer.shape}"
                raise TrainingError(f"{sizes}; a pair must be the same size.")
            if answer.dtype != noisy.dtype and not on_one_scale(noisy, answer, scan.scale):
                ranges = f"{inputs[name]} ({noisy.dtype}) and {files[name]} ({answer.dtype})"
                raise TrainingError(f"{ranges} have different scales; save both on one.")
            stack.append(answer)
        made = [
            in_form(calibration, calibration.view(frame), others)[1:]
            for frame, *others in zip(noisy, *stack, strict=True)
        ]
        return np.array(made, np.float16)

    per_file = [examples(name) for name in inputs]
    split = len(per_file) - max(1, len(per_file) // 10)
    training, held_out = (
        [e for file in part for e in file] for part in (per_file[:split], per_file[split:])
    )
    return Pairs(training, held_out, tuple(answers), modality)
