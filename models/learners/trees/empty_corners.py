"""The compiled searches for a gap in one feature, or a corner of two, with no treated row."""

import numpy as np
from numba import njit

from practica.models.data.arrays import Floats, Ints

BINS = 16  # Enough to find a corner, whose exact limits the caller then takes from the rows.


@njit(cache=True, nogil=True)
def empty_corners(bins: Ints, chance: Floats, treated: Ints) -> Floats:
    """For each pair of columns, the corner with no treated row and the most chance in it.

    A row of the result is that chance, and then for both columns: which, and `above`.
    """
    width = len(bins)
    table = np.zeros((width * width, 5))
    for j in range(width):
        for k in range(j):
            cells = np.zeros((BINS + 1, BINS + 1))
            for i in range(len(chance)):
                cells[bins[j, i], bins[k, i]] += chance[i]
            for i in range(treated.shape[1]):
                cells[treated[j, i], treated[k, i]] = -np.inf
            top_j, top_k = _last_bin(bins[j]), _last_bin(bins[k])
            for above_j in range(2):
                for above_k in range(2):
                    sums = np.zeros(BINS)
                    for step_j in range(top_j):
                        a, running = top_j - step_j if above_j else step_j, 0.0
                        for step_k in range(top_k):
                            b = top_k - step_k if above_k else step_k
                            running += cells[a, b]
                            sums[step_k] += running
                            if sums[step_k] > table[j * width + k, 0]:
                                row = table[j * width + k]
                                row[0], row[1], row[2] = sums[step_k], j, above_j
                                row[3], row[4] = k, above_k
    return table


@njit(cache=True, nogil=True)
def _last_bin(bins: Ints) -> int:
    last = 0
    for b in bins:
        if last < b < BINS:
            last = b
    return last


@njit(cache=True, nogil=True)
def widest_gaps(ordered: Floats, own: Floats) -> Ints:
    """Per row of both, which are sorted: the most of `ordered` that lie strictly between two
    neighbours in `own`, and the place of the lower neighbour.
    """
    found = np.zeros((len(own), 2), np.int64)
    for j in range(len(own)):
        place = 0
        for k in range(own.shape[1] - 1):
            while place < ordered.shape[1] and ordered[j, place] <= own[j, k]:
                place += 1
            start = place
            while place < ordered.shape[1] and ordered[j, place] < own[j, k + 1]:
                place += 1
            if place - start > found[j, 0]:
                found[j, 0], found[j, 1] = place - start, k
    return found
