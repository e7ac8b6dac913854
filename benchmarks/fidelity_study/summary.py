"""The study's results as Markdown tables."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping

import numpy as np

from fidelity_study.erased import DETECTABLE, KINDS, Target, kept
from fidelity_study.scans import SCANNERS, Figures

KEPT, SHIFT = 0.9, 0.5
Rows = Mapping[str, Mapping[str, float | str]]


def grouped(
    targets: Iterable[Target], key: Callable[[Target], Hashable]
) -> dict[Hashable, list[Target]]:
    groups = defaultdict(list)
    for target in targets:
        groups[key(target)].append(target)
    return groups


def detectable(targets: list[Target]) -> list[Target]:
    return [target for target in targets if target.detectability >= DETECTABLE]


def _classes(targets: list[Target]) -> dict[Hashable, float]:
    """Contrast kept by each size and contrast of each kind, simulated and real apart."""
    groups = grouped(
        detectable(targets), lambda t: (t.kind, t.size, t.contrast, t.source in SCANNERS)
    )
    # A class that is detectable in one or two lucky places says little.
    return {key: kept(group) for key, group in groups.items() if len(group) >= 3}


def contrast_kept(targets: list[Target]) -> Figures:
    clear = detectable(targets)
    groups = grouped(clear, lambda t: t.kind) | grouped(clear, lambda t: t.source)
    return {str(name): kept(group) for name, group in groups.items()}


def smallest_surviving(targets: list[Target]) -> dict[str, str]:
    """For each kind, the least size from which every detectable class keeps its contrast."""
    row = {}
    for kind in KINDS:
        axis, unit = (2, "dB") if kind == "point" else (1, "px")
        shares = [(key[axis], share) for key, share in _classes(targets).items() if key[0] == kind]
        failing = max((size for size, share in shares if share < KEPT), default=0)
        least = min((size for size, _ in shares if size > failing), default=None)
        row[kind] = "none" if least is None else f"{least} {unit}"
    return row


def verdict(targets: list[Target], shift: float, spots: float, nlm: float | None) -> dict[str, str]:
    def judged(text: str, met: bool) -> str:
        return f"{text}: {'met' if met else '**missed**'}"

    shares = np.array(list(_classes(targets).values()))
    passed = f"{np.sum(shares >= KEPT)} of {len(shares)}, worst {shares.min(initial=1):.2f}"
    return {
        f"Classes that keep {KEPT:.0%}": judged(passed, bool((shares >= KEPT).all())),
        f"Boundary shift under {SHIFT} px": judged(f"{shift:.2f}", shift < SHIFT),
        "Fewer spots than nlm": (
            f"{spots:.1f}" if nlm is None else judged(f"{spots:.1f} against {nlm:.1f}", spots < nlm)
        ),
    }


def table(rows: Rows, decimals: int = 2) -> str:
    columns = list(next(iter(rows.values())))
    lines = [["Method", *columns], ["---"] * (1 + len(columns))]
    for name, row in rows.items():
        cells = (row[key] for key in columns)
        lines.append([name, *(c if isinstance(c, str) else f"{c:z.{decimals}f}" for c in cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
