"""A comparison in the format that a file's suffix names."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from unspeckle.core.errors import FileError
from unspeckle.io.outputs import atomic
from unspeckle.report.comparison import Comparison

if TYPE_CHECKING:
    from unspeckle.metrics import Region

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
    insets: Sequence["Region"] = (),
    overwrite: bool = False,
) -> None:
    """Write a comparison as an HTML page or as a figure.

    Parameters
    ----------
    comparison : Comparison
        From ``compare``.
    path : str or Path
        Ends in .html for a page, or in .png, .pdf or .svg for a figure.
    title : str
        The heading of a page.
    insets : sequence of Region
        Up to four boxes that a figure magnifies, in the scan's pixels. With none, two are chosen.
    overwrite : bool
        Replace the file if it exists.

    Examples
    --------
    >>> from pathlib import Path
    >>> import numpy as np
    >>> from unspeckle import Scan
    >>> from unspeckle.report import choose_methods, compare, save
    >>> scan = Scan(np.random.default_rng(0).integers(60, 200, (1, 64, 64), np.uint8))
    >>> save(compare(scan, choose_methods(["gaussian"])), "report.html", title="Phantom")
    >>> "Phantom" in Path("report.html").read_text("utf-8")
    True
    """
    format = report_format(Path(path))
    with atomic(Path(path), overwrite=overwrite) as partial:
        if format == "html":
            from unspeckle.report.page import page

            partial.write_text(page(comparison, title), "utf-8")
        else:
            from unspeckle.report.figure import figure

            figure(comparison, insets).savefig(partial, format=format)
