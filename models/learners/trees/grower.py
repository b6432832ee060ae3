"""Grows one tree on binned features, for a target with any number of outputs."""

from functools import cache

import numpy as np
from numba import get_num_threads, njit, prange
from threadpoolctl import threadpool_limits

from practica.models.data.arrays import Floats, Ints
from practica.models.learners.trees.binning import BinnedFeatures
from practica.models.learners.trees.histogram import count_classes, count_histogram, padded
from practica.models.learners.trees.splits import EMPTY, best_cut, rate_features
from practica.models.learners.trees.tree import Tree

# On smaller nodes, handing work to threads costs more than it saves.
THREADED_CELLS = 10_000
MANY_CLASSES = 8  # From here on, adding to one class is quicker than adding to them all.
ONLY_PRANGE = dict.fromkeys(
    ("comprehension", "numpy", "reduction", "setitem", "stencil", "fusion"), False
)


def grow_tree(
    binned: BinnedFeatures,
    sums: Floats,
    weight: Floats,
    max_depth: int | None,
    min_weight: float,
    *,
    features: Ints | None = None,
    features_per_node: int | None = None,
    alpha: float = 0.0,
    threads: int = 1,
    seed: int = 0,
) -> tuple[Tree, Ints]:
    """The greedy tree that most reduces squared error, and the leaf of each row that it saw.

    For class counts, that error is the Gini impurity. `sums` (rows x outputs) is each row's target
    times its `weight`. Rows of weight 0 are left out, and no leaf holds less than `min_weight`.
    A split pays `alpha` for each unit of weight whose value it would need and lack (Matsson's
    equation 3.10, times the node's size), and is made only if it gains more than that.
    """
    _start_threads()
    chosen = np.arange(len(binned.edges)) if features is None else features
    sums, weight = np.ascontiguousarray(sums, float), np.ascontiguousarray(weight, float)
    feature, cut, missing_left, left, gain, leaves = _grow(
        binned.bins,
        binned.n_bins,
        sums,
        _labels(sums, weight),
        weight,
        padded(sums.shape[1] + 1),
        chosen.astype(np.uint32),
        min(features_per_node or len(chosen), len(chosen)),
        len(weight) if max_depth is None else max_depth,
        float(min_weight),
        float(alpha),
        threads,
        np.random.default_rng(seed),
    )
    threshold, inner = np.zeros(len(feature)), feature >= 0
    threshold[inner] = binned.edges[feature[inner], cut[inner]]
    return Tree(feature, threshold, missing_left, left, gain), leaves


@cache
def _start_threads() -> None:
    """Starting numba's threads raises OpenMP's count, which torch shares. It is put back."""
    with threadpool_limits():
        get_num_threads()


@njit(cache=True, nogil=True)
def _labels(sums: Floats, weight: Floats) -> Ints:
    """Each row's class, if every row is of just one of many classes. Otherwise it is empty."""
    labels = np.zeros(len(sums) if sums.shape[1] >= MANY_CLASSES else 0, np.uint32)
    for i in range(len(labels)):
        count = 0
        for k in range(sums.shape[1]):
            if sums[i, k] != 0:
                labels[i], count = k, count + 1
        if count > 1 or sums[i, labels[i]] != weight[i]:
            return labels[:0]
    return labels


@njit(cache=True, nogil=True)
def _weighted_rows(weight: Floats) -> tuple[Ints, float]:
    """The rows that have any weight, and the greatest."""
    rows, n_rows, heaviest = np.empty(len(weight), np.uint32), np.uint64(0), EMPTY
    for i, own in enumerate(weight):
        rows[n_rows] = i
        n_rows += np.uint64(own != 0)
        if own > heaviest:
            heaviest = own
    return rows[:n_rows], heaviest


@njit(cache=True, nogil=True, inline="always")
def _goes_left(b: int, cut: int, n_bins: int, gaps_left: bool) -> bool:
    return (b <= cut) | ((b >= n_bins) & gaps_left)


@njit(cache=True, nogil=True)
def _part(rows: Ints, spare: Ints, column: Ints, cut: int, n_bins: int, gaps_left: bool) -> int:
    """How many rows go left. They move to the front, and the others to `spare`, in order."""
    n_left = n_right = np.uint64(0)
    for row in rows:
        goes_left = np.uint64(_goes_left(column[row], cut, n_bins, gaps_left))
        rows[n_left] = spare[n_right] = row
        n_left += goes_left
        n_right += np.uint64(1) - goes_left
    return int(n_left)


@njit(cache=True, nogil=True)
def _join(rows: Ints, spare: Ints, n_left: Ints) -> int:
    """After `_part` on equal pieces, put all rows that go left first. Returns how many they are."""
    to_left, to_right, pieces = 0, n_left.sum(), len(n_left)
    for t in range(pieces):
        _copy(rows[to_left:], rows[t * len(rows) // pieces :][: n_left[t] if t else 0])
        to_left += n_left[t]
    for t in range(pieces):
        right = spare[t * len(rows) // pieces : (t + 1) * len(rows) // pieces - n_left[t]]
        _copy(rows[to_right:], right)
        to_right += len(right)
    return to_left


@njit(cache=True, nogil=True)
def _copy(target: Ints, source: Ints) -> None:
    """From the front. Assigning a slice would first copy a source that overlaps."""
    for i in range(len(source)):
        target[i] = source[i]


@njit(cache=True, nogil=True)
def _place(
    leaves: Ints, left: int, rows: Ints, column: Ints, cut: int, n_bins: int, gaps_left: bool
) -> None:
    for row in rows:
        leaves[row] = left + 1 - _goes_left(column[row], cut, n_bins, gaps_left)


@njit(cache=True, nogil=True)
def _search(
    gains: Floats,
    histogram: Floats,
    sibling_gains: Floats,
    parent: Floats,
    features: Ints,
    rows: Ints,
    bins: Ints,
    sums: Floats,
    labels: Ints,
    weight: Floats,
    min_weight: float,
    alpha: float,
) -> None:
    """One thread's part of a node: it counts the `rows` and rates the features, unless `gains` is
    empty. A `parent` that is not empty becomes the sibling's histogram, and is rated too.
    """
    if len(labels):
        count_classes(histogram, bins, labels, rows, features, weight)
    else:
        count_histogram(histogram, bins, sums, rows, features, weight)
    sibling, counted = parent.reshape(-1), histogram.reshape(-1)
    for cell in range(len(sibling)):
        sibling[cell] -= counted[cell]
    rate_features(gains, histogram[: len(gains)], min_weight, alpha)
    rate_features(sibling_gains, parent, min_weight, alpha)


@njit(cache=True, nogil=True, parallel=ONLY_PRANGE)
def _grow(
    bins: Ints,
    n_bins: int,
    sums: Floats,
    labels: Ints,
    weight: Floats,
    width: int,
    features: Ints,
    per_node: int,
    max_depth: int,
    min_weight: float,
    alpha: float,
    threads: int,
    rng: np.random.Generator,
) -> tuple[Ints, Ints, Ints, Ints, Floats, Ints]:
    """Depth first, smaller child first, so that few histograms wait at any time.

    Unless each node draws its own features, a larger child's histogram is its parent's minus its
    sibling's. Threads share out the features, so that no sum depends on how many they are.
    """
    rows, heaviest = _weighted_rows(weight)
    capacity = min(2 * len(rows) + 1, 2 ** min(max_depth + 1, 40))
    feature, gain = np.full(capacity, -1), np.zeros(capacity)
    cut, missing_left, left, draws = np.zeros((4, capacity), np.int64)
    leaves, spare = np.zeros(bins.shape[1], np.int64), np.empty_like(rows)
    slots = min(max_depth, int(np.log2(len(rows) + 1))) + 2
    histograms, gains = np.empty((slots, per_node, n_bins + 2, width)), np.empty((slots, per_node))
    subtract, n_nodes, n_left = per_node == len(features), 1, np.empty(threads, np.int64)
    # A node with fewer rows than this cannot fill two leaves.
    fewest = max(2 * (min_weight - EMPTY) / heaviest, 2)
    # A node, its span of `rows`, its depth, and whether its histogram is yet to be counted.
    waiting = [(0, 0, len(rows), 0, True)]
    while waiting:
        node, start, stop, depth, uncounted = waiting.pop()
        own, histogram = rows[start:stop], histograms[len(waiting)]
        if depth < max_depth and per_node and len(own):
            for j in range(0 if subtract else per_node):
                other = j + int(rng.random() * (len(features) - j))
                features[j], features[other] = features[other], features[j]
            rated, above = gains[len(waiting), : per_node * (len(own) >= fewest)], len(waiting) - 1
            parent, sibling = histograms[above, : per_node * (subtract and node > 0)], gains[above]
            if uncounted and threads > 1 and (len(own) + n_bins) * per_node > THREADED_CELLS:
                for t in prange(threads):
                    low, high = t * per_node // threads, (t + 1) * per_node // threads
                    _search(
                        rated[low:high],
                        histogram[low:high],
                        sibling[low:high],
                        parent[low:high],
                        features[low:high],
                        own,
                        bins,
                        sums,
                        labels,
                        weight,
                        min_weight,
                        alpha,
                    )
            elif uncounted:
                _search(
                    rated,
                    histogram,
                    sibling,
                    parent,
                    features[:per_node],
                    own,
                    bins,
                    sums,
                    labels,
                    weight,
                    min_weight,
                    alpha,
                )
            if len(rated):
                best = rated.argmax()
                gain[node], cut[node], gaps_left = best_cut(histogram[best], min_weight, alpha)
        if not gain[node] and alpha > 0 and not subtract and depth < max_depth:
            # The drawn features may all have had gaps, so the node draws again a few times.
            draws[node] += 1
            if draws[node] * per_node < len(features):
                waiting.append((node, start, stop, depth, True))
                continue
        if not gain[node]:
            for row in own:
                leaves[row] = node
            continue
        feature[node], missing_left[node], left[node] = features[best], gaps_left, n_nodes
        column, last, child = bins[feature[node]], cut[node], n_nodes
        n_nodes, final, n_own = n_nodes + 2, depth + 1 == max_depth, len(own)
        pieces = threads if n_own > THREADED_CELLS else 1
        if pieces > 1:
            for t in prange(threads):
                first, end = t * n_own // threads, (t + 1) * n_own // threads
                if final:
                    _place(leaves, child, own[first:end], column, last, n_bins, gaps_left)
                else:
                    n_left[t] = _part(
                        own[first:end], spare[first:], column, last, n_bins, gaps_left
                    )
        elif final:
            _place(leaves, child, own, column, last, n_bins, gaps_left)
        else:
            n_left[0] = _part(own, spare, column, last, n_bins, gaps_left)
        if final:
            continue
        middle = start + _join(own, spare, n_left[:pieces])
        children = [(left[node], start, middle), (left[node] + 1, middle, stop)]
        smaller = int(middle - start > stop - middle)
        below = depth + 1 if max(middle - start, stop - middle) >= fewest else max_depth
        waiting.append((*children[1 - smaller], below, not subtract))
        waiting.append((*children[smaller], below, True))
    n = n_nodes
    return feature[:n], cut[:n], missing_left[:n], left[:n], gain[:n], leaves
