"""How one group of parameters is updated."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch
from torch import Tensor, nn

from unspeckle.core.settings import Range

Beta = Annotated[float, Range(0, 0.9999)]


@dataclass(frozen=True)
class Optimiser:
    kind: Literal["adam", "muon"] = "adam"
    rate: Annotated[float, Range(0, 1e6)] = 1e-3
    betas: tuple[Beta, Beta] = (0.9, 0.99)
    weight_decay: Annotated[float, Range(0, 1)] = 0.0
    clip: Annotated[float, Range(0, 1e9)] = 0.0
    """Largest gradient norm; zero for no limit."""
    warm_up: Annotated[float, Range(0, 1)] = 0.0
    """Share of the run over which the rate rises from zero."""
    decay: Annotated[float, Range(0, 1)] = 0.5
    """Share of the run, at its end, over which the rate falls linearly."""
    floor: Annotated[float, Range(0, 1)] = 0.0
    """Share of the rate that it falls to."""

    def rate_at(self, step: int, steps: int) -> float:
        rising = (step + 1) / max(self.warm_up * steps, 1)
        falling = self.floor + (1 - self.floor) * (steps - step) / max(self.decay * steps, 1)
        return self.rate * min(rising, falling, 1)


class Group:
    """Parameters that are updated together."""

    def __init__(self, modules: Iterable[nn.Module], settings: Optimiser) -> None:
        self.settings = settings
        self.parameters = [parameter for module in modules for parameter in module.parameters()]

        def hidden(parameter: Tensor) -> bool:
            return settings.kind == "muon" and parameter.ndim == 4 and parameter.shape[1] > 1

        beta1, beta2 = settings.betas
        others = [parameter for parameter in self.parameters if not hidden(parameter)]
        self.optimisers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(others, betas=(beta1, beta2), weight_decay=0, fused=True)
        ]
        if kernels := [parameter for parameter in self.parameters if hidden(parameter)]:
            self.optimisers.append(_Muon(kernels, {"momentum": beta1}))
        self.decayed = [parameter for parameter in self.parameters if parameter.ndim > 1]

    @torch.no_grad()
    def update(self, step: int, steps: int) -> None:
        """Apply the gradients, then drop them."""
        if self.settings.clip:
            batched = self.parameters[0].device.type != "mps"  # which lacks those kernels
            nn.utils.clip_grad_norm_(self.parameters, self.settings.clip, foreach=batched)
        rate = self.settings.rate_at(step, steps)
        if self.settings.weight_decay:
            for parameter in self.decayed:
                parameter.mul_(1 - rate * self.settings.weight_decay)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()


class _Muon(torch.optim.Optimizer):
    """Momentum with each update made near-orthogonal (Jordan et al., 2024), for convolutions.

    ``torch.optim.Muon`` takes only 2-D parameters. Updates are scaled to Adam's typical size,
    so one rate serves both.
    """

    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for kernel in group["params"]:
            state = self.state[kernel]
            if not state:
                state["momentum"] = torch.zeros_like(kernel)
            momentum = state["momentum"].lerp_(kernel.grad, 1 - group["momentum"])
            update = _orthogonalised(kernel.grad.lerp(momentum, group["momentum"]).flatten(1))
            kernel.sub_(
                update.view(kernel.shape), alpha=group["lr"] * 0.2 * max(update.shape) ** 0.5
            )


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T.contiguous()
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, factor, matrix, beta=3.4445)
    return matrix
