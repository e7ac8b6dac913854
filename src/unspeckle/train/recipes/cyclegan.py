"""CycleGAN with Wasserstein critics, for one target domain: a baseline of Huh, Khan and Ye."""

from dataclasses import dataclass
from typing import Annotated

from unspeckle.core.errors import InputError
from unspeckle.core.settings import Range
from unspeckle.train.cycle import CycleConfig, CycleConsistent
from unspeckle.train.data.domains import Domains, encode
from unspeckle.train.recipe import Batch, Losses


@dataclass(frozen=True)
class CycleGanConfig(CycleConfig):
    cycle: Annotated[float, Range(0, 1e6)] = 0.5


class CycleGan(CycleConsistent):
    name = "cyclegan"
    Config = CycleGanConfig
    config: CycleGanConfig

    def __init__(self, config: CycleGanConfig) -> None:
        data = Domains(config)
        if len(data.tasks) != 1:
            tasks = ", ".join(data.tasks)
            raise InputError(f"cyclegan learns one target domain; give --task one of {tasks}.")
        super().__init__(config, data, encode(data.tasks, "one-hot"))

    def losses(self, batch: Batch, step: int) -> Losses:
        return self.cycle_losses(batch, step, self.config.cycle)
