"""Scores on real scans, which the benchmarks of the filters and of the network share."""

from collections.abc import Callable, Iterable
from itertools import islice, repeat
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from unspeckle import metrics
from unspeckle.simulate import Simulation, simulate

Filter = Callable[[np.ndarray], np.ndarray]
Figures = dict[str, float]
Table = dict[str, Figures]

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


def scenes(rng: np.random.Generator, modality: str, count: int, side: int) -> list[Simulation]:
    """Random scanners and tissue. A uniform scene has no edge to measure, and is passed over."""
    endless = (simulate(rng, modality=modality, shape=(side, side)) for _ in repeat(None))
    return list(islice((scene for scene in endless if scene.clean.std() > 0.05), count))


def picmus(data: Path, name: str) -> np.ndarray:
    """75 plane waves, 60 dB with 6 dB of headroom."""
    import h5py

    with h5py.File(data / f"evaluation/us-picmus/{name}_envelope.hdf5") as file:
        envelope = file["US/US_DATASET0000/data/real"][3].T
    level = np.clip(1 + (20 * np.log10(envelope / envelope.max()) - 6) / 60, 0, 1)
    return (np.round(255 * level) / 255).astype(np.float32)


def phantom(data: Path, filters: dict[str, Filter]) -> Table:
    cysts, wires = picmus(data, "contrast"), picmus(data, "resolution")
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
        for name, run in filters.items()
    }


def breast(data: Path, filters: dict[str, Filter], crop=np.s_[:]) -> Table:
    """The first 24 BrEaST images."""
    paths = sorted((data / "open/us-breast/images").iterdir())[:24]
    crops = [grey(path)[crop] for path in paths]

    def score(after: np.ndarray, before: np.ndarray) -> Figures:
        slope = ndimage.gaussian_gradient_magnitude(before, 4)
        tissue = ndimage.gaussian_filter(before, 4) > 0.1
        flat = tissue & (slope < np.quantile(slope[tissue], 0.4))
        return {
            "texture left": texture(after, 4)[flat].std() / texture(before, 4)[flat].std(),
            "edges kept": metrics.edges_kept(after, before),
        }

    return {name: average(score(run(c), c) for c in crops) for name, run in filters.items()}


def retina(data: Path, filters: dict[str, Filter], crop=np.s_[:]) -> Table:
    """The 18 Duke test pairs. Edges are relative to the input's."""
    folder = data / "evaluation/oct-duke-test"
    pairs = [
        (grey(path)[crop], grey(folder / "clean" / path.name)[crop])
        for path in sorted((folder / "noisy").iterdir())
    ]
    table = {name: average(against(run(a), b) for a, b in pairs) for name, run in filters.items()}
    raw = table["input"]["edges kept"]  # below 1, since the references are not perfectly aligned
    return {name: row | {"edges kept": row["edges kept"] / raw} for name, row in table.items()}


def show(title: str, table: Table) -> None:
    columns = list(next(iter(table.values())))
    print(f"\n## {title}\n\n| Method | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, row in table.items():
        print(f"| {name} | {' | '.join(f'{row[column]:.3f}' for column in columns)} |", flush=True)
