"""One switchable generator from unpaired domains, by optimal transport (Huh, Khan and Ye)."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from unspeckle.core.settings import Range
from unspeckle.train.adversarial import classification_loss
from unspeckle.train.cycle import CycleConfig, CycleConsistent
from unspeckle.train.data.domains import Domains, Encoding, encode
from unspeckle.train.recipe import Batch, Losses


@dataclass(frozen=True)
class TransportConfig(CycleConfig):
    encoding: Encoding = "one-hot"
    cycle: Annotated[float, Range(0, 1e6)] = 20.0
    """The critics' pull on each pixel grows with ``loop.crop``, and this one's does not."""
    classification: Annotated[float, Range(0, 1e6)] = 1.0
    classify_generated: bool = False
    """Teach the classifier on generated pictures too, as Eq. 13 is printed."""


class Transport(CycleConsistent):
    """Eq. 13. The paper's G is ``generator``, and its F is ``reverse``."""

    name = "ot"
    Config = TransportConfig
    config: TransportConfig
    masks: Tensor

    def __init__(self, config: TransportConfig) -> None:
        data = Domains(config)
        domains = encode(data.tasks, config.encoding)
        super().__init__(config, data, domains, classes=len(domains[0].mask))
        self.register_buffer("masks", torch.tensor([domain.mask for domain in domains]))

    def losses(self, batch: Batch, step: int) -> Losses:
        config, masks = self.config, self.masks[batch["domain"]]

        def class_loss(logits: Tensor) -> Tensor:
            exclusive = len(self.masks) == self.masks.shape[1]
            return config.classification * classification_loss(logits, masks, exclusive=exclusive)

        return self.cycle_losses(
            batch,
            step,
            config.cycle,
            masks,
            class_loss,
            classify_generated=config.classify_generated,
        )
