"""Edge-cGAN (Ma et al. 2018), reconstructed: a baseline of Zhou et al. that does not adapt."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from torch import nn

from unspeckle.models.card import Card
from unspeckle.train.adversarial import Conditional
from unspeckle.train.data.scanners import DESPECKLE, Scanners, ScannerSettings
from unspeckle.train.networks import CompactSettings, Network
from unspeckle.train.networks.discriminators import Discriminator, Discriminators
from unspeckle.train.networks.without_modality import WithoutModality, card_of
from unspeckle.train.optimiser import Optimiser
from unspeckle.train.recipe import Batch, Losses, Recipe, Validation


@dataclass(frozen=True)
class EdgeCganConfig(ScannerSettings):
    network: Network = field(default_factory=CompactSettings)
    discriminator: Discriminators = field(default_factory=Discriminators)
    optimiser: Optimiser = field(default_factory=Optimiser)
    loss: Conditional = field(default_factory=Conditional)


class EdgeCgan(Recipe):
    """Unlabelled scans, if given, are only shown in validation."""

    name = "edge-cgan"
    Config = EdgeCganConfig
    config: EdgeCganConfig

    def __init__(self, config: EdgeCganConfig) -> None:
        super().__init__(config)
        self.data = Scanners(config, needs_target=False)
        self.generator = WithoutModality(config.network, config.loop.crop)
        self.discriminator = Discriminator(config.discriminator, config.loop.crop, channels=2)

    def prepare(self, cache: Path) -> None:
        self.data.load(cache)

    def groups(self) -> dict[str, tuple[list[nn.Module], Optimiser]]:
        return {
            "generator": ([self.generator], self.config.optimiser),
            "discriminator": ([self.discriminator], self.config.optimiser),
        }

    def batch(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return self.data.batch(rng)

    def losses(self, batch: Batch, step: int) -> Losses:
        noisy, clean = batch["noisy"], batch["clean"]
        yield from self.config.loss.losses(self.discriminator, noisy, clean, self.generator(noisy))

    def validate(self) -> Validation:
        return self.data.validate(self.generator)

    def card(self) -> Card:
        return card_of(self.generator, DESPECKLE, self.config.modality, self.data.provenance())
