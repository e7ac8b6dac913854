import numpy as np
import pytest
from scipy import ndimage
from typer.testing import CliRunner

from unspeckle import FileError, InputError, Scan, metrics, read, write
from unspeckle.averaging import average
from unspeckle.cli import app
from unspeckle.display.scales import as_bytes

SHAPE = DEPTH, WIDTH = (128, 192)
COLUMNS = np.arange(WIDTH)
MOVES = [
    (0 * COLUMNS, 0),
    (9.4 + 0 * COLUMNS, -6.5),
    (-12 + 0.06 * COLUMNS, 11.3),
    (3 + 2 * np.sin(COLUMNS / 40), 2.2),
    (-4.5 - 0.03 * COLUMNS, -14),
]


def retina(depth=0, lateral=0, eye=0):
    """Layers with vessels' shadows, whose pixel (r, c) has moved to (r + depth[c], c + lateral)."""
    rng = np.random.default_rng(eye)
    rows, columns = np.indices(SHAPE, float)
    columns -= lateral
    rows -= np.interp(columns, COLUMNS, depth + 0 * COLUMNS) + 5 * np.sin(columns / 30 + eye)
    knots = np.sort(rng.uniform(35, 95, 10))
    layers = np.interp(rows, knots, [0, *rng.uniform(0.1, 0.6, 8), 0])
    shadows = sum(np.exp(-((columns - at) ** 2) / 18) for at in rng.uniform(0, WIDTH, 7))
    return 0.25 + layers * (1 - 0.6 * shadows.clip(0, 1))


def speckled(clean, rng):
    return as_bytes(clean + np.log10(rng.exponential(size=clean.shape)) / 6)


@pytest.fixture
def frames(rng):
    return np.array([speckled(retina(*move), rng) for move in MOVES])


def run(*arguments):
    return CliRunner().invoke(app, ["average", *map(str, arguments)], catch_exceptions=False).output


def test_shifts_tilts_and_pulses_are_recovered_to_a_fraction_of_a_pixel(frames):
    repeats = average(frames, reference=0).repeats
    for (depth, lateral), repeat in zip(MOVES, repeats, strict=True):
        assert repeat.used
        assert abs(repeat.motion.lateral - lateral) < 0.6
        assert np.abs(repeat.motion.depth - depth).mean() < 0.5


def test_the_average_loses_speckle_and_keeps_edges_and_brightness(frames, rng):
    clean = np.mean([speckled(retina(), rng) for _ in range(200)], axis=0)
    image = average(frames, reference=0).image
    assert image.dtype == np.uint8
    before, after = (metrics.psnr(each, clean, data_range=255) for each in (frames[0], image))
    assert after > before + 6  # five independent frames give 7 dB where all overlap
    assert metrics.edges_kept(image, clean) > 0.95
    for part in (np.s_[:], np.s_[:4], np.s_[-4:], np.s_[:, :4], np.s_[:, -4:]):
        assert abs(image[part].mean() - clean[part].mean()) < 3


def test_blinks_and_other_eyes_are_left_out_even_when_they_come_first(frames, rng):
    blink, half_blink = np.full(SHAPE, 0.25), np.where(COLUMNS < 140, retina(), 0.25)
    bad = [speckled(each, rng) for each in (blink, half_blink, retina(eye=5))]
    result = average(np.array([np.zeros(SHAPE, np.uint8), *bad, *frames]))
    assert [repeat.used for repeat in result.repeats] == [False] * 4 + [True] * 5
    assert np.array_equal(result.image, average(frames, reference=result.reference - 4).image)


@pytest.mark.parametrize("scenes", [(retina(), retina(eye=5)), [np.full(SHAPE, 0.5)] * 3])
def test_frames_with_nothing_in_common_are_refused(scenes, rng):
    with pytest.raises(InputError, match="no frame registers"):
        average(np.array([speckled(scene, rng) for scene in scenes]))


def test_copies_of_one_frame_average_to_it(frames):
    assert np.abs(average(frames[[0, 0]]).image.astype(int) - frames[0]).max() <= 1


def test_empty_pixels_and_padding_do_not_spread(frames):
    holed = frames / np.float32(255)
    holed[1, 5:25, 20:60] = holed[0, 110:116, 90:100] = np.nan
    holed[3, :9] = 0
    image = average(holed, reference=0, min_match=0.5).image
    assert np.isfinite(image).all()
    assert image[:5].mean() == pytest.approx(frames[0, :20].mean() / 255, abs=0.01)


def test_linear_and_colour_frames_register_like_grey_ones(frames):
    grey = average(frames, reference=0).image
    colour = average(np.repeat(frames[..., None], 3, axis=3), reference=0).image
    assert np.array_equal(colour[..., 1], grey)
    linear = average(10 ** (frames / 42.5), reference=0, scale="intensity")
    assert linear.repeats[2].motion.lateral == pytest.approx(MOVES[2][1], abs=0.6)


@pytest.mark.parametrize(
    ("part", "options", "message"),
    [
        (np.s_[:1], {}, "one frame"),
        (np.s_[:, :20], {}, "too small"),
        (np.s_[:], {"reference": 5}, "from 0 to 4"),
        (np.s_[:], {"scale": "rf"}, "choose display"),
    ],
)
def test_bad_input(frames, part, options, message):
    with pytest.raises(InputError, match=message):
        average(frames[part], **options)


def test_the_command_makes_a_training_pair_and_names_what_it_left_out(frames, rng, tmp_path):
    for number, frame in enumerate([*frames[:3], speckled(retina(eye=5), rng)]):
        write(Scan(frame[None]), tmp_path / f"eye/{number}.png")
    said = run(tmp_path / "eye", "-o", tmp_path / "clean.png", "--raw", tmp_path / "noisy.png")
    assert "3.png: match" in said and "3 of 4" in said
    noisy, clean = (read(tmp_path / name).frames[0] for name in ("noisy.png", "clean.png"))
    assert any(np.array_equal(noisy, frame) for frame in frames)
    assert metrics.edges_kept(clean, noisy) > 0.9


def test_the_command_averages_each_place_of_a_volume(frames, rng, tmp_path):
    other = [speckled(retina(depth, eye=5), rng) for depth in (0, 4)]
    write(Scan(np.array([*frames[:2], *other]), spacing=(4e-6, 1e-5)), tmp_path / "volume.tif")
    run(tmp_path / "volume.tif", "--repeats", 2, "--reference", 0, "-o", tmp_path / "mean.tif")
    result = read(tmp_path / "mean.tif")
    assert result.spacing == pytest.approx((4e-6, 1e-5))
    for image, eye in zip(result.frames, (0, 5), strict=True):
        assert (
            np.corrcoef(ndimage.gaussian_filter(image, 1).flat, retina(eye=eye).flat)[0, 1] > 0.95
        )
    with pytest.raises(InputError, match="groups of 3"):
        run(tmp_path / "volume.tif", "--repeats", 3, "-o", tmp_path / "other.tif")


def test_the_command_protects_inputs_and_names_a_frame_of_another_size(frames, tmp_path):
    first, second = tmp_path / "a.png", tmp_path / "b.png"
    write(Scan(frames[:1]), first)
    write(Scan(frames[1:2, 1:]), second)
    with pytest.raises(FileError, match="is an input"):
        run(first, second, "-o", second, "--overwrite")
    with pytest.raises(FileError, match=r"b\.png is 127 x 192"):
        run(first, second, "-o", tmp_path / "mean.png")


def test_real_frames_match_their_own_average_and_no_other_eye(real_data):
    folder = real_data / "evaluation/oct-duke-dev"
    names = ("noisy/01.tif", "clean/01.tif", "noisy/02.tif")
    result = average(np.concatenate([read(folder / name).frames for name in names]), reference=0)
    assert [repeat.used for repeat in result.repeats] == [True, True, False]
    assert np.abs(result.repeats[1].motion.depth).mean() < 1
