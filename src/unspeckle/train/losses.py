"""Loss terms on (batch, 1, depth, lateral) pictures, on the display scale."""

import torch
from torch import Tensor
from torch.nn import functional


@torch.no_grad()
def salience(noisy: Tensor) -> Tensor:
    """Above zero around whatever stands out: reflectors, edges, pockets and the strongest grains.

    These few pixels decide whether a calcification or a cyst survives, or a false one appears.
    Weighting the error by a function of the input alone leaves the best answer the same.
    """

    def blurred(picture: Tensor) -> Tensor:
        return functional.avg_pool2d(picture, 3, 1, 1, count_include_pad=False)

    def outlying(excess: Tensor, threshold: float) -> Tensor:
        deviations = excess / (1.25 * excess.abs().mean(dim=(2, 3), keepdim=True) + 1 / 255)
        return (deviations - threshold).clamp(0, 2)

    fine = functional.avg_pool2d(noisy, 2)
    coarse = blurred(functional.avg_pool2d(fine, 4))
    excess = fine - functional.interpolate(coarse, size=fine.shape[2:], mode="bilinear")
    # Speckle is full of narrow nulls, so only a broad dark patch stands out.
    peaks = torch.maximum(outlying(excess, 1.75), outlying(-blurred(excess), 2.25))
    return functional.interpolate(functional.max_pool2d(peaks, 3, 1, 1).square(), noisy.shape[2:])


def grain_mismatch(restored: Tensor, answer: Tensor) -> Tensor:
    """For each picture, how far its speckle's correlation along depth is from the answer's.

    Much of finer speckle cannot be told from a picture, and the least squared error leaves that
    part blurred. This term asks for the right grain as well.
    """
    far = min(16, answer.shape[3] // 2)

    def shape(picture: Tensor) -> Tensor:
        steps = [picture[..., lag:, :] - picture[..., :-lag, :] for lag in (1, 2, 6)]
        # Products of adjacent lines, which white noise cannot raise; less those of distant lines,
        # or else stripes would pass for grain.
        power = [
            (s[..., :-far] * (s[..., 1 : 1 - far] - s[..., far:])).mean((1, 2, 3)) for s in steps
        ]
        return (torch.stack(power).clamp(min=0) + (4 / 255) ** 2).log()

    return (shape(restored) - shape(answer)).square().mean(dim=0)
