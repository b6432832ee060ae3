"""Features as small integers, so that splits are found from histograms."""

from concurrent.futures import ThreadPoolExecutor
from copy import copy

import numpy as np
from numba import njit

from practica.models.data.arrays import Floats, Ints
from practica.models.data.columns import Columns
from practica.models.learners.trees.tree import Tree

# The matrix is read in tiles that stay in cache, and no copy of the whole is made.
COLUMNS, ROWS = 16, 1024


class BinnedFeatures:
    """Each column cut into at most `n_bins` (up to 254) bins of about equal size.

    A column with that few distinct values gets a bin for each. Missing values go in bin `n_bins`,
    and boosting moves them to the next once a tree has relied on them. `bins` is features x rows.
    """

    def __init__(self, matrix: Floats | Columns, n_bins: int = 63, threads: int = 1) -> None:
        self.n_bins = n_bins
        # The edges after the last stay infinite: a split there parts present from missing.
        self.edges = np.full((matrix.shape[1], 256), np.inf)
        self.bins: Ints = np.empty(matrix.shape[::-1], np.uint8)

        def cut(first: int) -> None:
            for j, column in enumerate(_columns(matrix[:, first : first + step]), first):
                edges = _edges(np.sort(column), n_bins)
                self.edges[j, : len(edges)] = edges
                _assign(self.bins[j], column, self.edges[j], n_bins)

        step = max(min(COLUMNS, -(-matrix.shape[1] // (2 * threads))), 1)
        with ThreadPoolExecutor(threads) as pool:
            list((pool.map if threads > 1 else map)(cut, range(0, matrix.shape[1], step)))

    def of_rows(self, rows: Ints) -> "BinnedFeatures":
        part = copy(self)
        part.bins = self.bins.take(rows, axis=1)
        return part

    def leaves(self, tree: Tree) -> Ints:
        """`tree.leaves` of the binned matrix, for a tree of under 256 nodes grown on these bins."""
        leaves: Ints = np.zeros(self.bins.shape[1], np.uint8)
        splits = tree.feature, tree.threshold, tree.missing_left, tree.left
        _descend(leaves, self.bins, self.edges, self.n_bins, *splits)
        return leaves


def _columns(matrix: Floats) -> Floats:
    """The transpose, with each row contiguous."""
    if matrix.T.flags.c_contiguous:
        return matrix.T
    columns = np.empty(matrix.shape[::-1], matrix.dtype)
    for first in range(0, len(matrix), ROWS):
        columns[:, first : first + ROWS] = matrix[first : first + ROWS].T
    return columns


def bins_of(column: Floats, edges: Floats, n_bins: int) -> Ints:
    """The bins of other values, by one row of `BinnedFeatures.edges`."""
    bins: Ints = np.empty(len(column), np.uint8)
    _assign(bins, np.ascontiguousarray(column), edges, n_bins)
    return bins


def _edges(ordered: Floats, n_bins: int) -> Floats:
    present = ordered[: np.searchsorted(ordered, np.nan)]
    # The position of the first of each distinct value but the lowest.
    starts = np.flatnonzero(present[1:] != present[:-1]) + 1
    if len(starts) >= n_bins:
        ranks = np.ceil(np.arange(1, n_bins) * len(present) / n_bins).astype(starts.dtype)
        starts = np.unique(starts[np.searchsorted(starts, ranks).clip(0, len(starts) - 1)])
    return np.asarray((present[starts - 1].astype(float) + present[starts]) / 2)


@njit(cache=True, nogil=True)
def _assign(bins: Ints, column: Floats, edges: Floats, missing_bin: int) -> None:
    """Bisection, a step at a time for many rows, so that no row waits for its last step."""
    powers = int(np.log2(missing_bin)) + 1
    for first in range(0, len(column), ROWS):
        found, values = bins[first : first + ROWS], column[first : first + ROWS]
        found[:] = 0
        for power in range(powers - 1, -1, -1):
            limits = edges[2**power - 1 :]
            for i in range(len(values)):
                found[i] |= np.uint8(limits[found[i]] < values[i]) << power
        for i in range(len(values)):
            found[i] = missing_bin if np.isnan(values[i]) else found[i]


@njit(cache=True, nogil=True)
def _descend(
    leaves: Ints,
    bins: Ints,
    edges: Floats,
    n_bins: int,
    feature: Ints,
    threshold: Floats,
    missing_left: Ints,
    left: Ints,
) -> None:
    """Each split is put to every row: in bytes, that is quicker than following each row's path."""
    for node in np.flatnonzero(feature >= 0):
        column, here, child = bins[feature[node]], np.uint8(node), np.uint8(left[node])
        cut = np.uint8(min((edges[feature[node]] <= threshold[node]).sum(), n_bins))
        stop = np.uint8(n_bins - 1 if missing_left[node] else 255)
        for i in range(len(leaves)):
            goes_right = (column[i] >= cut) & (column[i] <= stop)
            leaves[i] = np.uint8(child + goes_right) if leaves[i] == here else leaves[i]


@njit(cache=True, nogil=True, fastmath=True)
def bin_sums(bins: Ints, vectors: Floats, n_bins: int) -> Floats:
    """Features x bins x vectors, without the rows in which a feature is missing."""
    sums = np.zeros((len(bins), n_bins + 1, vectors.shape[1]), np.float32)
    for j in range(len(bins)):
        for i in range(len(vectors)):
            for v in range(vectors.shape[1]):
                sums[j, bins[j, i], v] += vectors[i, v]
    return sums[:, :n_bins]
