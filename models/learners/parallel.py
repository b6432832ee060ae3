"""Where independent pieces of a job run: here by default, or on whatever a caller provides."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from practica.models.learners.progress import counted

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_mapper: ContextVar[Mapper] = ContextVar("mapper", default=map)
_threads: ContextVar[Mapper] = ContextVar("threads", default=map)


def each[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of every item, in order. It may run in another thread or process."""
    return list(counted(_mapper.get()(function, items), len(items)))


def each_here[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """The same, for work that reads too much to be sent away. It stays in this process."""
    return list(counted(_threads.get()(function, items), len(items)))


@contextmanager
def running_on(mapper: Mapper, threads: Mapper) -> Iterator[None]:
    """`mapper` serves `each`, and `threads` serves `each_here`."""
    tokens = _mapper.set(mapper), _threads.set(threads)
    try:
        yield
    finally:
        for token in tokens:
            token.var.reset(token)


@contextmanager
def small_products() -> Iterator[None]:
    """For thousands of small matrix products, whose threads would mostly wait for each other."""
    with _libraries(len(sys.modules)).limit(limits=1, user_api="blas"):
        yield


def run_alone[Result](work: Callable[[], Result], uses_torch: bool) -> Result:
    """Do `work` with one thread of each numerical library, from now on.

    Jobs fill the cores between them, and sums then do not depend on how many there are.
    """
    import scipy.linalg  # noqa: F401  Its library must be loaded before it can be limited.

    if uses_torch:
        import torch

        torch.set_num_threads(1)
    _libraries(len(sys.modules)).limit(limits=1)
    return work()


@lru_cache(maxsize=1)
def _libraries(modules: int) -> Any:
    """Finding them is slow, and they change only when more `modules` are imported."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
