"""The objective that Edge-cGAN and Mini-cGAN share: pix2pix's, with an edge term."""

from dataclasses import dataclass
from typing import Annotated

from torch import Tensor

from unspeckle.core.options import Range
from unspeckle.train.adversarial import edge_loss, judged, l1, telling_apart
from unspeckle.train.networks.discriminators import Discriminator
from unspeckle.train.recipe import Losses


@dataclass(frozen=True)
class Conditional:
    """The ``[loss]`` table."""

    l1: Annotated[float, Range(0, 1e6)] = 100.0
    edge: Annotated[float, Range(0, 1e6)] = 1.0
    absolute_edge: bool = False
    """Count too much variation along depth as an error too, and not only too little."""

    def losses(self, judge: Discriminator, noisy: Tensor, clean: Tensor, output: Tensor) -> Losses:
        """Of the groups ``discriminator`` and ``generator``."""
        error = telling_apart(judge(noisy, clean), judge(noisy, output.detach()))
        yield "discriminator", {"adversarial": error / 2}
        terms = {
            "adversarial": judged(judge(noisy, output), real=True),
            "l1": self.l1 * l1(output, clean),
            "edge": self.edge * edge_loss(output, clean, absolute=self.absolute_edge),
        }
        yield "generator", terms
