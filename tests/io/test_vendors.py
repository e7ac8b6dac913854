"""OCT scanners' own formats. Except for VOL, on files built to the published layouts."""

import io
import struct

import numpy as np
import pytest
from PIL import Image

from unspeckle import FileError, read, restore, write

EMPTY = np.finfo(np.float32).max


@pytest.fixture
def volume(rng):
    return rng.integers(20, 250, size=(3, 24, 16), dtype=np.uint8)


def topcon(volume, compressed):
    count, depth, width = volume.shape
    if compressed:
        name, content = b"@IMG_JPEG", struct.pack("<9x3I4x", width, depth, count)
        for frame in volume:
            Image.fromarray(frame).save(coded := io.BytesIO(), "JPEG2000")
            content += struct.pack("<I", len(coded.getvalue())) + coded.getvalue()
    else:
        name, content = b"@IMG_SCAN_03", struct.pack("<x4IxI", width, depth, 16, count, 0)
        content += volume.astype("<u2").tobytes()
    chunks = {name: content, b"@PARAM_SCAN_04": struct.pack("<12x3d18x", 8, 6, 2.6)}
    body = (struct.pack(f"<B{len(n)}sI", len(n), n, len(c)) + c for n, c in chunks.items())
    return b"FOCTFDA" + bytes(8) + b"".join(body) + b"\0"


def bioptigen(volume):
    def field(name, value):
        value = struct.pack("<d", value) if isinstance(value, float) else value
        value = struct.pack("<I", value) if isinstance(value, int) else value
        return struct.pack(f"<I{len(name)}sI", len(name), name.encode(), len(value)) + value

    def group(name, **fields):
        return field(name, b"".join(map(field, fields, fields.values()))) + bytes(4)

    count, depth, width = volume.shape
    header = group(
        "FRAMEHEADER",
        **{"FRAMECOUNT": count, "LINECOUNT": width, "LINELENGTH": depth, "SAMPLEFORMAT": 2},
        **{"DESCRIPTION": b"eye", "XMIN": 0.0, "XMAX": 1.0, "XCAPTION": b"x", "YMIN": 0.0},
        **{"YMAX": 1.0, "YCAPTION": b"y", "SCANTYPE": 1, "SCANDEPTH": 2.4, "SCANLENGTH": 8.0},
        **{"AZSCANLENGTH": 8.0, "ELSCANLENGTH": 6.0, "OBJECTDISTANCE": 0.0, "SCANANGLE": 0.0},
        **{"SCANS": count, "FRAMES": 1, "DOPPLERFLAG": 0, "CONFIG": bytes(40)},
    )
    when = {"FRAMEDATETIME": struct.pack("<8H", 2020, 1, 3, 1, 0, 0, 0, 0), "FRAMETIMESTAMP": 0.0}
    frames = (
        group("FRAMEDATA", **when, FRAMELINES=width, FRAMESAMPLES=frame.T.astype("<u2").tobytes())
        for frame in volume
    )
    return b"\xa5\xa7\xd5\x7c\x06\x01" + header + b"".join(frames)


def e2e(series):
    """Each series is an array of the format's own 16-bit floats."""
    items = [
        (
            number,
            2 * index,
            struct.pack("<5I", 0, 0x02200201, frame.size, *frame.shape) + frame.tobytes(),
        )
        for number, frames in enumerate(series, 1)
        for index, frame in enumerate(frames)
    ]
    start, folders, bodies = 36 + 2 * 52 + 44 * len(items), b"", b""
    for number, index, content in items:
        place = (start + len(bodies), len(content), 0, 1, 1, number, index, 1, 0, 2**30, 0)
        folders += struct.pack("<4I4i2H2I", 0, *place)
        bodies += struct.pack("<12s5I4i2H2I", b"MDbData", 0, 0, *place) + content
    header = struct.pack("<12s24x4I", b"MDbDir", len(items), 88, 0, 0)
    return struct.pack("<12s24x", b"CMDb") + header * 2 + folders + bodies


@pytest.mark.parametrize(
    ("name", "build", "spacing"),
    [
        ("a.fda", lambda volume: topcon(volume, True), (2.6e-6, 5e-4)),
        ("a.fds", lambda volume: topcon(volume, False), (2.6e-6, 5e-4)),
        ("a.OCT", bioptigen, (1e-4, 5e-4)),
    ],
)
def test_topcon_and_bioptigen(tmp_path, volume, name, build, spacing):
    (path := tmp_path / name).write_bytes(build(volume))
    scan = read(path)
    np.testing.assert_array_equal(scan.frames, volume)
    assert (scan.modality, scan.spacing) == ("oct", pytest.approx(spacing))
    path.write_bytes(build(volume)[:-200])
    with pytest.raises(FileError, match="damaged"):
        read(path)


def test_optovue_with_two_series(tmp_path, volume):
    second = volume[:2, :, :10]
    stored = (part[:, ::-1].transpose(0, 2, 1).astype("<f4").tobytes() for part in (volume, second))
    (path := tmp_path / "a.OCT").write_bytes(b"".join(stored))
    with pytest.raises(FileError, match=r"a\.txt beside it"):
        read(path)
    scans = "XY Scan Length = 16\nXY Scan Usage = 3\nXY Scan Length = 10\nXY Scan Usage = 2\n"
    (tmp_path / "a.txt").write_text(f"OCT Window Height = 24\n{scans}", newline="\r\n")
    with pytest.raises(FileError, match=r"2 series.*--variable"):
        read(path)
    np.testing.assert_array_equal(read(path, variable="1").frames, volume)
    np.testing.assert_array_equal(read(path, variable="2").frames, second)


def test_zeiss_is_turned_upright(tmp_path, rng):
    volume = rng.integers(256, size=(2, 1024, 8), dtype=np.uint8)
    for name in ("P1_Macular Cube 8x2_OD_cube_z.img", "a.img"):
        (tmp_path / name).write_bytes(volume[:, ::-1, ::-1].tobytes())
    np.testing.assert_array_equal(
        read(tmp_path / "P1_Macular Cube 8x2_OD_cube_z.img").frames, volume
    )
    np.testing.assert_array_equal(read(tmp_path / "a.img", shape=(-1, 1024, 8)).frames, volume)
    with pytest.raises(FileError, match="--shape"):
        read(tmp_path / "a.img")


def test_e2e_keeps_every_frame_and_its_empty_pixels(tmp_path, volume):
    pytest.importorskip("eyepy")
    coded = volume.astype("<u2") * 40 + 50_000
    coded[:, :2] = 0xFFFF
    (tmp_path / "a.e2e").write_bytes(e2e([coded[:1], coded]))
    scan = restore(read(tmp_path / "a.e2e", variable="2"), method="gaussian")
    assert (scan.frames.shape, scan.scale) == (volume.shape, "intensity")
    assert (scan.frames[:, :2] == EMPTY).all() and scan.frames[:, 2:].max() < 1


def test_real_vol_files(tmp_path, real_data):
    heidelberg = pytest.importorskip("eyepy.io.he.vol_reader")
    for path in (real_data / "evaluation/formats/oct").glob("*.vol"):
        scan = read(path)
        theirs = heidelberg.HeVolReader(path).parsed_file.bscans
        np.testing.assert_array_equal(scan.frames, [bscan.data for bscan in theirs])
        write(restore(scan, method="gaussian"), tmp_path / f"{path.stem}.tif")
        clean, empty = read(tmp_path / f"{path.stem}.tif"), scan.frames == EMPTY
        np.testing.assert_array_equal(clean.frames == EMPTY, empty)
        assert clean.frames[~empty].mean() == pytest.approx(scan.frames[~empty].mean(), rel=0.05)
        assert clean.spacing == pytest.approx(scan.spacing)
