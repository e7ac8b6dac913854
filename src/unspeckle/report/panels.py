"""Labelled pictures side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_GAP, _LABEL = 6, 30


def panels(rows: Sequence[Mapping[str, np.ndarray]]) -> np.ndarray:
    """One RGB picture from rows of {label: uint8 grey or RGB picture}, none of them resampled."""
    width = max(sum(picture.shape[1] + _GAP for picture in row.values()) for row in rows) + _GAP
    heights = [max(len(picture) for picture in row.values()) + _LABEL for row in rows]
    sheet = Image.new("RGB", (width, sum(heights) + _GAP), (24, 24, 28))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    top = 0
    for row, height in zip(rows, heights, strict=True):
        left = _GAP
        for label, picture in row.items():
            pen.text((left, top + 6), label, "white", font)
            sheet.paste(Image.fromarray(picture), (left, top + _LABEL))
            left += picture.shape[1] + _GAP
        top += height
    return np.array(sheet)
