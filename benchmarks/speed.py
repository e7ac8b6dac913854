"""The tables of docs/performance.md. Run it on an otherwise idle machine.

    python benchmarks/speed.py [--only PART ...]

Rivals take turns within one run, and every figure is a median.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scoring import Table, show

import unspeckle
from unspeckle.beamform import Acquisition, delay_and_sum
from unspeckle.display.scales import as_bytes
from unspeckle.models.session import load, open_session
from unspeckle.pipeline.methods import METHODS, network_file
from unspeckle.simulate import Scanner, Tissue, simulate
from unspeckle.simulate.channels import simulate_channels
from unspeckle.workflows.export import export

# Small, typical, and ten times the pixels.
SIDES = (160, 512, 1620)
PLANE_WAVES = {
    "preset": "l3-12h",
    "transmit": "plane",
    "angles_deg": [-4, -2, 0, 2, 4],
    "time_zero": "centre",
}


@cache
def frame(side: int) -> np.ndarray:
    rng = np.random.default_rng([3000, side])
    return as_bytes(simulate(rng, shape=(side, side), scanner=Scanner(noise_db=5)).noisy)


def seconds(run: Callable[[], object], budget: float = 0.5) -> float:
    """The first call loads and compiles, and counts only if one call outlasts the budget."""
    time.sleep(0.1)  # lets another library's threads stop spinning
    times: list[float] = []
    while sum(times) < budget or (len(times) < 3 and times[-1] < 3):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:] or times))


def command(*arguments: object) -> None:
    line = [sys.executable, "-m", "unspeckle", *map(str, arguments)]
    subprocess.run(line, check=True, capture_output=True)


def bare_seconds(side: int) -> float:
    """The network alone, from floats to floats, for long enough that a burst does not count."""
    model = load(network_file("fast"))
    shown = frame(side)[None] / np.float32(255)
    return seconds(partial(model.run, shown, "despeckle", None), 3)


def eager(recipe: str) -> Callable[[], object]:
    """A paper's network at its published size. Untrained weights take as long."""
    import torch

    from unspeckle.train.networks.without_modality import WithoutModality
    from unspeckle.train.recipes import RECIPES
    from unspeckle.train.settings import load_preset

    network = WithoutModality(load_preset(RECIPES[recipe], "paper", {}).network, 512).eval()
    return partial(torch.inference_mode()(network), torch.rand(1, 1, 512, 512))


def peers(folder: Path) -> Table:
    import bm3d
    import cv2
    from skimage.restoration import denoise_nl_means

    picture = frame(512)
    rivals = {
        "OpenCV non-local means": partial(cv2.fastNlMeansDenoising, picture, h=30),
        "scikit-image non-local means": partial(denoise_nl_means, picture / 255, 7, 10, 0.1),
        "BM3D": partial(bm3d.bm3d, picture / 255, 0.1),
        "Huh et al.'s generator, PyTorch": eager("ot"),
        "Zhou et al.'s HRNet, PyTorch": eager("hierarchical"),
    }
    return {name: race(rival, picture) for name, rival in rivals.items()}


def plain(folder: Path) -> Table:
    """Speckle with nothing in it that could be a graphic, so that no mask is filled in."""
    import cv2

    def even(grid: tuple[int, int]) -> Tissue:
        return Tissue.diffuse(np.full(grid, 0.7, np.float32))

    picture = as_bytes(simulate(np.random.default_rng(3002), scanner=Scanner(), tissue=even).noisy)
    rival = partial(cv2.fastNlMeansDenoising, picture, h=30)
    return {"OpenCV non-local means": race(rival, picture)}


def race(rival: Callable[[], object], picture: np.ndarray) -> dict[str, float]:
    ours = partial(unspeckle.restore, picture, modality="us")
    theirs, own = 1e3 * np.median([(seconds(rival), seconds(ours)) for _ in range(3)], axis=0)
    return {"ms": theirs, "`restore`, ms": own, "ratio": theirs / own}


def arithmetic(folder: Path) -> Table:
    """The peak is that of a large float32 matrix product in the same runtime."""
    import onnx
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from unspeckle.train.export import imported

    network = imported(network_file("fast"))[1]
    with FlopCounterMode(display=False) as counter:
        network(torch.rand(1, 1, 512, 512), torch.ones(1, 2), torch.zeros(1, 2))
    work, square = counter.get_total_flops() / 1e9, np.ones((2000, 2000), np.float32)
    product = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 18]> '
        "peak (float[N, N] a) => (float[N, N] b) {b = MatMul(a, a)}"
    )
    multiply = partial(open_session(product.SerializeToString()).run, None, {"a": square})
    peak, ours = 16 / seconds(multiply), work / bare_seconds(512)
    return {"fast": {"GFLOP": work, "GFLOP/s": ours, "peak": peak, "share": ours / peak}}


def methods(folder: Path) -> Table:
    """A method that needs minutes for the largest size is left out there."""
    table: Table = {}
    for name, row in METHODS.items():
        table[name], last = {}, 0.0
        for side in SIDES:
            run = partial(unspeckle.restore, frame(side), method=name)
            if row.on_echoes:
                run = partial(unspeckle.restore, echoes(side), method=name, scale="iq")
            last = seconds(run) if last < 3 else np.nan
            table[name][f"{side} x {side}, ms"] = 1e3 * last
    return table


def echoes(side: int) -> np.ndarray:
    from scipy.ndimage import gaussian_filter

    real, imaginary = np.random.default_rng(3001).normal(size=(2, side, side))
    return gaussian_filter(real + 1j * imaginary, 2).astype(np.complex64)


def classical(folder: Path) -> Table:
    import pymust
    from findpeaks.filters.frost import frost_filter
    from findpeaks.filters.kuan import kuan_filter
    from findpeaks.filters.lee import lee_filter
    from skimage.restoration import denoise_nl_means

    picture, probe = frame(SIDES[0]), Acquisition.from_settings(PLANE_WAVES)
    channels = simulate_channels(np.array([[0, 0.02]]), probe, samples=2048)
    formed = delay_and_sum(channels, probe.geometry())
    x, z = np.meshgrid(formed.lines.positions, formed.depths)

    def must() -> np.ndarray:
        settings = pymust.utils.Param()
        settings.fs, settings.fc, settings.pitch = 40e6, 8.5e6, 0.2e-3
        settings.Nelements, settings.fnumber, total = 192, 1.2, 0
        for rf, delays in zip(channels[0], probe.firing_times(), strict=True):
            iq = pymust.rf2iq(rf.T, settings)
            matrix = pymust.dasmtx(iq, x, z, (delays - delays.min())[None], settings)
            total += matrix @ iq.ravel("F")
        return total

    def filtered(name: str, side: int = SIDES[0]) -> Callable[[], object]:
        return partial(unspeckle.restore, frame(side), method=name)

    pairs = {
        "`lee` and findpeaks": (filtered("lee"), partial(lee_filter, picture, 9)),
        "`kuan` and findpeaks": (filtered("kuan"), partial(kuan_filter, picture, 9)),
        "`frost` and findpeaks": (filtered("frost"), partial(frost_filter, picture, win_size=9)),
        "`nlm` and scikit-image": (
            filtered("nlm", 512),
            partial(denoise_nl_means, frame(512) / np.float32(255), 7, 10, 0.1),
        ),
        "`beamform` and PyMUST": (partial(delay_and_sum, channels, probe.geometry()), must),
    }
    times = {name: [1e3 * seconds(run) for run in pair] for name, pair in pairs.items()}
    return {name: {"ours, ms": a, "peer, ms": b, "ratio": b / a} for name, (a, b) in times.items()}


def files(folder: Path) -> Table:
    """The whole command, start-up included."""

    def row(source: Path, count: int, side: int) -> dict[str, float]:
        output = folder / "restored" / source.name
        start = time.perf_counter()  # once, as a second run would find the work done
        command("restore", source, "-o", output)
        taken = time.perf_counter() - start
        return {
            "frames a second": count / taken,
            "of the bare network": count * bare_seconds(side) / taken,
        }

    table = {}
    for count, suffix in ((100, "tif"), (1000, "tif"), (1000, "dcm"), (1000, "mp4")):
        cine = np.array([np.roll(frame(512), n, axis=1) for n in range(count)])
        unspeckle.write(unspeckle.Scan(cine), path := folder / f"{count}.{suffix}")
        table[f"{count} frames of 512 x 512, {suffix}"] = row(path, count, 512)
    for n in range(1000):
        unspeckle.write(unspeckle.Scan(np.roll(frame(256), n, 1)[None]), folder / f"png/{n}.png")
    return table | {"1000 PNG files of 256 x 256": row(folder / "png", 1000, 256)}


def commands(folder: Path) -> Table:
    """Each from a cold start, on one picture of 512 x 512."""
    picture, other, repeats = (folder / name for name in ("a.png", "b.png", "repeats.tif"))
    unspeckle.write(unspeckle.Scan(frame(512)[None]), picture)
    unspeckle.write(
        unspeckle.Scan(np.array([np.roll(frame(512), n, 0) for n in range(10)])), repeats
    )
    anew = "--overwrite"
    lines = {
        "--help": ["--help"],
        "info": ["info", picture],
        "restore": ["restore", picture, "-o", other, anew],
        "restore --method lee": ["restore", picture, "--method", "lee", "-o", other, anew],
        "evaluate": ["evaluate", other, "--raw", picture],
        "compare": ["compare", picture, "-o", folder / "a.html", anew],
        "average, 10 frames": ["average", repeats, "-o", folder / "mean.tif", anew],
        "simulate, 10 scenes": ["simulate", "--count", 10, "-o", folder / "scenes", anew],
        "export": ["export", "-o", folder / "a.onnx", anew],
        "demo": ["demo", "-o", folder],
    }
    return {name: {"seconds": seconds(partial(command, *line))} for name, line in lines.items()}


def latency(folder: Path) -> Table:
    """An exported model in ONNX Runtime alone."""
    session, table = open_session(export(folder / "probe.onnx")[0].read_bytes()), {}
    for side in SIDES:
        feed, moments = {"frames": frame(side)[None]}, []
        for _ in range(300 if side < 1000 else 60):
            moments.append(time.perf_counter())
            session.run(None, feed)
        median, worst = 1e3 * np.percentile(np.diff(moments)[5:], [50, 99])
        table[f"{side} x {side}"] = {"median, ms": median, "99th percentile, ms": worst}
    return table


def main() -> None:
    every = (plain, peers, arithmetic, methods, classical, files, commands, latency)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    print(f"{os.cpu_count()} cores")
    for name in parser.parse_args().only:
        with TemporaryDirectory() as folder:
            show(name, parts[name](Path(folder)))


if __name__ == "__main__":
    main()
