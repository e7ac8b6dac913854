"""The table of docs/adapting.md: what adaptation gains, against references that it never sees.

    python benchmarks/adapt.py [DATA] [--steps N] [--only NAME ...]

DATA is the folder of real scans, with ``evaluation/`` in it. Without it, only simulation runs.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import unspeckle
from unspeckle import metrics
from unspeckle.core.scales import as_bytes
from unspeckle.simulate import Scanner, simulate
from unspeckle.train.adapt import adapt

# Each has a setting outside the ranges of `random_scanner`.
SCANNERS = {
    "coarse-oct": ("oct", Scanner(psf=(3.5, 4.5), range_db=45, noise_db=8, brightest_db=42)),
    "harsh": ("us", Scanner(psf=(1.5, 2.0), range_db=22, noise_db=2, brightest_db=20)),
    "steered": ("us", Scanner(psf=(1.0, 5.0), tilt=0.8, looks=3, sharpen=2)),
}


def simulated(name, folder):
    """Ten raw frames into ``folder``; ten other scenes with their answers."""
    modality, scanner = SCANNERS[name]
    pairs = []
    for number in range(20):
        rng = np.random.default_rng([7001, number])
        scene = simulate(rng, modality=modality, shape=(320, 320), scanner=scanner)
        pairs.append((as_bytes(scene.noisy), as_bytes(scene.clean)))
    for number, (noisy, _) in enumerate(pairs[:10]):
        unspeckle.write(unspeckle.Scan(noisy[None]), folder / f"{number}.png")
    return modality, folder, pairs[10:]


def duke(data):
    root = data / "evaluation"
    pairs = [
        [unspeckle.read(p).frames[0] for p in (path, root / "oct-duke-dev/clean" / path.name)]
        for path in sorted((root / "oct-duke-dev/noisy").iterdir())
    ]
    return "oct", root / "oct-duke-unlabelled", pairs


def scores(pairs, **choices):
    outputs = [(unspeckle.restore(noisy, **choices), clean) for noisy, clean in pairs]
    return np.mean([(metrics.psnr(*pair), metrics.edges_kept(*pair)) for pair in outputs], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args()
    print("| Scanner | PSNR before | after | Edges kept before | after | Estimated gain | Kept |")
    print("|---|---|---|---|---|---|---|")
    for name in arguments.only or [*SCANNERS, *(["duke"] if arguments.data else [])]:
        with tempfile.TemporaryDirectory() as temporary:
            model, raw = Path(temporary, "model.onnx"), Path(temporary, "raw")
            modality, raw, pairs = duke(arguments.data) if name == "duke" else simulated(name, raw)
            verdict = adapt(raw, model, modality=modality, steps=arguments.steps)
            before, after = (scores(pairs, modality=modality, model=m) for m in (None, model))
        print(
            f"| {name} | {before[0]:.2f} | {after[0]:.2f} | {before[1]:.2f} | {after[1]:.2f} "
            f"| {verdict.gain_db:+.2f} | {'yes' if verdict.better else 'no'} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
