"""How far a long computation has come, for whoever listens in this thread."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[float], object]

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda done: None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """It is called with the share that is done, which rises from 0 to 1."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def between(start: float, end: float) -> Iterator[None]:
    """The work inside is this stretch of the work around it."""
    outer = _listener.get()
    with listening(lambda done: outer(start + done * (end - start))):
        yield
    outer(end)


def counted[Item](items: Iterable[Item], total: int) -> Iterator[Item]:
    """For results that take equally long to arrive. The work that makes them is not heard."""
    outer, waiting = _listener.get(), iter(items)
    for number in range(1, total + 1):
        with listening(lambda done: None):
            item = next(waiting)
        outer(number / total)
        yield item
