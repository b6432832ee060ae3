"""Losses as boosting descends them. Each follows its rows in place, from one tree to the next.

The log losses hold odds, not scores: a leaf's step multiplies them, so no row needs an exponential.
"""

from typing import Protocol

import numpy as np
from numba import njit

from practica.models.data.arrays import Floats, Ints
from practica.models.learners.trees.tree import Tree

# Odds and their factors stay within this many units of score, so that no product overflows.
EXTREME = 300.0
LEAST, MOST = np.exp(-EXTREME), np.exp(EXTREME)


class Descent(Protocol):
    """`gradient` is the training loss's negative gradient, rows x outputs."""

    gradient: Floats

    def totals(self, tree: Tree, leaves: Ints) -> tuple[Floats, Floats]:
        """The sums of the gradient and of the curvature in each node."""
        ...

    def move(self, step: Floats, leaves: Ints) -> None:
        """Add its leaf's `step` to each row's scores."""
        ...


class Squares:
    """Squared error of one output, with rows of equal weight."""

    def __init__(self, residual: Floats) -> None:
        self.gradient, self.curvature = residual, np.ones(residual.shape)

    def totals(self, tree: Tree, leaves: Ints) -> tuple[Floats, Floats]:
        return tree.totals(leaves, self.gradient), tree.totals(leaves, self.curvature)

    def move(self, step: Floats, leaves: Ints) -> None:
        self.gradient -= step.take(leaves, axis=0)


class Odds:
    """Log loss for an `event` of 0 or 1, with one score for all rows at the `start`."""

    def __init__(self, event: Floats, start: Floats) -> None:
        self.event, self.odds = np.ascontiguousarray(event), np.ones(len(event))
        self.gradient: Floats = np.empty((len(event), 1))
        self.move(start[None], np.zeros(len(event), np.int64))

    def totals(self, tree: Tree, leaves: Ints) -> tuple[Floats, Floats]:
        sums = tree.gathered(_odds_totals(self.gradient.ravel(), leaves, len(tree.feature)))
        return sums[:, :1], sums[:, 1:]

    def move(self, step: Floats, leaves: Ints) -> None:
        _move_odds(self.odds, self.gradient.ravel(), self.event, _factors(step).ravel(), leaves)


class Softmax:
    """Log loss for the counts `seen` of each class, whose sum in each row is `weight`."""

    def __init__(self, seen: Floats, weight: Floats, start: Floats) -> None:
        self.seen, self.weight = np.ascontiguousarray(seen), weight
        self.shares = np.subtract(start, start.max(axis=1, keepdims=True), dtype=float, order="C")
        np.exp(self.shares, out=self.shares)
        self.gradient: Floats = np.empty(seen.shape)
        self.move(np.zeros((1, seen.shape[1])), np.zeros(len(seen), np.uint8))

    def totals(self, tree: Tree, leaves: Ints) -> tuple[Floats, Floats]:
        sums = _share_totals(self.shares, self.gradient, self.weight, leaves, len(tree.feature))
        return tree.gathered(sums[0]), tree.gathered(sums[1])

    def move(self, step: Floats, leaves: Ints) -> None:
        _move_shares(self.shares, self.gradient, self.seen, self.weight, _factors(step), leaves)


def _factors(step: Floats) -> Floats:
    return np.asarray(np.exp(step.clip(-EXTREME, EXTREME)))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _move_odds(
    odds: Floats, gradient: Floats, event: Floats, factors: Floats, leaves: Ints
) -> None:
    for i in range(len(odds)):
        odds[i] = min(max(odds[i] * factors[np.uint64(leaves[i])], LEAST), MOST)
    for i in range(len(odds)):
        gradient[i] = event[i] - odds[i] / (1 + odds[i])


@njit(cache=True, nogil=True, fastmath=True)
def _odds_totals(gradient: Floats, leaves: Ints, n_nodes: int) -> Floats:
    """A gradient's size is the chance of what did not happen, which gives the curvature too."""
    totals = np.zeros((n_nodes, 2))
    for i, own in enumerate(gradient):
        totals[np.uint64(leaves[i]), 0] += own
        totals[np.uint64(leaves[i]), 1] += abs(own) * (1 - abs(own))
    return totals


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _move_shares(
    shares: Floats, gradient: Floats, seen: Floats, weight: Floats, factors: Floats, leaves: Ints
) -> None:
    for i in range(len(shares)):
        leaf, total = np.uint64(leaves[i]), 0.0
        for k in range(shares.shape[1]):
            total += shares[i, k] * factors[leaf, k]
        scale, own = 1 / total, weight[i]
        for k in range(shares.shape[1]):
            share = max(shares[i, k] * factors[leaf, k] * scale, LEAST)
            shares[i, k], gradient[i, k] = share, seen[i, k] - share * own


@njit(cache=True, nogil=True, fastmath=True)
def _share_totals(
    shares: Floats, gradient: Floats, weight: Floats, leaves: Ints, n_nodes: int
) -> tuple[Floats, Floats]:
    slope, curvature = np.zeros((n_nodes, shares.shape[1])), np.zeros((n_nodes, shares.shape[1]))
    for i in range(len(shares)):
        leaf, own = np.uint64(leaves[i]), weight[i]
        for k in range(shares.shape[1] if own else 0):
            slope[leaf, k] += gradient[i, k]
            curvature[leaf, k] += own * shares[i, k] * (1 - shares[i, k])
    return slope, curvature
