"""The commands of docs/tutorials.md, on small stand-ins for each user's files."""

import re
import shlex
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from typer.testing import CliRunner

from unspeckle import Scan, read, write
from unspeckle.beamform import read_acquisition
from unspeckle.cli import app
from unspeckle.display.scales import as_bytes
from unspeckle.simulate import Scanner, Tissue, simulate
from unspeckle.simulate.channels import simulate_channels

DOCS = Path(__file__).parents[2] / "docs"
BRIEFLY = {"train": ["--steps", "2"], "adapt": ["--minutes", "0.01"]}
PROBE = """version = 1
transmit = "plane"
elements = 64
pitch_mm = 0.2
centre_mhz = 5
sampling_mhz = 20
angles_deg = [0]
"""


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(heading, page="tutorials.md"):
    section = (DOCS / page).read_text("utf-8").split(f"## {heading}\n")[1].split("\n## ")[0]
    for language, code in re.findall(r"```(\w+)\n(.*?)```", section, re.S):
        if language == "python":
            subprocess.run([sys.executable, "-c", code], check=True)
            continue
        for line in code.splitlines():
            _, *words = shlex.split(line, comments=True)
            result = CliRunner().invoke(app, words + BRIEFLY.get(words[0], []))
            assert result.exit_code == 0, (line, result.exception, result.output)


def test_ultrasound_research(rng):
    cine = [as_bytes(simulate(rng, shape=(96, 96), scanner=Scanner()).noisy) for _ in range(3)]
    write(Scan(np.array(cine)), "cines/liver.avi")
    write(Scan(cine[0][None]), "cines/screen.png")
    shutil.copy(files("pydicom") / "data/test_files/examples_ybr_color.dcm", "cines/heart.dcm")
    Path("probe.toml").write_text(PROBE)
    points = rng.uniform((-6e-3, 1e-3), (6e-3, 4e-3), (200, 2))
    channels = simulate_channels(points, read_acquisition(Path("probe.toml")), samples=128)
    np.save("channels.npy", channels[0].T)
    carrier = np.exp(0.5j * np.pi * np.arange(112))[:, None]
    for subject in range(2, 11):
        echoes = ndimage.gaussian_filter(rng.normal(size=(112, 64, 2)) @ [1, 1j], (3, 1))
        write(Scan((echoes * carrier).real[None]), f"echoes/subject{subject:02}.npy")
    follow("Ultrasound research")
    assert read("cleaned/heart.dcm").frames.shape == read("cines/heart.dcm").frames.shape
    assert "edges_kept" in Path("figures.csv").read_text()
    assert read("both.png").frames.shape == read("echoes/subject01.npy").frames.shape


def test_an_oct_lab(rng):
    def retina(grid):
        rows, columns = np.indices(grid)
        waves = np.sin(rows / 7 + np.sin(columns / 15)) * np.sin(rows / 23 + columns / 40)
        return Tissue.diffuse((0.55 + 0.35 * waves).astype(np.float32))

    scanner = Scanner(psf=(0.7, 0.6), range_db=45, noise_db=6, brightest_db=40)
    scans = [simulate(rng, shape=(128, 160), scanner=scanner, tissue=retina) for _ in range(6)]
    for name in ("volume.tif", "raw/eye.tif", "repeats.tif"):
        write(Scan(as_bytes(np.array([scan.noisy for scan in scans]))), name)
    follow("An OCT lab")
    errors = [
        np.std(read(name).frames[0] / 255 - scans[0].clean)
        for name in ("volume_unspeckled.tif", "mean.tif", "single.tif")
    ]
    assert errors == sorted(errors)
    assert "scanner.onnx" in Path("gain.html").read_text("utf-8")


def test_a_device(rng):
    write(
        Scan(as_bytes(simulate(rng, shape=(128, 128), scanner=Scanner()).noisy)[None]), "sample.png"
    )
    follow("A device")
    follow("A live loop", "export.md")
    assert np.load("probe_output.npy").std() < np.load("probe_input.npy").std()
