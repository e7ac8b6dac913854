"""The papers' recipes, on toy scans: noise to remove, and grain to make finer."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from typer.testing import CliRunner

torch = pytest.importorskip("torch")

import unspeckle  # noqa: E402
from unspeckle.cli import app  # noqa: E402
from unspeckle.display.scales import as_bytes  # noqa: E402
from unspeckle.train.loop import Run  # noqa: E402
from unspeckle.train.recipes import RECIPES  # noqa: E402
from unspeckle.train.settings import PRESETS, load_preset  # noqa: E402

UNPAIRED = {
    "loop.crop": 16,
    "loop.batch": 6,
    "network.widths": [8],
    "network.blocks": [0],
    "critic.widths": [8, 16],
    "critic.optimiser.rate": 0.02,
    "optimiser.kind": "adam",
    "optimiser.rate": 0.01,
    "cycle": 3,
    "classification": 1,
}
PAIRED = {"loop.crop": 16, "loop.batch": 4, "optimiser.rate": 0.02, "optimiser.kind": "adam"}
DENOISER = PAIRED | {"optimiser.kind": "muon"}
PATCHES = PAIRED | {"network.widths": [8, 8], "discriminator.widths": [4, 4]}
STYLE = {"style.widths": [4], "style.blocks": [0], "discriminator.normalised": []}
STYLE |= {"identity": 0, "cycle": 3}
# Each toy's recipe, preset, changes to it, and steps.
TOYS = {
    "ot": ("ot", "compact", UNPAIRED, 70),
    "cyclegan": ("cyclegan", "compact", UNPAIRED | {"tasks": ["despeckle"]}, 40),
    "stargan": ("stargan", "compact", UNPAIRED, 100),
    "hierarchical": (
        "hierarchical",
        "compact",
        PAIRED
        | {"network.widths": [6, 6], "network.blocks": [0, 1], "levels": [2, 1]}
        | {"discriminator.widths": [4, 4, 4]},
        40,
    ),
    "edge-cgan": ("edge-cgan", "compact", PATCHES, 50),
    "mini-cgan": ("mini-cgan", "compact", PATCHES | STYLE, 60),
    "dncnn": ("supervised", "dncnn-compact", DENOISER | {"network.blocks": [1]}, 60),
    "dpdnn": ("supervised", "dpdnn-compact", DENOISER | {"network.widths": [8]}, 60),
}


def scene(rng, side=32):
    def field(sigma):
        noise = ndimage.gaussian_filter(rng.normal(size=(side, side)), sigma, mode="wrap")
        return noise / noise.std()

    clean = 0.5 + 0.08 * field(6)
    coarse = 0.08 * field(0.8)
    fine = coarse - ndimage.gaussian_filter(coarse, 0.8)
    pictures = {"noisy": clean + coarse, "clean": clean, "deconvolved": clean + 4 * fine}
    return {name: as_bytes(picture) for name, picture in pictures.items()}


def save(picture, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("toy"), np.random.default_rng(0)
    for number in range(20):
        for name, picture in scene(rng).items():
            save(picture, root / f"source/{name}/{number:02}.png")
        save(scene(rng)["noisy"] + 30, root / f"target/{number:02}.png")  # a brighter scanner
    return root


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


def start(toy, folder, output, changes=None):
    recipe, preset, own, steps = TOYS[toy]
    data = {
        "domains": folder / "source",
        "pairs": folder / "source",
        "unlabelled": folder / "target",
    }
    known = RECIPES[recipe].Config.__dataclass_fields__
    settings = {k: v for k, v in (data | own).items() if k.split(".")[0] in known}
    settings |= {"loop.steps": steps, "augment": {}, **(changes or {})}
    return Run(RECIPES[recipe], load_preset(RECIPES[recipe], preset, settings), output)


def trained(*arguments):
    run = start(*arguments)
    run.until(run.loop.steps)
    return run


@torch.no_grad()
def restored(run, picture, task="despeckle"):
    (mask,) = (domain.mask for domain in run.recipe.card().domains if domain.task == task)
    device = run.accelerator.device
    inputs = (picture[None, None] / 255, [mask], [[0, 0]])
    tensors = (torch.tensor(each, dtype=torch.float32, device=device) for each in inputs)
    return 255 * run.recipe.generator.eval()(*tensors)[0, 0].cpu().numpy()


def gain_db(output, noisy, answer):
    return 10 * np.log10(np.mean((noisy - 1.0 * answer) ** 2) / np.mean((output - answer) ** 2))


@pytest.fixture(scope="module")
def transport(folder, tmp_path_factory):
    return trained("ot", folder, tmp_path_factory.mktemp("ot"))


@pytest.mark.parametrize("toy", [toy for toy in TOYS if toy != "ot"])
def test_each_objective_learns(toy, folder, tmp_path, rng):
    run, unseen = trained(toy, folder, tmp_path), scene(rng, 96)
    noisy, clean = unseen["noisy"], unseen["clean"]
    # Mini-cGAN takes the brighter scanner's scans, and answers as the source would.
    output = restored(run, noisy + 30 * (toy == "mini-cgan"))
    assert gain_db(output, noisy, clean) > 3
    assert np.corrcoef(output.ravel(), clean.ravel())[0, 1] > 0.8  # a flat picture would gain too


def test_one_transport_generator_does_opposite_tasks_at_deployment_size(transport, rng):
    noisy = np.tile(scene(rng, 128)["noisy"], (4, 4))
    smooth, sharp = (restored(transport, noisy, task) for task in ("despeckle", "deconvolve"))
    before, smoothed, sharpened = (np.diff(1.0 * a, axis=0).std() for a in (noisy, smooth, sharp))
    assert smoothed < 0.5 * before
    assert sharpened > 1.2 * before
    with torch.no_grad():
        figures = transport.recipe.validate().figures
    assert figures["despeckle_gain_db"] > 3
    assert figures["despeckle_edges_kept"] > 0.6


def test_an_export_serves_each_domain_through_restore(transport, rng):
    model, noisy = transport.export(), scene(rng, 50)["noisy"]
    for task in ("despeckle", "deconvolve"):
        output = unspeckle.restore(noisy, model=model, task=task, modality="us")
        assert np.abs(output - restored(transport, noisy, task).clip(0, 255)).max() < 0.6


@pytest.mark.parametrize(
    ("toy", "changes"),
    [
        ("ot", {"critic.steps": 3, "classify_generated": True}),
        ("cyclegan", {"network.kind": "resnet", "network.blocks": [1]}),
        ("stargan", {}),
        ("hierarchical", {"network.norm": "batch"}),
        ("edge-cgan", {"network.widths": [4, 4, 4]}),  # with dropout
        ("mini-cgan", {"optimiser.kind": "muon"}),
    ],
)
def test_resuming_is_exact(toy, changes, folder, tmp_path):
    if torch.cuda.is_available():
        pytest.skip("CUDA's kernels are not deterministic")
    changes = changes | {"loop.steps": 4, "augment": {"degrees": 5, "bend": 1}}
    straight = trained(toy, folder, tmp_path / "straight", changes)
    interrupted = start(toy, folder, tmp_path / "resumed", changes)
    interrupted.until(2)
    resumed = trained(toy, folder, tmp_path / "resumed", changes)
    ours, theirs, halfway = (run.recipe.state_dict() for run in (resumed, straight, interrupted))
    assert all(torch.equal(ours[name], theirs[name]) for name in theirs)
    assert not all(torch.equal(ours[name], halfway[name]) for name in theirs)


def test_alignment_pulls_the_target_scanner_towards_the_source(folder, tmp_path, rng):
    unseen = scene(rng, 64)["noisy"]

    def gap(name, weight):
        changes = {
            "hierarchy": weight,
            "alignment": weight,
            "l1": 3,
            "discriminator.normalised": [],
        }
        run = trained("hierarchical", folder, tmp_path / name, changes)
        return abs(restored(run, unseen + 30).mean() - restored(run, unseen).mean())

    assert gap("aligned", 1) < 0.7 * gap("plain", 0)


def test_batch_statistics_are_the_target_scanners_alone(folder, tmp_path):
    recipe = start("hierarchical", folder, tmp_path, {"network.norm": "batch"}).recipe.cpu()
    batch = {n: torch.from_numpy(a) for n, a in recipe.batch(np.random.default_rng(0)).items()}
    layer = next(m for m in recipe.generator.modules() if isinstance(m, torch.nn.BatchNorm2d))
    seen = []
    layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].mean(dim=(0, 2, 3))))
    list(recipe.losses(batch, 0))
    assert len(seen) == 2
    assert torch.allclose(layer.running_mean, layer.momentum * seen[1], atol=1e-6)


def test_any_subfolder_is_a_domain_and_held_out_names_are_never_trained_on(copy, tmp_path):
    (copy / "source/deconvolved").rename(copy / "source/vendor-look")
    recipe = start("ot", copy, tmp_path / "run").recipe
    assert [domain.task for domain in recipe.card().domains] == ["despeckle", "vendor-look"]
    assert [len(domain) for domain in (recipe.data.inputs, *recipe.data.targets)] == [18, 18, 18]
    assert [len(example) for example in recipe.data.held_out] == [3, 3]

    save(np.zeros((32, 32), np.uint8), copy / "source/clean/19.png")  # merely a namesake
    with torch.no_grad():
        figures = start("ot", copy, tmp_path / "run").recipe.validate().figures
    assert "despeckle_gain_db" not in figures
    assert figures["despeckle_change"] == 0


def test_simulated_domains_share_no_scene(folder, tmp_path):
    changes = {"domains": None, "simulated.scenes": 21, "encoding": "combined"}
    data = start("ot", folder, tmp_path, changes).recipe.data
    pool = np.load(tmp_path / "cache/domains.npy")
    scenes = [
        number
        for column, domain in enumerate([data.inputs, *data.targets])
        for (picture,) in domain
        for number in np.flatnonzero((pool[:, column] == picture).all(axis=(1, 2)))
    ]
    assert scenes == list(range(1, 21))


def leave(folder, count):
    for path in sorted(folder.iterdir())[count:]:
        path.unlink()


def enlarge(*paths):
    for path in paths:
        save(np.zeros((128, 32), np.uint8), path)


@pytest.mark.parametrize(
    ("toy", "damage", "changes", "message"),
    [
        ("ot", lambda root: leave(root / "source/clean", 0), {}, "clean is missing or holds no"),
        ("ot", lambda root: leave(root / "source/clean", 3), {}, "clean has 3 pictures"),
        ("ot", lambda root: enlarge(*root.glob("source/clean/*")), {}, "128 x 32 but .* 32 x 32"),
        ("ot", None, {"loop.crop": 64}, "smaller than the crop"),
        ("ot", None, {"critic.widths": [4] * 5}, "allows 1 to 4"),
        ("ot", None, {"cycel": 1}, "'cycel' is unknown"),
        ("ot", None, {"tasks": ["both"]}, "choose despeckle, deconvolve"),
        ("ot", None, {"network.kind": "dncnn"}, "takes no mask"),
        ("cyclegan", None, {"tasks": []}, "one target domain"),
        ("hierarchical", None, {"unlabelled": None}, "--unlabelled"),
        ("hierarchical", None, {"network.kind": "unet"}, "set hierarchy to 0"),
        ("hierarchical", None, {"loop.crop": 8}, "12 or more"),
        ("hierarchical", lambda root: leave(root / "target", 2), {}, "target has 2 pictures"),
        ("hierarchical", lambda root: leave(root / "source/clean", 19), {}, r"partner.*19\.png"),
        ("edge-cgan", lambda root: enlarge(root / "source/clean/03.png"), {}, r"03\.png is"),
    ],
)
def test_bad_input_is_refused_before_training(toy, damage, changes, message, copy, tmp_path):
    if damage:
        damage(copy)
    with pytest.raises(unspeckle.UnspeckleError, match=message):
        start(toy, copy, tmp_path / "run", changes)
    assert not (tmp_path / "run").exists()


def test_a_flag_of_another_recipe_is_refused(folder):
    result = CliRunner().invoke(app, ["train", "ot", "--pairs", str(folder)])
    assert str(result.exception) == "ot takes no --pairs; its data is given with --domains."


@pytest.mark.parametrize(
    "path", sorted(PRESETS.glob("*/*.toml")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_every_preset_builds_its_networks(path, folder):
    if path.parent.name not in {recipe for recipe, *_ in TOYS.values()}:
        pytest.skip("not one of the papers' recipes")
    kind = RECIPES[path.parent.name]
    data = {"domains": folder / "source", "tasks": ["despeckle"], "unlabelled": folder / "target"}
    data["pairs"] = folder / "source"
    known = kind.Config.__dataclass_fields__
    config = load_preset(kind, path.stem, {k: v for k, v in data.items() if k in known})
    with torch.device("meta"):
        recipe = kind(config)
    grouped = [
        p for modules, _ in recipe.groups().values() for m in modules for p in m.parameters()
    ]
    assert sorted(map(id, grouped)) == sorted(map(id, recipe.parameters()))


def test_two_processes_keep_every_recipes_replicas_equal(folder, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    place = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    subprocess.run([*launcher, *place, __file__, folder, tmp_path], check=True, timeout=200)
    for toy in TOYS:
        first, second = (np.load(tmp_path / f"{toy}-{rank}.npy") for rank in range(2))
        np.testing.assert_array_equal(first, second, toy)
    assert not np.array_equal(
        weights(trained("ot", folder, tmp_path / "one", FEW_STEPS)), np.load(tmp_path / "ot-0.npy")
    )


FEW_STEPS = {"loop.steps": 5}


def weights(run):
    return np.concatenate([p.detach().cpu().numpy().ravel() for p in run.recipe.parameters()])


if __name__ == "__main__":  # one of the two processes
    scans, output = map(Path, sys.argv[1:])
    for name in TOYS:
        replica = trained(name, scans, output / name, FEW_STEPS)
        assert replica.accelerator.num_processes == 2
        np.save(output / f"{name}-{replica.accelerator.process_index}.npy", weights(replica))
