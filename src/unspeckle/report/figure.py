"""A comparison as a figure for print: whole pictures, magnified insets and what was removed."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from scipy import ndimage

from unspeckle.core.errors import InputError
from unspeckle.core.terminal import printable
from unspeckle.metrics import Region
from unspeckle.metrics.labels import LABELS
from unspeckle.report.comparison import Comparison, Entry
from unspeckle.report.frames import RESIDUAL_LIMIT, levels, residual

_COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#cc79a7")
_COLUMNS = 5
_SIDE, _GAP, _TITLE = 2.4, 0.04, 0.42  # inches


def figure(comparison: Comparison, insets: Sequence[Region] = ()) -> Figure:
    """A column for each picture. ``insets`` are in the scan's pixels, or else found on edges."""
    entries, aspect = comparison.entries, comparison.aspect
    before = entries[0].picture
    boxes = [_placed(box, comparison) for box in insets] or _find_insets(levels(before), aspect)
    if len(boxes) > len(_COLOURS):
        raise InputError(f"{len(boxes)} insets are too many to read; give up to {len(_COLOURS)}.")
    tall = min(_SIDE * aspect * before.shape[0] / before.shape[1], 3 * _SIDE)
    narrow = (_SIDE - _GAP * (len(boxes) - 1)) / len(boxes)
    short = min(narrow * max(aspect * box.height / box.width for box in boxes), _SIDE)
    block = _TITLE + 2 * tall + short + 3 * _GAP
    rows = -(-len(entries) // _COLUMNS)
    columns = -(-len(entries) // rows)
    sheet = Figure((columns * (_SIDE + _GAP) + _GAP, rows * block), dpi=300)

    def panel(left: float, top: float, size: tuple[float, float], picture: np.ndarray) -> Axes:
        width, height = sheet.get_size_inches()
        place = left / width, 1 - (top + size[1]) / height, size[0] / width, size[1] / height
        axes = sheet.add_axes(place, xticks=[], yticks=[])
        low, high = (0, 255) if picture.dtype == np.uint8 else (-RESIDUAL_LIMIT, RESIDUAL_LIMIT)
        axes.imshow(picture, "gray", vmin=low, vmax=high, aspect=aspect)
        return axes

    for number, entry in enumerate(entries):
        left, top = _GAP + number % columns * (_SIDE + _GAP), number // columns * block + _TITLE
        whole = panel(left, top, (_SIDE, tall), entry.picture)
        whole.set_title(_title(entry), fontsize=8, pad=3, parse_math=False)
        top += tall + _GAP
        for place, (box, colour) in enumerate(zip(boxes, _COLOURS, strict=False)):
            corner = box.left - 0.5, box.top - 0.5
            whole.add_patch(Rectangle(corner, box.width, box.height, fill=False, color=colour))
            part = entry.picture[box.top : box.top + box.height, box.left : box.left + box.width]
            inset = panel(left + place * (narrow + _GAP), top, (narrow, short), part)
            inset.spines[:].set(color=colour, linewidth=1.5)
        top += short + _GAP
        if entry.seconds is not None:
            panel(left, top, (_SIDE, tall), residual(before, entry.picture))
        if number == 0:
            width, height = sheet.get_size_inches()
            note = f"Removed from the input\n(±{RESIDUAL_LIMIT} of 255 levels)"
            at = (left + _SIDE / 2) / width, 1 - (top + tall / 2) / height
            sheet.text(*at, note, fontsize=8, ha="center", va="center")
            if comparison.spacing:
                _scale_bar(whole, 1e3 * comparison.spacing[1], before.shape[1])
    return sheet


def _title(entry: Entry) -> str:
    keys = ("psnr" if "psnr" in entry.scores else "cnr", "edges_kept")
    perfect = entry.scores.get("psnr") == np.inf
    scores = [
        f"{LABELS[key].name}: {LABELS[key].number(entry.scores[key])}"
        for key in keys
        if key in entry.scores and not perfect
    ]
    return f"{printable(entry.label)}\n{'   '.join(scores)}"


def _scale_bar(axes: Axes, pixel_mm: float, width: int) -> None:
    longest = pixel_mm * width / 4
    decade = 10 ** np.floor(np.log10(longest))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= longest * 1.001)
    axes.add_artist(
        AnchoredSizeBar(
            axes.transData,
            length / pixel_mm,
            f"{length:g} mm",
            "lower right",
            color="white",
            frameon=False,
            fontproperties={"size": 7},
        )
    )


def _placed(box: Region, comparison: Comparison) -> Region:
    """From the scan's pixels to those of the cropped pictures."""
    (top, left), (depth, width) = comparison.corner, comparison.entries[0].picture.shape[:2]
    placed = Region(box.top - top, box.left - left, box.height, box.width)
    if not (0 <= placed.top <= depth - box.height and 0 <= placed.left <= width - box.width):
        raise InputError(
            f"the inset at row {box.top}, column {box.left} reaches outside the picture; keep it "
            f"within rows {top} to {top + depth - 1} and columns {left} to {left + width - 1}."
        )
    return placed


def _find_insets(before: np.ndarray, aspect: float) -> list[Region]:
    """Two squares with strong edges, chosen on the input so that they favour no method."""
    depth, width = before.shape
    side = min(depth * aspect, width) / 4
    down, across = max(round(side / aspect), 1), max(round(side), 1)
    edges = ndimage.gaussian_gradient_magnitude(before, 3)
    edges[ndimage.maximum_filter(ndimage.grey_closing(before, 5) == 0, 13)] = 0  # a fan's rim
    strength = ndimage.uniform_filter(edges, (down, across))[down // 2 :, across // 2 :]
    strength = strength[: depth - down + 1, : width - across + 1]
    tops, lefts = np.indices(strength.shape)
    boxes = []
    for _ in range(2):
        top, left = map(int, np.unravel_index(strength.argmax(), strength.shape))
        boxes.append(Region(top, left, down, across))
        strength[(abs(tops - top) < 1.5 * down) & (abs(lefts - left) < 1.5 * across)] = -1
    return sorted(boxes, key=lambda box: box.left)
