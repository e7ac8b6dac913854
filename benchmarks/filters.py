"""The tables of docs/filters.md and docs/metrics.md, as Markdown.

    python benchmarks/filters.py [DATA] [--only PART ...]

DATA is the folder of real scans, with ``open/`` and ``evaluation/`` in it. Without it, only the
parts that simulate run. Real scans other than the phantoms are cropped, to keep the run short.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scoring import Figures, Filter, Table, against, average, breast, phantom, retina, scenes, show

from unspeckle import metrics
from unspeckle.core.threads import thread_count
from unspeckle.filters.gaussian import gaussian
from unspeckle.filters.nllr import nllr
from unspeckle.filters.nlm import nlm
from unspeckle.pipeline.methods import METHODS
from unspeckle.simulate import Scanner, Simulation, simulate

FILTERS: dict[str, Filter] = {"input": np.copy} | {
    name: row.load() for name, row in METHODS.items() if row.function and not row.on_echoes
}


def simulation() -> Table:
    """Random scanners and tissue, on seeds that no filter was tuned on."""
    rng = np.random.default_rng(1000)
    scans = {"US": scenes(rng, "us", 12, 160), "OCT": scenes(rng, "oct", 6, 160)}

    def score(run: Filter) -> Figures:
        return {
            f"{modality} {name}": value
            for modality, group in scans.items()
            for name, value in average(against(run(s.noisy), s.clean) for s in group).items()
        }

    others = {f"nlm, smoothing {s}": partial(nlm, smoothing=s) for s in (0.8, 1.25, 1.5)}
    return {name: score(run) for name, run in (FILTERS | others).items()}


def controls() -> Table:
    """What each metric makes of doing nothing, of blurring, and of the true answer."""
    scanner = Scanner(psf=(0.7, 0.6), range_db=40, noise_db=10, brightest_db=36)
    rng = np.random.default_rng(1001)
    scans = [simulate(rng, modality="oct", shape=(256, 256), scanner=scanner) for _ in range(6)]
    outputs: dict[str, Callable[[Simulation], np.ndarray]] = {
        "input": lambda scan: scan.noisy,
        "gaussian, sigma 4": lambda scan: gaussian(scan.noisy, sigma=4),
        "nllr": lambda scan: nllr(scan.noisy),
        "truth": lambda scan: scan.clean,
    }
    return {
        name: average(
            metrics.evaluate(output(scan), reference=scan.clean, raw=scan.noisy, data_range=1)
            for scan in scans
        )
        for name, output in outputs.items()
    }


def speed() -> Table:
    """One 512 x 512 frame, after compilation."""
    frame = simulate(np.random.default_rng(1002), shape=(512, 512), scanner=Scanner()).noisy

    def seconds(run: Filter) -> float:
        run(frame[:64, :64])
        start = time.perf_counter()
        run(frame)
        return time.perf_counter() - start

    return {name: {f"seconds, {thread_count()} threads": seconds(f)} for name, f in FILTERS.items()}


def main() -> None:
    simulated = {part.__name__: part for part in (simulation, controls, speed)}
    real = {
        "phantom": phantom,
        "breast": partial(breast, crop=np.s_[60:220, 120:280]),
        "retina": partial(retina, crop=np.s_[:, 402:498]),
    }
    parser = argparse.ArgumentParser(description="Score the classical filters.")
    parser.add_argument("data", type=Path, nargs="?", help="the folder of real scans")
    parser.add_argument("--only", nargs="+", choices=[*simulated, *real], help="parts to run")
    arguments = parser.parse_args()
    names = arguments.only or [*simulated, *(real if arguments.data else ())]
    if real.keys() & names and not (arguments.data and (arguments.data / "evaluation").is_dir()):
        parser.error("give the folder of real scans, which holds open/ and evaluation/")
    for name in names:
        show(name, real[name](arguments.data, FILTERS) if name in real else simulated[name]())


if __name__ == "__main__":
    main()
