import numpy as np
import pytest
from scipy import fft, io, ndimage, signal

from unspeckle.deconvolve.joint_sparse import joint_sparse
from unspeckle.deconvolve.pulse import analytic, estimate_pulse
from unspeckle.deconvolve.solver import recover
from unspeckle.display.b_mode import envelope

WIRES = [(100, 8), (250, 24), (600, 10), (700, 22)]
TIME = np.arange(-80, 81)


def gaussian_pulse(frequency, deviation):
    return np.exp(-0.5 * (TIME / deviation) ** 2 + 2j * np.pi * frequency * TIME)


def ringing_pulse():
    pulse = signal.hilbert(signal.lfilter(*signal.butter(3, [0.28, 0.52], "band"), TIME == 0))
    return np.roll(pulse, 80 - np.abs(pulse).argmax())


def phantom(rng):
    """Speckle with four wires and a cyst 20 dB darker."""
    tissue = rng.normal(size=(768, 32))
    tissue[380:520] *= 0.1
    for wire in WIRES:
        tissue[wire] = 80
    return ndimage.gaussian_filter1d(tissue, 0.8, axis=1)


def scanned(tissue, pulse):
    return signal.fftconvolve(tissue, pulse[:, None], "same", axes=0).astype(np.complex64)


def decibels(echoes):
    return 20 * np.log10(envelope(echoes))


def wire_profiles(echoes, wires=WIRES):
    """(wires, 481) dB below the peak, at 20 points a row from 12 rows above each wire."""
    lines = [envelope(echoes)[row - 12 : row + 13, column] for row, column in wires]
    fine = np.array([np.interp(np.arange(481) / 20, np.arange(25), line) for line in lines])
    return 20 * np.log10(fine / fine.max(axis=1, keepdims=True))


def width(echoes, wires=WIRES):
    return (wire_profiles(echoes, wires) > -6).sum()


@pytest.mark.parametrize(
    ("pulse", "is_rf"),
    [
        (gaussian_pulse(0.2, 3.5), True),
        (gaussian_pulse(0.08, 8), True),
        (ringing_pulse(), True),
        (gaussian_pulse(0, 3), False),
        (gaussian_pulse(-0.48, 3), False),
    ],
)
def test_wires_narrow_in_place_at_the_same_brightness(rng, pulse, is_rf):
    echoes = scanned(phantom(rng), pulse)
    echoes = echoes.real.copy() if is_rf else echoes
    echoes += 0.01 * rng.normal(size=echoes.shape)
    original = echoes.copy()
    sharp = joint_sparse(echoes)
    np.testing.assert_array_equal(echoes, original)
    assert width(sharp) < 0.7 * width(echoes)
    assert abs(wire_profiles(sharp).argmax(axis=1).mean() - 240) <= 20
    change = decibels(sharp) - decibels(echoes)
    assert abs(change.mean()) < 0.01
    assert abs(change[410:490].mean()) < 1.5


@pytest.mark.parametrize("pulse", [gaussian_pulse(0.2, 3.5), ringing_pulse()])
def test_speckle_moves_towards_what_a_shorter_pulse_would_show(rng, pulse):
    tissue = phantom(rng)
    rf = scanned(tissue, pulse).real
    truth = decibels(scanned(tissue, gaussian_pulse(0.2, 1.6)))[270:370].ravel()
    before, after = (
        np.corrcoef(decibels(echoes)[270:370].ravel(), truth)[0, 1]
        for echoes in (rf, joint_sparse(rf))
    )
    assert after > before + 0.05


def test_two_wires_inside_one_pulse_are_told_apart(rng):
    tissue = phantom(rng)
    tissue[[300, 306], 14:18] = 60
    rf = scanned(tissue, gaussian_pulse(1 / 6, 3.5)).real  # in phase, the hardest case
    before, after = (decibels(echoes)[300:307, 16] for echoes in (rf, joint_sparse(rf)))
    assert before.min() == min(before[[0, -1]])
    assert after.min() < min(after[[0, -1]]) - 1


def test_pulse_is_found_blindly(rng):
    pulse = gaussian_pulse(0.17, 4)
    rf = scanned(rng.normal(size=(512, 64)), pulse).real
    found, _ = estimate_pulse(analytic(rf), 512, one_sided=True)
    gain = np.abs(fft.fft(pulse, 512))
    np.testing.assert_allclose(found, gain / gain.max(), atol=0.08)


def test_solver_reaches_a_minimum(rng):
    echoes = rng.normal(size=(16, 5, 2)).astype(np.float32).view(np.complex64)[..., 0]
    pulse = fft.fft([0.6, 0.3, 0.1], 16)

    def cost(x):
        misfit = fft.ifft(fft.fft(x, axis=0) * pulse[:, None], axis=0) - echoes
        return 0.5 * np.sum(abs(misfit) ** 2) + 0.05 * (abs(x).sum() + 0.5 * abs(np.diff(x)).sum())

    best = recover(echoes, pulse, np.full((16, 5), 0.05, np.float32), lateral=0.5, steps=1500)
    nudges = 0.01 * np.eye(80).reshape(80, 16, 5)
    assert all(cost(best + n * turn) > cost(best) for n in nudges for turn in (1, -1, 1j, -1j))


def test_gain_and_line_phases_change_nothing(rng):
    iq = scanned(phantom(rng), gaussian_pulse(0, 3))
    expected = np.abs(joint_sparse(iq))
    for gain in (1e-20, 1e20):
        turned = (iq * gain * np.exp(2j * np.pi * rng.random(32))).astype(np.complex64)
        np.testing.assert_allclose(np.abs(joint_sparse(turned)) / gain, expected, atol=0.02)


def test_offset_and_drift_in_rf_are_ignored(rng):
    rf = scanned(phantom(rng), gaussian_pulse(0.2, 3.5)).real
    drifting = rf + (128 + 10 * np.sin(np.arange(768) / 60, dtype=np.float32))[:, None]
    assert width(joint_sparse(drifting)) < 0.7 * width(rf)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 2), (15, 3), (16, 1), (37, 5), (900, 2)])
@pytest.mark.parametrize("kind", ["noise", "zero", "constant", "gap", "spike", "tone"])
def test_any_frame_gives_finite_echoes(rng, dtype, shape, kind):
    rows = np.arange(shape[0])[:, None] + np.zeros(shape)
    frame = {
        "noise": rng.normal(size=shape),
        "zero": 0 * rows,
        "constant": 7 + 0 * rows,
        "gap": rng.normal(size=shape) * (rows < shape[0] / 4),
        "spike": rows == 0,
        "tone": np.cos(rows) if dtype is np.float32 else np.exp(0.3j * rows),
    }[kind].astype(dtype)
    if dtype is np.complex64:
        frame *= 1 + 1j
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        sharp = joint_sparse(frame)
    assert (sharp.shape, sharp.dtype) == (shape, np.complex64)
    assert np.abs(sharp).max() <= 10 * np.abs(frame).max()
    assert not sharp[~frame.any(axis=1)].any()


def test_real_wires_narrow(real_data):
    path = real_data / "evaluation/us-beamformed/l74-wires/rf_5angles.mat"
    rf = io.loadmat(path)["CAC_sumout"].astype(np.float32)
    wires = [(row, 50) for row in (573, 711, 849, 1001, 1136, 1274)]
    assert width(joint_sparse(rf), wires) < 0.75 * width(rf, wires)
