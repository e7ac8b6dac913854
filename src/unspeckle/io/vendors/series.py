"""Files that hold several recordings."""

from collections.abc import Sequence
from typing import TypeVar

from unspeckle.core.errors import InputError

T = TypeVar("T")


def chosen_series(series: Sequence[T], variable: str | None) -> T:
    """The only one, or the one whose number from 1 is ``variable``."""
    numbered = {str(number): one for number, one in enumerate(series, 1)}
    if not series:
        raise InputError("it holds no B-scans, or is cut short; export it again.")
    if variable is None and len(series) == 1:
        return series[0]
    if variable is None or variable not in numbered:
        raise InputError(
            f"it holds {len(series)} series; choose one from 1 to {len(series)} with variable "
            "(--variable)."
        )
    return numbered[variable]
