"""What reading found. A run says its remarks; `practica check` collects everything."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from practica.console import announce

if TYPE_CHECKING:
    from practica.transforms.files.source_table import SourceTable


@dataclass
class Inspection:
    """While one is open, a cell that cannot be read is noted and taken as missing."""

    tables: list[SourceTable] = field(default_factory=list)
    remarks: dict[str, None] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """Each message, and the column that it concerns."""


_OPEN: ContextVar[Inspection | None] = ContextVar("inspection", default=None)


@contextmanager
def inspecting() -> Iterator[Inspection]:
    inspection = Inspection()
    token = _OPEN.set(inspection)
    try:
        yield inspection
    finally:
        _OPEN.reset(token)


def open_inspection() -> Inspection | None:
    return _OPEN.get()


def remark(message: str) -> None:
    """Say what was passed over or taken for granted."""
    if inspection := open_inspection():
        inspection.remarks[message] = None
    else:
        _announce_once(message)


@cache
def _announce_once(message: str) -> None:
    announce(message)
