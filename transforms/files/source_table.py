"""Typing a table's columns as a study uses them, or saying why it cannot."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import permutations
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from practica.errors import InputError, suggest
from practica.study.settings import MAX_ACTIONS
from practica.transforms.databases.extract import Extract, TableFile
from practica.transforms.files.clock import Clock, note_offset
from practica.transforms.files.codes import may_hold_codes
from practica.transforms.files.column import CellError, Column
from practica.transforms.files.formats import read_cells, read_header
from practica.transforms.files.headers import find_column, loosely
from practica.transforms.files.inspection import inspecting, open_inspection
from practica.transforms.files.locate import tables_in
from practica.transforms.files.numbers import NumberReadings
from practica.transforms.files.parts import joined
from practica.transforms.files.picks import Picks
from practica.transforms.files.readings import read_covariate, read_values
from practica.transforms.files.settings import FileSettings
from practica.transforms.files.time_column import Times, read_times

MOST_PROBLEMS = 4  # That an inspection lists for one column.
Role = Literal["id", "label", "number", "time", "covariate", "value"]


class SourceTable:
    """The `wanted` columns of one table, or all of them. Blank rows are dropped."""

    def __init__(
        self, files: Sequence[TableFile], wanted: Collection[str], settings: FileSettings
    ) -> None:
        parts = [part for file in files for part in read_cells(file, wanted, settings)]
        self.settings, self.delimiter, self.header = settings, parts[0].delimiter, parts[0].header
        self.name = described(files)
        self.wanted, self.units, self._files = wanted, parts[0].units, files
        self.frame, self._quantities = joined(parts)
        self.row_numbers = np.concatenate([part.frame.index for part in parts])
        self._part_names = [part.name for part in parts]
        self._part = np.repeat(np.arange(len(parts)), [len(part.frame) for part in parts])
        self._times: dict[str, Times] = {}
        self.readings: dict[tuple[str, Role], pd.Series] = {}
        """Each column that has been read, by its name in the file and what it was read as."""
        if self.frame.empty and len(self.frame.columns):
            raise InputError(f"{self.name} has a header but no rows.")
        if inspection := open_inspection():
            inspection.tables.append(self)
        self._require_named_columns(files)

    def find(self, name: str) -> str | None:
        return find_column(name, self.frame.columns)

    def place(self, position: int) -> tuple[str, int]:
        """The file and the number of the row at this position in `frame`."""
        return self._part_names[self._part[position]], int(self.row_numbers[position])

    def ids(self, name: str) -> pd.Series:
        """Text, so that leading zeros stay."""

        def read(column: Column) -> pd.Series:
            ids = column.ids()
            if len(self._part_names) > 1:
                require_same_ids({self._part_names[i]: some for i, some in ids.groupby(self._part)})
            return ids

        return self._read(name, "id", read)

    def labels(self, name: str) -> pd.Series:
        """Text, with a number spelled the same way whatever saved it."""
        return self._read(name, "label", Column.labels)

    def actions(self, *names: str) -> list[pd.Series]:
        """Labels after `relabel`, checked together since they form one set of actions."""
        columns = [self.labels(name).replace(self.settings.relabel) for name in names]
        distinct = sorted({label for column in columns for label in column.dropna().unique()})
        where = f"In {self.name}, column '{names[0]}'"
        if len(distinct) > MAX_ACTIONS:
            raise InputError(
                f"{where} has {len(distinct):,} different actions; {MAX_ACTIONS} is the limit. "
                "Group them with source.relabel, or bin doses with a source of kind events."
            )
        spellings: dict[str, list[str]] = {}
        for label in distinct:
            spellings.setdefault(label.casefold(), []).append(label)
        for _, alike in sorted(spellings.items()):
            if len(alike) > 1:
                a, b = alike[:2]
                problem = (
                    f"{where} has both '{a}' and '{b}'. Merge them, or name them apart, with "
                    f"source.relabel, such as {{'{b}': '{a}'}}."
                )
                _stop_or_note(InputError(problem), names[0])
        return columns

    def numbers(self, name: str, ranged: bool = False) -> pd.Series:
        """With `ranged`, the caller sets aside what is out of range, and so any code like 999."""

        def read(column: Column) -> pd.Series:
            if (numbers := column.numbers()) is None:
                raise column.refuse(column.expand(column.filled.notna()), "is not a number.")
            return numbers if ranged else self._without_codes(column, numbers)

        return self._read(name, "number", read)

    def times(self, name: str, dates_only: bool = False) -> pd.Series:
        """Timestamps or, unless `dates_only`, numbers."""

        def read(column: Column) -> pd.Series:
            if times := read_times(column, as_time=True):
                self._times[column.name] = times
                if times.offset:
                    note_offset(column.name)
                return times.values
            numbers = column.numbers()
            assert numbers is not None  # Any other text has been refused as no date.
            column.refuse_codes([numbers], short=False)
            return numbers

        times = self._read(name, "time", read)
        if not dates_only or times.dtype.kind == "M":
            return times
        if times.notna().any():
            problem = "is not a date. Write it as 2024-03-31."
            _stop_or_note(self._column(name).refuse(times.notna(), problem), name)
        return pd.Series(pd.NaT, times.index, dtype="datetime64[us]")

    def clock(self, name: str) -> Clock:
        """How the column that `times` reads was written."""
        times = self.times(name)
        resolution: Literal["day", "finer"] = (
            "day" if self.day_only(name)[times.notna()].all() else "finer"
        )
        if written := self._times.get(self.find(name) or name):
            return Clock("dates", resolution, written.offset)
        return Clock("numbers", resolution)

    def day_only(self, name: str) -> pd.Series:
        """The rows whose time is known only to the day, though others may have a time of day."""
        times = self.times(name)
        if written := self._times.get(self.find(name) or name):
            return written.untimed.copy(deep=False)
        return times.notna() & (times.dropna() % 1 == 0).all()

    def covariate(self, name: str) -> pd.Series:
        """Numbers or categories."""
        return self._read(name, "covariate", lambda c: self._without_codes(c, read_covariate(c)))

    def values(self, name: str) -> pd.Series:
        """Numbers or timestamps if most cells are, in which case all must be; otherwise labels."""
        return self._read(name, "value", lambda c: self._without_codes(c, read_values(c)))

    def _without_codes(self, column: Column, values: pd.Series) -> pd.Series:
        if values.dtype == float and may_hold_codes(values):
            column.refuse_codes(self._picks.groups(column.name, values))
        return values

    @cached_property
    def _picks(self) -> Picks:
        read = cache(lambda name: read_values(self._column(name, "value")))
        return Picks(self.settings, self._files, self.find, read)

    def _column(self, name: str, role: Role = "label") -> Column:
        if (found := self.find(name)) is None:
            raise InputError(f"{self.name} has no column '{name}'. {suggest(name, self.header)}")
        shown = role == "label" and not self.settings.lists("numeric", found)
        cells = self.frame[found] if shown else self._quantities.get(found, self.frame[found])
        return Column(
            found, cells, self.settings, self.place, lambda: self._decimal_marks, self.delimiter
        )

    def _read(self, name: str, role: Role, read: Callable[[Column], pd.Series]) -> pd.Series:
        """Under inspection, cells that are refused count as missing, so that reading goes on."""
        key = (self.find(name) or name, role)
        if key in self.readings:
            return self.readings[key].copy(deep=False)
        refused = np.zeros(len(self.frame), bool)
        values = None
        for _ in range(MOST_PROBLEMS):
            try:
                column = self._column(name, role)
                if refused.any():
                    column = replace(column, cells=column.cells.mask(refused))
                values = read(column)
                break
            except InputError as error:
                _stop_or_note(error, key[0])
                if not isinstance(error, CellError):
                    break
                refused |= error.rows
        if values is None:
            values = pd.Series(None, self.frame.index, "str" if role in ("id", "label") else float)
        self.readings[key] = values
        return values.copy(deep=False)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        texts = (cells.drop_duplicates() for _, cells in self.frame.select_dtypes("str").items())
        return {mark for text in texts for mark in NumberReadings(text.str.strip()).marks}

    def _require_named_columns(self, files: Sequence[TableFile]) -> None:
        """A setting for a misspelt column would do nothing. It may be for another table."""
        named, known = self.settings.named_columns(), list(self.header)
        known += files[0].beside if isinstance(files[0], Extract) else []
        folder = self.settings.path
        others = tables_in(folder) if named and folder and folder.is_dir() else []
        for file in sorted({*others}.difference(files), key=lambda file: file.stat().st_size):
            if set(map(loosely, named)) <= set(map(loosely, known)):
                break
            known += _header(file, named, self.settings)
        for name, setting in named.items():
            if loosely(name) not in map(loosely, known):
                hint = suggest(name, filter(None, known))
                problem = f"source.{setting} names the column '{name}', which the data lacks."
                _stop_or_note(InputError(f"{problem} {hint}"), name)


def described(files: Sequence[TableFile]) -> str:
    """A table's name in a message."""
    first = files[0]
    return (
        f"the files under {first.parent}" if isinstance(first, Path) and files[1:] else str(first)
    )


def _header(file: Path, wanted: Collection[str], settings: FileSettings) -> list[str]:
    """What is wrong with another table is said when that is read, if it is."""
    with suppress(InputError), inspecting():
        return read_header(file, wanted, settings)
    return []


def _stop_or_note(error: InputError, column: str) -> None:
    if (inspection := open_inspection()) is None:
        raise error
    inspection.problems[str(error)] = column


def require_same_ids(ids: Mapping[str, pd.Series]) -> None:
    """Refuse tables whose patient ids match only once leading zeros or capitals are dropped."""
    written = {one for values in ids.values() for one in values.dropna().unique().tolist()}
    if len({one.lstrip("0").casefold() for one in written}) == len(written):
        return
    distinct = pd.concat(
        {table: values.dropna().drop_duplicates() for table, values in ids.items()}
    )
    bare = distinct.str.lstrip("0").str.casefold()
    spellings = bare[~distinct.duplicated()]
    for _, alike in distinct.groupby(bare.where(bare.isin(spellings[spellings.duplicated()]))):
        held = {table: set(values) for table, values in alike.groupby(level=0)}
        for (one, ours), (other, theirs) in permutations(held.items(), 2):
            if ours - theirs and theirs - ours:
                raise InputError(
                    f"{one} has the patient '{min(ours - theirs)}' and {other} has "
                    f"'{min(theirs - ours)}'. If a spreadsheet dropped leading zeros or changed "
                    "the case, export the ids again as text."
                )
