"""Two generators and two Wasserstein critics, tied by cycle consistency."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from unspeckle.models.card import Card, Domain
from unspeckle.train.adversarial import critic_terms, l1
from unspeckle.train.data.domains import Domains, DomainSettings
from unspeckle.train.networks import CompactSettings, Network
from unspeckle.train.networks.critic import Critic, Critics
from unspeckle.train.networks.without_modality import WithoutModality, card_of
from unspeckle.train.optimiser import Optimiser
from unspeckle.train.recipe import Batch, Losses, Recipe, Validation
from unspeckle.train.validation import validated


@dataclass(frozen=True)
class CycleConfig(DomainSettings):
    network: Network = field(default_factory=CompactSettings)
    critic: Critics = field(default_factory=Critics)
    optimiser: Optimiser = field(default_factory=Optimiser)


class CycleConsistent(Recipe):
    """``generator`` goes from the inputs to a target domain, and ``reverse`` goes back."""

    config: CycleConfig

    def __init__(
        self, config: CycleConfig, data: Domains, domains: tuple[Domain, ...], classes: int = 0
    ) -> None:
        super().__init__(config)
        self.data, self.domains, crop = data, domains, config.loop.crop
        self.generator = WithoutModality(config.network, crop, max(classes, 1))
        self.reverse = WithoutModality(config.network, crop)
        self.target_critic = Critic(config.critic, crop, classes)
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

    def cycle_losses(
        self,
        batch: Batch,
        step: int,
        cycle: float,
        masks: Tensor | None = None,
        class_loss: Callable[[Tensor], Tensor] | None = None,
        *,
        classify_generated: bool = False,
    ) -> Losses:
        """The critics' turn, and then the generators' if it is due.

        With several target domains, ``masks`` asks for each one's, and ``class_loss`` scores the
        target critic's logits.
        """
        critic, inputs, targets = self.config.critic, batch["input"], batch["target"]
        generators_turn = (step + 1) % critic.steps == 0
        with torch.set_grad_enabled(generators_turn):
            restored, degraded = self.generator(inputs, masks), self.reverse(targets)

        terms, logits = critic_terms(self.target_critic, targets, restored, critic.penalty)
        if class_loss:
            terms["class"] = class_loss(logits)
            if classify_generated:
                terms["generated_class"] = class_loss(self.target_critic(restored.detach()).logits)
        yield "target_critic", terms
        yield "input_critic", critic_terms(self.input_critic, inputs, degraded, critic.penalty)[0]

        if generators_turn:
            scores = self.target_critic(restored)
            terms = {
                "target_potential": -scores.potential.mean(),
                "input_potential": -self.input_critic(degraded).potential.mean(),
                **({"class": class_loss(scores.logits)} if class_loss else {}),
                "input_cycle": cycle * l1(self.reverse(restored), inputs),
                # Each target returns under its own domain's mask.
                "target_cycle": cycle * l1(self.generator(degraded, masks), targets),
            }
            yield "generators", terms

    def validate(self) -> Validation:
        return validated(self.generator, self.domains, self.data.held_out)

    def card(self) -> Card:
        return card_of(self.generator, self.domains, self.data.modality, self.data.provenance())
