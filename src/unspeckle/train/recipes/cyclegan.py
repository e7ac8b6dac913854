"""CycleGAN with Wasserstein critics, for one target domain: a baseline of Huh, Khan and Ye."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from torch import nn

from unspeckle.core.errors import InputError
from unspeckle.core.options import Range
from unspeckle.runtime.card import Card
from unspeckle.train.adversarial import critic_terms, l1
from unspeckle.train.data.domains import Domains, DomainSettings, encode
from unspeckle.train.networks import Network
from unspeckle.train.networks.critic import Critic, Critics
from unspeckle.train.networks.unhinted import Unhinted, card_of
from unspeckle.train.optimiser import Optimiser
from unspeckle.train.recipe import Batch, Losses, Recipe, Validation
from unspeckle.train.validation import validated


@dataclass(frozen=True)
class CycleGanConfig(DomainSettings):
    network: Network = field(default_factory=Network)
    critic: Critics = field(default_factory=Critics)
    optimiser: Optimiser = field(default_factory=Optimiser)
    cycle: Annotated[float, Range(0, 1e6)] = 0.5


class CycleGan(Recipe):
    name = "cyclegan"
    Config = CycleGanConfig
    config: CycleGanConfig

    def __init__(self, config: CycleGanConfig) -> None:
        super().__init__(config)
        self.data = Domains(config)
        if len(self.data.tasks) != 1:
            tasks = ", ".join(self.data.tasks)
            raise InputError(f"cyclegan learns one target domain; give --task one of {tasks}.")
        self.domains = encode(self.data.tasks, "one-hot")
        crop = config.loop.crop
        self.generator = Unhinted(config.network, crop)
        self.reverse = Unhinted(config.network, crop)
        self.target_critic = Critic(config.critic, crop)
        self.input_critic = Critic(config.critic, crop)

    def prepare(self, cache: Path) -> None:
        self.data.load(cache)

    def groups(self) -> dict[str, tuple[list[nn.Module], Optimiser]]:
        critics = self.config.critic.optimiser or self.config.optimiser
        return {
            "generators": ([self.generator, self.reverse], self.config.optimiser),
            "target_critic": ([self.target_critic], critics),
            "input_critic": ([self.input_critic], critics),
        }

    def batch(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return self.data.batch(rng)

    def losses(self, batch: Batch, step: int) -> Losses:
        config, penalty = self.config, self.config.critic.penalty
        inputs, targets = batch["input"], batch["target"]
        generators_turn = (step + 1) % config.critic.steps == 0
        with torch.set_grad_enabled(generators_turn):
            restored, degraded = self.generator(inputs), self.reverse(targets)
        yield "target_critic", critic_terms(self.target_critic, targets, restored, penalty)[0]
        yield "input_critic", critic_terms(self.input_critic, inputs, degraded, penalty)[0]
        if generators_turn:
            terms = {
                "target_potential": -self.target_critic(restored).potential.mean(),
                "input_potential": -self.input_critic(degraded).potential.mean(),
                "input_cycle": config.cycle * l1(self.reverse(restored), inputs),
                "target_cycle": config.cycle * l1(self.generator(degraded), targets),
            }
            yield "generators", terms

    def validate(self) -> Validation:
        return validated(self.generator, self.domains, self.data.held_out)

    def card(self) -> Card:
        return card_of(self.generator, self.domains, self.data.modality, self.data.provenance())
