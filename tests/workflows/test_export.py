import json
import subprocess
import sys

import numpy as np
import pytest

import unspeckle
from unspeckle.display.scales import as_bytes
from unspeckle.models.session import open_session
from unspeckle.simulate import Scanner, simulate
from unspeckle.workflows.export import export

AS_IT_IS = {"window": (0, 255), "grain": (1, 1)}


@pytest.mark.parametrize(("task", "strength"), [("despeckle", 1.0), ("deconvolve", 0.6)])
def test_an_export_gives_what_restore_does_at_any_size(tmp_path, rng, task, strength):
    model, *_ = export(tmp_path / "m.onnx", task=task, modality="us", strength=strength)
    session = open_session(model.read_bytes())
    assert [tensor.type for tensor in session.get_inputs()] == ["tensor(uint8)"]
    for shape in [(1, 64, 96), (3, 37, 50), (1, 5, 7), (1, 1, 1)]:
        frames = rng.integers(40, 200, shape, np.uint8)
        (restored,) = session.run(None, {"frames": frames})
        assert (restored.shape, restored.dtype) == (shape, np.uint8)
        if frames.size > 1:
            expected = unspeckle.restore(
                frames, task=task, modality="us", strength=strength, whole_frame=True, **AS_IT_IS
            )
            assert np.abs(restored.astype(int) - expected).max() <= 1
    settings = json.loads(session.get_modelmeta().custom_metadata_map["unspeckle.export"])
    assert (settings["version"], settings["task"], settings["strength"]) == (2, task, strength)


@pytest.mark.parametrize("polarity", [1, -1])
def test_an_export_is_calibrated_like_its_sample(tmp_path, polarity):
    scanner = Scanner(psf=(1.5, 2), looks=3, zoom=(2, 3), white=0.5)
    frames = as_bytes(simulate(np.random.default_rng(1), shape=(200, 260), scanner=scanner).noisy)
    frames = frames[None] if polarity > 0 else 255 - frames[None]
    unspeckle.write(unspeckle.Scan(frames), tmp_path / "sample.png")
    model, *_ = export(tmp_path / "m.onnx", like=tmp_path / "sample.png")
    (restored,) = open_session(model.read_bytes()).run(None, {"frames": frames})
    assert np.abs(restored.astype(int) - frames).mean() > 1
    assert np.abs(restored.astype(int) - unspeckle.restore(frames, whole_frame=True)).max() <= 1


def test_a_version_1_model_is_exported_as_it_was_trained(tmp_path, rng):
    model, *_ = export(tmp_path / "m.onnx", model="hrnet")
    frames = rng.integers(40, 120, (1, 40, 56), np.uint8)
    (restored,) = open_session(model.read_bytes()).run(None, {"frames": frames})
    assert np.abs(restored.astype(int) - unspeckle.restore(frames, method="hrnet")).max() <= 1


def test_a_fixed_shape_and_its_vectors_need_no_pytorch(tmp_path):
    script = (
        "import sys; sys.modules['torch'] = None; from unspeckle.cli import main;"
        "sys.argv[1:] = 'export -o m.onnx --shape 1 70 90'.split(); main()"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    session = open_session((tmp_path / "m.onnx").read_bytes())
    assert session.get_inputs()[0].shape == session.get_outputs()[0].shape == [1, 70, 90]
    frames, expected = (np.load(tmp_path / f"m_{end}.npy") for end in ("input", "output"))
    assert np.array_equal(session.run(None, {"frames": frames})[0], expected)
    assert not np.array_equal(frames, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "sharpen"}, "cannot do"),
        ({"shape": (1, 0, 5)}, "shape"),
        ({"shape": (10**9,) * 3}, "shape"),
        ({"model": "lee"}, "lee"),
    ],
)
def test_bad_choices_write_nothing(tmp_path, options, message):
    with pytest.raises(unspeckle.UnspeckleError, match=message):
        export(tmp_path / "m.onnx", **options)
    assert not list(tmp_path.iterdir())


def test_existing_vectors_are_kept(tmp_path):
    (tmp_path / "m_input.npy").write_text("mine")
    with pytest.raises(unspeckle.FileError, match="already exists"):
        export(tmp_path / "m.onnx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
