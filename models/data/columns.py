"""A matrix that reads from other arrays, so that selecting, joining and scaling copy nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from practica.models.data.arrays import Floats, Ints
from practica.models.data.compiled import compiled

STRIP_CELLS = 4_000_000  # Sixteen megabytes.
# How a column is read: what stands for a gap, a factor for any other value, and then a centre to
# take off, a scale to divide by, and a limit on either side of 0.
AS_IT_IS = (np.nan, 1.0, 0.0, 1.0, np.inf)
TILE = 128  # Rows read together, which stay in the cache whichever way their array is laid out.


class Part(NamedTuple):
    """An array of rows x columns, and which of its rows are meant, if not all."""

    values: Any
    rows: Ints | None = None


@dataclass(frozen=True)
class Columns:
    """Column j is column `source[j]` of `parts[part[j]]`, as `reading[j]` says.

    Indexing by rows, or by rows and columns, gives an array of single precision.
    """

    parts: tuple[Part, ...]
    part: Ints
    source: Ints
    reading: Floats
    n_rows: int

    @staticmethod
    def beside(*matrices: Any) -> "Columns":
        """Each is `Columns`, an array of rows x columns, or one column."""
        every = [one if isinstance(one, Columns) else _of_array(one) for one in matrices]
        before = np.cumsum([0, *(len(one.parts) for one in every)])
        return Columns(
            tuple(part for one in every for part in one.parts),
            np.concatenate([one.part + count for one, count in zip(every, before, strict=False)]),
            np.concatenate([one.source for one in every]),
            np.concatenate([one.reading for one in every]),
            every[0].n_rows,
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.part)

    def __len__(self) -> int:
        return self.n_rows

    def of_columns(self, columns: Any) -> "Columns":
        part, source, reading = (one[columns] for one in (self.part, self.source, self.reading))
        return replace(self, part=part, source=source, reading=reading)

    def of_rows(self, rows: Any) -> "Columns":
        chosen = self._numbers(rows)
        own = {id(part.rows): part.rows for part in self.parts}
        own = {key: chosen if old is None else old[chosen] for key, old in own.items()}
        parts = tuple(Part(part.values, own[id(part.rows)]) for part in self.parts)
        return replace(self, parts=parts, n_rows=len(chosen))

    def strips(self) -> Iterator[Floats]:
        """All rows of a few columns at a time."""
        step = max(STRIP_CELLS // max(self.n_rows, 1), 1)
        return (self[:, start : start + step] for start in range(0, self.shape[1] or 1, step))

    def __getitem__(self, key: Any) -> Floats:
        if not isinstance(key, tuple):
            return self.read(key)
        rows, columns = key
        if isinstance(columns, int | np.integer):
            return self.of_columns([columns]).read(rows)[:, 0]
        return self.of_columns(columns).read(rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(self[:], dtype)

    def read(self, rows: Any, order: Any = "F") -> Floats:
        chosen = self._numbers(rows)
        result = np.empty((len(chosen), self.shape[1]), np.float32, order)
        own: dict[int, Ints] = {id(None): chosen}
        read = compiled(_read, result.size)
        for part, places in self._places:
            if part.rows is not None and id(part.rows) not in own:
                own[id(part.rows)] = part.rows[chosen]
            read(result, part.values, own[id(part.rows)], places, self.source, self.reading)
        return result

    @cached_property
    def _places(self) -> list[tuple[Part, Ints]]:
        return [(self.parts[k], np.flatnonzero(self.part == k)) for k in np.unique(self.part)]

    def _numbers(self, rows: Any) -> Ints:
        if isinstance(rows, slice):
            return np.arange(*rows.indices(self.n_rows))
        rows = np.asarray(rows)
        return np.flatnonzero(rows) if rows.dtype == bool else np.ascontiguousarray(rows, np.intp)


def _of_array(array: Any) -> Columns:
    values = np.asarray(array)
    if values.dtype not in (np.float32, np.float64, np.bool_):
        values = values.astype(float)
    values = values[:, None] if values.ndim == 1 else values
    width = values.shape[1]
    reading = np.tile(AS_IT_IS, (width, 1))
    return Columns((Part(values),), np.zeros(width, int), np.arange(width), reading, len(values))


def _read(
    result: Floats, values: Floats, rows: Ints, places: Ints, source: Ints, reading: Floats
) -> None:
    for start in range(0, len(rows), TILE):
        for j in places:
            gap, factor, centre, scale, limit = reading[j]
            column, into, inverse = values[:, source[j]], result[:, j], 1 / scale
            for i in range(np.uint64(start), np.uint64(min(start + TILE, len(rows)))):
                value = np.float64(column[np.uint64(rows[i])])
                value = ((gap if np.isnan(value) else value * factor) - centre) * inverse
                value = limit if value > limit else value
                into[i] = -limit if value < -limit else value
