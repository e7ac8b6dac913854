"""DICOM in, and derived DICOM out."""

import io
import re
import shutil
import subprocess
from importlib.resources import files

import imagecodecs
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from unspeckle import FileError, Scan, read, restore, stream, write

SAMPLES = files("pydicom") / "data/test_files"
ULTRASOUND = ["ExplVR_BigEnd", *(f"examples_{n}" for n in ("palette", "ybr_color", "jpeg2k"))]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def item(**tags):
    result = Dataset()
    result.update(tags)
    return result


def dicom(frames, photometric="MONOCHROME2", bits=None, **tags):
    dataset = item(
        SOPClassUID=uid.UltrasoundMultiFrameImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        StudyInstanceUID="1.2.3",
        SeriesInstanceUID="1.2.3.4",
        Modality="US",
        PatientName="Doe^Jane",
        ImageType=["ORIGINAL", "PRIMARY"],
    )
    dataset.file_meta = FileMetaDataset()
    dataset.set_pixel_data(frames, photometric, bits or 8 * frames.itemsize)
    dataset.update(tags)
    return dataset


def saved(dataset, path, syntax=None, pieces=None):
    if syntax:
        dataset.file_meta.TransferSyntaxUID = syntax
    if pieces:
        dataset.add_new("PixelData", "OB", encapsulate([bytes(piece) for piece in pieces]))
    dataset.save_as(path, enforce_file_format=True)
    return path


def restored(source, target, **settings):
    write(restore(stream(source), method="gaussian", **settings), target)
    return pydicom.dcmread(target)


def region(kind, top, bottom, data=1):
    return item(
        RegionSpatialFormat=kind,
        RegionDataType=data,
        RegionLocationMinX0=0,
        RegionLocationMaxX1=47,
        RegionLocationMinY0=top,
        RegionLocationMaxY1=bottom,
        PhysicalUnitsXDirection=3 if kind == 1 else 4,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaX=0.02,
        PhysicalDeltaY=0.01,
    )


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def faults(path):
    report = subprocess.run([tool("dciodvfy"), path], capture_output=True, errors="replace")
    # A source's bad UID is the same fault wherever the output refers to it.
    return {
        re.sub(r'(?<=") in \(0x.*', "", line)
        for line in report.stderr.splitlines()
        if "Error" in line
    }


@pytest.fixture
def cine(rng):
    return rng.integers(40, 200, size=(3, 40, 48), dtype=np.uint8)


@pytest.mark.parametrize("name", ULTRASOUND)
def test_real_files_become_derived_objects(tmp_path, name):
    source, target = str(SAMPLES / f"{name}.dcm"), tmp_path / "out.dcm"
    old, new = pydicom.dcmread(source), restored(source, target)
    expected = restore(read(source), method="gaussian").frames
    np.testing.assert_array_equal(new.pixel_array.reshape(expected.shape), expected)
    assert new.PhotometricInterpretation == "RGB" and "RedPaletteColorLookupTableData" not in new
    assert new.ImageType[:2] == ["DERIVED", "SECONDARY"]
    assert new.SOPInstanceUID == new.file_meta.MediaStorageSOPInstanceUID != old.SOPInstanceUID
    assert new.SeriesInstanceUID != old.SeriesInstanceUID
    assert new.SourceImageSequence[0].ReferencedSOPInstanceUID == old.SOPInstanceUID
    assert "method=gaussian" in new.DerivationDescription
    for keyword in ("StudyInstanceUID", "PatientName", "SequenceOfUltrasoundRegions", "FrameTime"):
        assert new.get(keyword) == old.get(keyword)
    assert new.get("LossyImageCompression") == old.get("LossyImageCompression")

    assert faults(target) <= faults(source)
    subprocess.run([tool("dcmj2pnm"), target, tmp_path / "out.ppm"], check=True)
    np.testing.assert_array_equal(Image.open(tmp_path / "out.ppm"), expected[0])


@pytest.mark.parametrize("name", ["examples_ybr_color", "SC_ybr_full_422_uncompressed"])
def test_ybr_is_converted_once(name):
    path = str(SAMPLES / f"{name}.dcm")
    theirs = pydicom.pixels.pixel_array(path, index=0)
    np.testing.assert_allclose(read(path).frames[0], theirs, atol=3)


@pytest.mark.parametrize(
    "name", ["RLE", "bigendian", "implicit", "jp2klossless", "jpeg_ls_lossless"]
)
def test_signed_pixels_in_each_syntax(name):
    expected = pydicom.dcmread(str(SAMPLES / "MR_small.dcm")).pixel_array
    np.testing.assert_array_equal(read(str(SAMPLES / f"MR_small_{name}.dcm")).frames[0], expected)


@pytest.mark.parametrize(
    ("syntax", "encode", "error"),
    [
        (uid.JPEGLosslessSV1, lambda f: imagecodecs.jpeg8_encode(f, lossless=True), 0),
        (uid.JPEGExtended12Bit, lambda f: imagecodecs.jpeg8_encode(f, 100, bitspersample=12), 2),
        (uid.HTJ2KLossless, lambda f: imagecodecs.htj2k_encode(f, reversible=True), 0),
        (uid.DeflatedExplicitVRLittleEndian, None, 0),
    ],
)
def test_twelve_bit_cines_in_each_syntax(tmp_path, cine, syntax, encode, error):
    frames = cine * np.uint16(16)
    pieces = encode and [encode(frame) for frame in frames]
    source = saved(dicom(frames, bits=12), tmp_path / "a", syntax, pieces)
    np.testing.assert_allclose(read(source).frames, frames, atol=error)
    new = restored(source, tmp_path / "b")
    assert (new.BitsStored, new.get("LossyImageCompression")) == (12, "01" if error else None)


def test_jpeg_that_is_labelled_rgb_but_holds_ybr(tmp_path):
    """As hand-held scanners write it, with the instance UID in the file's preface alone."""
    pixels = np.full((2, 16, 16, 3), (200, 120, 40), np.uint8)
    pieces = [imagecodecs.jpeg8_encode(frame, 95) for frame in pixels]
    dataset = pydicom.dcmread(
        saved(dicom(pixels, "RGB"), tmp_path / "a", uid.JPEGBaseline8Bit, pieces)
    )
    instance = dataset.SOPInstanceUID
    del dataset.SOPInstanceUID
    dataset.save_as(tmp_path / "a")
    np.testing.assert_allclose(next(stream(tmp_path / "a").frames.at([1])), pixels[1], atol=2)
    new = restored(tmp_path / "a", tmp_path / "b")
    np.testing.assert_allclose(new.pixel_array, pixels, atol=2)
    assert new.SourceImageSequence[0].ReferencedSOPInstanceUID == instance


@pytest.mark.parametrize("padding", [0, 200])
def test_every_frame_of_a_jpeg_cine_without_jfif_markers_is_converted(tmp_path, padding):
    pixels = np.full((4, 16, 16, 3), (200, 120, 40), np.uint8)
    piece = bytes(imagecodecs.jpeg8_encode(pixels[0], 95))
    pieces = [piece[:2] + piece[20:] + bytes(padding)] * 4
    assert b"JFIF" not in pieces[0]
    dataset = dicom(pixels, "RGB", PhotometricInterpretation="YBR_FULL_422")
    frames = stream(saved(dataset, tmp_path / "a", uid.JPEGBaseline8Bit, pieces)).frames
    np.testing.assert_allclose(frames.load(), pixels, atol=2)
    np.testing.assert_allclose(list(frames.at([1, 3])), pixels[:2], atol=2)


def test_lossless_rgb_with_a_jfif_marker_is_not_converted(tmp_path):
    pixels = np.full((3, 16, 16, 3), (200, 120, 40), np.uint8)
    marker = bytes(imagecodecs.jpeg8_encode(pixels[0]))[:20]
    piece = imagecodecs.jpeg8_encode(
        pixels[0], lossless=True, colorspace="RGB", outcolorspace="RGB"
    )
    pieces = [marker + bytes(piece)[2:]] * 3
    source = saved(dicom(pixels, "RGB"), tmp_path / "a", uid.JPEGLosslessSV1, pieces)
    np.testing.assert_array_equal(read(source).frames, pixels)


def test_a_decompressed_picture_that_is_still_labelled_subsampled_is_refused(tmp_path):
    pixels = np.full((16, 16, 3), (200, 120, 40), np.uint8)
    dataset = dicom(pixels, "RGB", PhotometricInterpretation="YBR_FULL_422")
    with pytest.raises(FileError, match="not subsampled"):
        read(saved(dataset, tmp_path / "a"))


@pytest.mark.parametrize(
    ("syntax", "codec", "container", "method"),
    [
        (uid.MPEG4HP41, "libx264", "mp4", "ISO_14496_10"),
        (uid.MPEG2MPML, "mpeg2video", "mpegts", "ISO_13818_2"),
    ],
)
def test_video_coded_cines(tmp_path, syntax, codec, container, method):
    av = pytest.importorskip("av")
    frames = np.arange(40, 200, 20, np.uint8)[:, None, None, None] + np.zeros((48, 64, 3), np.uint8)
    with av.open(content := io.BytesIO(), "w", container) as movie:
        video = movie.add_stream(codec, 25, width=64, height=48)
        for frame in [*map(av.VideoFrame.from_ndarray, frames), None]:
            movie.mux(video.encode(frame))
    dataset = dicom(frames, "RGB", PhotometricInterpretation="YBR_PARTIAL_420", FrameTime=40)
    new = restored(saved(dataset, tmp_path / "a", syntax, [content.getvalue()]), tmp_path / "b")
    np.testing.assert_allclose(new.pixel_array, frames, atol=3)
    assert (new.LossyImageCompressionMethod, new.PhotometricInterpretation) == (method, "RGB")


def test_monochrome1_is_restored_as_shown(tmp_path, cine):
    source = saved(dicom(255 - cine, "MONOCHROME1"), tmp_path / "a.dcm")
    new = restored(source, tmp_path / "b.dcm")
    assert new.PhotometricInterpretation == "MONOCHROME1"
    np.testing.assert_array_equal(255 - new.pixel_array, restore(cine, method="gaussian"))


@pytest.mark.parametrize(("index", "entry"), [("u1", "u1"), ("u1", "u2"), ("u2", "u2")])
def test_palettes_are_applied_before_restoring(tmp_path, cine, rng, index, entry):
    order = rng.permutation(256)
    table = (order * (257 if entry == "u2" else 1)).astype(entry)
    dataset = dicom(np.argsort(order)[cine].astype(index), "PALETTE COLOR")
    for colour in ("Red", "Green", "Blue"):
        keyword = f"{colour}PaletteColorLookupTable"
        dataset.add_new(f"{keyword}Descriptor", "US", [256, 0, 8 * table.itemsize])
        dataset.add_new(f"{keyword}Data", "OW", table.tobytes())
    new = restored(saved(dataset, tmp_path / "a.dcm"), tmp_path / "b.dcm")
    np.testing.assert_array_equal(new.pixel_array, restore(cine, method="gaussian"))


def test_only_the_two_dimensional_regions_change(tmp_path, cine):
    regions = [region(1, 0, 29), region(3, 24, 39, data=3), region(1, 0, 3, data=0x0D)]
    source = saved(dicom(cine, SequenceOfUltrasoundRegions=regions), tmp_path / "a.dcm")
    assert read(source).spacing == pytest.approx((1e-4, 2e-4))
    changed = (restored(source, tmp_path / "b.dcm").pixel_array != cine).any(axis=(0, 2))
    assert np.flatnonzero(changed).tolist() == list(range(4, 24))


def test_regions_that_do_not_fit_are_not_used(tmp_path, cine):
    scan = read(saved(dicom(cine, SequenceOfUltrasoundRegions=[region(1, 9, 99)]), tmp_path / "a"))
    assert scan.tissue is None and scan.spacing is None


def test_a_series_stays_one_series_for_each_setting(tmp_path, cine):
    first, second = (saved(dicom(frame), tmp_path / f"IM{n}") for n, frame in enumerate(cine[:2]))
    series = [
        restored(source, tmp_path / f"{n}.dcm", strength=strength).SeriesInstanceUID
        for n, (source, strength) in enumerate([(first, 1), (second, 1), (first, 0.5)])
    ]
    assert series[0] == series[1] != series[2]


def test_private_data_before_and_after_the_pixels_is_kept(tmp_path, cine):
    dataset, blob = dicom(cine[:, :39, :47].copy()), bytes(range(256)) * 400
    for group in (0x0029, 0x7FE1):
        dataset.private_block(group, "vendor", create=True).add_new(1, "OB", blob)
    scan = read(saved(dataset, tmp_path / "a.dcm"))
    (tmp_path / "a.dcm").unlink()
    write(scan, tmp_path / "b.dcm")
    new = pydicom.dcmread(tmp_path / "b.dcm")
    assert new[0x0029_1001].value == new[0x7FE1_1001].value == blob
    np.testing.assert_array_equal(new.pixel_array, scan.frames)


def test_a_private_tag_of_another_type_than_pydicom_expects_is_kept(tmp_path, cine):
    dataset = dicom(cine)
    dataset.private_block(0x0019, "GEMS_ACQU_01", create=True).add_new(2, "OB", b"ab")
    source = saved(dataset, tmp_path / "a", uid.ImplicitVRLittleEndian)
    assert restored(source, tmp_path / "b").get_item(0x0019_1002).value == b"ab"


def test_a_name_in_another_character_set_than_stated_keeps_its_bytes(tmp_path, cine):
    dataset = dicom(cine)
    dataset.SpecificCharacterSet, dataset.PatientName = "ISO_IR 192", "Muller^Jo"
    source, name = saved(dataset, tmp_path / "a.dcm"), "Müller^Jo".encode("latin-1")
    source.write_bytes(source.read_bytes().replace(b"Muller^Jo", name))
    write(read(source), tmp_path / "b.dcm")
    assert name in (tmp_path / "b.dcm").read_bytes()


def test_ophthalmic_tomography_keeps_its_functional_groups(tmp_path, cine):
    measures = item(PixelSpacing=[0.004, 0.012], SliceThickness=0.1, SpacingBetweenSlices=0.1)
    dataset = dicom(
        cine * np.uint16(257),
        SOPClassUID=uid.OphthalmicTomographyImageStorage,
        Modality="OPT",
        SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[measures])],
        PerFrameFunctionalGroupsSequence=[
            item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, n])]) for n in range(3)
        ],
    )
    source = saved(dataset, tmp_path / "a.dcm")
    scan, new = read(source), restored(source, tmp_path / "b.dcm")
    assert scan.modality == "oct"
    assert (*scan.spacing, scan.slice_spacing) == pytest.approx((4e-6, 12e-6, 1e-4))
    assert new.PerFrameFunctionalGroupsSequence == dataset.PerFrameFunctionalGroupsSequence
    (derivation,) = new.SharedFunctionalGroupsSequence[0].DerivationImageSequence
    assert derivation.DerivationCodeSequence[0].CodeValue == "113087"
    assert faults(tmp_path / "b.dcm") <= faults(source)


@pytest.mark.parametrize("rate", [None, 30])
@pytest.mark.parametrize("kind", ["u1", "u2", "rgb"])
def test_other_pixels_become_valid_secondary_captures(tmp_path, cine, kind, rate):
    frames = np.stack([cine, cine, cine // 2], 3) if kind == "rgb" else cine.astype(kind)
    write(Scan(frames, (1e-4, 2e-4), frame_rate=rate), tmp_path / "a.dcm")
    scan = read(tmp_path / "a.dcm")
    np.testing.assert_array_equal(scan.frames, frames)
    assert (*scan.spacing, scan.frame_rate) == pytest.approx((1e-4, 2e-4, rate))
    assert not faults(tmp_path / "a.dcm")


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("count", [2, 4])
def test_a_wrong_frame_count_loses_nothing_silently(tmp_path, cine, count, compressed):
    pieces = [imagecodecs.jpeg8_encode(frame) for frame in cine]
    coding = (uid.JPEGBaseline8Bit, pieces) if compressed else ()
    with pytest.raises(FileError, match="header says"):
        read(saved(dicom(cine, NumberOfFrames=count), tmp_path / "a.dcm", *coding))


@pytest.mark.parametrize("claim", [{"Rows": 60000, "Columns": 60000}, {"NumberOfFrames": 10**9}])
def test_huge_headers_are_refused(tmp_path, cine, claim):
    with pytest.raises(FileError, match="over the limit"):
        read(saved(dicom(cine, **claim), tmp_path / "a.dcm"))


def test_a_frame_that_is_larger_than_the_header_says_is_refused_before_decoding(tmp_path, cine):
    content = bytearray(imagecodecs.jpeg8_encode(cine[0]))
    start = content.index(b"\xff\xc0") + 5
    content[start : start + 4] = b"\xf0\x00\xf0\x00"
    with pytest.raises(FileError, match="damaged"):
        read(saved(dicom(cine[0]), tmp_path / "a.dcm", uid.JPEGBaseline8Bit, [content]))


def test_every_shared_sample_gains_no_fault(tmp_path, real_data):
    formats = real_data / "evaluation/formats"
    for source in [*formats.glob("dicom/[OUc]*.dcm"), *formats.glob("handheld/*.dcm")]:
        restored(source, tmp_path / source.name, strength=0)
        assert faults(tmp_path / source.name) <= faults(source), source.name
