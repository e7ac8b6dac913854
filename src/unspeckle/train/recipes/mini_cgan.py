"""Mini-cGAN (Zhou et al. 2021), reconstructed: style transfer, then despeckling in patches."""

from dataclasses import dataclass, field
from math import lcm
from pathlib import Path
from typing import Annotated

import numpy as np
from torch import Tensor, nn

from unspeckle.core.settings import Range
from unspeckle.models.card import Card
from unspeckle.train.adversarial import Conditional, l1, least_squares_loss
from unspeckle.train.data.scanners import DESPECKLE, Scanners, ScannerSettings
from unspeckle.train.networks import CompactSettings, Network
from unspeckle.train.networks.discriminators import Discriminator, Discriminators
from unspeckle.train.networks.generator import Generator
from unspeckle.train.networks.overlapped import Overlapped
from unspeckle.train.networks.without_modality import WithoutModality, card_of
from unspeckle.train.optimiser import Optimiser
from unspeckle.train.recipe import Batch, Losses, Recipe, Validation


@dataclass(frozen=True)
class MiniCganConfig(ScannerSettings):
    network: Network = field(default_factory=CompactSettings)
    """The despeckler. Its patches have the side ``loop.crop``."""
    style: Network = field(default_factory=CompactSettings)
    """The two generators that translate between the scanners' raw scans."""
    discriminator: Discriminators = field(default_factory=Discriminators)
    optimiser: Optimiser = field(default_factory=Optimiser)
    loss: Conditional = field(default_factory=Conditional)
    cycle: Annotated[float, Range(0, 1e6)] = 10.0
    identity: Annotated[float, Range(0, 1e6)] = 5.0
    overlap: Annotated[int, Range(1, 8)] = 2
    """A patch's side over the stride between patches."""


class _Restyled(Generator):
    """Makes a scan look like the source scanner's, and then despeckles it as one."""

    receptive_radius = None

    def __init__(self, to_source: WithoutModality, patches: Overlapped) -> None:
        super().__init__()
        self.to_source, self.patches = to_source, patches
        self.multiple = lcm(to_source.multiple, patches.multiple)

    def forward(self, image: Tensor, mask: Tensor, modality: Tensor) -> Tensor:
        return self.patches(self.to_source(image), mask, modality)


class MiniCgan(Recipe):
    """Neither stage's loss involves the other, so the two are trained side by side."""

    name = "mini-cgan"
    Config = MiniCganConfig
    config: MiniCganConfig
    generator: _Restyled

    def __init__(self, config: MiniCganConfig) -> None:
        super().__init__(config)
        self.data = Scanners(config, needs_target=True)
        crop = config.loop.crop
        patches = Overlapped(WithoutModality(config.network, crop), crop, config.overlap)
        self.generator = _Restyled(WithoutModality(config.style, crop), patches)
        self.to_target = WithoutModality(config.style, crop)
        self.source_judge = Discriminator(config.discriminator, crop)
        self.target_judge = Discriminator(config.discriminator, crop)
        self.discriminator = Discriminator(config.discriminator, crop, channels=2)

    def prepare(self, cache: Path) -> None:
        self.data.load(cache)

    def groups(self) -> dict[str, tuple[list[nn.Module], Optimiser]]:
        optimiser = self.config.optimiser
        return {
            "styles": ([self.generator.to_source, self.to_target], optimiser),
            "style_judges": ([self.source_judge, self.target_judge], optimiser),
            "generator": ([self.generator.patches], optimiser),
            "discriminator": ([self.discriminator], optimiser),
        }

    def batch(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return self.data.batch(rng)

    def losses(self, batch: Batch, step: int) -> Losses:
        noisy, clean = batch["noisy"], batch["clean"]
        yield from self._style_losses(noisy, batch["target"])
        output = self.generator.patches.network(noisy)
        yield from self.config.loss.losses(self.discriminator, noisy, clean, output)

    def _style_losses(self, source: Tensor, target: Tensor) -> Losses:
        """The original CycleGAN's, between the two scanners' raw scans."""
        config, to_source, to_target = self.config, self.generator.to_source, self.to_target
        as_source, as_target = to_source(target), to_target(source)
        contests = {
            "source": (self.source_judge, source, as_source),
            "target": (self.target_judge, target, as_target),
        }
        terms = {}
        for name, (discriminator, real, fake) in contests.items():
            terms[f"real_{name}"] = least_squares_loss(discriminator(real), real=True) / 2
            terms[f"fake_{name}"] = least_squares_loss(discriminator(fake.detach()), real=False) / 2
        yield "style_judges", terms

        terms = {
            n: least_squares_loss(discriminator(f), real=True)
            for n, (discriminator, _, f) in contests.items()
        }
        cycle = l1(to_target(as_source), target) + l1(to_source(as_target), source)
        identity = l1(to_source(source), source) + l1(to_target(target), target)
        terms |= {"cycle": config.cycle * cycle, "identity": config.identity * identity}
        yield "styles", terms

    def validate(self) -> Validation:
        return self.data.validate(self.generator.patches, on_target=self.generator)

    def card(self) -> Card:
        return card_of(self.generator, DESPECKLE, self.config.modality, self.data.provenance())
