"""Learning on one scanner's pairs while aligning another's raw scans to them (Zhou et al.)."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn

from unspeckle.core.errors import InputError
from unspeckle.core.settings import Range
from unspeckle.models.card import Card
from unspeckle.train.adversarial import discriminator_loss, gan_loss, l1, mse
from unspeckle.train.data.scanners import DESPECKLE, Scanners, ScannerSettings
from unspeckle.train.networks import CompactSettings, Network
from unspeckle.train.networks.discriminators import Discriminator, Discriminators, Hierarchy
from unspeckle.train.networks.hrnet import HRNet
from unspeckle.train.networks.without_modality import WithoutModality, card_of
from unspeckle.train.optimiser import Optimiser
from unspeckle.train.recipe import Batch, Losses, Recipe, Validation

Weight = Annotated[float, Range(0, 1e6)]


@dataclass(frozen=True)
class HierarchicalConfig(ScannerSettings):
    network: Network = field(default_factory=CompactSettings)
    discriminator: Discriminators = field(default_factory=Discriminators)
    optimiser: Optimiser = field(default_factory=Optimiser)
    l1: Weight = 100.0
    """The paper's alpha."""
    hierarchy: Weight = 10.0
    """Its lambda 0, on the branches' features. Zero leaves that discriminator out."""
    levels: tuple[Weight, ...] = (4.0, 3.0, 2.0, 1.0)
    """Its gammas, finest branch first."""
    alignment: Weight = 10.0
    """Its lambda 1, on the outputs. Zero leaves that discriminator out."""


class Hierarchical(Recipe):
    """Eq. 5. The source is the paper's T, and the target its B."""

    name = "hierarchical"
    Config = HierarchicalConfig
    config: HierarchicalConfig
    generator: WithoutModality

    def __init__(self, config: HierarchicalConfig) -> None:
        super().__init__(config)
        self.data = Scanners(config, needs_target=bool(config.hierarchy or config.alignment))
        self.generator = WithoutModality(config.network, config.loop.crop)
        self.hierarchy = self.alignment = None
        if config.hierarchy:
            if not isinstance(self.generator.network, HRNet):
                raise InputError("only an hrnet has branches to judge; set hierarchy to 0.")
            if len(config.levels) != len(config.network.widths):
                raise InputError("levels needs one number for each of network.widths.")
            config.discriminator.check(config.loop.crop)
            self.hierarchy = Hierarchy(config.discriminator, config.network.widths)
        if config.alignment:
            self.alignment = Discriminator(config.discriminator, config.loop.crop)

    def prepare(self, cache: Path) -> None:
        self.data.load(cache)

    def groups(self) -> dict[str, tuple[list[nn.Module], Optimiser]]:
        groups: dict[str, tuple[list[nn.Module], Optimiser]] = {
            "generator": ([self.generator], self.config.optimiser)
        }
        if discriminators := [
            discriminator for discriminator in (self.hierarchy, self.alignment) if discriminator
        ]:
            groups["discriminators"] = (list(discriminators), self.config.optimiser)
        return groups

    def batch(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return self.data.batch(rng)

    def losses(self, batch: Batch, step: int) -> Losses:
        config, adapting = self.config, bool(self.hierarchy or self.alignment)
        with _statistics_kept(self.generator, kept=adapting):
            source = self._outputs(batch["noisy"])
        restored, clean = source[0], batch["clean"]
        terms = {"mse": mse(restored, clean), "l1": config.l1 * l1(restored, clean)}
        if adapting:
            target = self._outputs(batch["target"])
            both = [torch.cat(pair).detach() for pair in zip(source, target, strict=True)]
            logits_by_term = self._logits(both).items()
            yield (
                "discriminators",
                {n: w * discriminator_loss(*v.chunk(2)) for n, (w, v) in logits_by_term},
            )
            logits_by_term = self._logits(target).items()
            terms |= {name: weight * gan_loss(v, real=True) for name, (weight, v) in logits_by_term}
        yield "generator", terms

    def _outputs(self, image: Tensor) -> list[Tensor]:
        """The restored picture, and then the branches if those are judged."""
        network = self.generator.network
        if not (self.hierarchy and isinstance(network, HRNet)):
            return [self.generator(image)]
        branches = network.features(image)
        return [network.head(image, branches), *branches]

    def _logits(self, outputs: list[Tensor]) -> dict[str, tuple[float, Tensor]]:
        """Each adversarial term's weight, and its logits that the outputs are the source's."""
        config, logits_by_term = self.config, {}
        if self.alignment:
            logits_by_term["alignment"] = (config.alignment, self.alignment(outputs[0]))
        if self.hierarchy:
            for n, logits in enumerate(self.hierarchy(outputs[1:])):
                logits_by_term[f"level_{n + 1}"] = (config.hierarchy * config.levels[n], logits)
        return logits_by_term

    def validate(self) -> Validation:
        return self.data.validate(self.generator)

    def card(self) -> Card:
        return card_of(self.generator, DESPECKLE, self.config.modality, self.data.provenance())


@contextmanager
def _statistics_kept(network: nn.Module, *, kept: bool) -> Iterator[None]:
    """Leave batch normalisation's running statistics alone: a blend would fit neither scanner."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
    for layer in layers:
        layer.track_running_stats = not kept
    try:
        yield
    finally:
        for layer in layers:
            layer.track_running_stats = True
