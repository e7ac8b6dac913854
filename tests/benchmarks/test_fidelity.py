"""The study must find the faults of methods that are built to have them."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage


@pytest.fixture(scope="module")
def study():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        return importlib.import_module("fidelity")


def blur(pixels, modality):
    return ndimage.gaussian_filter(pixels, 5)


def test_lost_contrast_is_measured_and_small_structures_lose_most(study):
    erased = study.erased
    trials = [next(erased.trials(1, None))]
    assert erased.kept(erased.measure(lambda pixels, _: pixels / 2, trials)) == pytest.approx(0.5)
    targets = erased.measure(blur, trials)
    lesions = study.summary.grouped((t for t in targets if t.kind == "lesion"), lambda t: t.size)
    assert erased.kept(lesions[4]) < 0.4 and erased.kept(lesions[24]) > 0.75
    plain = {(t.kind, t.size, t.contrast) for t in study.summary.detectable(targets)}
    assert ("lesion", 24, 12) in plain and ("lesion", 4, -6) not in plain
    large = next(t for t in lesions[24] if t.contrast == 12)
    assert large.before == pytest.approx(12, abs=1)


def test_invented_spots_are_counted(study):
    flat = np.zeros((256, 256))
    flat[40:46, 40:46], flat[100:106, 200:206], flat[200:206, 90:96] = 5, -5, 1
    assert study.checks.count_spots(flat, np.s_[:, :]) == (2, 2)


def test_a_moved_boundary_is_measured(study):
    check = study.checks.moved(1, None)
    still = check(lambda pixels, _: pixels)
    lowered = check(lambda pixels, _: np.roll(pixels, 2, axis=0))
    assert still["boundary shift"] < 0.5
    # Four of the six boundaries face up or down.
    assert lowered["boundary shift"] == pytest.approx(2 * 4 / 6, abs=0.25)
    assert abs(lowered["thickness bias"] - still["thickness bias"]) < 0.3


def test_the_command_replaces_only_the_results_of_the_page(study, tmp_path):
    page = tmp_path / "fidelity.md"
    page.write_text("# Ours\n\nThe method.\n\n## Results\n\nStale.\n")
    study.main(["--methods", "gaussian", "--repeats", "1", "--output", str(tmp_path)])
    text = page.read_text("utf-8")
    assert text.startswith("# Ours\n\nThe method.\n\n## Results\n") and "Stale" not in text
    assert text.count("| gaussian |") == 7 and "**missed**" in text
    for name in ("examples.jpg", "simulated.png"):
        assert f"images/fidelity-{name}" in text and (tmp_path / f"images/fidelity-{name}").exists()
