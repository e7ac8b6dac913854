"""StarGAN, in which the input is one domain among equals: a baseline of Huh, Khan and Ye."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn

from unspeckle.core.settings import Range
from unspeckle.models.card import Card
from unspeckle.train.adversarial import classification_loss, critic_terms, l1
from unspeckle.train.data.domains import Domains, DomainSettings, encode
from unspeckle.train.networks import CompactSettings, Network
from unspeckle.train.networks.critic import Critic, Critics
from unspeckle.train.networks.without_modality import WithoutModality, card_of
from unspeckle.train.optimiser import Optimiser
from unspeckle.train.recipe import Batch, Losses, Recipe, Validation
from unspeckle.train.validation import validated
from unspeckle.workflows.targets import INPUTS


@dataclass(frozen=True)
class StarGanConfig(DomainSettings):
    network: Network = field(default_factory=CompactSettings)
    critic: Critics = field(default_factory=Critics)
    optimiser: Optimiser = field(default_factory=Optimiser)
    cycle: Annotated[float, Range(0, 1e6)] = 10.0
    classification: Annotated[float, Range(0, 1e6)] = 1.0


class StarGan(Recipe):
    """One generator goes from any domain to any other, and back."""

    name = "stargan"
    Config = StarGanConfig
    config: StarGanConfig
    masks: Tensor

    def __init__(self, config: StarGanConfig) -> None:
        super().__init__(config)
        self.data = Domains(config)
        every = encode((*self.data.tasks, INPUTS), "one-hot")
        self.domains = every[:-1]  # the model does not offer to add speckle
        self.register_buffer("masks", torch.tensor([domain.mask for domain in every]))
        self.generator = WithoutModality(config.network, config.loop.crop, len(every))
        self.critic = Critic(config.critic, config.loop.crop, classes=len(every))

    def prepare(self, cache: Path) -> None:
        self.data.load(cache)

    def groups(self) -> dict[str, tuple[list[nn.Module], Optimiser]]:
        return {
            "generator": ([self.generator], self.config.optimiser),
            "critic": ([self.critic], self.config.critic.optimiser or self.config.optimiser),
        }

    def batch(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        pictures, sources = self.data.in_turn(rng, [*self.data.targets, self.data.inputs])
        return {"picture": pictures, "source": sources, "goal": rng.permutation(sources)}

    def losses(self, batch: Batch, step: int) -> Losses:
        config, real = self.config, batch["picture"]
        sources, goals = self.masks[batch["source"]], self.masks[batch["goal"]]
        generator_turn = (step + 1) % config.critic.steps == 0
        with torch.set_grad_enabled(generator_turn):
            translated = self.generator(real, goals)

        terms, logits = critic_terms(self.critic, real, translated, config.critic.penalty)
        terms["class"] = config.classification * classification_loss(logits, sources)
        yield "critic", terms

        if generator_turn:
            scores = self.critic(translated)
            terms = {
                "potential": -scores.potential.mean(),
                "class": config.classification * classification_loss(scores.logits, goals),
                "cycle": config.cycle * l1(self.generator(translated, sources), real),
            }
            yield "generator", terms

    def validate(self) -> Validation:
        return validated(self.generator, self.domains, self.data.held_out)

    def card(self) -> Card:
        return card_of(self.generator, self.domains, self.data.modality, self.data.provenance())
