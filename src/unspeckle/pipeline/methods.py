"""The one table of methods. The command line, the docs and the contract tests all read it."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import Parameter
from pathlib import Path
from typing import Any, get_args

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.scan import MODALITIES, TASKS, Modality
from unspeckle.core.settings import Device, checked_options, choose, options_of
from unspeckle.display.calibration import Form

WEIGHTS = Path(__file__).parents[1] / "models" / "weights"


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    citation: str
    function: str | None = None
    """``module:function`` on one frame, imported on first use. Without it, a shipped network."""
    tasks: tuple[str, ...] = ("despeckle",)
    modalities: tuple[Modality, ...] = MODALITIES
    """Those it was designed for."""
    on_echoes: bool = False
    """Takes RF or IQ and returns complex echoes. Others work on the display scale."""

    def load(self) -> Callable[..., np.ndarray]:
        return pkgutil.resolve_name(f"unspeckle.{self.function}")

    def options(self) -> dict[str, Parameter]:
        return options_of(self.load()) if self.function else {}


METHODS = {
    method.name: method
    for method in (
        Method("fast", "Small switchable network, trained on physics", "unspeckle", tasks=TASKS),
        Method(
            "ot",
            "Switchable network, trained without pairs by optimal transport",
            "Huh, Khan and Ye",
            tasks=TASKS,
            modalities=("us",),
        ),
        Method(
            "hrnet",
            "High-resolution network with hierarchical adversarial adaptation",
            "Zhou et al.",
            modalities=("oct",),
        ),
        Method(
            "nllr",
            "Low-rank part of similar patch groups (reconstruction)",
            "Zhu et al. 2017",
            "filters.nllr:nllr",
            modalities=("us",),
        ),
        Method(
            "joint-sparse",
            "Blind deconvolution of RF or IQ",
            "Duan et al. 2016",
            "deconvolve.joint_sparse:joint_sparse",
            tasks=("deconvolve",),
            modalities=("us",),
            on_echoes=True,
        ),
        Method("nlm", "Non-local means", "Buades et al. 2005", "filters.nlm:nlm"),
        Method(
            "nlm-anisotropic",
            "Non-local means with a wide and a tall patch (reconstruction)",
            "Aum et al. 2015",
            "filters.nlm:nlm_anisotropic",
        ),
        Method(
            "strollr",
            "Learned sparsifying transform with low-rank groups",
            "Wen et al. 2017",
            "filters.strollr:strollr",
            modalities=("oct",),
        ),
        Method(
            "obnlm",
            "Bayesian non-local means for speckle",
            "Coupé et al. 2009",
            "filters.nlm:obnlm",
        ),
        Method(
            "srad",
            "Speckle-reducing anisotropic diffusion",
            "Yu and Acton 2002",
            "filters.srad:srad",
        ),
        Method(
            "lee", "Local mean, less so where contrast is high", "Lee 1980", "filters.local:lee"
        ),
        Method(
            "kuan",
            "Lee's filter without its linear approximation",
            "Kuan et al. 1985",
            "filters.local:kuan",
        ),
        Method(
            "frost",
            "Exponential window that narrows at edges",
            "Frost et al. 1982",
            "filters.local:frost",
        ),
        Method(
            "gaussian",
            "Plain blur, the control for every metric",
            "none",
            "filters.gaussian:gaussian",
        ),
    )
}


def network_file(name: str | Path) -> Path:
    """The weights of a shipped network, or else ``name`` as a path."""
    row = METHODS.get(str(name))
    return WEIGHTS / f"{name}.onnx" if row and not row.function else Path(name)


@dataclass(frozen=True)
class Engine:
    """A method with everything chosen, as a function on (frames, depth, lateral)."""

    run: Callable[[np.ndarray], np.ndarray]
    name: str
    task: str
    model_hash: str | None = None
    on_echoes: bool = False
    form: Form = "nominal"


def engine(
    method: str | None,
    model: str | Path | None,
    task: str | None,
    modality: Modality | None,
    options: Mapping[str, Any],
    device: Device = "auto",
) -> Engine:
    """Check the choices and load what they name. With no task, the method does its first."""
    choose("device", device, get_args(Device))
    if method and model:
        raise InputError("a model is a method of its own; give one or the other.")
    if model:
        return _network("model", network_file(model), task, modality, options, device)
    choose("method", method or "fast", METHODS)
    row = METHODS[method or "fast"]
    if task not in (None, *row.tasks):
        raise InputError(f"{row.name} cannot do task {task!r}; choose {', '.join(row.tasks)}.")
    if not row.function:
        return _network(row.name, network_file(row.name), task, modality, options, device)
    if device == "cuda":
        raise InputError(f"{row.name} runs on the processor only; leave device (--device) out.")
    function = partial(row.load(), **checked_options(row.load(), options))

    def run(frames: np.ndarray) -> np.ndarray:
        return np.array([function(frame) for frame in frames])

    return Engine(run, row.name, task or row.tasks[0], on_echoes=row.on_echoes)


def _network(
    name: str,
    path: Path,
    task: str | None,
    modality: Modality | None,
    options: Mapping[str, Any],
    device: Device,
) -> Engine:
    from unspeckle.models.session import load
    from unspeckle.models.tiling import tiled

    if options:
        raise InputError(f"setting {next(iter(options))!r} is unknown; a network has none.")
    model = load(path, device)
    task = task or model.card.default_task
    model.card.conditions(task, modality)  # refuses a task that it lacks
    run = partial(model.run, task=task, modality=modality)
    return Engine(
        partial(tiled, run, card=model.card), name, task, model.sha256, form=model.card.form
    )
