"""Reproduce Huh, Khan and Ye; see docs/ultrasound-paper.md. Run it again to resume."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from deconvolve import grain
from matplotlib.figure import Figure
from reproduction import Figures, Study, Table, grey, timed
from ultrasound_scans import PSF, phantom, phantom_regions, prepare, scan

import unspeckle
from unspeckle import metrics
from unspeckle.core.scan import TASKS
from unspeckle.display.b_mode import B_MODE_RANGE_DB
from unspeckle.report.panels import panels
from unspeckle.workflows.targets import ANSWERS, INPUTS

Methods = dict[str, dict[str, Any]]
"""The options of ``restore``, by method."""

TABLES = {"deconvolve": "Table II", "despeckle": "Table III"}
TESTS = ("simulated-tissue", "simulated-phantom", "real-in-vivo", "real-phantom")
UNSEEN = ("plane-wave-rf", "picmus", "another-frequency", "muscle")
# The other real sets may be measured, but not shown.
PICTURED = ("simulated-tissue", "simulated-phantom", "picmus", "another-frequency", "muscle")


def train_all(study: Study) -> tuple[dict[str, Methods], Methods]:
    """The methods of each task's table, and the two encodings of three domains."""

    def unpaired(name: str, recipe: str, tasks: tuple[str, ...], **more: str) -> dict[str, Path]:
        changes = {"domains": study.scans / "domains", "modality": "us", "tasks": tasks, **more}
        return {"model": study.model(name, recipe, study.config(recipe, changes))}

    def supervised(task: str) -> dict[str, Path]:
        changes = {"pairs": study.scans / f"pairs-{task}", "modality": "us"}
        changes["task_shares"] = [float(task == each) for each in TASKS]
        if study.preset == "compact":  # the same generator and budget as the others
            ours = asdict(study.config("ot", {}))
            changes |= {key: ours[key] for key in ("network", "loop", "optimiser")}
        config = study.config("supervised", changes, "paper")
        return {"model": study.model(f"supervised-{task}", "supervised", config)}

    switchable = {
        "StarGAN": unpaired("stargan", "stargan", TASKS[:2]),
        "Proposed": unpaired("ot", "ot", TASKS[:2]),
        "fast": {"method": "fast"},
    }
    by_task = {
        task: {
            "Supervised": supervised(task),
            "CycleGAN": unpaired(f"cyclegan-{task}", "cyclegan", (task,)),
            **switchable,
        }
        for task in TABLES
    }
    encodings = {e: unpaired(f"ot-{e}", "ot", TASKS, encoding=e) for e in ("combined", "one-hot")}
    return by_task, encodings


def scans_of(study: Study, group: str) -> list[Path]:
    return sorted((study.scans / "labelled" / group / INPUTS).glob("*.tif"))


def label_of(path: Path, task: str) -> np.ndarray | None:
    label = path.parents[1] / ANSWERS[task] / path.name
    return grey(label) if label.exists() else None


def outputs_of(path: Path, task: str, methods: Methods) -> dict[str, partial]:
    """A function for each row of a table. B-mode pictures have no deconvolved label."""
    noisy, label = grey(path), label_of(path, task)
    rows = {"Input": partial(np.copy, noisy)}
    rows |= {} if label is None else {"Label": partial(np.copy, label)}
    restore = partial(unspeckle.restore, noisy, modality="us", task=task)
    return rows | {name: partial(restore, **options) for name, options in methods.items()}


def measure(study: Study, group: str, task: str, path: Path, output: np.ndarray) -> Figures:
    noisy, label, figures = grey(path), label_of(path, task), {}
    if label is not None and not np.array_equal(output, label):
        psnr = partial(metrics.psnr, reference=label, data_range=255)
        figures |= {"PSNR": psnr(output), "SSIM": metrics.ssim(output, label)}
        figures["gain"] = figures["PSNR"] - psnr(noisy)
        figures["gain from brightness"] = psnr(noisy + (output.mean() - noisy.mean())) - psnr(noisy)
    regions = phantom_regions(len(noisy)) if group == "simulated-phantom" else None
    found = metrics.evaluate(output, raw=noisy, regions=regions)
    names = {"cnr": "CNR", "gcnr": "gCNR", "cr": "CR", "edges_kept": "input's edges kept"}
    figures |= {name: found.get(key, np.nan) for key, name in names.items()}
    if task == "deconvolve":
        after, before = (grain(10 ** (a / 255 * B_MODE_RANGE_DB / 20)) for a in (output, noisy))
        figures["grain"] = float(after / before)
    if (known := study.scans / f"truth/{group}/{task}/{path.stem}.png").exists():
        truth = grey(known)
        figures["true PSNR"] = metrics.psnr(output, truth)
        figures["true SSIM"] = metrics.ssim(output, truth)
        figures["true edges kept"] = metrics.edges_kept(output, truth)
    return figures


def table_of(study: Study, group: str, task: str, methods: Methods) -> Table:
    outputs = {path: outputs_of(path, task, methods) for path in scans_of(study, group)}

    def rows(name: str) -> list[Figures]:
        return [measure(study, group, task, path, row[name]()) for path, row in outputs.items()]

    names = next(iter(outputs.values()))
    return {name: study.scores(f"{group}/{task}/{name}", partial(rows, name)) for name in names}


def picture_of(study: Study, group: str, methods: dict[str, Methods]) -> np.ndarray:
    """The group's first scan, with a row for each task."""
    path = scans_of(study, group)[0]
    rows = [outputs_of(path, task, each).items() for task, each in methods.items()]
    return panels([{name: output() for name, output in row} for row in rows])


def distributions(tables: dict[str, Table], path: Path) -> None:
    """The paper's Fig. 7."""
    figure = Figure(figsize=(13, 7), layout="constrained")
    for axes, (task, table) in zip(figure.subplots(2, 3), tables.items(), strict=True):
        keys = ("PSNR", "SSIM", "CR" if task == "deconvolve" else "gCNR")
        for plot, key in zip(axes, keys, strict=True):
            values = {name: [r[key] for r in rows if key in r] for name, rows in table.items()}
            values = {name: np.array(v)[np.isfinite(v)] for name, v in values.items() if v}
            plot.boxplot(list(values.values()), tick_labels=list(values))
            plot.set_title(f"{task}: {key}")
            plot.tick_params(axis="x", rotation=30)
    figure.savefig(path, dpi=80)


def times(study: Study, methods: Methods) -> Table:
    """Each method on the IQ of one frame, after a first run that loads or compiles it."""
    rng, side = np.random.default_rng(4), 64 if study.quick else 512
    echoes, _ = scan(rng, phantom(rng, side), PSF)

    def seconds(options: dict[str, Any]) -> list[Figures]:
        restore = partial(unspeckle.restore, scale="iq", modality="us", **options)
        restore(echoes[:64, :64])
        return [{f"seconds, {side} x {side}": timed(partial(restore, echoes))[1]}]

    every = {name: {"method": name} for name in ("joint-sparse", "nllr")} | methods
    return {name: study.scores(f"times/{name}", partial(seconds, o)) for name, o in every.items()}


def main() -> None:
    study = Study(__doc__, "ultrasound-paper")
    prepare(study, side=96 if study.quick else 256)
    by_task, encodings = train_all(study)

    pooled: dict[str, Table] = {task: {} for task in TABLES}
    for task, title in TABLES.items():
        for group in TESTS:
            table = table_of(study, group, task, by_task[task])
            study.add_table(f"{title}, {task}: {group}", table)
            for name, rows in table.items():
                pooled[task].setdefault(name, []).extend(rows)
    distributions(pooled, study.folder / "distributions.png")
    study.lines += ["## Fig. 7: each test scan", "![Distributions](distributions.png)"]
    study.add_table("Times", times(study, by_task["despeckle"]))

    for task in TASKS:
        study.add_table(f"Three domains, {task}", table_of(study, TESTS[0], task, encodings))
    picture = picture_of(study, TESTS[0], dict.fromkeys(TASKS, encodings))
    study.add_picture(f"Three domains; rows: {', '.join(TASKS)}", "three-domains", picture)
    for group in UNSEEN:
        for task, methods in by_task.items():
            table = table_of(study, group, task, methods)
            study.add_table(f"Generalisation, {task}: {group}", table)
    for group in PICTURED:
        study.add_picture(
            f"{group}; rows: {', '.join(TABLES)}", group, picture_of(study, group, by_task)
        )
    study.lines.append(
        "PICMUS: Liebgott et al., IEEE IUS 2016. Muscle: van der Zee, TimTrack. Regions are "
        "model-labelled, except in simulated-phantom, where they are known."
    )
    study.finish("Huh, Khan and Ye, reproduced")


if __name__ == "__main__":
    main()
