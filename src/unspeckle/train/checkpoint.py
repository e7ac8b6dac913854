"""The state that resumes a run, as one safetensors file."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from unspeckle.core.errors import TrainingError
from unspeckle.io.outputs import atomic
from unspeckle.train.optimiser import Group
from unspeckle.train.recipe import Recipe
from unspeckle.train.settings import as_table, config_from

VERSION = 2
"""Version 2 has settings that version 1 lacks. Their defaults are what version 1 did."""


def save(path: Path, recipe: Recipe, groups: dict[str, Group], step: int) -> None:
    """Random state needs no saving: each step seeds itself from the run's seed and its number."""
    tensors = {f"network/{name}": value for name, value in recipe.state_dict().items()}
    for prefix, optimiser in _optimisers(groups).items():
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{prefix}{index}/{name}": value for name, value in state.items()}
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise FloatingPointError("a weight is not finite")
    header = {
        "version": VERSION,
        "recipe": recipe.name,
        "step": step,
        "settings": as_table(recipe.config),
    }
    with atomic(path) as partial:
        tensors = {name: tensor.contiguous() for name, tensor in tensors.items()}
        save_file(tensors, partial, {"unspeckle": json.dumps(header)})


def stored_config(path: Path, kind: type[Recipe]) -> Any:
    """The settings of the run that wrote ``path``; None if that was of another recipe."""
    header, _ = _read(path)
    return config_from(kind, header["settings"]) if header["recipe"] == kind.name else None


def _read(path: Path) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["unspeckle"])
            # Copies, since Windows cannot replace a file that a tensor still maps.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, KeyError, ValueError) as error:
        raise TrainingError(f"{path} is damaged; train into another folder.") from error
    if header["version"] not in range(1, VERSION + 1):
        raise TrainingError(f"{path} has version {header['version']}; upgrade unspeckle.")
    return header, tensors


def load(path: Path, recipe: Recipe, groups: dict[str, Group]) -> int:
    """Restore ``recipe`` and ``groups`` in place, and return the number of steps done."""
    header, tensors = _read(path)
    _refuse_other_run(path, header, recipe)

    def under(prefix: str) -> dict[str, torch.Tensor]:
        return {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}

    recipe.load_state_dict(under("network/"))
    for prefix, optimiser in _optimisers(groups).items():
        parameters = optimiser.param_groups[0]["params"]
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, tensor in under(prefix).items():
            index, name = key.split("/")
            # Fused optimisers need their state laid out in memory as its parameter is.
            if tensor.ndim:
                tensor = torch.empty_like(parameters[int(index)]).copy_(tensor)
            state.setdefault(int(index), {})[name] = tensor
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return int(header["step"])


def _optimisers(groups: dict[str, Group]) -> dict[str, torch.optim.Optimizer]:
    return {
        f"optimiser/{name}/{number}/": optimiser
        for name, group in groups.items()
        for number, optimiser in enumerate(group.optimisers)
    }


def _refuse_other_run(path: Path, header: dict[str, Any], recipe: Recipe) -> None:
    """A run may go on for more steps or at another rate, but not as a different experiment."""

    def identity(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
        flat: dict[str, Any] = {}
        for key, value in table.items():
            if isinstance(value, dict):
                flat |= identity(value, f"{prefix}{key}.")
            elif key not in ("steps", "checkpoint_every", "rate", "clip", "precision"):
                flat[prefix + key] = value
        return flat

    differing = ["recipe"]
    if header["recipe"] == recipe.name:
        # Through the dataclass, so that settings added since take their defaults.
        theirs = identity(as_table(config_from(type(recipe), header["settings"])))
        ours = identity(as_table(recipe.config))
        differing = sorted(key for key in ours | theirs if ours.get(key) != theirs.get(key))
    if differing:
        raise TrainingError(
            f"{path} belongs to a run with another {', '.join(differing)}; "
            "train into another folder, or use that run's settings."
        )
