from dataclasses import replace

import h5py
import numpy as np
import pytest
import typer
from PIL import Image
from scipy import io, ndimage, signal
from typer.testing import CliRunner

from unspeckle.beamform import (
    Acquisition,
    b_mode,
    delay_and_sum,
    picture_axes,
    read_acquisition,
    read_channels,
)
from unspeckle.cli.beamform import beamform
from unspeckle.core.errors import FileError, InputError, UnspeckleError
from unspeckle.display.b_mode import envelope
from unspeckle.simulate.channels import simulate_channels

POINTS = np.array([[-3e-3, 12e-3], [0.4e-3, 18e-3], [4e-3, 24e-3]])
PROBE = {"elements": 48, "pitch_mm": 0.3, "centre_mhz": 5, "sampling_mhz": 20}
PLANE = Acquisition(**PROBE, transmit="plane", angles_deg=(-5, 0, 8), time_zero="first-element")
LINEAR = Acquisition(
    **PROBE, transmit="focused", lines=72, focus_mm=18, transmit_elements=16, time_zero="centre"
)
CURVED = replace(LINEAR, radius_mm=20, receive_elements=24, time_zero="first-element")
PHASED = replace(
    LINEAR,
    lines=None,
    angles_deg=tuple(np.linspace(25, -25, 70)),
    pitch_mm=0.15,
    receive_elements=40,
)
PLANE_TOML = """\
version = 1
transmit = "plane"
elements = 48
pitch_mm = 0.3
centre_mhz = 5
sampling_mhz = 20
angles_deg = [-5, 0, 8]
time_zero = "first-element"
"""


@pytest.fixture(scope="module")
def channels():
    return simulate_channels(POINTS, PLANE, samples=760)


def assert_points_in_place(echoes):
    picture = b_mode(echoes, pixel_mm=0.025, range_db=40).frames[0].astype(float)
    depth, lateral = picture_axes(echoes, 0.025)
    elsewhere = np.ones(picture.shape, bool)
    for x, z in POINTS:
        distance = np.hypot(depth[:, None] - z, lateral - x)
        near = picture * (distance < 1.5e-3)
        row, column = ndimage.center_of_mass(near > near.max() - 20)
        assert near.max() > 128
        assert abs(depth[0] + row * 25e-6 - z) < 0.04e-3
        assert abs(lateral[0] + column * 25e-6 - x) < 0.1e-3
        elsewhere &= distance > 3e-3
    assert picture[elsewhere].max() < 128


def test_simulated_echo_arrives_after_its_time_of_flight():
    straight = replace(PLANE, angles_deg=(0,), start_us=5)
    rf = simulate_channels([[2e-3, 15e-3]], straight, samples=500)[0, 0]
    flight = (15e-3 + np.hypot(15e-3, (np.arange(48) - 23.5) * 0.3e-3 - 2e-3)) / 1540
    np.testing.assert_allclose(envelope(rf.T).argmax(axis=0), (flight - 5e-6) * 20e6, atol=1)


@pytest.mark.parametrize(
    ("acquisition", "samples"),
    [
        (Acquisition.from_settings({"preset": "l3-12h", "focus_mm": 18}), 1450),
        (PLANE, 760),
        (replace(PLANE, time_zero="centre", start_us=10, sound_speed=1480), 560),
        (replace(PLANE, sampling_mhz=20 / 3), 260),
        (replace(PLANE, sampling_mhz=4), 160),
        (LINEAR, 760),
        (CURVED, 760),
        (PHASED, 760),
    ],
    ids=["paper", "plane", "late", "band-pass", "third zone", "linear", "curved", "phased"],
)
def test_points_land_where_they_were_put(acquisition, samples):
    bandwidth = min(0.6, acquisition.sampling_mhz / 20)
    rf = simulate_channels(POINTS, acquisition, samples=samples, bandwidth=bandwidth)
    assert_points_in_place(delay_and_sum(rf, acquisition.geometry()))


def test_iq_and_rf_give_the_same_echoes(channels):
    iq = (signal.hilbert(channels) * np.exp(-2j * np.pi * 5.2 / 20 * np.arange(760)))[..., ::2]
    slower = replace(PLANE, sampling_mhz=10, demodulation_mhz=5.2)
    from_rf = delay_and_sum(channels, PLANE.geometry())
    from_iq = delay_and_sum(iq, slower.geometry())
    peak = np.abs(from_rf.iq).max()
    np.testing.assert_allclose(from_iq.iq, from_rf.iq, atol=0.02 * peak)
    np.testing.assert_allclose(envelope(from_rf.rf), np.abs(from_rf.iq), atol=0.01 * peak)


def test_apodisation_trades_width_for_side_lobes():
    straight = replace(PLANE, angles_deg=(0,))
    rf = simulate_channels([[0, 15e-3]], straight, samples=500)
    row = round(2 * 15e-3 / 1540 * 20e6)
    plain, tapered = (
        np.abs(delay_and_sum(rf, straight.geometry(), f_number=2, apodisation=name).iq[0, row])
        for name in ("none", "hann")
    )
    plain, tapered = plain / plain.max(), tapered / tapered.max()
    assert (tapered > 0.5).sum() > (plain > 0.5).sum()
    assert tapered[:32].max() < 0.5 * plain[:32].max()


def test_frames_share_one_grey_scale(channels):
    echoes = delay_and_sum(np.concatenate([channels, channels / 10]), PLANE.geometry())
    scan = b_mode(echoes, pixel_mm=0.1)
    assert scan.frames.max(axis=(1, 2)).tolist() == [255, 170]
    assert scan.spacing == pytest.approx((1e-4, 1e-4))
    deep = b_mode(echoes, pixel_mm=0.1, gain_db_per_cm=15).frames[0]
    assert deep.max(axis=1).argmax() > 200 > scan.frames[0].max(axis=1).argmax()


def save_new_matlab(path, array):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["scan/rf"] = np.rec.fromarrays([array.real.T, array.imag.T], names="real,imag")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def save_hdf5(path, array):
    with h5py.File(path, "w") as file:
        file["scan/rf/real"], file["scan/rf/imag"] = array.real, array.imag


@pytest.mark.parametrize("factor", [1, 1 + 2j])
@pytest.mark.parametrize("variable", [None, "scan/rf"])
@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npy", np.save),
        ("a.mat", lambda path, array: io.savemat(path, {"scan": {"rf": array, "fs": 20}})),
        ("a.mat", save_new_matlab),
        ("a.h5", save_hdf5),
    ],
)
def test_every_container_gives_the_same_data(tmp_path, channels, name, save, variable, factor):
    save(tmp_path / name, channels[0].T * factor)
    read, _ = read_channels(tmp_path / name, replace(PLANE, variable=variable))
    np.testing.assert_array_equal(read, channels * factor)
    assert np.iscomplexobj(read) == (factor != 1)


def test_matching_arrays_stack_in_numeric_order(tmp_path):
    io.savemat(tmp_path / "a.mat", {f"shot{n}": np.full((48, 20), n) for n in (10, 2, 9)})
    stacked = replace(PLANE, variable="shot*", axes=("transmits", "channels", "samples"))
    assert read_channels(tmp_path / "a.mat", stacked)[0][0, :, 0, 0].tolist() == [2, 9, 10]
    with pytest.raises(FileError, match=r"set variable.*shot2, shot9, shot10"):
        read_channels(tmp_path / "a.mat", PLANE)


def save_uff(path, rf, acquisition, focus=18e-3):
    """Write the file on the format's own clock, where time 0 is a wave's passing (0, 0)."""
    uff = pytest.importorskip("pyuff_ustb")
    geometry, waves = acquisition.geometry(), []
    beams = geometry.transmits
    for origin, angle, launch in zip(beams.origins, beams.angles, geometry.launch, strict=True):
        distance, zero, front = np.inf, launch, uff.Wavefront.plane
        if geometry.focused:
            x, z = origin + focus * np.array([np.sin(angle), np.cos(angle)])
            distance, angle, front = np.hypot(x, z), np.arctan2(x, z), uff.Wavefront.spherical
            zero = launch + (focus - distance) / 1540
        source = uff.Point(distance=distance, azimuth=angle, elevation=0.0)
        waves.append(uff.Wave(wavefront=front, source=source, delay=-zero - 1e-6))
    layout = np.zeros((7, acquisition.elements))
    layout[[0, 2]] = geometry.elements.T
    probe = uff.Probe(geometry=layout)
    if acquisition.radius_mm:
        radius = acquisition.radius_mm * 1e-3
        probe = uff.CurvilinearArray(geometry=layout, N=48, pitch=0.3e-3, radius=radius)
    uff.ChannelData(
        sampling_frequency=20e6,
        initial_time=1e-6,
        sound_speed=1540.0,
        modulation_frequency=0.0,
        sequence=waves,
        probe=probe,
        data=rf[0].T,
    ).write(str(path), "channel_data", ignore_missing_compulsory_fields=True)


@pytest.mark.parametrize("acquisition", [PLANE, LINEAR, CURVED, PHASED])
def test_uff_describes_itself(tmp_path, acquisition):
    acquisition = replace(acquisition, receive_elements=None)
    save_uff(tmp_path / "a.uff", simulate_channels(POINTS, acquisition, samples=760), acquisition)
    assert_points_in_place(delay_and_sum(*read_channels(tmp_path / "a.uff")))


def test_diverging_waves_are_refused(tmp_path):
    few = replace(LINEAR, lines=3)
    save_uff(tmp_path / "a.uff", np.ones((1, 3, 48, 20)), few, focus=-5e-3)
    with pytest.raises(FileError, match="diverge"):
        read_channels(tmp_path / "a.uff")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "", "no version"),
        ("version = 1", "version = 2", "version 2"),
        ("pitch_mm", "pitch", "'pitch' is unknown"),
        ("0.3", "0.0003", "pitch_mm must be from"),
        ("= 20", "= 20e6", "sampling_mhz must be from"),
        ("= 20", "= nan", "sampling_mhz must be from"),
        ("-5, 0, 8", "-0.01, 0, 0.01", "radians"),
        ('time_zero = "first-element"', "", "need time_zero"),
        ("elements = 48", 'preset = "l4"', "choose l3-12h"),
        ("elements = 48", "elements = 48\nlines = 9", "remove lines"),
        ("elements = 48", 'elements = 48\naxes = ["samples"]', "axes must"),
        ('"plane"', '"focused"', "focus_mm"),
    ],
)
def test_faulty_acquisition_files_are_explained(tmp_path, old, new, message):
    (tmp_path / "a.toml").write_text(PLANE_TOML.replace(old, new))
    with pytest.raises(FileError, match=rf"a\.toml.*{message}"):
        read_acquisition(tmp_path / "a.toml")


def test_preset_lends_its_probe_to_plane_waves():
    plane = Acquisition.from_settings({"preset": "l3-12h", "transmit": "plane", "angles_deg": [0]})
    assert (plane.channels, plane.pitch_mm, plane.centre_mhz) == (192, 0.2, 8.5)


@pytest.mark.parametrize(
    ("name", "save", "message"),
    [
        ("a.npy", lambda path: np.save(path, np.ones((48, 99, 3))), "48 samples x 99 channels"),
        ("a.npy", lambda path: np.save(path, np.array([{}])), "cannot be read"),
        ("a.npy", lambda path: np.save(path, np.array(["a"])), "not numbers"),
        ("a.mat", lambda path: path.write_bytes(b""), "cannot be read"),
        ("a.h5", lambda path: path.write_bytes(b"text"), "cannot be read"),
        ("a.h5", lambda path: None, "not a file"),
        ("a.uff", lambda path: path.touch(), "describes itself"),
    ],
)
def test_faulty_data_files_are_explained(tmp_path, name, save, message):
    save(tmp_path / name)
    with pytest.raises(FileError, match=f"{name}.*{message}"):
        read_channels(tmp_path / name, PLANE)


def test_unusable_recordings_are_refused(channels):
    for data, acquisition, message in [
        (channels * np.nan, PLANE, "NaN"),
        (channels[0], PLANE, "reorder"),
        (channels, replace(PLANE, sampling_mhz=10), "alias"),
        (channels, replace(PLANE, start_us=-500), "before any echo"),
    ]:
        with pytest.raises(InputError, match=message):
            delay_and_sum(data, acquisition.geometry())


@pytest.fixture
def run(tmp_path, channels, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", channels[0].T)
    (tmp_path / "a.toml").write_text(PLANE_TOML)
    app = typer.Typer()
    app.command()(beamform)
    return lambda flags: CliRunner().invoke(app, f"a.npy {flags}", catch_exceptions=False)


def test_command_writes_a_picture_and_echoes(run, channels):
    run("-a a.toml -o b.png --iq iq.npy --rf rf.npy")
    echoes = delay_and_sum(channels, PLANE.geometry())
    np.testing.assert_array_equal(Image.open("b.png"), b_mode(echoes).frames[0])
    np.testing.assert_array_equal(np.load("iq.npy"), echoes.iq[0])
    np.testing.assert_array_equal(np.load("rf.npy"), echoes.rf[0])
    with pytest.raises(FileError, match="already exists"):
        run("-a a.toml --iq rf.npy")
    run("-a a.toml --iq rf.npy --overwrite")
    assert np.load("rf.npy").dtype == np.complex64


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-a a.toml --iq a.npy --overwrite", "is an input"),
        ("-a a.toml -o a.toml --overwrite", "is an input"),
        ("-a a.toml", "nothing to write"),
        ("-a a.toml --iq b.npy --rf b.npy", "same name"),
        ("-a a.toml --iq b.png", "end its name"),
        ("-a a.toml -o b.png --frame 2", "no frame 2"),
        ("-a a.toml -o b.png --apodisation box", "choose hann, none, tukey"),
        ("--preset l3-12h -o b.png", "64 channels and 96 transmits"),
        ("-o b.png", "give an acquisition file"),
    ],
)
def test_command_refuses_before_writing(run, tmp_path, flags, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UnspeckleError, match=message):
        run(flags)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_real_band_pass_sampled_disc_is_round(real_data):
    disc = Acquisition(
        transmit="plane",
        elements=128,
        pitch_mm=0.298,
        centre_mhz=5,
        sampling_mhz=20 / 3,
        sound_speed=1480,
        start_us=9.95,
        angles_deg=(0,),
        axes=("samples", "channels", "frames"),
    )
    rf, geometry = read_channels(real_data / "evaluation/us-channels/must-disk/PWI_disk.mat", disc)
    picture = b_mode(delay_and_sum(rf[:1], geometry), pixel_mm=0.1).frames[0]
    bright = ndimage.gaussian_filter(picture, 6) > 170
    assert bright.any(axis=0).sum() == pytest.approx(200, abs=15)
    assert bright.any(axis=1).sum() == pytest.approx(200, abs=15)
