"""Numba on first use, so that the filters which do not need it start without its import."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def lazy_njit(**options: Any) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """``numba.njit``, applied at the first call. Other compiled code cannot call the result."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @cache
        def compiled() -> Any:
            from numba import njit

            return njit(**options)(function)

        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            return compiled()(*args, **kwargs)

        return call

    return decorate
