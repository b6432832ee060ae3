"""States as numbers: one column per numeric feature and per category."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from practica.errors import InputError
from practica.models.data.arrays import Floats, Ints
from practica.models.data.columns import Columns

# Keeps a column of ids or free text from making a column for every row.
MAX_CATEGORIES = 200
PACKED_CELLS = 10_000_000  # Up to so many, a copy takes little memory and is quicker to read.
LIMIT = 5.0  # In standard deviations, so that no outlier steers a linear model.


@dataclass(frozen=True)
class Encoder:
    """`columns` holds (feature, category) pairs; the category is None for a number.

    A missing number stays NaN. A missing or unseen category is 0 in every one of its columns.
    """

    columns: list[tuple[str, str | None]]

    @classmethod
    def fit(cls, states: pd.DataFrame, rows: Ints | slice = slice(None)) -> "Encoder":
        columns: list[tuple[str, str | None]] = []
        for name, values in states.items():
            if pd.api.types.is_numeric_dtype(values):
                columns.append((name, None))
            else:
                counts = values.iloc[rows].astype("str").value_counts().sort_index()
                columns += [(name, level) for level in counts.nlargest(MAX_CATEGORIES).index]
        return cls(columns)

    def transform(self, states: pd.DataFrame, dtype: type = np.float32) -> Floats:
        matrix: Floats = np.empty((len(states), len(self.columns)), dtype, order="F")
        for j, values in enumerate(self.each(states)):
            matrix[:, j] = values
        return matrix

    def reading(self, states: pd.DataFrame) -> Columns:
        """What `transform` gives, but read from the frame itself where that is large."""
        if len(states) * len(self.columns) <= PACKED_CELLS:
            return Columns.beside(self.transform(states))
        return Columns.beside(*self.each(states))

    def each(self, states: pd.DataFrame) -> Iterator[Any]:
        """The columns one by one, as the frame's own floats or, for a category, as booleans."""
        levels: dict[str, tuple[Ints, pd.Index]] = {}
        for name, level in self.columns:
            if level is None:
                own = states[name]
                as_it_is = own.dtype in (np.float32, np.float64)
                values = own.to_numpy() if as_it_is else own.to_numpy(float, na_value=np.nan)
                if (np.abs(values) > np.finfo(np.float32).max).any():
                    raise InputError(f"The feature '{name}' has infinite values.")
                yield values
                continue
            if name not in levels:
                levels[name] = pd.factorize(states[name].astype("str"))
            codes, seen = levels[name]
            yield codes == seen.get_loc(level) if level in seen else np.zeros(len(codes), bool)

    @property
    def names(self) -> list[str]:
        return [name if level is None else f"{name} = {level}" for name, level in self.columns]


class Standardiser:
    """Centres and scales columns for a linear model, and adds a flag for each that has gaps."""

    def __init__(self, matrix: Floats | Columns) -> None:
        parts = map(_summary, Columns.beside(matrix).strips())
        self.fill, spread, missing = np.hstack([*parts], dtype=np.float32)
        self.gaps = np.flatnonzero(missing)
        self.centre = np.r_[self.fill, missing[self.gaps]]
        spread = np.r_[spread, 0 * missing[self.gaps]]
        self.scale = np.where(spread == 0, np.float32(0.5), spread)

    def __call__(self, matrix: Floats | Columns) -> Floats:
        return self.reading(matrix)[:]

    def reading(self, matrix: Floats | Columns) -> Columns:
        """The same without the copy. The `matrix` must not be such a reading itself."""
        width, flags = len(self.fill), np.ones(len(self.gaps))
        reading = np.broadcast_arrays(
            np.r_[self.fill, flags],
            np.r_[np.ones(width), 0 * flags],
            self.centre,
            self.scale,
            LIMIT,
        )
        columns = Columns.beside(matrix).of_columns(np.r_[np.arange(width), self.gaps])
        return replace(columns, reading=np.column_stack(reading))


def standardised(matrix: Floats | Columns) -> Columns:
    return Standardiser(matrix).reading(matrix)


def _summary(strip: Floats) -> Floats:
    """Each column's mean, its spread once its gaps are filled with that, and its share of gaps."""
    missing, n_rows = np.isnan(strip), max(len(strip), 1)
    gaps = missing.sum(axis=0)
    strip[missing] = 0
    mean = (strip.sum(axis=0, dtype=float) / np.maximum(n_rows - gaps, 1)).astype(np.float32)
    np.copyto(strip, mean, where=missing)
    # Scaling a rare 0/1 flag up would let its few rows escape the penalty.
    is_flag = ((strip == 0) | (strip == 1)).all(axis=0)
    strip -= mean
    squares = np.einsum("ij,ij->j", strip, strip, dtype=float)
    return np.array([mean, np.sqrt(squares / n_rows) * ~is_flag, gaps / n_rows])


class Scaling:
    """States as the standardised, gapless numbers that most models take."""

    def __init__(self, states: pd.DataFrame) -> None:
        self.encoder = Encoder.fit(states)
        self.standardiser = Standardiser(self.encoder.reading(states))

    def __call__(self, states: pd.DataFrame) -> Floats:
        features = self.standardiser.reading(self.encoder.reading(states)).read(slice(None), "C")
        return features if features.shape[1] else np.zeros((len(states), 1), np.float32)


def one_hot(index: Ints, size: int) -> Floats:
    """Rows of 0 with a 1 at each index; all 0 where the index is -1."""
    return np.asarray(index[:, None] == np.arange(size), dtype=np.float32)
