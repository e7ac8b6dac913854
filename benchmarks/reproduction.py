"""What the two papers' reproductions share: options, resumable steps, and tables."""

import argparse
import json
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from unspeckle import metrics
from unspeckle.io.outputs import atomic
from unspeckle.train.loop import train
from unspeckle.train.recipes import RECIPES
from unspeckle.train.settings import load_preset

Figures = dict[str, float]
Table = dict[str, list[Figures]]
"""For each method, the figures of each scan."""

QUICK_STEPS = 4


class Study:
    """One reproduction's folders. Whatever is finished in them is not done again."""

    def __init__(self, description: str, name: str) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("data", type=Path, help="the folder that holds open/ and evaluation/")
        parser.add_argument("-o", "--output", type=Path, default=Path("runs", name))
        parser.add_argument("--preset", choices=["compact", "paper"], default="compact")
        parser.add_argument("--steps", type=int, help="for every run, in place of its preset's")
        parser.add_argument("--quick", action="store_true", help="only prove that it all runs")
        arguments = parser.parse_args()
        if not all((arguments.data / part).is_dir() for part in ("open", "evaluation")):
            parser.error("give the folder of real scans, which holds open/ and evaluation/")
        if arguments.quick and arguments.preset == "paper":
            parser.error("the scans of --quick are too small for the paper presets")
        self.data, self.preset, self.quick = arguments.data, arguments.preset, arguments.quick
        self.steps = arguments.steps or (QUICK_STEPS if self.quick else None)
        root = arguments.output.resolve() / ("quick" if self.quick else "")
        self.scans = root / "scans"
        self.folder = root / (f"{self.preset}-{self.steps}" if self.steps else self.preset)
        self.lines = [f"Preset `{self.preset}`, {self.steps or 'its own number of'} steps a run."]
        if self.quick:
            self.lines.append("**A quick run proves the command. Its figures mean nothing.**")

    def config(self, recipe: str, changes: Mapping[str, Any], preset: str | None = None) -> Any:
        steps = {"loop.steps": self.steps} if self.steps else {}
        return load_preset(RECIPES[recipe], preset or self.preset, {**changes, **steps})

    def model(self, name: str, recipe: str, config: Any) -> Path:
        path = self.folder / name / "model.onnx"
        if not path.exists():
            print(f"Training {name}", flush=True)
            train(RECIPES[recipe], config, path.parent)
        return path

    def scores(self, name: str, measure: Callable[[], list[Figures]]) -> list[Figures]:
        path = self.folder / "scores" / f"{name}.json"
        if not path.exists():
            rows = measure()
            with atomic(path) as partial:
                partial.write_text(json.dumps(rows, indent=1))
        return json.loads(path.read_text())

    def add_table(self, title: str, table: Table) -> None:
        """Means over scans, each with half its 95% interval."""
        summaries = {name: metrics.summarise(rows) for name, rows in table.items()}
        columns = list(dict.fromkeys(key for summary in summaries.values() for key in summary))

        def cell(estimate: metrics.Estimate | None) -> str:
            if estimate is None:
                return ""
            half = estimate.high - estimate.mean
            return f"{estimate.mean:.3f}" + (f" ± {half:.3f}" if np.isfinite(half) else "")

        rows = [["Method", *columns], ["---"] * (len(columns) + 1)]
        rows += [[name, *(cell(row.get(c)) for c in columns)] for name, row in summaries.items()]
        count = len(next(iter(table.values())))
        self.lines += [f"## {title}", f"Scans: {count}."]
        self.lines.append("\n".join(f"| {' | '.join(row)} |" for row in rows))

    def add_picture(self, title: str, name: str, picture: np.ndarray) -> None:
        save(picture, self.folder / f"{name}.png")
        self.lines += [f"## {title}", f"![{title}]({name}.png)"]

    def finish(self, title: str) -> None:
        path = self.folder / "report.md"
        path.write_text("\n\n".join([f"# {title}", *self.lines]) + "\n", encoding="utf-8")
        print(path)


def grey(path: Path) -> np.ndarray:
    return np.array(Image.open(path).convert("L"))


def middle(picture: np.ndarray, side: int) -> np.ndarray:
    top, left = np.maximum(np.array(picture.shape) - side, 0) // 2
    return picture[top : top + side, left : left + side]


def save(array: np.ndarray, path: Path) -> None:
    """As NPY or PNG, by the suffix."""
    with atomic(path) as partial, partial.open("wb") as file:
        if path.suffix == ".npy":
            np.save(file, array)
        else:
            Image.fromarray(array).save(file, "PNG")


def timed(run: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    return run(), time.perf_counter() - start
