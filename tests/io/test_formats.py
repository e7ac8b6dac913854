"""Every format other than DICOM and the vendors': pixels and calibration, there and back."""

import struct
import sys
import zlib
from fractions import Fraction

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import io as matlab

from unspeckle import FileError, MissingExtraError, Scan, read, restore, stream, write
from unspeckle.io import scans_in

av, h5py, nibabel, nrrd = map(pytest.importorskip, ("av", "h5py", "nibabel", "nrrd"))

NUMBERS = ["u1", "<u2", ">u2", "<i2", "<f4", ">f4", "<f8"]
LOSSLESS = {
    **dict.fromkeys((".tif", ".npy", ".npz", ".h5", ".mat", ".nrrd", ".mha"), NUMBERS),
    **dict.fromkeys((".nii", ".nii.gz"), NUMBERS),
    **dict.fromkeys((".png", ".dcm"), NUMBERS[:3]),
    **dict.fromkeys((".bmp", ".avi", ".gif"), NUMBERS[:1]),
}


def blur(image, **settings):
    return restore(image, method="gaussian", **settings)


def restored(source, **layout):
    """The path of the result, which is beside ``source`` and of its format."""
    target = source.with_name(f"clean_{source.name}")
    write(blur(stream(source, **layout)), target)
    return target


@pytest.fixture
def cine(rng):
    return rng.integers(40, 200, size=(6, 20, 28), dtype=np.uint8)


@pytest.mark.parametrize("suffix", LOSSLESS)
@given(data=st.data())
def test_read_restore_write_equals_restoring_the_array(tmp_path_factory, suffix, data):
    dtype = data.draw(st.sampled_from(LOSSLESS[suffix]))
    least = 8 if suffix in (".npz", ".h5", ".mat") else 5 if suffix == ".npy" else 1
    count = 1 if suffix in (".png", ".bmp") else data.draw(st.sampled_from([1, 2, 4, 5]))
    shape = (count, *data.draw(st.tuples(*[st.integers(least, 19)] * 2)))
    rng = np.random.default_rng(data.draw(st.integers(0, 9)))
    frames = rng.uniform(0, 255 if dtype == "u1" else 3000, shape).astype(dtype)
    if dtype == "u1" and suffix != ".gif" and data.draw(st.booleans()):
        frames = np.stack([frames, frames, np.where(frames > 230, 0, frames)], axis=3)
    source = tmp_path_factory.mktemp("é x") / f"Scan 1.2 ü{suffix.upper()}"
    write(Scan(frames), source)
    np.testing.assert_array_equal(read(source).frames, frames)
    clean = read(restored(source)).frames
    assert clean.dtype.str[1:] == frames.dtype.str[1:]
    np.testing.assert_array_equal(clean, blur(Scan(frames)).frames)


@pytest.mark.parametrize("suffix", [*LOSSLESS, ".jpg", ".mp4"])
def test_files_that_are_cut_short_are_refused(tmp_path, rng, suffix):
    count = 1 if suffix in (".png", ".bmp", ".jpg") else 12
    path = tmp_path / f"a{suffix}"
    write(Scan(rng.integers(256, size=(count, 48, 48), dtype=np.uint8)), path)
    content = path.read_bytes()
    for kept in (0, 0.002, 0.5, 0.9):
        path.write_bytes(content[: int(kept * len(content))])
        with pytest.raises(FileError, match=rf"^[^\n]*a\{suffix}[^\n]*\.$"):
            read(path)


@pytest.mark.parametrize(
    "suffix", [s for s in LOSSLESS if s not in (".npy", ".bmp")] + [".jpg", ".mp4"]
)
def test_outputs_record_the_method_and_model(tmp_path, cine, suffix):
    scan = restore(Scan(cine[:1]), strength=0.5)
    write(scan, path := tmp_path / f"a{suffix}")
    if suffix == ".mat":
        note = matlab.loadmat(path)["unspeckle"][0].encode()
    else:
        note = zlib.decompress(path.read_bytes(), 47) if "gz" in suffix else path.read_bytes()
    assert scan.history.encode() in note


@pytest.mark.parametrize("suffix", [".tif", ".nii.gz", ".nrrd", ".mha"])
def test_spacing_survives_conversion(tmp_path, cine, suffix):
    write(Scan(cine, (4e-6, 12e-6), slice_spacing=5e-5), tmp_path / f"a{suffix}")
    scan = read(restored(tmp_path / f"a{suffix}"))
    assert (*scan.spacing, scan.slice_spacing) == pytest.approx((4e-6, 12e-6, 5e-5))


@pytest.mark.parametrize("suffix", [".tif", ".mp4", ".mov", ".avi", ".gif", ".dcm"])
def test_frame_rate_survives_conversion(tmp_path, cine, suffix):
    write(Scan(cine, frame_rate=30), tmp_path / f"a{suffix}")
    scan = read(restored(tmp_path / f"a{suffix}"))
    assert (len(scan.frames), scan.frame_rate) == (6, pytest.approx(30, 1e-3))


def test_content_decides_the_format(tmp_path, cine):
    Image.fromarray(cine[0]).save(tmp_path / "a.dcm", "PNG")
    np.testing.assert_array_equal(read(tmp_path / "a.dcm").frames, cine[:1])
    write(Scan(cine), tmp_path / "b.dcm")
    (tmp_path / "b.dcm").rename(tmp_path / "1.2.840.7")
    (tmp_path / "notes.txt").write_text("not a scan")
    assert [path.name for path in scans_in(tmp_path)] == ["1.2.840.7", "a.dcm"]
    np.testing.assert_array_equal(read(restored(tmp_path / "1.2.840.7")).frames, blur(cine))


def test_nothing_is_overwritten_unasked_and_a_source_never(tmp_path, cine):
    write(Scan(cine), path := tmp_path / "a.tif")
    (tmp_path / "link.tif").symlink_to(path)
    with pytest.raises(FileError, match="already exists"):
        write(Scan(cine // 2), path)
    with pytest.raises(FileError, match="is an input"):
        write(blur(read(path)), tmp_path / "link.tif", overwrite=True)
    np.testing.assert_array_equal(read(path).frames, cine)


@pytest.mark.parametrize(
    ("name", "cause"), [("a.png", "one frame"), ("a.mp4", "float64"), ("a.x", ".tif")]
)
def test_a_format_that_would_lose_data_is_refused(tmp_path, cine, name, cause):
    with pytest.raises(FileError, match=cause):
        write(Scan(cine / 2), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_gets_its_command(tmp_path, cine, monkeypatch):
    write(Scan(cine), tmp_path / "a.nii")
    monkeypatch.delitem(sys.modules, "unspeckle.io.nifti")
    monkeypatch.setitem(sys.modules, "nibabel", None)
    with pytest.raises(MissingExtraError, match=r'a\.nii.*pip install "\.\[formats\]"'):
        read(tmp_path / "a.nii")


def claiming(suffix, path, side):
    """A tiny file whose header says that its frame is ``side`` pixels each way."""
    if suffix == ".npy":
        with path.open("wb") as file:
            header = {"descr": "u1", "fortran_order": False, "shape": (side, side)}
            np.lib.format.write_array_header_1_0(file, header)
    elif suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("a", (side, side), "f8", chunks=True)
    else:
        write(Scan(np.zeros((1, 77, 77), np.uint8)), path)
        content = path.read_bytes()
        if suffix == ".png":
            chunk = b"IHDR" + struct.pack(">2I", side, side) + content[24:29]
            content = content[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + content[33:]
        old, new = (
            (b"77", b"%d" % side)
            if suffix in (".mha", ".nrrd")
            else (b"M\0", struct.pack("<H", side))
        )
        path.write_bytes(content.replace(old, new))


@pytest.mark.parametrize("side", [9000, 30000])
@pytest.mark.parametrize("suffix", [".npy", ".h5", ".png", ".tif", ".gif", ".nii", ".mha", ".nrrd"])
def test_headers_past_the_limit_are_refused(tmp_path, suffix, side):
    claiming(suffix, tmp_path / f"a{suffix}", side)
    with pytest.raises(FileError, match="over the limit"):
        read(tmp_path / f"a{suffix}")


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_sixteen_bit_png_with_colour_and_alpha(tmp_path, cine, channels):
    pixels = np.dstack([cine[0] * np.uint16(251)] * channels)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    target = restored(tmp_path / "a.png")
    clean = imagecodecs.png_decode(target.read_bytes())
    np.testing.assert_array_equal(clean[..., 0], blur(pixels[..., 0]))
    assert np.array_equal(clean[..., -1], pixels[..., -1]) == (channels != 3)
    assert "method=gaussian" in Image.open(target).info["Software"]


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "TZYX", "unit": "um", "spacing": 3, "finterval": 2}},
        {"imagej": True, "truncate": True, "byteorder": ">", "metadata": {"axes": "ZCYX"}},
        {"ome": True, "metadata": {"axes": "TZYX", "PhysicalSizeX": 2, "PhysicalSizeY": 3}},
        {"bigtiff": True, "compression": "zlib", "tile": (16, 16), "photometric": "minisblack"},
        {"photometric": "miniswhite"},
    ],
)
def test_each_kind_of_tiff_comes_back_as_that_kind(tmp_path, cine, options):
    stack = cine.reshape(3, 2, 20, 28) * np.uint16(257)
    tifffile.imwrite(tmp_path / "a.tif", stack, resolution=(0.5, 0.25), **options)
    target = restored(tmp_path / "a.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as old, tifffile.TiffFile(target) as new:
        for name in ("is_ome", "is_bigtiff", "byteorder", "imagej_metadata"):
            assert getattr(new, name) == getattr(old, name)
        assert new.series[0].axes == old.series[0].axes
        np.testing.assert_allclose(new.asarray() / 257, blur(cine).reshape(stack.shape), atol=0.51)
    assert read(target).spacing == read(tmp_path / "a.tif").spacing


def test_imagej_keeps_a_unit_for_each_axis_and_its_calibration(tmp_path, cine):
    stated = {"unit": "mm", "yunit": "um", "zunit": "cm", "spacing": 2, "finterval": 40}
    stated |= {"tunit": "ms", "xorigin": 3, "cf": 0, "c0": -5, "c1": 2, "vunit": "dB"}
    tifffile.imwrite(
        tmp_path / "a.tif", cine, imagej=True, resolution=(10, 1), metadata=stated | {"axes": "TYX"}
    )
    target = restored(tmp_path / "a.tif")
    with tifffile.TiffFile(target) as file:
        assert stated.items() <= file.imagej_metadata.items()
    scan = read(target)
    assert (*scan.spacing, scan.slice_spacing, scan.frame_rate) == pytest.approx(
        (1e-6, 1e-4, 2e-2, 25)
    )


def test_tiff_pages_written_one_at_a_time(tmp_path, cine):
    for frame in cine:
        tifffile.imwrite(tmp_path / "a.tif", frame, append=True, compression="lzw")
    np.testing.assert_array_equal(tifffile.imread(restored(tmp_path / "a.tif")), blur(cine))
    tifffile.imwrite(tmp_path / "a.tif", cine[0, :9], append=True)
    with pytest.raises(FileError, match="differ in size"):
        read(tmp_path / "a.tif")


def test_three_frames_stored_as_colour_planes_are_frames(tmp_path, cine):
    planar = {"photometric": "rgb", "planarconfig": "separate"}
    tifffile.imwrite(tmp_path / "a.tif", cine[:3], **planar)
    np.testing.assert_array_equal(tifffile.imread(restored(tmp_path / "a.tif")), blur(cine[:3]))
    tifffile.imwrite(tmp_path / "b.tif", cine[[0, 0, 0]], **planar)
    assert read(tmp_path / "b.tif").frames.shape == (1, 20, 28, 3)


def test_gif_keeps_repeated_frames_and_their_times(tmp_path, cine):
    write(Scan(cine[[0, 0, 0, 1]], frame_rate=12), tmp_path / "a.gif")
    with Image.open(restored(tmp_path / "a.gif")) as clean:
        times = [clean.seek(n) or clean.info["duration"] for n in range(clean.n_frames)]
    assert times == [80, 90, 80, 80]


def test_a_video_whose_tags_are_not_utf8(tmp_path, cine):
    path = tmp_path / "a.avi"
    write(Scan(cine), path)
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Müll".encode("latin-1")))
    np.testing.assert_array_equal(read(path).frames, cine)


def test_mp4_keeps_uneven_times_sound_and_levels(tmp_path):
    levels, ticks = [0, 60, 128, 200, 255], [0, 30, 70, 200, 230]
    with av.open(tmp_path / "a.mp4", "w") as movie:
        video = movie.add_stream("libx264", 30, {"crf": "0"}, width=33, height=21)
        video.codec_context.pix_fmt, video.codec_context.time_base = "yuv444p", Fraction(1, 1000)
        audio = movie.add_stream("aac", 8000, layout="mono")
        for level, tick in zip(levels, ticks, strict=True):
            frame = av.VideoFrame.from_ndarray(np.full((21, 33, 3), level, np.uint8))
            frame.pts, frame.time_base = tick, Fraction(1, 1000)
            movie.mux(video.encode(frame))
        sound = av.AudioFrame.from_ndarray(
            np.sin(np.arange(2048, dtype="f4"))[None], "fltp", "mono"
        )
        sound.sample_rate = 8000
        movie.mux([*video.encode(), *audio.encode(sound), *audio.encode()])

    def sound_of(path):
        with av.open(path) as movie:
            return [bytes(packet) for packet in movie.demux(audio=0)]

    target = restored(tmp_path / "a.mp4")
    assert sound_of(target) == sound_of(tmp_path / "a.mp4")
    with av.open(target) as movie:
        assert [1e3 * frame.time for frame in movie.decode(video=0)] == pytest.approx(ticks, abs=1)
    np.testing.assert_allclose(read(target).frames.mean(axis=(1, 2, 3)), levels, atol=1.5)


def test_nifti_keeps_its_geometry_and_scaling(tmp_path, cine):
    affine = np.array([[0, -0.2, 0, 5], [0.1, 0, 0, 6], [0, 0, 0.5, 7], [0, 0, 0, 1]])
    image = nibabel.Nifti2Image(cine.T, affine)
    image.header.set_slope_inter(2, -100)
    image.to_filename(tmp_path / "a.nii.gz")
    clean = nibabel.load(restored(tmp_path / "a.nii.gz"))
    np.testing.assert_array_equal(clean.affine, affine)
    np.testing.assert_array_equal(clean.get_fdata(), 2.0 * blur(cine).T - 100)
    assert read(tmp_path / "a.nii.gz").spacing == pytest.approx((2e-4, 1e-4))


def test_nrrd_keeps_its_fields(tmp_path, cine):
    header = {"space": "LPS", "space directions": np.diag([0.1, 0.2, 0.5]), "Pose0": "1 0 0 4"}
    nrrd.write(str(tmp_path / "a.nhdr"), cine.T, header | {"space origin": [1, 2, 3]})
    write(blur(read(tmp_path / "a.nhdr")), tmp_path / "b.nrrd")
    pixels, new = nrrd.read(str(tmp_path / "b.nrrd"))
    np.testing.assert_array_equal(pixels, blur(cine).T)
    assert (new["Pose0"], new["space origin"].tolist()) == ("1 0 0 4", [1, 2, 3])
    assert read(tmp_path / "b.nrrd").spacing == pytest.approx((2e-4, 1e-4))


def test_metaimage_with_its_pixels_in_a_second_file(tmp_path, cine):
    (tmp_path / "in").mkdir()
    lines = ["NDims = 2", "TransformMatrix = 0 1 1 0", "ElementSpacing = 0.3 0.15"]
    lines += ["DimSize = 28 20", "ElementByteOrderMSB = True", "ElementType = MET_USHORT"]
    pixels = (cine[:1] * np.uint16(257)).astype(">u2")
    for name in ("a.raw", "../a.raw"):
        (tmp_path / "in" / name).write_bytes(pixels.tobytes())
    (header := tmp_path / "in/a.mhd").write_text("\r\n".join([*lines, "ElementDataFile = a.raw"]))
    write(blur(read(header)), tmp_path / "b.mha")
    np.testing.assert_array_equal(read(tmp_path / "b.mha").frames, blur(pixels))
    assert (tmp_path / "b.mha").read_bytes().startswith("\n".join(lines[:4]).encode())
    header.write_text("\n".join([*lines, "ElementDataFile = ../a.raw"]))
    with pytest.raises(FileError, match="outside its folder"):
        read(header)


def test_old_matlab_keeps_its_other_variables(tmp_path, cine):
    volume = cine.transpose(1, 2, 0)
    fields = {"scan": {"data": volume, "fs": 20.0, "name": "é"}, "mask": volume > 99, "b": volume}
    matlab.savemat(tmp_path / "a.mat", fields)
    with pytest.raises(FileError, match=r"--variable.*b, scan/data"):
        read(tmp_path / "a.mat")
    target = restored(tmp_path / "a.mat", variable="scan/data")
    clean = matlab.loadmat(target, simplify_cells=True)
    np.testing.assert_array_equal(clean["scan"]["data"], blur(cine).transpose(1, 2, 0))
    np.testing.assert_array_equal(clean["b"], volume)
    assert (clean["scan"]["fs"], clean["scan"]["name"]) == (20, "é")
    assert ("mask", volume.shape, "logical") in matlab.whosmat(target)


def test_new_matlab_is_restored_in_place(tmp_path, cine):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["volume"], file["fs"] = cine.transpose(0, 2, 1), [[20.0]]
        file["volume"].attrs["MATLAB_class"] = "uint8"
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    target = restored(tmp_path / "a.mat")
    assert target.read_bytes().startswith(b"MATLAB 7.3")
    with h5py.File(target) as file:
        np.testing.assert_array_equal(file["volume"], blur(cine).transpose(0, 2, 1))
        assert (file["fs"][0, 0], file["volume"].attrs["MATLAB_class"]) == (20, "uint8")


def test_hdf5_stored_in_another_file_leaves_that_file_alone(tmp_path, cine):
    (outside := tmp_path / "pixels").write_bytes(cine.tobytes())
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", cine.shape, "u1", external=[(outside, 0, cine.size)])
    np.testing.assert_array_equal(read(restored(tmp_path / "a.h5")).frames, blur(cine))
    assert outside.read_bytes() == cine.tobytes()


def test_npz_with_named_axes_keeps_a_pickle_without_loading_it(tmp_path, cine):
    np.savez(tmp_path / "a.npz", cine=cine.T, notes=np.array([{"gain": 3}]))
    clean = np.load(restored(tmp_path / "a.npz", axes=["lateral", "depth", "frames"]), None, True)
    np.testing.assert_array_equal(clean["cine"], blur(cine).T)
    assert clean["notes"][0] == {"gain": 3}
    np.save(tmp_path / "b.npy", np.full((9, 9), None))
    with pytest.raises(FileError, match="object"):
        read(tmp_path / "b.npy")


def test_npy_in_fortran_order(tmp_path, cine):
    np.save(tmp_path / "a.npy", np.asfortranarray(cine))
    np.testing.assert_array_equal(np.load(restored(tmp_path / "a.npy")), blur(cine))


def test_raw_binary_keeps_its_header_and_order(tmp_path, cine):
    def content(frames):
        return b"BM\0\0\0\0\0\0\0\0" + frames.transpose(0, 2, 1).astype(">u2").tobytes()

    (path := tmp_path / "a.raw").write_bytes(content(cine))
    layout = {"dtype": ">u2", "offset": 10, "axes": ["frames", "lateral", "depth"]}
    target = restored(path, shape=[-1, 28, 20], **layout)
    assert target.read_bytes() == content(blur(cine.astype("u2")))
    with pytest.raises(FileError, match="6,720 bytes of pixels do not make shape 5,28,20"):
        read(path, shape=[5, 28, 20], **layout)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("oct/imagej_2page_uint16be.tif", (2, 512, 1000)),
        ("sequences/BoneUltrasound_L14.igs.mha", (21, 616, 820)),
        ("handheld/clarius-ocular-short.mp4", (50, 960, 1280, 3)),
    ],
)
def test_real_files(real_data, name, shape):
    frames = stream(real_data / "evaluation/formats" / name).frames
    assert frames.shape == shape and next(iter(frames)).std() > 5
