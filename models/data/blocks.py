"""Two ways to keep a large study small: work in blocks of rows, and learn from a sample."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from practica.models.data.arrays import Bools, Floats, Ints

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


def learning_share(n_rows: float) -> float:
    """The share of so many rows that a model learns from.

    The bias that a model leaves falls as one over its rows, and a standard error only as the root
    of all rows. A sample that grows as that root keeps the two in the ratio that they have at
    `WHOLE_ROWS`.
    """
    return float((WHOLE_ROWS / max(n_rows, WHOLE_ROWS)) ** 0.5)


def learning_rows(patient: Ints, usable: Bools | None = None, wanted: Floats | None = None) -> Ints:
    """The `usable` rows that a model learns from: all, or those of a random sample of patients.

    `wanted` gives each row a least chance of being among them.
    """
    rows = np.arange(len(patient)) if usable is None else np.flatnonzero(usable)
    if (share := learning_share(len(rows))) == 1:
        return rows
    patients, index = np.unique(patient[rows], return_inverse=True)
    count = np.maximum(share, 0 if wanted is None else wanted[rows]) * len(patients)
    # Folds are drawn with small seeds, and must not line up with this.
    place = np.random.default_rng(WHOLE_ROWS).permutation(len(patients))
    return np.asarray(rows[place[index] < np.maximum(count, LEAST_PATIENTS)])
