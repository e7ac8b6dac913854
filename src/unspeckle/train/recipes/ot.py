"""One switchable generator from unpaired domains, by optimal transport (Huh, Khan and Ye)."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn

from unspeckle.core.options import Range
from unspeckle.runtime.card import Card
from unspeckle.train.adversarial import critic_terms, l1, misclassification
from unspeckle.train.data.domains import Domains, DomainSettings, Encoding, encode
from unspeckle.train.networks import Network
from unspeckle.train.networks.critic import Critic, Critics
from unspeckle.train.networks.unhinted import Unhinted, card_of
from unspeckle.train.optimiser import Optimiser
from unspeckle.train.recipe import Batch, Losses, Recipe, Validation
from unspeckle.train.validation import validated


@dataclass(frozen=True)
class TransportConfig(DomainSettings):
    network: Network = field(default_factory=Network)
    critic: Critics = field(default_factory=Critics)
    optimiser: Optimiser = field(default_factory=Optimiser)
    encoding: Encoding = "one-hot"
    cycle: Annotated[float, Range(0, 1e6)] = 20.0
    """The critics' pull on each pixel grows with ``loop.crop``, and this one's does not."""
    classification: Annotated[float, Range(0, 1e6)] = 1.0
    classify_generated: bool = False
    """Teach the classifier on generated pictures too, as Eq. 13 is printed."""


class Transport(Recipe):
    """Eq. 13. The paper's G is ``generator``, and its F is ``reverse``."""

    name = "ot"
    Config = TransportConfig
    config: TransportConfig
    masks: Tensor

    def __init__(self, config: TransportConfig) -> None:
        super().__init__(config)
        self.data = Domains(config)
        self.domains = encode(self.data.tasks, config.encoding)
        self.register_buffer("masks", torch.tensor([d.mask for d in self.domains]))
        crop, length = config.loop.crop, self.masks.shape[1]
        self.generator = Unhinted(config.network, crop, length)
        self.reverse = Unhinted(config.network, crop)
        self.target_critic = Critic(config.critic, crop, classes=length)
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
        inputs, targets, masks = batch["input"], batch["target"], self.masks[batch["domain"]]
        generators_turn = (step + 1) % config.critic.steps == 0
        with torch.set_grad_enabled(generators_turn):
            restored, degraded = self.generator(inputs, masks), self.reverse(targets)

        def class_loss(logits: Tensor) -> Tensor:
            exclusive = len(self.masks) == self.masks.shape[1]
            return config.classification * misclassification(logits, masks, exclusive=exclusive)

        terms, logits = critic_terms(self.target_critic, targets, restored, penalty)
        terms["class"] = class_loss(logits)
        if config.classify_generated:
            terms["generated_class"] = class_loss(self.target_critic(restored.detach()).logits)
        yield "target_critic", terms
        yield "input_critic", critic_terms(self.input_critic, inputs, degraded, penalty)[0]

        if generators_turn:
            verdict = self.target_critic(restored)
            terms = {
                "target_potential": -verdict.potential.mean(),
                "input_potential": -self.input_critic(degraded).potential.mean(),
                "class": class_loss(verdict.logits),
                "input_cycle": config.cycle * l1(self.reverse(restored), inputs),
                # Each target returns under its own domain's mask.
                "target_cycle": config.cycle * l1(self.generator(degraded, masks), targets),
            }
            yield "generators", terms

    def validate(self) -> Validation:
        return validated(self.generator, self.domains, self.data.held_out)

    def card(self) -> Card:
        return card_of(self.generator, self.domains, self.data.modality, self.data.provenance())
