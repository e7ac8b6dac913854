"""MP4, MOV and AVI through PyAV, with the time of each frame and any sound."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from unspeckle.core.errors import InputError, needs_extra
from unspeckle.core.scan import Scan
from unspeckle.core.stream import Stream
from unspeckle.io.layout import Layout
from unspeckle.io.limits import MAX_PIXELS, check_frames
from unspeckle.io.pictures import opaque_bytes
from unspeckle.io.units import DEFAULT_RATE

with needs_extra("formats", "Video"):
    import av

# FFmpeg would otherwise follow a playlist to other files, or to the network.
_CONTAINERS = "mov,avi,mpeg,mpegts,mpegvideo,h264,hevc"
_OPTIONS = {"format_whitelist": _CONTAINERS, "max_pixels": str(MAX_PIXELS)}
_BT601 = 6


@dataclass(frozen=True)
class _Source:
    path: Path
    format: str
    codec: str
    times: list[Fraction]
    """One value for each frame, in seconds."""
    aspect: Fraction | None


@contextmanager
def _opened(opener: Callable[[], BinaryIO]) -> Iterator[tuple[Any, Any]]:
    with opener() as file, av.open(file, "r", options=_OPTIONS) as movie:
        if not movie.streams.video:
            raise InputError("it holds no video; choose another file.")
        yield movie, movie.streams.video[0]


def decoded(opener: Callable[[], BinaryIO], count: int) -> Stream:
    """The first ``count`` frames of a video, as they are shown: grey if so coded, or RGB."""
    with _opened(opener) as (movie, video):
        check_frames(count, video.codec_context.height, video.codec_context.width)
        first = next(movie.decode(video))
    kind = "gray16le" if first.format.components[0].bits > 8 else "gray"
    kind = kind if first.format.name.startswith("gray") else "rgb24"

    def shown(frame: Any) -> np.ndarray:
        return np.rot90(frame.to_ndarray(format=kind), round(first.rotation / 90))

    def at(numbers: Sequence[int]) -> Iterator[np.ndarray]:
        wanted = set(numbers)
        with _opened(opener) as (movie, video):
            for number, frame in enumerate(movie.decode(video)):
                if frame.is_corrupt:
                    raise ValueError(f"frame {number + 1} is incomplete")
                if number in wanted or number >= count:
                    yield shown(frame)
                if number == numbers[-1] and len(numbers) < count:
                    return

    pixels = shown(first)
    return Stream((count, *pixels.shape), pixels.dtype, at)


def read(path: Path, layout: Layout) -> Scan:
    with _opened(lambda: path.open("rb")) as (movie, video):
        rate, tick = video.average_rate or video.guessed_rate, video.time_base
        avi, ticks, stored = movie.format.name == "avi", [], 0
        for packet in movie.demux(video):
            if packet.is_corrupt:
                raise ValueError("it is cut short")
            stored += packet.size > 0
            if packet.size and not packet.is_discard:
                ticks.append(packet.dts if avi or packet.pts is None else packet.pts)
        # AVI counts the empty slots of dropped frames too.
        if not ticks or (max(ticks) + 3 if avi else stored) < video.frames:
            raise ValueError("it is cut short")
        times = [(time - min(ticks[:16])) * tick for time in sorted(ticks)]
        codec = video.codec_context.name
        source = _Source(path, "AVI" if avi else "MP4", codec, times, video.sample_aspect_ratio)
    return Scan(
        decoded(lambda: path.open("rb"), len(times)),
        frame_rate=float(rate) if rate else None,
        source=source,
        facts={"format": source.format, "codec": codec},
    )


def write(scan: Scan, path: Path, format: str) -> None:
    frames = opaque_bytes(scan.frames, format)
    source = scan.source if isinstance(scan.source, _Source) else None
    source = source if source and len(set(source.times)) == len(frames) else None
    rate = Fraction(scan.frame_rate or DEFAULT_RATE).limit_denominator(10_000)
    alike = source if source and (source.format == "AVI") == (format == "AVI") else None
    # AVI has one slot for each frame period, which the times of another container may not fit.
    timed = alike if format == "AVI" else source
    times = timed.times if timed else [number / rate for number in range(len(frames))]
    with ExitStack() as stack:
        options = {} if format == "AVI" else {"movflags": "faststart"}
        movie = stack.enter_context(av.open(f"file:{path}", "w", format.lower(), options=options))
        movie.metadata["comment"] = scan.history
        video = _encoder(movie, frames, rate, format, alike)
        sounds = _sounds(stack, alike, movie) if alike else iter(())
        sound = next(sounds, None)
        tick = video.codec_context.time_base
        for pixels, time in zip(frames, times, strict=True):
            kind = "rgb24" if pixels.ndim == 3 else "gray"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format=kind)
            frame = frame.reformat(format=video.codec_context.pix_fmt)
            frame.pts, frame.time_base = round(time / tick), tick
            for packet in video.encode(frame):
                packet.duration = round(1 / rate / packet.time_base)
                movie.mux(packet)
            while sound is not None and sound.dts * sound.time_base <= time:
                movie.mux(sound)
                sound = next(sounds, None)
        for packet in video.encode():
            packet.duration = round(1 / rate / packet.time_base)
            movie.mux(packet)
        movie.mux([] if sound is None else [sound, *sounds])


def _encoder(movie: Any, frames: Stream, rate: Fraction, format: str, alike: _Source | None) -> Any:
    """Lossless in AVI. In MP4, H.264 as every player takes it, which cannot be lossless."""
    _, height, width = frames.shape[:3]
    if format == "AVI":
        plain = alike and alike.codec == "rawvideo"
        video = movie.add_stream("rawvideo" if plain else "ffv1", rate, {"level": "1"})
        video.codec_context.pix_fmt = "bgr24" if plain else "bgr0" if frames.ndim == 4 else "gray"
        video.codec_context.time_base = 1 / rate
    else:
        # Without B-frames, each frame lasts until the next, however unevenly they come.
        video = movie.add_stream("libx264", rate, {"crf": "10", "preset": "veryfast", "bf": "0"})
        video.codec_context.pix_fmt = "yuv444p" if height % 2 or width % 2 else "yuv420p"
        video.codec_context.colorspace = _BT601
        video.codec_context.time_base = Fraction(1, 90_000)
    video.codec_context.width, video.codec_context.height = width, height
    if alike and alike.aspect:
        video.codec_context.sample_aspect_ratio = alike.aspect
    return video


def _sounds(stack: ExitStack, source: _Source, movie: Any) -> Iterator[Any]:
    """The packets of a source's sound, such as Doppler audio, ready to go into ``movie``."""
    if not source.path.is_file():
        return iter(())
    old, _ = stack.enter_context(_opened(lambda: source.path.open("rb")))
    copies = {audio.index: movie.add_stream_from_template(audio) for audio in old.streams.audio}

    def packets() -> Iterator[Any]:
        for packet in old.demux(old.streams.audio) if copies else ():
            if packet.dts is not None:
                packet.stream = copies[packet.stream.index]
                yield packet

    return packets()
