"""Processes beside a command, each of which loads a slow library while the command does other work.

They talk only to their parent, through a pipe, and end with it. One that is absent or fails changes
no result: the work is then done in the command itself, where any error is raised as usual.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

from practica.console import collect_rarely

DBT, DRAWING = "dbt", "drawing"
PREPARED_BY = {
    DBT: ("dbt.cli.main", "dbt.task.build", "dbt.adapters.duckdb", "practica.transforms.dbt_call"),
    DRAWING: ("matplotlib.figure", "practica.reports.monitor_report", "practica.reports.page"),
}

_allowed = False
_running: dict[str, _Side] = {}
_parent: Connection | None = None


class _Failed(Exception):
    pass


class _Side:
    def __init__(self, name: str) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(name, theirs), daemon=True)
        self.ready = False
        # Python frees the locks of a process that was killed, and need not say so.
        sys.warnoptions.append("ignore:resource_tracker")
        # It inherits this, so that Ctrl-C is for the parent alone to act on.
        before = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self.process.start()
        finally:
            signal.signal(signal.SIGINT, before)
            theirs.close()

    def is_ready(self, seconds: float | None) -> bool:
        if not self.ready and self.pipe.poll(seconds):
            self.ready = self.answer()
        return self.ready

    def ask(self, work: Callable[[], Any]) -> None:
        try:
            self.pipe.send(work)
        except OSError as error:
            raise _Failed from error

    def answer(self, hear: Callable[[str], object] = print) -> Any:
        while True:
            try:
                last, message = self.pipe.recv()
            except (EOFError, OSError) as error:
                raise _Failed from error
            if last:
                return message
            hear(message)

    def end(self) -> None:
        self.process.kill()
        self.process.join()


def allow() -> None:
    """Only for the command line, since a new process imports the main script again."""
    global _allowed
    _allowed = True


@contextmanager
def started(names: Iterable[str]) -> Iterator[None]:
    """None is started for a library that is loaded here already."""
    try:
        for name in names:
            if _allowed and name not in _running and PREPARED_BY[name][0] not in sys.modules:
                with suppress(OSError):  # No more processes, or no memory for one.
                    _running[name] = _Side(name)
        yield
    finally:
        stop(*_running)


def stop(*names: str) -> None:
    for name in _running.keys() & names:
        _running.pop(name).end()


def call[Result](
    name: str,
    work: Callable[[], Result],
    meanwhile: Sequence[str] = (),
    hear: Callable[[str], object] = print,
) -> Result:
    """`work`, which must be safe to do twice. While it is away, these modules are imported here."""
    if side := _running.get(name):
        try:
            side.ask(work)
            for module in meanwhile:
                import_module(module)
            side.is_ready(None)
            result: Result = side.answer(hear)
            return result
        except _Failed:
            stop(name)
        except BaseException:
            stop(name)
            raise
    return work()


def tell(message: str, here: Callable[[str], object]) -> None:
    """From inside `work` to its caller's `hear`, or to `here` if it never left."""
    if _parent:
        _parent.send((False, message))
    else:
        here(message)


def shared[Result](name: str, works: Sequence[Callable[[], Result]]) -> list[Result]:
    """Their results. The process takes some from the end, once it is ready to."""
    waiting, done = deque(enumerate(works)), {}

    def hand_over(side: _Side) -> None:
        with suppress(_Failed, IndexError):
            while waiting:
                if side.is_ready(0.02):
                    number, work = waiting.pop()
                    side.ask(work)
                    done[number] = side.answer()

    thread = None
    if side := _running.get(name):
        thread = threading.Thread(target=partial(hand_over, side), daemon=True)
        thread.start()
    while True:
        try:
            number, work = waiting.popleft()
        except IndexError:
            break
        done[number] = work()
    if thread:
        thread.join()
    return [done[number] if number in done else work() for number, work in enumerate(works)]


def _serve(name: str, pipe: Connection) -> None:
    global _parent
    _parent = pipe
    threading.Thread(target=_end_with_parent, daemon=True).start()
    collect_rarely()
    gc.disable()  # All that imports make is kept anyway.
    if name == DRAWING and sys.platform != "win32":
        os.nice(5)  # It is needed last.
    with suppress(Exception):  # The parent will meet the same error, and explain it.
        for module in PREPARED_BY[name]:
            import_module(module)
        gc.freeze()
        gc.enable()
        pipe.send((True, True))
        while True:
            pipe.send((True, pipe.recv()()))


def _end_with_parent() -> None:
    """Even if that is killed, or this would go on writing to a workspace that is unlocked."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
