"""Does a method erase, invent or move anything? Writes the results of docs/fidelity.md.

    python benchmarks/fidelity.py [DATA] --methods fast,nlm,gaussian --output docs

DATA is the folder of real scans, with ``open/`` and ``evaluation/`` in it. Without it, only the
parts that simulate run. In OUTPUT/fidelity.md, everything from the Results heading on is replaced.
"""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from fidelity_study import checks, erased, plots, summary
from fidelity_study.scans import SCANNERS, Method, RealScans
from fidelity_study.summary import table
from PIL import Image

from unspeckle import UnspeckleError, restore
from unspeckle.io.outputs import atomic
from unspeckle.pipeline.methods import engine
from unspeckle.report.comparison import choose_methods

HEADING = "## Results"


def study(methods: Mapping[str, Method], repeats: int, real: RealScans | None, output: Path) -> str:
    """Save the pictures under ``output``, and return the Markdown that shows them."""
    every: dict[str, Method] = {"input": lambda pixels, modality: pixels, **methods}

    def scores(make: Any) -> dict[str, dict[str, float]]:
        print(make.__name__, file=sys.stderr)
        check = make(repeats, real)
        return {name: check(method) for name, method in every.items()}

    print("erased", file=sys.stderr)
    trials = list(erased.trials(repeats, real))
    targets = {name: erased.measure(method, trials) for name, method in methods.items()}
    spots, shifts = scores(checks.invented), scores(checks.moved)
    pictures = ["![Simulated structures in raw speckle](images/fidelity-examples.jpg)"]
    with atomic(output / "images/fidelity-examples.jpg") as partial:
        Image.fromarray(plots.examples(every, trials[0])).save(partial, "JPEG", quality=85)
    for where in ("simulated", "real")[: 1 + bool(real)]:
        chosen = {
            name: [t for t in found if (t.source in SCANNERS) == (where == "simulated")]
            for name, found in targets.items()
        }
        figure = plots.contrast_maps(chosen)
        figure.suptitle(f"In {where} scans; in brackets where not plainly detectable")
        with atomic(output / f"images/fidelity-{where}.png") as partial:
            figure.savefig(partial, format="png")
        pictures.append(f"![Contrast kept in {where} scans](images/fidelity-{where}.png)")

    def verdict(name: str) -> dict[str, str]:
        nlm = spots["nlm"]["mean"] if "nlm" in spots and name != "nlm" else None
        shift = shifts[name]["boundary shift"]
        return summary.verdict(targets[name], shift, spots[name]["mean"], nlm)

    parts = [
        table({name: verdict(name) for name in methods}),
        "### Erased\n\nContrast kept by plainly detectable structures, by kind and by scan:",
        table({name: summary.contrast_kept(found) for name, found in targets.items()}),
        "The smallest structure, or the faintest point, that survives:",
        table({name: summary.smallest_surviving(found) for name, found in targets.items()}),
        *pictures,
        "### Invented\n\nSpots for each 256 x 256 pixels of uniform speckle:",
        table(spots, decimals=1),
        "### Moved\n\nIn pixels. A positive bias makes the structure larger.",
        table(shifts),
        "### Flicker",
        table(scores(checks.flicker)),
        "### Already clean",
        table(scores(checks.already_clean)),
    ]
    return "\n\n".join(parts + (["### Useful", table(scores(checks.useful), 3)] if real else []))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--methods", default="fast,nlm,gaussian", help="names, or ONNX files")
    parser.add_argument("--repeats", type=int, default=6, choices=range(1, 13), metavar="1-12")
    parser.add_argument("--output", type=Path, default=Path("build/fidelity"))
    given = parser.parse_args(arguments)
    if given.data and not (given.data / "open").is_dir():
        parser.error(f"{given.data} has no folder named open; check the path.")

    def method(options: dict[str, Any]) -> Method:
        def run(pixels: np.ndarray, modality: Any) -> np.ndarray:
            return restore(pixels, modality=modality, **options)

        return run

    chosen = choose_methods(given.methods.split(","), "despeckle")
    real = RealScans(given.data) if given.data else None
    methods = {name: method(options) for name, options in chosen.items()}
    results = study(methods, given.repeats, real, given.output)
    command = f"--methods {','.join(chosen)} --repeats {given.repeats}"
    origin = f"From `python benchmarks/fidelity.py {'DATA ' * bool(real)}{command}`."
    for name, options in chosen.items():
        if sha256 := engine(options["method"], options["model"], "despeckle", None, {}).model_hash:
            origin += f"\nThe SHA-256 of `{name}` starts `{sha256[:12]}`."
    page = given.output / "fidelity.md"
    start = (
        page.read_text("utf-8").partition(HEADING)[0].rstrip() if page.exists() else "# Fidelity"
    )
    with atomic(page) as partial:
        partial.write_text(f"{start}\n\n{HEADING}\n\n{origin}\n\n{results}\n", "utf-8")
    print(page)


if __name__ == "__main__":
    try:
        main()
    except UnspeckleError as error:
        sys.exit(f"error: {error}")
