"""Compiles on first use, for loops in modules that advice imports. numba takes half a second."""

from collections.abc import Callable
from functools import cache
from typing import Any


@cache
def compiled(function: Callable[..., Any]) -> Any:
    from numba import njit

    return njit(cache=True, nogil=True)(function)
