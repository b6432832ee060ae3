"""Compiles on first use, for loops in modules that advice imports. numba takes half a second."""

from collections.abc import Callable
from functools import cache
from math import inf
from typing import Any

FEW_STEPS = 500  # Python takes about a millisecond for so many.


def compiled(function: Callable[..., Any], steps: float = inf) -> Any:
    """For only a few `steps`, as in one patient's advice, it is the function as it stands."""
    return function if steps <= FEW_STEPS else _compiled(function)


@cache
def _compiled(function: Callable[..., Any]) -> Any:
    from numba import njit

    return njit(cache=True, nogil=True)(function)
