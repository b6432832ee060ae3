"""Shows how far a long step has come, and how long the rest should take."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from practica.console import LOG, announce, overwrite

QUIET_SECONDS = 3  # A shorter step shows nothing.
LINE_SECONDS = 30  # Between two lines in a log.


class TimeLeft:
    """Call it with 0 as the work starts, and then with the share that is done."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock, self.done, self.visible = clock, 0.0, False
        self.start = self.logged = clock()

    def __call__(self, done: float) -> None:
        now = self.clock()
        if done == self.done == 0:
            self.start = self.logged = now
        if done <= self.done:
            return
        self.done = done
        if not self.visible or done >= 1 or now - self.start < QUIET_SECONDS:
            return
        left = _in_words((now - self.start) * (1 - done) / done)
        line, due = (
            f"  {int(100 * done)}% done, about {left} left",
            now - self.logged >= LINE_SECONDS,
        )
        if due:
            self.logged = now
        if sys.stderr.isatty():
            overwrite(line)
            if due:
                LOG.info("%s", line)
        elif due:
            announce(line)

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Work that started early stays silent until it is what the user is waiting for."""
        self.visible = True
        try:
            yield
        finally:
            self.visible = False
            overwrite("")


def _in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
