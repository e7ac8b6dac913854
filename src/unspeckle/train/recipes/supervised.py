"""Learning from inputs whose answers are known."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from unspeckle.core.errors import InputError
from unspeckle.core.scan import MODALITIES, TASKS, Modality, Task
from unspeckle.core.settings import Range
from unspeckle.display.calibration import Form
from unspeckle.models.card import MASKS, Card, Domain, modality_vector
from unspeckle.models.session import load
from unspeckle.pipeline.methods import network_file
from unspeckle.simulate.sampling import log_uniform
from unspeckle.train.agreement import SecondPass, disagreement
from unspeckle.train.data.augment import Augment, augmented_crop
from unspeckle.train.data.distillation import Distilled, distilled_pairs
from unspeckle.train.data.findings import Findings, add_findings
from unspeckle.train.data.folders import matching, paired_folders
from unspeckle.train.data.pairs import EVENLY, Pairs, Source, TaskShares, random_crop, unit
from unspeckle.train.data.simulated import Simulated, simulated_pairs
from unspeckle.train.export import imported
from unspeckle.train.losses import grain_mismatch, salience
from unspeckle.train.networks import CompactSettings, Network
from unspeckle.train.optimiser import Optimiser
from unspeckle.train.recipe import Batch, Loop, Losses, Recipe, Validation

_MOST_SHIFT = 8


@dataclass(frozen=True)
class SupervisedConfig:
    loop: Loop = field(default_factory=Loop)
    network: Network = field(default_factory=CompactSettings)
    start: Path | None = None
    """A model to train further, or ``fast``. It replaces ``network`` and ``form``."""
    form: Form = "nominal"
    """What the network is shown, in training and in use."""
    optimiser: Optimiser = field(default_factory=Optimiser)
    augment: Augment = field(default_factory=Augment)
    pairs: Path | None = None
    """A folder of paired scans. It replaces the simulated and taught sources."""
    modality: Modality | None = None
    """That of ``pairs``."""
    data: Path | None = None
    """The folder that the patterns of the other sources are under."""
    exclude: tuple[str, ...] = ()
    simulated: tuple[Simulated, ...] = ()
    taught: tuple[Distilled, ...] = ()
    task_shares: TaskShares = EVENLY
    unhinted: Annotated[float, Range(0, 1)] = 0.25
    """Share of the crops whose modality is withheld."""
    loss: Literal["log-mse", "l1", "mse"] = "log-mse"
    """The next four settings, and the weight of findings, belong to ``log-mse``."""
    error_floor: Annotated[float, Range(1e-3, 255)] = 3.0
    """In grey levels. Above it the loss counts relative error, and below it absolute."""
    salience: Annotated[float, Range(0, 1e3)] = 0.0
    """Extra weight on the error around spots and edges in ultrasound."""
    grain: Annotated[float, Range(0, 1e3)] = 0.0
    """Weight on the grain of deconvolved speckle."""
    deconvolve_weight: Annotated[float, Range(0, 1e3)] = 1.0
    """Deconvolution has few decibels to gain, and would lose out to the other tasks."""
    credit: str = ""
    """The training data, for the model card."""
    licence: str = ""


class Supervised(Recipe):
    name = "supervised"
    Config = SupervisedConfig
    config: SupervisedConfig

    def __init__(self, config: SupervisedConfig) -> None:
        if config.start:
            start = network_file(config.start)
            network, generator = imported(start)
            config = replace(config, network=network, form=load(start).card.form)
        else:
            generator = config.network.build(len(MASKS["despeckle"]))
        super().__init__(config)
        self.generator = generator
        if config.loop.crop % self.generator.multiple:
            raise InputError(f"loop.crop must be a multiple of {self.generator.multiple}.")
        if not self.generator.switchable and np.count_nonzero(config.task_shares) > 1:
            raise InputError(
                f"a {config.network.kind} network takes no mask; give task_shares one task."
            )
        self.sources: list[tuple[Source, Pairs]] = []

    @classmethod
    def resumed(cls, config: SupervisedConfig, stored: SupervisedConfig) -> Recipe:
        if not config.start:
            return cls(config)
        # The model that the run started from may have changed since, as ``fast`` does in a release.
        recipe = cls(replace(config, start=None, network=stored.network, form=stored.form))
        recipe.config = replace(recipe.config, start=config.start)
        return recipe

    def prepare(self, cache: Path) -> None:
        config, loop = self.config, self.config.loop
        if config.pairs:
            pairs = paired_folders(config.pairs, config.modality, config.form, loop.crop)
            self.sources = [(Source(), pairs)]
            return
        if not config.simulated:
            raise InputError(
                "there is nothing to train on; give --pairs, or a [[simulated]] table."
            )
        anatomy = [matching(config.data, s.anatomy, config.exclude) for s in config.simulated]
        scans = [matching(config.data, t.scans, config.exclude) for t in config.taught]
        side = max(loop.crop + 32, 160 if config.form == "nominal" else 0)
        for n, (simulated, files) in enumerate(zip(config.simulated, anatomy, strict=True)):
            path, seed = cache / f"simulated-{n}.npy", [loop.seed, 0, n]
            pairs = simulated_pairs(
                simulated, files, form=config.form, side=side, seed=seed, cache=path
            )
            self.sources.append((simulated, pairs))
        for n, (taught, files) in enumerate(zip(config.taught, scans, strict=True)):
            path, seed = cache / f"taught-{n}.npz", [loop.seed, 1, n]
            side = loop.crop + _MOST_SHIFT * bool(taught.agreement)
            pairs = distilled_pairs(
                taught, files, form=config.form, side=side, seed=seed, cache=path
            )
            self.sources.append((taught, pairs))

    def groups(self) -> dict[str, tuple[list[nn.Module], Optimiser]]:
        return {"generator": ([self.generator], self.config.optimiser)}

    def batch(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        config, side = self.config, self.config.loop.crop
        crops: list[np.ndarray] = []
        masks, hints, saliences, agreements, passes = [], [], [], [], []
        while len(crops) < config.loop.batch:
            source, pairs = self.sources[_draw(rng, [each.share for each, _ in self.sources])]
            task = _draw(rng, self._shares(pairs))
            example = pairs.training[int(rng.integers(len(pairs.training)))]
            twice = source.agreement and len(crops) + 1 < config.loop.batch
            room = min(_MOST_SHIFT, min(example.shape[1:]) - side) if twice else 0
            turns = config.augment.turns if source.turns is None else source.turns
            findings = source.findings
            # Depth is a physical direction to deconvolution, and it sharpens what it is given.
            if pairs.tasks[task] != "despeckle":
                turns, findings = 0, Findings()
            pictures = self._crop(rng, example[[0, 1 + task]], side + room, turns, findings)
            drawn = [pictures]
            if twice:
                passes.append(SecondPass.drawn(rng, len(crops), room, turns))
                drawn = [pictures[:, :side, :side], passes[-1].of(pictures, side)]
            crops += drawn
            masks += [MASKS[pairs.tasks[task]]] * len(drawn)
            hint = modality_vector(pairs.modality) * (rng.random() >= config.unhinted)
            hints += [hint] * len(drawn)
            saliences += [config.salience * (pairs.modality == "us")] * len(drawn)
            agreements += [source.agreement] * len(drawn)
        stacked = np.array(crops)
        return {
            "noisy": stacked[:, :1].copy(),
            "answer": stacked[:, 1:2].copy(),
            "findings": stacked[:, 2:].copy(),
            "mask": np.array(masks, np.float32),
            "modality": np.array(hints),
            "salience": np.array(saliences, np.float32),
            "agreement": np.array(agreements, np.float32),
            "passes": np.array(passes, np.int64),
        }

    def _crop(
        self,
        rng: np.random.Generator,
        pair: np.ndarray,
        side: int,
        turns: float,
        findings: Findings,
    ) -> np.ndarray:
        """(3, side, side): an input, its answer, and the weights of the findings in them."""
        augment = replace(self.config.augment, turns=turns)
        pair = np.ascontiguousarray(augmented_crop(rng, pair, side, augment))
        if self.config.form == "standard":  # no calibration is exact
            pair *= log_uniform(rng, 0.87, 1.15)
        weights = add_findings(rng, pair, pair[0] - pair[1], findings)
        return np.array([*pair, weights])

    def losses(self, batch: Batch, step: int) -> Losses:
        config, answer = self.config, batch["answer"]
        restored = self.generator(batch["noisy"], batch["mask"], batch["modality"])
        if config.loss != "log-mse":
            plain = functional.l1_loss if config.loss == "l1" else functional.mse_loss
            yield "generator", {config.loss: plain(restored, answer)}
            return
        weights = 1 + batch["salience"].view(-1, 1, 1, 1) * salience(batch["noisy"])
        error = ((weights + batch["findings"]) * (restored - answer).square()).mean(dim=(1, 2, 3))
        if passes := [SecondPass(*row) for row in batch["passes"].tolist()]:
            error = error + batch["agreement"] * disagreement(restored, passes)
        # The logarithm makes a decibel gained count alike in every crop, so that the noisiest
        # do not drown the nearly clean.
        log_error = (error + (config.error_floor / 255) ** 2).log()
        speckled = batch["mask"][:, 0] == 0
        log_error = log_error * torch.where(speckled, config.deconvolve_weight, 1)
        grain = grain_mismatch(restored[speckled], answer[speckled]).sum() / len(answer)
        yield "generator", {"log_error": log_error.mean(), "grain": config.grain * grain}

    def validate(self) -> Validation:
        """Each task's mean PSNR gain on held-out examples, and rows of input, output and answer."""
        gains, rows, tasks = defaultdict(list), [], self._tasks()
        device, side = next(self.parameters()).device, self.config.loop.crop
        for _, pairs in self.sources:
            hint = torch.from_numpy(modality_vector(pairs.modality))[None].to(device)
            for number, example in enumerate(pairs.held_out[:64]):
                noisy, *answers = unit(random_crop(np.random.default_rng(number), example, side))
                image, row = torch.from_numpy(noisy)[None, None].to(device), [noisy]
                for task, answer in zip(pairs.tasks, answers, strict=True):
                    if task not in tasks:
                        continue
                    mask = torch.tensor([MASKS[task]], device=device)
                    output = self.generator(image, mask, hint)[0, 0].cpu().numpy()
                    before, after = (np.mean((a - answer) ** 2) + 255**-2 for a in (noisy, output))
                    name = "_".join(filter(None, [pairs.modality, task, "gain_db"]))
                    gains[name].append(10 * np.log10(before / after))
                    row += [output, answer]
                if number < 4:
                    rows.append(row)
        return Validation({name: float(np.mean(g)) for name, g in gains.items()}, np.block(rows))

    def card(self) -> Card:
        sources = [pairs for _, pairs in self.sources]
        own = self.config.pairs is not None
        return Card(
            domains=tuple(Domain(task, MASKS[task]) for task in self._tasks()),
            modalities=tuple(m for m in MODALITIES if any(p.modality == m for p in sources)),
            multiple=self.generator.multiple,
            receptive_radius=self.generator.receptive_radius,
            data="The trainer's own paired scans." if own else self.config.credit,
            licence="" if own else self.config.licence,
            form=self.config.form,
        )

    def _shares(self, pairs: Pairs) -> list[float]:
        shares = np.multiply(self.config.task_shares, pairs.task_shares)
        return [shares[TASKS.index(task)] for task in pairs.tasks]

    def _tasks(self) -> list[Task]:
        """Those that are trained."""
        drawn = {t for _, p in self.sources for t in compress(p.tasks, self._shares(p))}
        return [task for task in TASKS if task in drawn]


def _draw(rng: np.random.Generator, shares: list[float]) -> int:
    """An index, with probability in proportion to its share."""
    bounds = np.cumsum(shares)
    if not bounds[-1]:
        raise InputError("task_shares is zero for every task that the data has answers for.")
    return int(np.searchsorted(bounds, rng.random() * bounds[-1], side="right"))
