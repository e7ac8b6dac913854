"""A comparison in the format that a file's suffix names."""

from collections.abc import Sequence
from pathlib import Path

from unspeckle.core.errors import FileError
from unspeckle.io.outputs import atomic
from unspeckle.metrics import Region
from unspeckle.report.comparison import Comparison

_FORMATS = ("html", "png", "pdf", "svg")


def report_format(path: Path) -> str:
    if (format := path.suffix[1:].lower()) not in _FORMATS:
        raise FileError(f"{path} names no kind of report; end it with .{', .'.join(_FORMATS)}.")
    return format


def save(
    comparison: Comparison,
    path: str | Path,
    *,
    title: str = "Comparison",
    insets: Sequence[Region] = (),
    overwrite: bool = False,
) -> None:
    """Write a page, which has the ``title``, or a figure, which has the ``insets``."""
    format = report_format(Path(path))
    with atomic(Path(path), overwrite=overwrite) as partial:
        if format == "html":
            from unspeckle.report.page import page

            partial.write_text(page(comparison, title), "utf-8")
        else:
            from unspeckle.report.figure import figure

            figure(comparison, insets).savefig(partial, format=format)
