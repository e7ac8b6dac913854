"""The figures in docs/deconvolution.md and docs/beamforming.md.

python benchmarks/deconvolve.py DATA

DATA holds evaluation/us-beamformed and evaluation/us-channels.
"""

import argparse
import time
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy import io, ndimage, signal, stats

from unspeckle.beamform import Acquisition, delay_and_sum, read_channels
from unspeckle.deconvolve.joint_sparse import joint_sparse
from unspeckle.display.b_mode import envelope, log_compress
from unspeckle.simulate.channels import simulate_channels

L74_WIRES = [(row, 50) for row in (440, 573, 711, 849, 1001, 1136, 1274, 1410, 1545)]
DUKE_WIRES = [(461, 96), (521, 95), (582, 95), (591, 108)]


def grain(amplitude: np.ndarray) -> float:
    """Depth lag at which the ranks of the picture's neighbouring lines lose half their likeness.

    Ranks make it blind to the grey map, and comparing neighbours makes it blind to white noise.
    """
    ranks = stats.rankdata(log_compress(amplitude)).reshape(amplitude.shape)
    ranks -= ndimage.gaussian_filter(ranks, 20)
    likeness = np.array(
        [np.mean(ranks[lag:, 1:] * ranks[: len(ranks) - lag, :-1]) for lag in range(24)]
    )
    return np.interp(0.5, np.minimum.accumulate(likeness / likeness[0])[::-1], np.arange(24)[::-1])


def wire(amplitude: np.ndarray, row: int, line: int, reach: int = 8) -> tuple[float, ...]:
    """Row, line, and axial and lateral width at -6 dB, of the peak near (row, line), in pixels."""
    patch = amplitude[row - reach : row + reach + 1, line - 2 : line + 3]
    down, across = np.unravel_index(patch.argmax(), patch.shape)
    row, line = row - reach + down, line - 2 + across
    spans = []
    for profile, peak in ((amplitude[:, line], row), (amplitude[row], line)):
        _, _, start, stop = signal.peak_widths(
            profile, [peak], prominence_data=(profile[[peak]].astype(float), *ends(profile))
        )
        spans.append((start[0], stop[0]))
    return (*np.mean(spans, axis=1), *np.diff(spans).ravel())


def ends(profile: np.ndarray) -> np.ndarray:
    return np.array([[0], [len(profile) - 1]], np.intp)


def seconds(run: Callable[[], object]) -> float:
    """The median of three runs."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def real_echoes(folder: Path) -> dict[str, tuple[np.ndarray, list[tuple[int, int]]]]:
    def load(name: str) -> dict:
        return io.loadmat(folder / name, simplify_cells=True)

    packed = (folder / "itk-liver/MouseLiverRF.mha").read_bytes().partition(b"LOCAL\n")[2]
    liver = np.frombuffer(zlib.decompress(packed), "<i4").reshape(4, 128, 1536)[0].T
    carotid = load("lund/carotid.mat")["PostRF"]["Signal"]
    drift_free = signal.sosfiltfilt(signal.butter(4, 0.08, "high", output="sos"), carotid, axis=0)
    return {
        "L7-4 wires, 1 wave": (load("l74-wires/rf_1angle.mat")["Angle_sumout"], L74_WIRES),
        "L7-4 wires, 5 waves": (load("l74-wires/rf_5angles.mat")["CAC_sumout"], L74_WIRES),
        "Duke phantom (IQ)": (load("duke-phantom/phantom.mat")["iq"], DUKE_WIRES),
        "Concordia phantom": (load("concordia-phantom/frame248.mat")["BfData"], []),
        "Mouse liver": (liver, []),
        "Lund carotid, upper half, high-passed": (drift_free[:1600], []),  # the rest is noise
        "Lund carotid, upper half, as stored": (carotid[:1600], []),
        "Lund carotid, whole, high-passed": (drift_free, []),
        "Lund carotid, whole, as stored": (carotid, []),
    }


def deconvolution(folder: Path) -> None:
    print("set | grain | wire axial | wire lateral | wire shift, rows | mean shift, dB")
    for name, (stored, wires) in real_echoes(folder).items():
        echoes = stored.astype(np.complex64 if np.iscomplexobj(stored) else np.float32)
        before, after = envelope(echoes), np.abs(joint_sparse(echoes))
        figures = "- | - | -"
        if wires:
            old, new = (np.mean([wire(a, *at) for at in wires], axis=0) for a in (before, after))
            figures = f"{new[2] / old[2]:.2f} | {new[3] / old[3]:.2f} | {new[0] - old[0]:+.1f}"
        live = echoes.any(axis=1)
        shift = 20 * np.log10(after[live] / before[live]).mean()
        print(f"{name} | {grain(after) / grain(before):.2f} | {figures} | {abs(shift):.2f}")
        if name.startswith("Concordia"):
            frame = echoes[:2048, :96].copy()
    print(f"joint_sparse, 2048 x 96: {seconds(partial(joint_sparse, frame)):.2f} s")


def simulated_points() -> None:
    probe = Acquisition.from_settings({"preset": "l3-12h", "focus_mm": 20})
    geometry = probe.geometry()
    points = np.array([[-10.2, 8], [-5, 14], [0.2, 20], [5.1, 26], [10.3, 32]]) * 1e-3
    channels = simulate_channels(points, probe, samples=2048)
    echoes = delay_and_sum(channels, geometry)
    depths, positions = echoes.depths, echoes.lines.positions
    errors = []
    for x, z in points:
        row, line, _, _ = wire(
            abs(echoes.iq[0]), abs(depths - z).argmin(), abs(positions - x).argmin()
        )
        found = [
            np.interp(at, np.arange(len(a)), a) for at, a in ((row, depths), (line, positions))
        ]
        errors.append(np.abs(np.subtract(found, (z, x))))
    axial, lateral = np.max(errors, axis=0) * 1e3
    print(f"l3-12h, largest position error: {axial:.3f} mm axial, {lateral:.3f} mm lateral")
    elapsed = seconds(partial(delay_and_sum, channels, geometry))
    print(f"delay_and_sum, 96 x 64 x 2048: {elapsed:.2f} s")


def real_wires(folder: Path) -> None:
    probe = Acquisition(
        transmit="plane",
        elements=128,
        pitch_mm=0.298,
        centre_mhz=5,
        sampling_mhz=20,
        angles_deg=tuple(np.linspace(-1.5, 1.5, 7)),
        time_zero="first-element",
    )
    channels, geometry = read_channels(folder / "garcia-phantom/wires.mat", probe)
    echoes = delay_and_sum(channels, geometry)
    steps = 1e3 * np.diff(echoes.depths)[0], 1e3 * np.diff(echoes.lines.positions)[0]
    for near in (587, 1094, 1600, 2112):
        row, _, axial, lateral = wire(abs(echoes.iq[0]), near, 139, reach=20)
        widths = f"{axial * steps[0]:.2f} mm axial, {lateral * steps[1]:.2f} mm lateral"
        print(f"Garcia wire at {row * steps[0]:.1f} mm: {widths}")
    elapsed = seconds(partial(delay_and_sum, channels, geometry))
    print(f"delay_and_sum, 7 x 128 x 2688: {elapsed:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    evaluation = parser.parse_args().data / "evaluation"
    deconvolution(evaluation / "us-beamformed")
    simulated_points()
    real_wires(evaluation / "us-channels")
