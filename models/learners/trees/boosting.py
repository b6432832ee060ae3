"""Gradient boosting with vector leaves, stopped early on held-out rows."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Protocol

import numpy as np
from numba import njit

from practica.models.data.arrays import Floats, Ints
from practica.models.learners.trees.binning import BinnedFeatures
from practica.models.learners.trees.grower import grow_tree
from practica.models.learners.trees.losses import Descent, Softmax
from practica.models.learners.trees.tree import Tree

# These models are fitted many times in a run, so steps are long and the held-out loss stops them.
LEARNING_RATE, MAX_ROUNDS = 0.2, 300
PATIENCE = 6  # Rounds without progress, so that one unlucky tree does not end the fit.
DEPTH = 4  # A tree can join up to four features.
LEAF_PENALTY = 5.0  # Added to a leaf's curvature, so that a rare class cannot take a huge step.


class Objective(Protocol):
    """A loss on raw scores (rows x outputs). Held-out rows have a training `weight` of 0."""

    weight: Floats

    def assess(self, scores: Floats) -> tuple[Floats, Floats, float]:
        """The training loss's negative gradient and curvature, and the held-out loss."""
        ...


class CrossEntropy:
    """Log loss for counts of each class in each distinct state."""

    def __init__(self, seen: Floats, held_out: Floats) -> None:
        self.seen, self.held_out = seen, held_out
        self.weight = seen.sum(axis=1)
        self.cells = np.nonzero(held_out)

    def of(self, shares: Floats) -> float:
        return float(-self.held_out[self.cells] @ np.log(shares[self.cells] + 1e-12))


class _Counted(Softmax):
    def __init__(self, objective: CrossEntropy, start: Floats) -> None:
        super().__init__(objective.seen, objective.weight, start)
        self.objective = objective

    @property
    def loss(self) -> float:
        return self.objective.of(self.shares)


class _Assessed:
    """The descent of any `Objective`."""

    def __init__(self, objective: Objective, start: Floats) -> None:
        self.objective, self.scores = objective, start.astype(float, order="C")
        self.gradient, self.curvature, self.loss = objective.assess(self.scores)

    def totals(self, tree: Tree, leaves: Ints) -> tuple[Floats, Floats]:
        return tree.totals(leaves, self.gradient), tree.totals(leaves, self.curvature)

    def move(self, step: Floats, leaves: Ints) -> None:
        _add_steps(self.scores, step, leaves)
        self.gradient, self.curvature, self.loss = self.objective.assess(self.scores)


@njit(cache=True, nogil=True)
def _add_steps(scores: Floats, step: Floats, leaves: Ints) -> None:
    for i, leaf in enumerate(leaves):
        for k in range(scores.shape[1]):
            scores[i, k] += step[leaf, k]


def boosting_rounds(
    descent: Descent,
    grow: Callable[[Floats], tuple[Tree, Ints]],
    learning_rate: float,
    leaf_penalty: float,
) -> Iterator[tuple[Tree, Floats, Ints]]:
    """Newton boosting, without end: each tree, what its nodes add, and each row's leaf.

    `grow` fits a tree to the gradient and places every row.
    """
    while True:
        tree, leaves = grow(descent.gradient)
        gradient, curvature = descent.totals(tree, leaves)
        step = learning_rate * gradient / (curvature + leaf_penalty)
        descent.move(step, leaves)
        yield tree, step, leaves


class BoostedTrees:
    """Corrections to the scores `start`, as many as lower the held-out loss."""

    def fit(
        self,
        binned: BinnedFeatures,
        objective: Objective | CrossEntropy,
        start: Floats,
        seed: int,
    ) -> Floats:
        """Returns the corrected scores."""
        self.steps = _useful_steps(binned, objective, start, len(binned.bins), seed)
        return self._corrected(binned.leaves, start)

    def correct(self, matrix: Floats, start: Floats) -> Floats:
        return self._corrected(lambda tree: tree.leaves(matrix), start)

    def _corrected(self, leaves: Callable[[Tree], Ints], start: Floats) -> Floats:
        scores = start.astype(float, order="C")
        for tree, step in self.steps:
            _add_steps(scores, step, leaves(tree))
        return scores


def _useful_steps(
    binned: BinnedFeatures,
    objective: Objective | CrossEntropy,
    start: Floats,
    n_features: int,
    seed: int,
) -> list[tuple[Tree, Floats]]:
    rng, sampled = np.random.default_rng(seed), min(n_features, max(12, n_features // 3))

    def grow(gradient: Floats) -> tuple[Tree, Ints]:
        features = np.sort(rng.choice(n_features, sampled, replace=False))
        tree, _ = grow_tree(binned, gradient, objective.weight, DEPTH, 20, features=features)
        return tree, binned.leaves(tree)

    descent: _Counted | _Assessed = (
        _Counted(objective, start)
        if isinstance(objective, CrossEntropy)
        else _Assessed(objective, start)
    )
    steps, kept, best = [], 0, descent.loss
    rounds = boosting_rounds(descent, grow, LEARNING_RATE, LEAF_PENALTY)
    for tree, step, _ in islice(rounds, MAX_ROUNDS):
        steps.append((tree, step))
        if (loss := descent.loss) < best * (1 - 1e-4):
            best, kept = loss, len(steps)
        if len(steps) >= kept + PATIENCE:
            break
    return steps[:kept]
