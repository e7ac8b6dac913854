"""Reproduce Zhou et al.; see docs/oct-paper.md. Run it again to resume."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from reproduction import Figures, Study, Table, grey, middle, save, timed
from skimage.exposure import match_histograms

import unspeckle
from unspeckle import metrics
from unspeckle.display.scales import as_bytes
from unspeckle.report.panels import panels
from unspeckle.simulate import Scanner, anatomy_map, simulate
from unspeckle.train.export import export
from unspeckle.train.loop import Run
from unspeckle.train.networks.overlapped import Overlapped
from unspeckle.train.recipes import RECIPES
from unspeckle.train.settings import as_table

Scans = list[tuple[np.ndarray, np.ndarray | None]]
"""Raw scans, each with its reference if there is one."""

SOURCE = Scanner(psf=(0.8, 0.7), range_db=42, noise_db=7, brightest_db=37)
# The target's scans are 450 x 450, which rules out the paper's 512.
SIDE, PATCH = 448, 128
FINE_EDGES = (0.8, 2.0)
PROPOSED = "HRNet + hierarchical"
ABLATION = ("Raw", "U-Net", "HRNet", PROPOSED, "HRNet, no adaptation", "Proposed, in patches")
# These have no adaptation of their own, so the paper matches each scan's histogram for them.
MATCHED = ("nlm", "nlm-anisotropic", "strollr", "DnCNN", "DPDNN", "Edge-cGAN")
COMPARISON = ("Raw", *MATCHED, "Mini-cGAN", PROPOSED, "fast", "gaussian")


def source_pairs(study: Study) -> Path:
    """One simulated scanner, on the anatomy of open scans."""
    folder, unfinished = study.scans / "source", study.scans / "unfinished"
    if not folder.exists():
        count, side = (4, 96) if study.quick else (128, SIDE)
        paths = sorted(study.data.glob("open/oct-optovue/smooth/*"))[
            : count // 4 if study.quick else None
        ]
        maps = [anatomy_map(grey(path) / np.float32(255), "oct") for path in paths]
        for number in range(count):
            rng = np.random.default_rng([0, number])
            scene = simulate(rng, modality="oct", shape=(side, side), scanner=SOURCE, anatomy=maps)
            save(as_bytes(scene.noisy), unfinished / f"noisy/{number:03}.png")
            save(as_bytes(scene.clean), unfinished / f"clean/{number:03}.png")
        unfinished.rename(folder)
    return folder


def train_all(study: Study, pairs: Path) -> dict[str, Path]:
    source = {"pairs": pairs, "modality": "oct"}
    both = source | {"unlabelled": (study.data / "evaluation/oct-duke-unlabelled").resolve()}
    paper = study.preset == "paper"
    hrnet = both | ({"loop.crop": SIDE} if paper else {})
    unet = {"loop.crop": 256} if paper else {}  # the only size under 450 that eight levels allow
    backbone = {"network": as_table(study.config("edge-cgan", {}).network), **unet}
    runs = {
        PROPOSED: ("proposed", "hierarchical", hrnet, None),
        "U-Net": ("unet", "hierarchical", both | backbone | {"hierarchy": 0}, None),
        "HRNet": ("hrnet", "hierarchical", hrnet | {"hierarchy": 0}, None),
        "HRNet, no adaptation": (
            "unadapted",
            "hierarchical",
            hrnet | {"hierarchy": 0, "alignment": 0},
            None,
        ),
        "DnCNN": ("dncnn", "supervised", source, f"dncnn-{study.preset}"),
        "DPDNN": ("dpdnn", "supervised", source, f"dpdnn-{study.preset}"),
        "Edge-cGAN": ("edge-cgan", "edge-cgan", source | unet, None),
        "Mini-cGAN": ("mini-cgan", "mini-cgan", both, None),
    }
    models = {
        name: study.model(folder, recipe, study.config(recipe, changes, preset))
        for name, (folder, recipe, changes, preset) in runs.items()
    }
    patched = models[PROPOSED].with_name("overlapped.onnx")
    if not patched.exists():
        config = study.config("hierarchical", hrnet)
        recipe = Run(RECIPES["hierarchical"], config, patched.parent).recipe
        network = Overlapped(recipe.generator, PATCH, overlap=2)
        export(
            network,
            replace(recipe.card(), multiple=PATCH, receptive_radius=network.receptive_radius),
            patched,
        )
    return models | {"Proposed, in patches": patched}


class Restorer:
    def __init__(self, models: dict[str, Path], source: np.ndarray) -> None:
        self.models, self.source = models, source

    def __call__(self, name: str, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The output; the same with any histogram matching undone; and the seconds taken."""
        if name == "Raw":
            return raw, raw, np.nan
        options: dict[str, Any] = (
            {"model": self.models[name]} if name in self.models else {"method": name}
        )
        given = (
            np.rint(match_histograms(raw, self.source)).astype(np.uint8) if name in MATCHED else raw
        )
        output, seconds = timed(partial(unspeckle.restore, given, modality="oct", **options))
        if name not in MATCHED:
            return output, output, seconds
        undone = np.interp(output, np.sort(given, None), np.sort(raw, None))
        return output, as_bytes(undone / 255), seconds


def measure(restore: Restorer, name: str, scans: Scans) -> list[Figures]:
    restore(name, middle(scans[0][0], 64))  # loads or compiles it
    rows = []
    for raw, clean in scans:
        output, comparable, seconds = restore(name, raw)
        found = metrics.evaluate(output, raw=raw)
        names = {"snr": "SNR", "cnr_db": "CNR", "ssi": "SSI", "epi": "EPI", "enl": "ENL"}
        figures = {label: found.get(key, np.nan) for key, label in names.items()}
        # The raw scan's row is below 1 by the references' error of registration.
        reference = raw if clean is None else clean
        figures["edges kept"] = metrics.edges_kept(comparable, reference, sigma=FINE_EDGES)
        figures["mean shift"] = float(comparable.mean() - raw.mean())
        if clean is not None:
            figures["PSNR"] = metrics.psnr(comparable, clean)
            figures["SSIM"] = metrics.ssim(comparable, clean)
        rows.append(figures | ({} if name == "Raw" else {"seconds": seconds}))
    return rows


def winners(table: Table) -> str:
    """Which method each metric would choose, with its PSNR, to show where they disagree."""
    means = {name: metrics.summarise(rows) for name, rows in table.items() if name != "Raw"}
    lines = []
    for key in ("SNR", "CNR", "SSI", "EPI", "PSNR", "SSIM"):
        sign = -1 if key == "SSI" else 1
        best = list(means)[np.nanargmax([sign * row[key].mean for row in means.values()])]
        psnr, edges = (means[best][each].mean for each in ("PSNR", "edges kept"))
        lines.append(f"- Best {key}: {best}, with PSNR {psnr:.2f} and edges kept {edges:.2f}.")
    return "\n".join(lines)


def main() -> None:
    study = Study(__doc__, "oct-paper")
    pairs = source_pairs(study)
    source = np.concatenate([grey(path) for path in sorted(pairs.glob("noisy/*.png"))[:16]])
    restore = Restorer(train_all(study, pairs), source)

    def read(pattern: str) -> list[np.ndarray]:
        paths = sorted(study.data.glob(pattern))
        return [middle(grey(paths[0]), 96)] if study.quick else [grey(path) for path in paths]

    duke = "evaluation/oct-duke-test"
    tests: dict[str, Scans] = {
        "oct-duke-test": list(zip(read(f"{duke}/noisy/*"), read(f"{duke}/clean/*"), strict=True)),
        "oct-topcon": [(raw, None) for raw in read("evaluation/oct-topcon/b_*")],
    }
    for group, scans in tests.items():
        for title, names in (("Table 1", ABLATION), ("Table 2", COMPARISON)):
            table = {
                name: study.scores(f"{group}/{name}", partial(measure, restore, name, scans))
                for name in names
            }
            study.add_table(f"{title}: {group}", table)
            if scans[0][1] is not None:
                study.lines.append(winners(table))

    # The measured scans may not be shown.
    shown = {
        "simulated": grey(sorted(pairs.glob("noisy/*.png"))[-1]),  # held out of training
        "optovue": read("open/oct-optovue/grainy/*")[0],
    }
    names = list(dict.fromkeys(ABLATION + COMPARISON))
    for title, raw in shown.items():
        outputs = [(name, restore(name, middle(raw, 256))[1]) for name in names]
        rows = [dict(outputs[start : start + 5]) for start in range(0, len(outputs), 5)]
        study.add_picture(f"An unseen scan: {title}", title, panels(rows))
    study.lines.append(
        "Optovue: OCTDL, Kulyabin et al. 2024, CC BY 4.0. Regions are model-labelled."
    )
    study.finish("Zhou et al., reproduced")


if __name__ == "__main__":
    main()
