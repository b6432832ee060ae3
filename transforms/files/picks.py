"""The rows of a long table that a study takes as one measurement each.

In such a table one column holds every lab, so a 999 must be judged among its own lab's rows.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
from pydantic import BaseModel

from practica.errors import InputError
from practica.transforms.borrowed import sealed
from practica.transforms.databases.extract import Extract, TableFile
from practica.transforms.files.locate import named_table
from practica.transforms.files.settings import FileSettings
from practica.transforms.study_sql import StudySql


class Picks:
    """`find` gives the table's column for a name, and `read` that column's values."""

    def __init__(
        self,
        settings: FileSettings,
        files: Sequence[TableFile],
        find: Callable[[str], str | None],
        read: Callable[[str], pd.Series],
    ) -> None:
        self.find, self.read = find, read
        uses = list(_row_settings(settings))
        ours = {name for name in {use.table for use in uses} if _is_of(name, settings.path, files)}
        self.uses = {
            (use.where, getattr(use, "value", None)): None for use in uses if use.table in ours
        }
        self._read_by: dict[str | None, set[str]] = {None: set()}
        self._rows: dict[str, pd.Series | None] = {}

    def groups(self, column: str, values: pd.Series) -> list[pd.Series]:
        """The column's values as each use of it sees them."""
        groups, used = [], False
        for where, value in self.uses:
            measured = column in self._columns(value)
            if measured or column in self._columns(where):
                used = True
                rows = self._picked(where) if where else None
                group = values if rows is None else values[rows]
                # `item = 999` picks rows by a name, and nothing is measured by it.
                if measured or group.nunique() > 1:
                    groups.append(group)
        return groups if used else [values]

    def _columns(self, sql: str | None) -> set[str]:
        if sql not in self._read_by:
            found = map(self.find, StudySql(str(sql), "").mentions())
            self._read_by[sql] = set(filter(None, found))
        return self._read_by[sql]

    def _picked(self, where: str) -> pd.Series | None:
        if where not in self._rows:
            self._rows[where] = None  # A fault in the SQL is reported when it is run in earnest.
            frame = pd.DataFrame({column: self.read(column) for column in self._columns(where)})
            if len(frame.columns):
                with sealed() as db, suppress(InputError, duckdb.Error):
                    test = StudySql(where, "").compile(frame.columns)
                    picked = db.from_df(frame).select(f"coalesce({test}::boolean, false)")
                    self._rows[where] = picked.df().iloc[:, 0]
        return self._rows[where]


def _row_settings(value: Any) -> Iterator[Any]:
    """Every setting, however deep, that has a `table` and a `where`."""
    if isinstance(value, BaseModel):
        if hasattr(value, "table") and hasattr(value, "where"):
            yield value
        value = dict(value)
    if isinstance(value, dict):
        for item in value.values():
            yield from _row_settings(item)


def _is_of(table: str, path: Path | None, files: Sequence[TableFile]) -> bool:
    if path is None or isinstance(files[0], Extract):
        return table == files[0].name
    with suppress(InputError):
        return path.is_file() or named_table(path, table) == list(files)
    return False
