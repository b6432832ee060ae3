"""Read-only SQL on a published warehouse."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb

from practica.console import announce
from practica.errors import InputError
from practica.transforms.database import connect, open_warehouse
from practica.workspace import Workspace


def query(
    folder: Path, sql: str, parameters: Sequence[Any] = (), draft: bool = False
) -> tuple[list[str], list[Any]]:
    """The result's column names and rows."""
    with _open_draft(folder) if draft else open_warehouse(folder) as db:
        try:
            result = db.execute(sql, parameters)
            return [column[0] for column in result.description or []], result.fetchall()
        except duckdb.Error as error:
            raise InputError(str(error)) from error


def _open_draft(folder: Path) -> duckdb.DuckDBPyConnection:
    if (draft := Workspace.open(folder).draft).exists():
        return connect(draft, read_only=True)
    announce("There is no draft, so these are the published results.")
    return open_warehouse(folder)


def as_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    def text(cell: Any) -> str:
        return "" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)

    lines = [list(header), *([text(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
    )
