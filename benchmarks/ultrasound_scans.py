"""The scans that benchmarks/ultrasound_paper.py trains and tests on, with their labels."""

import shutil
from collections.abc import Sequence

import numpy as np
from deconvolve import real_echoes
from reproduction import Study, grey, middle, save
from scipy import ndimage, special
from scoring import picmus

from unspeckle import metrics
from unspeckle.core.errors import TrainingError
from unspeckle.display.b_mode import log_compress
from unspeckle.display.scales import as_bytes
from unspeckle.pipeline.restoring import HEADROOM_DB
from unspeckle.simulate import Tissue, anatomy_map
from unspeckle.simulate.sampling import complex_noise
from unspeckle.simulate.tissue import random_tissue
from unspeckle.workflows.targets import ANSWERS, INPUTS, make_targets

# Deviations in pixels of the point-spread function, standing for the paper's 8.5 MHz.
PSF = np.array([2.0, 2.2])
SHARPEN = 2.2  # as joint-sparse
TISSUE_DB = 40
# For each real set: its group, and factors that bring its speckle near the simulation's size.
REAL = {
    "Lund carotid, upper half, high-passed": ("real-in-vivo", (0.4, 2)),
    "Mouse liver": ("real-in-vivo", (0.5, 2)),
    "Concordia phantom": ("real-phantom", (0.4, 1)),
    "Duke phantom (IQ)": ("real-phantom", (1, 2)),
    "L7-4 wires, 5 waves": ("plane-wave-rf", (0.5, 2)),
}


def phantom_regions(side: int) -> metrics.Regions:
    """Inside the inclusion of a simulated phantom, and beside it."""
    inside = metrics.Region(side * 5 // 12, side // 4, side // 6, side // 6, "ellipse")
    return metrics.Regions(
        (inside,), (metrics.Region(side // 3, side * 2 // 3, side // 3, side // 4),)
    )


def phantom(rng: np.random.Generator, side: int) -> Tissue:
    """An anechoic or a hyperechoic inclusion, and a row of wires."""
    rows, columns = np.indices((side, side)) / side
    inside = np.hypot(rows - 1 / 2, columns - 1 / 3) < 1 / 8
    tissue = Tissue.diffuse(np.where(inside, rng.choice([0, 0, 0.95]), 0.7))
    tissue.points[side * 5 // 6, side // 8 :: side // 4] = 10 ** (rng.uniform(18, 26) / 20)
    return tissue


def scan(
    rng: np.random.Generator, tissue: Tissue, psf: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Beamformed IQ over a noise floor of 1, and each task's true answer as a picture."""
    power = 10 ** (TISSUE_DB * tissue.brightness.astype(float) / 10)
    scatterers, noise = (complex_noise(rng, power.shape) for _ in range(2))
    # Scaled so that each echo's peak is the stated multiple of the speckle around it.
    sheets = tissue.sheets / (np.sqrt(2 * np.pi) * psf[1])
    reflectors = (tissue.points + sheets) * np.sqrt(np.pi * psf.prod() * power)

    def imaged(widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The echoes, and the amplitude of their expected logarithm, which is Rician."""
        unit_energy = np.sqrt(4 * np.pi * widths.prod())
        fixed = unit_energy * ndimage.gaussian_filter(reflectors, widths)
        diffuse = unit_energy * ndimage.gaussian_filter(scatterers * np.sqrt(power), widths)
        variance = ndimage.gaussian_filter(power, widths / np.sqrt(2)) + 1
        share = np.maximum(np.abs(fixed) ** 2 / variance, 1e-9)
        return fixed + diffuse + noise, np.sqrt(variance * share * np.exp(special.exp1(share)))

    (echoes, clean), (sharp, both) = imaged(psf), imaged(psf / (SHARPEN, 1))
    truth = {"despeckle": clean, "deconvolve": np.abs(sharp), "both": both}
    peak = np.abs(echoes).max() * 10 ** (HEADROOM_DB / 20)  # as the pictures of `targets`
    shown = {task: as_bytes(log_compress(answer, peak=peak)) for task, answer in truth.items()}
    return echoes.astype(np.complex64), shown


def prepare(study: Study, side: int) -> None:
    """Fill ``study.scans`` with ``labelled/SET``, ``truth/SET`` and the folders to train on."""
    root, opened = study.scans, study.data / "open"
    if (root / "domains").exists():
        return
    print("Making scans and their classical labels", flush=True)
    few = slice(2 if study.quick else None)

    def label(raw: str, group: str, **options: object) -> None:
        outcome = make_targets(root / "raw" / raw, root / "labelled" / group, **options)
        if outcome.failures:
            raise TrainingError(outcome.failures[0])

    def simulated(group: str, seed: int, count: int, psf: np.ndarray, maps: Sequence = ()) -> None:
        for number in range(count):
            rng = np.random.default_rng([seed, number])
            plain = group == "simulated-phantom" or (group == "training" and number % 4 == 0)
            tissue = phantom(rng, side) if plain else random_tissue(rng, "us", (side, side), maps)
            echoes, truth = scan(rng, tissue, psf)
            save(echoes, root / f"raw/{group}/simulated-{number:03}.npy")
            for task, picture in truth.items():
                save(picture, root / f"truth/{group}/{task}/simulated-{number:03}.png")
        label(group, group, scale="iq")

    def pictures(group: str, named: dict[str, np.ndarray]) -> None:
        for name, picture in named.items():
            save(middle(picture, side), root / f"raw/{group}/{name}.png")
        label(group, group)

    # The first 36 breast images are kept for testing other models, and muscle for testing these.
    paths = sorted(opened.glob("us-breast/images/*"))[36:] + sorted(
        opened.glob("us-carotid/images/*")
    )
    # They serve as anatomy only. They cannot be deconvolved, and if one domain lacked them, a
    # critic would teach the generator the difference in brightness.
    maps = [anatomy_map(middle(grey(p), 2 * side) / np.float32(255), "us") for p in paths[few]]
    training, tests = (6, 2) if study.quick else (160, 16)
    simulated("training", 0, training, PSF, maps)
    simulated("simulated-tissue", 1, tests, PSF)
    simulated("simulated-phantom", 2, tests, PSF)
    simulated("another-frequency", 3, tests, PSF * 8.5 / 10)
    muscles = {p.name.split("_")[0]: p for p in sorted(opened.glob("us-muscle/ge_vastus/*"))}
    pictures("muscle", {subject: grey(path) for subject, path in list(muscles.items())[few]})
    pictures(
        "picmus", {name: as_bytes(picmus(study.data, name)) for name in ("contrast", "resolution")}
    )
    real = real_echoes(study.data / "evaluation/us-beamformed")
    for number, (name, (group, zoom)) in enumerate(REAL.items()):
        echoes = real[name][0][200:400, :48] if study.quick else real[name][0]
        save(echoes, root / f"raw/real-{number}/real-{number}.npy")
        label(f"real-{number}", group, scale="iq" if np.iscomplexobj(echoes) else "rf", zoom=zoom)

    for folder, subfolders in (
        ("pairs-despeckle", (INPUTS, ANSWERS["despeckle"])),
        ("pairs-deconvolve", (INPUTS, ANSWERS["deconvolve"])),
        ("unfinished", (INPUTS, *ANSWERS.values())),
    ):
        for name in subfolders:
            source = root / "labelled/training" / name
            shutil.copytree(source, root / folder / name, dirs_exist_ok=True)
    (root / "unfinished").rename(root / "domains")
