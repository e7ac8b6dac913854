"""A generator's figures on held-out examples."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from unspeckle.metrics import edges_kept
from unspeckle.models.card import Domain
from unspeckle.train.data.augment import Examples
from unspeckle.train.data.pairs import unit
from unspeckle.train.networks.generator import Generator
from unspeckle.train.recipe import Validation

_MOST_EXAMPLES, _PICTURED, _LARGEST_SIDE = 48, 4, 256


def validated(generator: Generator, domains: Sequence[Domain], examples: Examples) -> Validation:
    """Each task's effect on the middle of each example, and rows of input, outputs and answers.

    An example is an input, followed by its answer in each of ``domains`` if those are known.
    """
    side = min(max(_LARGEST_SIDE, generator.multiple), *(min(e.shape[1:]) for e in examples))
    side -= side % generator.multiple
    device = next(generator.parameters()).device
    figures, rows = defaultdict(list), []
    for example in examples[:_MOST_EXAMPLES]:
        top, left = (np.array(example.shape[1:]) - side) // 2
        noisy, *answers = unit(example[:, top : top + side, left : left + side])
        image, row = torch.from_numpy(noisy)[None, None].to(device), [noisy]
        for number, domain in enumerate(domains):
            mask = torch.tensor([domain.mask], device=device)
            output = generator(image, mask, mask.new_zeros(1, 2))[0, 0].cpu().numpy()
            if not np.isfinite(output).all():
                raise FloatingPointError("its output is not finite")
            row += [output, *answers[number : number + 1]]
            if answers:
                before, after = (np.mean((a - row[-1]) ** 2) + 255**-2 for a in (noisy, output))
                figures[f"{domain.task}_gain_db"].append(10 * np.log10(before / after))
            else:
                figures[f"{domain.task}_change"].append(255 * np.std(output - noisy))
            kept = edges_kept(output, row[-1] if answers else noisy)
            figures[f"{domain.task}_edges_kept"] += [kept] if np.isfinite(kept) else []
            figures[f"{domain.task}_shift"].append(255 * np.mean(output - noisy))
        rows.append(row)
    means = {name: float(np.mean(values)) for name, values in figures.items() if values}
    return Validation(means, np.block(rows[:_PICTURED]))
