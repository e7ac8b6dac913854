"""The tables of docs/filters.md and docs/metrics.md, as Markdown.

    python benchmarks/filters.py [DATA] [--only PART ...]

DATA is the folder of real scans, with ``open/`` and ``evaluation/`` in it. Without it, only the
parts that simulate run. Real scans other than the phantoms are cropped, to keep the run short.
"""

import argparse
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from unspeckle import metrics
from unspeckle.filters.gaussian import gaussian
from unspeckle.filters.local import frost, kuan, lee
from unspeckle.filters.nllr import nllr
from unspeckle.filters.nlm import nlm, nlm_anisotropic, obnlm
from unspeckle.filters.parallel import thread_count
from unspeckle.filters.srad import srad
from unspeckle.filters.strollr import strollr
from unspeckle.simulate import Scanner, Simulation, simulate

Filter = Callable[[np.ndarray], np.ndarray]
Figures = dict[str, float]
Table = dict[str, Figures]

FILTERS: dict[str, Filter] = {"input": np.copy} | {
    function.__name__.replace("_", "-"): function
    for function in (gaussian, lee, kuan, frost, srad, nlm, nlm_anisotropic, obnlm, strollr, nllr)
}
FINE_EDGES = (0.8, 2.0)
# Targets in the PICMUS pictures, as (row, column).
CYSTS = [(35, 127), (232, 127)]
WIRES = [(61, 124), (127, 124), (195, 126), (194, 53), (195, 197)]


def grey(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("L"), np.float32) / 255


def texture(image: np.ndarray, sigma: float) -> np.ndarray:
    return image - ndimage.gaussian_filter(image, sigma)


def average(rows: Iterable[Figures]) -> Figures:
    listed = list(rows)
    return {name: float(np.mean([row[name] for row in listed])) for name in listed[0]}


def against(image: np.ndarray, clean: np.ndarray) -> Figures:
    return {
        "PSNR": metrics.psnr(image, clean, data_range=1),
        "SSIM": metrics.ssim(image, clean, data_range=1),
        "edges kept": metrics.edges_kept(image, clean, sigma=FINE_EDGES),
    }


def simulation() -> Table:
    """Random scanners and tissue, on seeds that no filter was tuned on."""
    rng = np.random.default_rng(1000)
    scans = {
        "US": [simulate(rng, modality="us", shape=(160, 160)) for _ in range(12)],
        "OCT": [simulate(rng, modality="oct", shape=(160, 160)) for _ in range(6)],
    }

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


def phantom(data: Path) -> Table:
    """PICMUS, 75 plane waves, 60 dB with 6 dB of headroom."""
    import h5py

    def picture(name: str) -> np.ndarray:
        with h5py.File(data / f"evaluation/us-picmus/{name}_envelope.hdf5") as file:
            envelope = file["US/US_DATASET0000/data/real"][3].T
        level = np.clip(1 + (20 * np.log10(envelope / envelope.max()) - 6) / 60, 0, 1)
        return (np.round(255 * level) / 255).astype(np.float32)

    cysts, wires = picture("contrast"), picture("resolution")
    rows, columns = np.indices(cysts.shape)
    around_cysts, around_wires = (
        [np.hypot(rows - y, columns - x) for y, x in targets] for targets in (CYSTS, WIRES)
    )

    def measure(run: Filter) -> Figures:
        dark, bright = run(cysts), run(wires)
        return {
            "speckle left": texture(dark, 8)[60:160, 150:230].std(),
            "cyst contrast kept": sum(
                dark[(r > 17) & (r < 22)].mean() - dark[r < 10].mean() for r in around_cysts
            ),
            "wire contrast kept": sum(
                bright[r < 4].max() - bright[(r > 9) & (r < 16)].mean() for r in around_wires
            ),
        }

    before = measure(np.copy)
    return {
        name: {key: value / before[key] for key, value in measure(run).items()}
        for name, run in FILTERS.items()
    }


def breast(data: Path) -> Table:
    """A 160 x 160 crop from each of the first 24 BrEaST images."""
    paths = sorted((data / "open/us-breast/images").iterdir())[:24]
    crops = [grey(path)[60:220, 120:280] for path in paths]

    def score(after: np.ndarray, before: np.ndarray) -> Figures:
        slope = ndimage.gaussian_gradient_magnitude(before, 4)
        tissue = ndimage.gaussian_filter(before, 4) > 0.1
        flat = tissue & (slope < np.quantile(slope[tissue], 0.4))
        return {
            "texture left": texture(after, 4)[flat].std() / texture(before, 4)[flat].std(),
            "edges kept": metrics.edges_kept(after, before),
        }

    return {name: average(score(run(c), c) for c in crops) for name, run in FILTERS.items()}


def retina(data: Path) -> Table:
    """The middle 96 columns of the 18 Duke test pairs. Edges are relative to the input's."""
    folder = data / "evaluation/oct-duke-test"
    pairs = [
        (grey(path)[:, 402:498], grey(folder / "clean" / path.name)[:, 402:498])
        for path in sorted((folder / "noisy").iterdir())
    ]
    table = {name: average(against(run(a), b) for a, b in pairs) for name, run in FILTERS.items()}
    raw = table["input"]["edges kept"]  # below 1, since the references are not perfectly aligned
    return {name: row | {"edges kept": row["edges kept"] / raw} for name, row in table.items()}


def show(title: str, table: Table) -> None:
    columns = list(next(iter(table.values())))
    print(f"\n## {title}\n\n| Method | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, row in table.items():
        print(f"| {name} | {' | '.join(f'{row[column]:.3f}' for column in columns)} |", flush=True)


def main() -> None:
    simulated = {part.__name__: part for part in (simulation, controls, speed)}
    real = {part.__name__: part for part in (phantom, breast, retina)}
    parser = argparse.ArgumentParser(description="Score the classical filters.")
    parser.add_argument("data", type=Path, nargs="?", help="the folder of real scans")
    parser.add_argument("--only", nargs="+", choices=[*simulated, *real], help="parts to run")
    arguments = parser.parse_args()
    names = arguments.only or [*simulated, *(real if arguments.data else ())]
    if real.keys() & names and not (arguments.data and (arguments.data / "evaluation").is_dir()):
        parser.error("give the folder of real scans, which holds open/ and evaluation/")
    for name in names:
        show(name, real[name](arguments.data) if name in real else simulated[name]())


if __name__ == "__main__":
    main()
