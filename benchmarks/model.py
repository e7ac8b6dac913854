"""The tables and the picture of docs/model.md and the README.

    python benchmarks/model.py DATA [--only PART ...] [--model FILE]

DATA is the folder of real scans, with ``open/`` and ``evaluation/`` in it.
"""

import argparse
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from deconvolve import grain, wire
from PIL import Image
from scipy import ndimage
from scoring import (
    WIRES,
    Table,
    against,
    average,
    breast,
    grey,
    phantom,
    picmus,
    retina,
    scenes,
    show,
    texture,
)
from storage import WAYS, disagreement

import unspeckle
from unspeckle.display.scales import as_bytes
from unspeckle.filters.gaussian import gaussian
from unspeckle.report.panels import panels

PAPERS = {"us": "ot", "oct": "hrnet"}
PICTURE = Path(__file__).parents[1] / "docs/images/before-after.jpg"


def on_bytes(function, **options):
    return lambda image: function(as_bytes(image), **options) / np.float32(255)


def contenders(model, modality):
    strengths = (14, 20) if modality == "us" else (30,)
    return {
        "input": np.copy,
        "`gaussian`": gaussian,
        **{f"OpenCV NLM, h {h}": on_bytes(cv2.fastNlMeansDenoising, h=h) for h in strengths},
        "`fast`": on_bytes(unspeckle.restore, model=model, modality=modality),
        "`fast`, modality not given": on_bytes(unspeckle.restore, model=model),
        f"`{PAPERS[modality]}`": on_bytes(unspeckle.restore, method=PAPERS[modality]),
    }


def spots(data, model) -> Table:
    cysts = picmus(data, "contrast")
    return {
        name: {"largest false spot, dB": 60 * abs(texture(run(cysts), 8)[60:160, 150:230]).max()}
        for name, run in contenders(model, "us").items()
    }


def deconvolution(data, model) -> Table:
    def measure(picture):
        amplitude = 10 ** (3 * picture)
        widths = np.mean([wire(amplitude, *place, reach=4)[2:] for place in WIRES], axis=0)
        return np.array([*widths, grain(amplitude[:, 140:])])

    before, table = picmus(data, "resolution"), {}
    for name, network in (("`fast`", model), ("`ot`", "ot")):
        after = on_bytes(unspeckle.restore, model=network, modality="us", task="deconvolve")(before)
        names = ("wire width, axial", "lateral", "speckle grain")
        table[name] = dict(zip(names, measure(after) / measure(before), strict=True))
    return table


def neighbours(data, model) -> Table:
    """Each Duke test frame in the middle of its four nearby B-scans."""
    folder, rows = data / "evaluation/oct-duke-test", []
    for path in sorted((folder / "noisy").iterdir()):
        near = [grey(other) for other in sorted((folder / "neighbours").glob(f"{path.stem}*"))]
        volume = as_bytes(np.array([*near[:2], grey(path), *near[2:]]))
        middle = unspeckle.restore(volume, model=model, modality="oct", neighbours=2)[2] / 255
        clean = grey(folder / "clean" / path.name)
        row = against(middle, clean)
        rows.append(row | {"raw edges": against(grey(path), clean)["edges kept"]})
    means = average(rows)
    means["edges kept"] /= means.pop("raw edges")
    return {"`fast`, `neighbours=2`": means}


def simulation(data, model) -> Table:
    """Random scanners and procedural tissue, on seeds that training did not use."""
    rng, table = np.random.default_rng(2000), {}
    for modality in ("us", "oct"):
        scans = scenes(rng, modality, 40, 256)
        for number, task in enumerate(("despeckle", "deconvolve", "both"), 1):
            run = on_bytes(unspeckle.restore, model=model, modality=modality, task=task)
            before = average(against(s.noisy, s[number]) for s in scans)
            after = average(against(run(s.noisy), s[number]) for s in scans)
            table[f"{modality}, {task}"] = {"input PSNR": before["PSNR"], **after}
    return table


def storage(data, model) -> Table:
    """The median and the worst disagreement, over scans that no training used."""
    patterns = {
        "Ultrasound": ["open/us-muscle/*/S10_*175.png", "open/us-fetal/images/0[24]*"],
        "OCT": ["evaluation/oct-duke-unlabelled/0[12].tif", "evaluation/oct-topcon/b_00[05].png"],
    }
    patterns["Ultrasound"] += ["open/us-breast/images/case12*", "evaluation/us-sweep/frame_1.png"]
    patterns["OCT"] += ["evaluation/oct-spectralis/*-2.jpeg"]
    restore, table = partial(unspeckle.restore, model=model), {way: {} for way in WAYS}
    for kind, names in patterns.items():
        scans = [as_bytes(grey(path)) for name in names for path in sorted(data.glob(name))]
        for way, row in table.items():
            found = [disagreement(restore, scan, way) for scan in scans]
            row |= {
                f"{kind} ({len(scans)}): median": np.median(found),
                f"{kind}: worst": max(found),
            }
    return table


def foci(data, model) -> Table:
    """The height kept by small bright spots in thyroid, 4.5 to 7 deviations over their surround."""

    def band(picture):
        return ndimage.gaussian_filter(picture, 0.8) - ndimage.gaussian_filter(picture, 3)

    found = []
    for path in sorted((data / "evaluation/us-thyroid").iterdir()):
        picture = grey(path)
        heights = band(picture)
        deviations = heights / (1.25 * ndimage.gaussian_filter(abs(heights), 12) + 0.5 / 255)
        lit = ndimage.minimum_filter(ndimage.gaussian_filter(picture, 3), 13) > 0.1
        echoes = lit & (picture < 0.78) & (heights > 0.04)  # callipers are brighter
        peaks = (heights == ndimage.maximum_filter(heights, 7)) & (abs(deviations - 5.75) < 1.25)
        found.append((picture, heights, peaks & echoes))
    table = {}
    for name, run in contenders(model, "us").items():
        kept = np.concatenate([band(run(each))[at] / heights[at] for each, heights, at in found])
        table[name] = {"foci kept": kept.mean(), "worst tenth": np.quantile(kept, 0.1)}
    return table


def picture(data, model) -> Table:
    """Scans that training never saw."""
    breast = unspeckle.read(data / "open/us-breast/images/case121.png").frames[0, 170:400, 30:470]
    eye = unspeckle.read(data / "open/oct-optovue/grainy/vid_3070592_2.jpg").frames[
        0, 85:285, 150:590
    ]
    rows = [
        {name: image, "restored": unspeckle.restore(image, model=model, modality=modality)}
        for name, image, modality in (("Ultrasound", breast, "us"), ("OCT", eye, "oct"))
    ]
    Image.fromarray(panels(rows)).save(PICTURE, quality=90)
    return {PICTURE.name: {"kB": PICTURE.stat().st_size / 1e3}}


def main():
    parts = {
        "retina": lambda data, model: retina(data, contenders(model, "oct")),
        "neighbours": neighbours,
        "phantom": lambda data, model: phantom(data, contenders(model, "us")),
        "spots": spots,
        "breast": lambda data, model: breast(data, contenders(model, "us")),
        "foci": foci,
        "storage": storage,
        "deconvolution": deconvolution,
        "simulation": simulation,
        "picture": picture,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--model", type=Path, help="in place of the shipped one")
    arguments = parser.parse_args()
    for name in arguments.only:
        show(name, parts[name](arguments.data, arguments.model))


if __name__ == "__main__":
    main()
