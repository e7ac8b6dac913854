"""An evaluation as text, JSON and CSV."""

import csv
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from unspeckle.core.terminal import printable
from unspeckle.io.outputs import atomic
from unspeckle.metrics.files import Evaluation
from unspeckle.metrics.intervals import CONFIDENCE
from unspeckle.metrics.labels import LABELS

VERSION = 1


def as_text(evaluation: Evaluation) -> str:
    """A row for each file if there are several, then a row for each metric."""
    files, summary = evaluation.files, evaluation.summary
    several = len(files) > 1
    rows = [["Figure", "Mean", f"{CONFIDENCE:.0%} interval", "Files", ""]] if several else []
    for key, (mean, low, high, n) in summary.items():
        number = LABELS[key].number
        interval = "n/a" if math.isnan(low) else f"{number(low)} to {number(high)}"
        spread = [interval, str(n)] if several else []
        rows.append([key, number(mean), *spread, LABELS[key].meaning])
    if not several:
        return _aligned(rows, left=(0, 2))
    each = [
        [printable(name), *(LABELS[key].number(row.get(key, math.nan)) for key in summary)]
        for name, row in files.items()
    ]
    return _aligned([["File", *summary], *each], left=(0,)) + "\n\n" + _aligned(rows, left=(0, 4))


def _aligned(rows: Sequence[Sequence[str]], left: tuple[int, ...]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(widths[n]) if n in left else cell.rjust(widths[n])
            for n, cell in enumerate(row)
        ).rstrip()
        for row in rows
    )


def as_json(evaluation: Evaluation) -> str:
    """Strict JSON: scores that are infinite or undefined are null."""

    def finite(scores: Mapping[str, float]) -> dict[str, float | None]:
        return {key: value if math.isfinite(value) else None for key, value in scores.items()}

    summary = evaluation.summary
    document = {
        "version": VERSION,
        **finite({key: value.mean for key, value in summary.items()}),
        "confidence": CONFIDENCE,
        "intervals": {key: finite(value._asdict()) for key, value in summary.items()},
        "files": [
            {"file": name, **finite(row), "frames": [finite(f) for f in evaluation.frames[name]]}
            for name, row in evaluation.files.items()
        ],
    }
    return json.dumps(document, indent=2, allow_nan=False)


def write_csv(evaluation: Evaluation, path: Path, *, overwrite: bool = False) -> None:
    """A row for each frame. File names are escaped so that none is run as a formula."""
    keys = list(evaluation.summary)
    with (
        atomic(path, overwrite=overwrite) as partial,
        # The byte-order mark is what tells Excel that the names are UTF-8.
        partial.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        # Quoting every name keeps it in one cell where the separator is taken to be a semicolon.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(["file", "frame", *keys, "version"])
        for name, frames in evaluation.frames.items():
            for number, row in enumerate(frames):
                values = (row.get(key, math.nan) for key in keys)
                cells = (value if math.isfinite(value) else "" for value in values)
                writer.writerow([_escape_formula(printable(name)), number, *cells, VERSION])


def _escape_formula(name: str) -> str:
    """A relative path that cannot start a formula, and still leads to the same file."""
    return name if name[:1].isalnum() else f"./{name}"
