"""A grown tree: its splits, and the sums that pass through its nodes."""

from dataclasses import dataclass, replace

import numpy as np

from practica.models.data.arrays import Floats, Ints
from practica.models.data.compiled import compiled


@dataclass(frozen=True)
class Tree:
    """One entry per node, parents before children. A leaf has `feature` -1.

    A row goes to node `left` if its value is at most `threshold`, and else to `left + 1`.
    `gain` is the split's reduction in squared error.
    """

    feature: Ints
    threshold: Floats
    missing_left: Ints
    left: Ints
    gain: Floats

    def leaves(self, matrix: Floats) -> Ints:
        """The node at which each row ends."""
        return self._walked(matrix, False)[0]

    def lacking(self, matrix: Floats) -> tuple[Ints, Ints]:
        """The rows and nodes of every visit to a node whose feature the row lacks."""
        return self._walked(matrix, True)[1:]

    def _walked(self, matrix: Floats, noting: bool) -> tuple[Ints, Ints, Ints]:
        walk = compiled(_walk, 10 * len(matrix))
        leaves, rows, nodes = walk(
            matrix, self.feature, self.threshold, self.missing_left, self.left, noting
        )
        return leaves, rows, nodes

    def paths(self, node: int = 0) -> dict[int, list[tuple[int, bool]]]:
        """For each leaf under `node`, the (node, went left) turns that lead to it."""
        if self.feature[node] < 0:
            return {node: []}
        return {
            leaf: [(node, side == 0), *turns]
            for side in (0, 1)
            for leaf, turns in self.paths(int(self.left[node]) + side).items()
        }

    def totals(self, leaves: Ints, values: Floats) -> Floats:
        """The sum of `values` (rows x outputs) over the rows that pass through each node."""
        return self.gathered(
            compiled(_by_leaf)(leaves, np.ascontiguousarray(values, float), len(self.left))
        )

    def gathered(self, totals: Floats) -> Floats:
        """`totals` (nodes x outputs), in which each inner node is given the sum of its leaves."""
        compiled(_gather)(totals, self.feature, self.left)
        return totals

    def means(self, leaves: Ints, values: Floats, weight: Floats) -> Floats:
        """The weighted mean of `values` (rows x outputs) in each node."""
        return self.totals(leaves, values * weight[:, None]) / self.totals(leaves, weight[:, None])

    def shrunk_frequencies(self, counts: Floats, strength: float) -> Floats:
        """Each node's class frequencies, with `strength` extra rows shaped like its parent."""
        return np.asarray(compiled(_shrink)(counts, float(strength), self.feature, self.left))

    def pruned(self, max_depth: int, cost: float) -> "Tree":
        """The subtree within `max_depth` that maximises total gain minus `cost` per split."""
        inner = np.flatnonzero(self.feature >= 0)
        depth = np.zeros(len(self.feature), int)
        for node in inner:
            depth[self.left[node] : self.left[node] + 2] = depth[node] + 1
        worth = np.zeros(len(self.feature))
        for node in inner[depth[inner] < max_depth][::-1]:
            below = worth[self.left[node]] + worth[self.left[node] + 1]
            worth[node] = max(self.gain[node] - cost + below, 0)
        return replace(self, feature=np.where(worth > 0, self.feature, -1))


def _walk(
    matrix: Floats, feature: Ints, threshold: Floats, missing_left: Ints, left: Ints, noting: bool
) -> tuple[Ints, Ints, Ints]:
    """Each row's leaf and, if `noting`, the rows and nodes of the gaps on the way."""
    leaves, rows, nodes = np.empty(len(matrix), np.int64), [], []
    for i in range(len(matrix)):
        node = 0
        while feature[node] >= 0:
            value = matrix[i, feature[node]]
            if noting and np.isnan(value):
                rows.append(i)
                nodes.append(node)
            goes_right = (value > threshold[node]) | (np.isnan(value) & (missing_left[node] == 0))
            node = left[node] + goes_right
        leaves[i] = node
    return leaves, np.array(rows, np.int64), np.array(nodes, np.int64)


def _by_leaf(leaves: Ints, values: Floats, n_nodes: int) -> Floats:
    totals = np.zeros((n_nodes, values.shape[1]))
    if values.shape[1] == 1:  # A loop over one column would take thrice as long.
        for i in range(len(leaves)):
            totals[leaves[i], 0] += values[i, 0]
        return totals
    for i in range(len(leaves)):
        for k in range(values.shape[1]):
            totals[leaves[i], k] += values[i, k]
    return totals


def _gather(totals: Floats, feature: Ints, left: Ints) -> None:
    for node in range(len(feature) - 1, -1, -1):
        if feature[node] >= 0:
            for k in range(totals.shape[1]):
                totals[node, k] = totals[left[node], k] + totals[left[node] + 1, k]


def _shrink(counts: Floats, strength: float, feature: Ints, left: Ints) -> Floats:
    n_classes = counts.shape[1]
    shares = np.full(counts.shape, 1 / n_classes)  # Holds a node's prior until its turn comes.
    for node in range(len(feature)):
        prior_rows = strength if node else 1.0
        rows = prior_rows
        for k in range(n_classes):
            rows += counts[node, k]
        for k in range(n_classes):
            shares[node, k] = (counts[node, k] + prior_rows * shares[node, k]) / rows
            if feature[node] >= 0:
                shares[left[node], k] = shares[left[node] + 1, k] = shares[node, k]
    return shares
