"""Two ways to keep a large study small: work in blocks of rows, and learn from a sample."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from practica.models.data.arrays import Bools, Ints

BLOCK_ROWS = 8192  # So many rows of a few hundred columns take about ten megabytes.
ASKED_ROWS = 50_000  # A frame costs more to slice, so models and policies are asked about more.
# A model learns from every one of up to so many rows, and from no fewer than so many patients.
WHOLE_ROWS, LEAST_PATIENTS = 30_000, 2000


def blocks(n_rows: int) -> list[slice]:
    """No rows make one empty block, so that a result still has its shape."""
    return [slice(start, start + BLOCK_ROWS) for start in range(0, n_rows or 1, BLOCK_ROWS)]


def whole_episodes(first: Ints, n_rows: int) -> list[slice]:
    """Large blocks that begin where episodes do, at some of the rows `first`."""
    cuts = first[np.unique(first // ASKED_ROWS, return_index=True)[1]]
    return [slice(*ends) for ends in pairwise([*cuts.tolist(), n_rows])]


def by_blocks(function: Callable[[slice], NDArray[Any]], n_rows: int) -> NDArray[Any]:
    """The results for each block of rows, one under another."""
    first, *others = blocks(n_rows)
    top = function(first)
    result = np.empty((n_rows, *top.shape[1:]), top.dtype)
    result[first] = top
    for block in others:
        result[block] = function(block)
    return result


def learning_rows(patient: Ints, usable: Bools | None = None) -> Ints:
    """The `usable` rows that a model learns from: all, or those of a random sample of patients.

    The bias that a model leaves falls as one over its rows, and a standard error only as the root
    of all rows. A sample that grows as that root keeps the two in the ratio that they have at
    `WHOLE_ROWS`.
    """
    rows = np.arange(len(patient)) if usable is None else np.flatnonzero(usable)
    if len(rows) <= WHOLE_ROWS:
        return rows
    patients, index = np.unique(patient[rows], return_inverse=True)
    count = max(len(patients) * (WHOLE_ROWS / len(rows)) ** 0.5, LEAST_PATIENTS)
    # Folds are drawn with small seeds, and must not line up with this.
    place = np.random.default_rng(WHOLE_ROWS).permutation(len(patients))
    return np.asarray(rows[place[index] < count])
