"""GIF, with the time of each frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import GifImagePlugin, Image, ImageSequence

from unspeckle.core.scan import Scan, is_grey
from unspeckle.core.stream import Stream
from unspeckle.io.layout import Layout
from unspeckle.io.limits import check_frames
from unspeckle.io.pictures import opaque_bytes, open_picture
from unspeckle.io.units import DEFAULT_RATE


@dataclass(frozen=True)
class _Source:
    milliseconds: list[float]
    loop: int | None


def read(path: Path, layout: Layout) -> Scan:
    with open_picture(path) as picture:
        check_frames(getattr(picture, "n_frames", 1), picture.height, picture.width)
        loop, times, grey = picture.info.get("loop"), [], True
        for frame in ImageSequence.Iterator(picture):
            times.append(frame.info.get("duration", 0))
            grey = grey and is_grey(np.asarray(frame.convert("RGB")))
        shape = (len(times), picture.height, picture.width, *([] if grey else [3]))

    def at(numbers: Sequence[int]) -> Iterator[np.ndarray]:
        with open_picture(path) as picture:
            for number in numbers:
                picture.seek(number)
                yield np.asarray(picture.convert("L" if grey else "RGB"))

    rate = 1e3 * len(times) / sum(times) if len(times) > 1 and sum(times) else None
    frames = Stream(shape, np.dtype(np.uint8), at)
    return Scan(frames, frame_rate=rate, source=_Source(times, loop))


def write(scan: Scan, path: Path, format: str) -> None:
    """Frame by frame: Pillow's own writer holds them all, and merges those that are alike."""
    frames, source = opaque_bytes(scan.frames, format), scan.source
    if not isinstance(source, _Source) or len(source.milliseconds) != len(frames):
        # GIF counts hundredths of a second; rounding the running time keeps the mean rate.
        ends = np.round(np.arange(len(frames) + 1) * 100 / (scan.frame_rate or DEFAULT_RATE))
        source = _Source((10 * np.diff(ends)).tolist(), 0)
    with path.open("wb") as file:
        for frame, time in zip(frames, source.milliseconds, strict=True):
            picture = Image.fromarray(frame)
            if frame.ndim == 3:
                picture = picture.quantize(256, Image.Quantize.MAXCOVERAGE)
            if not file.tell():
                info = {"loop": source.loop, "comment": scan.history, "duration": 1}
                file.writelines(GifImagePlugin.getheader(picture.copy(), info=info)[0])
            file.writelines(
                GifImagePlugin.getdata(picture, duration=time, include_color_table=True)
            )
        file.write(b";")
