import subprocess
import sys

import pytest
from typer.testing import CliRunner

import unspeckle
from unspeckle.cli import app
from unspeckle.pipeline.methods import METHODS

COMMANDS = [command.callback.__name__ for command in app.registered_commands]


def without_pytorch(folder, *arguments):
    script = "import sys; sys.modules['torch'] = None; from unspeckle.cli import main; main()"
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_an_example(command):
    result = CliRunner().invoke(app, [command, "--help"])
    assert f"Example: unspeckle {command}" in " ".join(result.output.split())


def test_starting_imports_nothing_slow():
    script = "import sys, unspeckle.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    slow = {"torch", "numba", "scipy", "skimage", "onnx", "onnxruntime", "pydicom", "matplotlib"}
    assert not slow & set(loaded)


def test_the_demo_needs_no_pytorch(tmp_path):
    result = without_pytorch(tmp_path, "demo")
    assert result.returncode == 0, result.stderr
    (picture,) = unspeckle.read(tmp_path / "unspeckle-demo/unspeckle-demo.png").frames
    half = picture.shape[1] // 2
    before, after = (
        abs(part[:-1].astype(int) - part[1:]).mean()
        for part in (picture[-300:, :half], picture[-300:, half:])
    )
    assert after < before / 2


def test_a_missing_extra_is_one_sentence_with_its_command(tmp_path):
    result = without_pytorch(tmp_path, "train", "supervised")
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1 and 'pip install ".[train]"' in result.stderr


def test_methods_lists_the_table_and_each_ones_settings():
    listing = CliRunner().invoke(app, ["methods"]).output
    assert [line.split()[0] for line in listing.splitlines()] == list(METHODS)
    assert "--set radius=" in CliRunner().invoke(app, ["methods", "lee"]).output
