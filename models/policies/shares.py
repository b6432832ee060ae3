"""A policy's probabilities, in little memory: most policies give only a few different answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.distinct import distinct_rows
from practica.models.data.encoding import one_hot
from practica.models.policies.policy import usual_care


@dataclass(frozen=True)
class Shares:
    """Rows x actions, of which row i is `table[index[i]]`. Indexing by rows gives an array."""

    table: Floats
    index: Ints

    @staticmethod
    def of(rows: "Floats | Shares") -> "Shares":
        if isinstance(rows, Shares):
            return rows
        first, index = distinct_rows(rows)
        return Shares(rows[first].astype(float), index)

    @staticmethod
    def giving(action: Ints, n_actions: int) -> "Shares":
        """Each row's `action` for certain, or usual care where that is -1."""
        table = one_hot(np.arange(-1, n_actions), n_actions).astype(float)
        return Shares(table, (action + 1).astype(np.int32))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.index), self.table.shape[1]

    def __getitem__(self, rows: Any) -> Floats:
        return np.asarray(self.table.take(self.index[rows], axis=0))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(self[:], dtype)

    def __mul__(self, share: float) -> "Shares":
        return Shares(self.table * share, self.index)

    def of_rows(self, rows: Ints | Bools) -> "Shares":
        return Shares(self.table, self.index[rows])

    def within(self, allowed: Bools) -> "Shares":
        """With usual care in place of what is not `allowed`: rows x actions, or rows x 1."""
        keys = np.column_stack([self.index.astype(np.int32), np.packbits(allowed, axis=1)])
        first, index = distinct_rows(keys)
        return Shares(self[first] * allowed[first], index)

    def any(self) -> bool:
        return bool(self.total().any())

    def total(self) -> Floats:
        return self._totals[self.index]

    def ratio(self, action: Ints, propensity: Floats) -> Floats:
        """Its probability of the action taken, over practice's; exactly 1 under usual care."""
        return np.asarray(self.at(action) / propensity + self.usual_care())

    def usual_care(self) -> Floats:
        few = len(self.table) < len(self.index)
        return usual_care(self.table)[self.index] if few else usual_care(self[:])

    def at(self, action: Ints | int) -> Floats:
        """The probability of one action for each row."""
        return np.asarray(self.table[self.index, action])

    @cached_property
    def _totals(self) -> Floats:
        return np.asarray(self.table.sum(axis=1))
