"""The best cut of one feature, from its histogram (bins x statistics, with the weight last).

The last two bins hold the missing values: those that a split pays for, and those that are free.
"""

import numpy as np
from numba import njit

from practica.models.data.arrays import Floats

EMPTY = 1e-9  # Subtracting histograms can leave this much weight in an empty bin.
NO_SPLIT = -1e300


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def rate_features(gains: Floats, histograms: Floats, min_weight: float, alpha: float) -> None:
    """Fill `gains` with each feature's most explained sum of squares, less its penalty."""
    n_bins, width = histograms.shape[1] - 2, histograms.shape[2]
    scratch = np.empty((3, max(n_bins, width)))
    for j, histogram in enumerate(histograms):
        if width == 2:
            explained = _most_of_one_output(histogram, min_weight, scratch)
        else:
            explained = _most_explained(histogram, min_weight, scratch)[0]
        gains[j] = explained - alpha * histogram[n_bins, -1]


@njit(cache=True, nogil=True)
def best_cut(histogram: Floats, min_weight: float, alpha: float) -> tuple[float, int, bool]:
    """The gain, or 0 if no cut has one, the last bin to go left, and whether gaps go left."""
    scratch = np.empty((3, histogram.shape[1]))
    explained, cut, gaps_left = _most_explained(histogram, min_weight, scratch)
    total, unsplit = scratch[0], 0.0
    for k in range(len(total) - 1):
        unsplit += total[k] ** 2 / total[-1]
    gain = explained - alpha * histogram[-2, -1] - unsplit
    return gain if gain > unsplit * 1e-9 + 1e-12 else 0.0, cut, gaps_left


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy", inline="always")
def _explained(
    left_squares: float, right_squares: float, left: float, total: float, min_weight: float
) -> float:
    """The explained sum of squares, if `left` of the `total` weight goes left."""
    right = total - left
    explained = (left_squares * right + right_squares * left) / (left * right)
    return explained if min(left, right) >= max(min_weight - EMPTY, EMPTY) else NO_SPLIT


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _most_explained(
    histogram: Floats, min_weight: float, scratch: Floats
) -> tuple[float, int, bool]:
    """With its cut and its side for gaps. The first row of `scratch` is left with the totals."""
    n_bins, last = len(histogram) - 2, histogram.shape[1] - 1
    total, left, missing = scratch[0], scratch[1], scratch[2]
    for k in range(last + 1):
        total[k] = missing[k] = histogram[n_bins, k] + histogram[n_bins + 1, k]
        left[k] = 0.0
    for b in range(n_bins):
        if histogram[b, last] >= EMPTY:
            for k in range(last + 1):
                total[k] += histogram[b, k]
    gaps, best, cut, gaps_left = missing[last] > EMPTY, NO_SPLIT, 0, False
    for b in range(n_bins):
        if histogram[b, last] < EMPTY:
            continue
        for k in range(last + 1):
            left[k] += histogram[b, k]
        for joined in range(1 + gaps):
            left_squares = right_squares = 0.0
            for k in range(last):
                value = left[k] + joined * missing[k]
                left_squares += value * value
                right_squares += (total[k] - value) ** 2
            weight = left[last] + joined * missing[last]
            explained = _explained(left_squares, right_squares, weight, total[last], min_weight)
            if explained > best:
                all_present = left[last] + missing[last] > total[last] - EMPTY
                best, cut = explained, n_bins - 1 if all_present else b
                # With no gap seen here, a later one follows the majority.
                gaps_left = joined == 1 if gaps else 2 * weight > total[last]
    return best, cut, gaps_left


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _most_of_one_output(histogram: Floats, min_weight: float, scratch: Floats) -> float:
    """The sum that `_most_explained` finds, by loops that take several bins at a time."""
    n_bins, n_cuts, total, weight = len(histogram) - 2, np.uint64(0), 0.0, 0.0
    sums, weights, explained = scratch[0], scratch[1], scratch[2]
    for b in range(n_bins):
        total += histogram[b, 0]
        weight += histogram[b, 1]
        sums[n_cuts], weights[n_cuts] = total, weight
        n_cuts += np.uint64(histogram[b, 1] >= EMPTY)
    gap_sum = histogram[n_bins, 0] + histogram[n_bins + 1, 0]
    gap_weight = histogram[n_bins, 1] + histogram[n_bins + 1, 1]
    total, weight = total + gap_sum, weight + gap_weight
    for b in range(n_cuts):
        alone, joined = sums[b], sums[b] + gap_sum
        explained[b] = max(
            _explained(alone**2, (total - alone) ** 2, weights[b], weight, min_weight),
            _explained(
                joined**2, (total - joined) ** 2, weights[b] + gap_weight, weight, min_weight
            ),
        )
    best = NO_SPLIT
    for b in range(n_cuts):
        best = max(best, explained[b])
    return best
