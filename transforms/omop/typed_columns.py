"""SQL that types the columns of a large table in DuckDB.

Cells in the model's own form are cast there. Any other column has each of its distinct values read
as in every source, so that the same spellings pass and the same faults stop the run.
"""

from collections.abc import Callable
from functools import cached_property

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from practica.transforms.files.blanks import Rows
from practica.transforms.files.cells import as_frame
from practica.transforms.files.clock import Clock, note_offset
from practica.transforms.files.codes import may_hold_codes
from practica.transforms.files.column import CellError, Column
from practica.transforms.files.inspection import open_inspection
from practica.transforms.files.numbers import as_text
from practica.transforms.files.settings import FileSettings
from practica.transforms.files.source_table import MOST_PROBLEMS
from practica.transforms.files.time_column import read_times

ISO_TIME = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?"
NOT_YET = r"9999|2999|2099|2100"
NEVER = pd.Timestamp(np.datetime64("9999-12-31", "us"))
DAY_SECONDS = 86_400


class DistinctCells(Column):
    """They have no row to name."""

    def refuse(self, rows: Rows | pd.Series, problem: str) -> CellError:
        rows = np.asarray(rows)
        cell = as_text(self.cells.iloc[int(np.argmax(rows))])
        error = CellError(f"In {self.place(0)[0]}, column '{self.name}': '{cell}' {problem}")
        error.rows = rows
        return error


class TypedColumns:
    """Each method gives SQL on `table`, for a query that ends in `joins`."""

    def __init__(
        self,
        db: duckdb.DuckDBPyConnection,
        table: str,
        name: str,
        settings: FileSettings,
        delimiter: str | None,
    ) -> None:
        self.db, self.table, self.name = db, table, name
        self.settings, self.delimiter = settings, delimiter
        self.joins: list[str] = []
        self.clocks: dict[str, Clock] = {}
        self._in_seconds = False

    @cached_property
    def types(self) -> dict[str, str]:
        rows = self.db.table(self.table)
        return dict(zip(rows.columns, map(str, rows.types), strict=True))

    def ids(self, name: str) -> str:
        if self.types[name].endswith(("INT", "INTEGER")):
            return f"{name}::varchar"
        return self._by_distinct(name, Column.ids) + "::varchar"

    def labels(self, name: str) -> str:
        return self._by_distinct(name, Column.labels) + "::varchar"

    def numbers(self, name: str) -> str:
        # By way of text, a single-precision 2.6 becomes 2.6 and not 2.5999999.
        cell = f"{name}::varchar" if self.types[name] == "FLOAT" else name
        cast = f"try_cast({cell} as double)"
        stated = self.settings.decimal or self.settings.declared("missing", name)
        if not stated and self._holds(name, f"isfinite({cast})"):
            return cast
        return self._by_distinct(name, _numbers) + "::double"

    def codes(self, name: str) -> str:
        return f"{self.numbers(name)}::bigint"

    def dates(self, name: str, is_end: bool = False) -> str:
        """An end such as 9999-12-31 has not come, which is not the same as an unknown one."""

        def read(column: Column) -> pd.Series:
            times = self._times(column)
            if not is_end:
                return times
            return times.mask(
                times.isna() & column.expand(column.spelt.str.contains(NOT_YET)), NEVER
            )

        return self._by_distinct(name, read) + "::timestamp"

    def times(self, name: str) -> str:
        plain = self.types[name] in ("DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS")
        if not plain and not self._holds(name, f"regexp_full_match({name}::varchar, '{ISO_TIME}')"):
            return self.dates(name)
        cast = f"try_cast({name} as timestamp)"
        if not self._holds(name, f"{cast}::time = '00:00'"):
            self.clocks[f"column '{name}' of {self.name}"] = Clock("dates", "finer")
        return cast

    def refuse_codes(self, name: str, value: str, group: str, short: bool = True) -> None:
        """Stop at a 999 or the like, judged among the `value`s of its own `group`."""
        counted = self.db.sql(
            f"""select list(value order by value), list(rows order by value) from (
                select ({group}) as kind, {value} as value, count(*) as rows
                from {self.table} {" ".join(self.joins)} where {value} is not null group by all
            ) group by kind order by kind"""
        ).to_arrow_table()
        for values, rows in zip(*counted.columns, strict=True):
            if may_hold_codes(distinct := values.values.to_pandas()):
                cells = distinct.repeat(rows.values.to_numpy()).reset_index(drop=True)
                self._noting(lambda column: column.refuse_codes([column.cells], short), name, cells)

    def _times(self, column: Column) -> pd.Series:
        if column.filled.isna().all():
            return pd.Series(pd.NaT, column.cells.index, "datetime64[us]")
        # OHDSI's tools write dates to SQLite as seconds since 1970.
        seconds = column.readings.point.where(column.filled.notna())
        if seconds.count() == column.filled.count():
            self._in_seconds |= bool((seconds.dropna() % DAY_SECONDS == 0).all())
            if self._in_seconds:
                return pd.to_datetime(column.expand(seconds), unit="s").dt.as_unit("us")
        if not (times := read_times(column, as_time=True)):
            problem = "is not a date. Write it as 2024-03-31."
            raise column.refuse(column.expand(column.filled.notna()), problem)
        if times.offset:
            note_offset(column.name)
        if not times.untimed[times.values.notna()].all():
            where = f"column '{column.name}' of {self.name}"
            self.clocks[where] = Clock("dates", "finer", times.offset)
        return times.values

    def _holds(self, name: str, test: str) -> bool:
        """For every cell that is filled."""
        filled = f"{name} <> ''" if self.types[name] == "VARCHAR" else f"{name} is not null"
        fails = f"select 1 from {self.table} where {filled} and ({test}) is not true limit 1"
        return not self.db.execute(fails).fetchall()

    def _by_distinct(self, name: str, read: Callable[[Column], pd.Series]) -> str:
        distinct = f"select distinct {name} as cell from {self.table} where cell is not null"
        cells = self.db.sql(f"{distinct} order by cell").to_arrow_table()
        values = self._noting(read, name, as_frame(cells, 0)["cell"]) if len(cells) else None
        if values is None:
            return "null"
        lookup = f"{self.table}_{name}"
        self.db.register(lookup, cells.append_column("meaning", pa.array(values)))
        self.joins.append(f"left join {lookup} on {name} = {lookup}.cell")
        return f"{lookup}.meaning"

    def _noting(
        self, read: Callable[[Column], pd.Series | None], name: str, cells: pd.Series
    ) -> pd.Series | None:
        """Under inspection, cells that are refused count as missing, so that reading goes on."""
        place, mark = (self.name, 0), self.delimiter
        for _ in range(MOST_PROBLEMS):
            try:
                return read(DistinctCells(name, cells, self.settings, lambda _: place, set, mark))
            except CellError as error:
                if (inspection := open_inspection()) is None:
                    raise
                inspection.problems[str(error)] = name
                cells = cells.mask(error.rows)
        return None


def _numbers(column: Column) -> pd.Series:
    if (numbers := column.numbers()) is None:
        raise column.refuse(column.expand(column.filled.notna()), "is not a number.")
    return numbers
