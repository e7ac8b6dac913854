import hashlib
import json
import shutil

import numpy as np
import pytest
from matplotlib import colormaps
from scipy import ndimage
from typer.testing import CliRunner

import unspeckle
from unspeckle.cli import app
from unspeckle.core.errors import FileError, InputError
from unspeckle.workflows.planning import plan
from unspeckle.workflows.targets import make_targets


def echoes(seed):
    """IQ of even tissue, with a step of 12 dB halfway down."""
    noise = np.random.default_rng(seed).normal(size=(2, 64, 32))
    noise[:, 32:] *= 4
    return ndimage.gaussian_filter(noise[0] + 1j * noise[1], (2, 1)).astype(np.complex64)


def picture(path):
    return unspeckle.read(path).frames[0].astype(float)


@pytest.fixture
def scans(tmp_path):
    (tmp_path / "scans/left").mkdir(parents=True)
    for seed, name in enumerate(["a.npy", "left/b.npy"]):
        np.save(tmp_path / "scans" / name, echoes(seed))
    return tmp_path / "scans"


def test_echoes_give_three_domains(scans, tmp_path):
    assert make_targets(scans, tmp_path / "out", scale="iq") == (2, 0, [])
    noisy, clean, sharp, both = (
        picture(tmp_path / "out" / folder / "left/b.tif")
        for folder in ("noisy", "clean", "deconvolved", "deconvolved_clean")
    )
    assert np.abs(np.diff(sharp, axis=0)).mean() > 1.3 * np.abs(np.diff(noisy, axis=0)).mean()
    for smooth in (clean, both):
        assert smooth[4:26].std() < 0.6 * noisy[4:26].std()
        assert smooth[38:].mean() - smooth[:26].mean() == pytest.approx(12 * 255 / 60, abs=12)


def test_only_what_changed_or_is_missing_is_made_again(scans, tmp_path):
    out, options = tmp_path / "out", {"scale": "iq", "tasks": ["deconvolve"]}
    make_targets(scans, out, **options)
    assert make_targets(scans, out, **options) == (0, 2, [])
    (out / "deconvolved/a.tif").unlink()
    assert make_targets(scans, out, **options) == (1, 1, [])

    before = picture(out / "noisy/a.tif")
    np.save(scans / "a.npy", echoes(7))
    assert make_targets(scans, out, **options) == (1, 1, [])
    assert not np.array_equal(picture(out / "noisy/a.tif"), before)

    assert make_targets(scans, out, scale="iq", tasks=["despeckle"], zoom=(0.5, 2)) == (2, 0, [])
    assert picture(out / "clean/a.tif").shape == (32, 64)
    assert not (out / "deconvolved/a.tif").exists()  # it had the old geometry


def test_a_bad_scan_is_named_and_the_others_are_finished(tmp_path, rng):
    (tmp_path / "scans").mkdir()
    colour = rng.integers(60, 200, (1, 40, 40, 1), np.uint8).repeat(3, axis=3)
    unspeckle.write(unspeckle.Scan(colour), tmp_path / "scans/good.png")
    (tmp_path / "scans/bad.png").write_bytes(b"not a picture")
    result = CliRunner().invoke(app, ["targets", f"{tmp_path}/scans", "-o", f"{tmp_path}/out"])
    assert result.exit_code == 1
    assert "bad.png" in result.output
    assert np.array_equal(picture(tmp_path / "out/noisy/good.tif"), colour[0, ..., 0])
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"noisy", "clean"}


def test_a_colour_mapped_scan_gives_its_true_grey(tmp_path, rng):
    grey = ndimage.gaussian_filter(rng.random((48, 48)), 1)
    grey = np.rint(255 * (grey - grey.min()) / np.ptp(grey)).astype(np.uint8)
    unspeckle.write(unspeckle.Scan(colormaps["jet"](grey[None], bytes=True)), tmp_path / "in/a.png")
    make_targets(tmp_path / "in", tmp_path / "out")
    assert np.abs(picture(tmp_path / "out/noisy/a.tif") - grey).mean() < 1


def test_a_version_1_record_is_honoured(scans, tmp_path):
    out, options = tmp_path / "out", {"scale": "iq", "tasks": ["deconvolve"]}
    make_targets(scans, out, **options)
    for receipts in list(out.rglob(".unspeckle")):
        shutil.rmtree(receipts)
    digest = hashlib.sha256((scans / "a.npy").read_bytes() + b'["iq", [1.0, 1.0]]').hexdigest()
    record = {"version": 1, "scans": {"a.tif": digest, "left/b.tif": "of another scan"}}
    (out / "targets.json").write_text(json.dumps(record))
    assert make_targets(scans, out, **options) == (1, 1, [])
    assert make_targets(scans, out, **options) == (0, 2, [])
    assert len(plan([out / "noisy"], None)) == 2  # they are no outputs of restore


def test_refusals(scans, tmp_path):
    out = tmp_path / "out"
    with pytest.raises(InputError, match="needs RF or IQ"):
        make_targets(scans, out, tasks=["deconvolve"])
    with pytest.raises(FileError, match="holds the other"):
        make_targets(scans, scans / "out")
    out.mkdir()
    (out / "notes.txt").touch()
    with pytest.raises(FileError, match="in use"):
        make_targets(scans, out)
    (out / "targets.json").write_text(json.dumps({"version": 2}))
    with pytest.raises(FileError, match="version 2"):
        make_targets(scans, out)
    (scans / "a.png").touch()
    with pytest.raises(FileError, match="rename one"):
        make_targets(scans, tmp_path / "other")
