"""The papers' loss terms. Pictures are (batch, 1, depth, lateral), on the display scale.

Distances and gradients are taken on the papers' scale of -1 to 1, so their weights carry over.
"""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor
from torch.nn import functional

from unspeckle.core.settings import Range
from unspeckle.train.networks.critic import Critic
from unspeckle.train.networks.discriminators import Discriminator
from unspeckle.train.networks.layers import signed, unsigned
from unspeckle.train.recipe import Losses


def l1(picture: Tensor, answer: Tensor) -> Tensor:
    return functional.l1_loss(signed(picture), signed(answer))


def mse(picture: Tensor, answer: Tensor) -> Tensor:
    return functional.mse_loss(signed(picture), signed(answer))


def critic_terms(
    critic: Critic, real: Tensor, fake: Tensor, penalty: float
) -> tuple[dict[str, Tensor], Tensor]:
    """What a Wasserstein critic minimises, and its class logits for the real pictures."""
    fake = fake.detach()
    potential, logits = critic(torch.cat([real, fake]))
    terms = {
        "wasserstein": potential[len(real) :].mean() - potential[: len(real)].mean(),
        "penalty": penalty * gradient_penalty(critic, real, fake),
    }
    return terms, logits[: len(real)]


def gradient_penalty(critic: Critic, real: Tensor, fake: Tensor) -> Tensor:
    """How far the potential's slope is from 1, at a random point between each real and fake."""
    share = torch.rand(len(real), 1, 1, 1, device=real.device)
    between = signed(torch.lerp(fake, real, share)).requires_grad_()
    potential = critic(unsigned(between)).potential
    (slope,) = torch.autograd.grad(potential.sum(), between, create_graph=True)
    return (slope.flatten(1).norm(dim=1) - 1).square().mean()


def classification_loss(logits: Tensor, masks: Tensor, *, exclusive: bool = True) -> Tensor:
    """Cross-entropy. A mask such as [1, 1] is no distribution, so its entries get sigmoids."""
    if exclusive:
        return functional.cross_entropy(logits, masks)
    return functional.binary_cross_entropy_with_logits(logits, masks) * masks.shape[1]


def gan_loss(logits: Tensor, *, real: bool) -> Tensor:
    """The cross-entropy of a discriminator's patches against one label.

    A generator asks for ``real``, which is the non-saturating form of its loss.
    """
    return functional.softplus(-logits if real else logits).mean()


def discriminator_loss(on_real: Tensor, on_fake: Tensor) -> Tensor:
    """A discriminator's own loss."""
    return gan_loss(on_real, real=True) + gan_loss(on_fake, real=False)


def least_squares_loss(scores: Tensor, *, real: bool) -> Tensor:
    """``gan_loss`` for CycleGAN's least-squares discriminator."""
    return (scores - float(real)).square().mean()


def edge_loss(picture: Tensor, answer: Tensor, *, absolute: bool) -> Tensor:
    """Edge-cGAN's: minus the log of the summed depth differences, over those of the answer.

    That rewards any extra variation, noise included, unless it is made ``absolute``.
    """
    ours, theirs = (each.diff(dim=2).abs().mean() + 1e-4 for each in (picture, answer))
    loss = -(ours / theirs).log()
    return loss.abs() if absolute else loss


@dataclass(frozen=True)
class Conditional:
    """The ``[loss]`` table."""

    l1: Annotated[float, Range(0, 1e6)] = 100.0
    edge: Annotated[float, Range(0, 1e6)] = 1.0
    absolute_edge: bool = False
    """Count too much variation along depth as an error too, and not only too little."""

    def losses(
        self, discriminator: Discriminator, noisy: Tensor, clean: Tensor, output: Tensor
    ) -> Losses:
        """Of the groups ``discriminator`` and ``generator``."""
        error = discriminator_loss(
            discriminator(noisy, clean), discriminator(noisy, output.detach())
        )
        yield "discriminator", {"adversarial": error / 2}
        terms = {
            "adversarial": gan_loss(discriminator(noisy, output), real=True),
            "l1": self.l1 * l1(output, clean),
            "edge": self.edge * edge_loss(output, clean, absolute=self.absolute_edge),
        }
        yield "generator", terms
