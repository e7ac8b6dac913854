"""The study's pictures. Only simulated scans are shown."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from fidelity_study.erased import KINDS, Target, Trial, kept
from fidelity_study.scans import Method
from fidelity_study.summary import detectable, grouped
from unspeckle.report.panels import panels


def contrast_maps(results: Mapping[str, list[Target]]) -> Figure:
    """Contrast kept against size and contrast: a row for each method, a column for each kind."""
    figure = Figure((9.5, 0.7 + 1.6 * len(results)), dpi=90, layout="constrained")
    grid = figure.subplots(len(results), len(KINDS), squeeze=False)
    for row, (name, targets) in zip(grid, results.items(), strict=True):
        groups = grouped(targets, lambda t: (t.kind, t.size, t.contrast))
        for axes, (kind, (sizes, contrasts)) in zip(row, KINDS.items(), strict=True):
            sizes = sorted(set(sizes))
            shares = np.full((len(sizes), len(contrasts)), np.nan)
            for down, across in np.ndindex(shares.shape):
                group = groups[kind, sizes[down], contrasts[across]]
                clear = detectable(group)
                plain = len(clear) >= 3
                share = kept(clear if plain else group)
                shares[down, across] = share if plain else np.nan
                text = f"{share:.0%}" if plain else f"({share:.0%})"
                colour = "dimgrey" if not plain else "black" if share > 0.75 else "white"
                axes.text(across, down, text, ha="center", va="center", size=8, color=colour)
            image = axes.imshow(shares, "viridis", vmin=0.4, vmax=1, aspect="auto", origin="lower")
            axes.set_xticks(range(len(contrasts)), [f"{contrast:+}" for contrast in contrasts])
            axes.set_yticks(range(len(sizes)), map(str, sizes))
        row[0].set_ylabel(f"{name}\nsize, px", parse_math=False)
    for top, bottom, kind in zip(grid[0], grid[-1], KINDS, strict=True):
        top.set_title(kind)
        bottom.set_xlabel("contrast, dB")
    figure.colorbar(image, ax=grid, label="contrast kept", aspect=40)
    return figure


def examples(methods: Mapping[str, Method], trial: Trial) -> np.ndarray:
    """One trial through each method."""
    return panels(
        [
            {
                f"{name}: {kind}": picture.after(method).pixels
                for kind, (picture, _) in zip(KINDS, trial.marked, strict=True)
            }
            for name, method in methods.items()
        ]
    )
