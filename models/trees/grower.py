"""Grows one tree on binned features, for a target with any number of outputs."""

import numpy as np
from numba import njit

from practica.models.arrays import Floats, Ints
from practica.models.trees.tree import Tree

MISSING_BIN = 63


class BinnedFeatures:
    """Each column cut into at most 63 bins of about equal size, plus one for missing values."""

    def __init__(self, matrix: Floats) -> None:
        self.bins = np.empty(matrix.shape, np.uint8)
        # The last edge stays infinite: splitting there separates present from missing.
        self.edges = np.full((matrix.shape[1], MISSING_BIN), np.inf)
        for j in range(matrix.shape[1]):
            column = np.ascontiguousarray(matrix[:, j])
            missing = np.isnan(column)
            values, counts = np.unique(column[~missing], return_counts=True)
            below: Ints = np.arange(len(values) - 1)
            if len(values) > MISSING_BIN:
                ranks = np.arange(1, MISSING_BIN) * counts.sum() / MISSING_BIN
                below = np.unique(np.searchsorted(np.cumsum(counts), ranks).clip(0, below[-1]))
            edges = (values[below].astype(float) + values[below + 1]) / 2
            self.edges[j, : len(edges)] = edges
            self.bins[:, j] = np.where(missing, MISSING_BIN, np.searchsorted(edges, column))

    def grow(
        self,
        sums: Floats,
        weight: Floats,
        max_depth: int,
        min_weight: float,
        features: Ints | None = None,
    ) -> Tree:
        """The greedy tree that most reduces squared error, which for class counts is Gini.

        `sums` (rows x outputs) is each row's target times its `weight`. Rows of weight 0 are
        left out, and no leaf holds less than `min_weight`.
        """
        chosen = np.arange(len(self.edges)) if features is None else features
        statistics = np.column_stack([sums, weight]).astype(float, order="C")
        feature, cut, missing_left, left, gain = _grow(
            self.bins, statistics, np.flatnonzero(weight), chosen, max_depth, float(min_weight)
        )
        threshold = np.zeros(len(feature))
        inner = feature >= 0
        threshold[inner] = self.edges[feature[inner], cut[inner]]
        return Tree(feature, threshold, missing_left, left, gain)


@njit(cache=True, nogil=True, fastmath=True)
def _split_score(left: Floats, extra: Floats, total: Floats, min_weight: float) -> float:
    """The explained sum of squares if `left` plus `extra` go left. Weight is the last entry."""
    left_weight = left[-1] + extra[-1]
    right_weight = total[-1] - left_weight
    if left_weight < min_weight or right_weight < min_weight:
        return 0.0
    left_squares = right_squares = 0.0
    for k in range(len(total) - 1):
        value = left[k] + extra[k]
        left_squares += value * value
        right_squares += (total[k] - value) ** 2
    return float(left_squares / left_weight + right_squares / right_weight)


@njit(cache=True, nogil=True, fastmath=True)
def _best_split(histogram: Floats, min_weight: float) -> tuple[int, int, bool, float]:
    width = histogram.shape[2]
    total, left, nothing = np.zeros(width), np.zeros(width), np.zeros(width)
    for b in range(MISSING_BIN + 1):
        for k in range(width):
            total[k] += histogram[0, b, k]
    unsplit = 0.0
    for k in range(width - 1):
        unsplit += total[k] ** 2 / total[-1]
    best, best_feature, best_cut, best_left = unsplit * (1 + 1e-9) + 1e-12, -1, 0, False
    for j in range(len(histogram)):
        missing = histogram[j, MISSING_BIN]
        left[:] = 0.0
        for b in range(MISSING_BIN):
            if histogram[j, b, -1] == 0:
                continue
            for k in range(width):
                left[k] += histogram[j, b, k]
            score = _split_score(left, nothing, total, min_weight)
            if score > best:
                # With no gap seen here, a later one follows the majority.
                best_left = missing[-1] == 0 and 2 * left[-1] > total[-1]
                all_present = left[-1] + missing[-1] >= total[-1]
                best, best_feature, best_cut = score, j, MISSING_BIN - 1 if all_present else b
            if missing[-1] > 0:
                score = _split_score(left, missing, total, min_weight)
                if score > best:
                    best, best_feature, best_cut, best_left = score, j, b, True
    return best_feature, best_cut, best_left, best - unsplit


@njit(cache=True, nogil=True)
def _grow(
    bins: Ints, statistics: Floats, rows: Ints, features: Ints, max_depth: int, min_weight: float
) -> tuple[Ints, Ints, Ints, Ints, Floats]:
    capacity = min(2 * len(rows) + 1, 2 ** min(max_depth + 1, 30))
    feature = np.full(capacity, -1, np.int64)
    cut, missing_left = np.zeros(capacity, np.int64), np.zeros(capacity, np.int64)
    left, depth = np.zeros(capacity, np.int64), np.zeros(capacity, np.int64)
    start, stop = np.zeros(capacity, np.int64), np.zeros(capacity, np.int64)
    gain = np.zeros(capacity)
    width = statistics.shape[1]
    histogram = np.empty((len(features), MISSING_BIN + 1, width))
    stop[0], n_nodes, node = len(rows), 1, -1
    while node + 1 < n_nodes:
        node += 1
        if depth[node] == max_depth or stop[node] - start[node] < 2 or len(features) == 0:
            continue
        histogram[:] = 0.0
        for i in range(start[node], stop[node]):
            row = rows[i]
            for j in range(len(features)):
                b = bins[row, features[j]]
                for k in range(width):
                    histogram[j, b, k] += statistics[row, k]
        best, best_cut, goes_left, improvement = _best_split(histogram, min_weight)
        if best < 0:
            continue
        feature[node], cut[node], gain[node] = features[best], best_cut, improvement
        missing_left[node], left[node] = goes_left, n_nodes
        middle = start[node]
        for i in range(start[node], stop[node]):
            b = bins[rows[i], features[best]]
            if goes_left if b == MISSING_BIN else b <= best_cut:
                rows[i], rows[middle] = rows[middle], rows[i]
                middle += 1
        start[n_nodes], stop[n_nodes] = start[node], middle
        start[n_nodes + 1], stop[n_nodes + 1] = middle, stop[node]
        depth[n_nodes] = depth[n_nodes + 1] = depth[node] + 1
        n_nodes += 2
    n = n_nodes
    return feature[:n], cut[:n], missing_left[:n], left[:n], gain[:n]
