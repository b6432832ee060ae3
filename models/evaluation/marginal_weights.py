"""Weights that depend on the present state, and not on the whole course that led to it."""

from dataclasses import replace

import numpy as np

from practica.models.data.arrays import Floats, Ints
from practica.models.data.blocks import by_blocks
from practica.models.data.columns import Columns
from practica.models.evaluation.practice import Practice
from practica.models.evaluation.transitions import Transitions
from practica.models.evaluation.weights import Weights, divided, log
from practica.models.learners.smooth.adaptive_ridge import Moments, solved
from practica.models.learners.trees.binning import BinnedFeatures
from practica.models.learners.trees.grower import grow_tree
from practica.models.policies.shares import Shares

DEPTH, LEAVES = 8, 100  # The tree adds at most so many columns.
PENALTY = 5.0  # In rows. It keeps a column that few have at some stage from fitting their noise.
MAX_EXACT = 4  # More would widen the interval for little less bias.
COLUMNS = 200  # Bounds the time of a regression that is repeated at every stage.


class Present:
    """The states that means are learned from, for every policy."""

    def __init__(self, data: Transitions) -> None:
        self.data, self.rows = data, data.learning
        self.binned = BinnedFeatures(data.matrix.of_rows(self.rows))
        self.is_learning = np.isin(np.arange(len(data.patient)), self.rows)


class GivenState:
    """Means given the state at a stage: a regression on its features and on the leaves of a tree.

    The tree finds the states to which a policy leads, from the `ratio` of the row before.
    """

    def __init__(self, present: Present, ratio: Floats) -> None:
        data, rows, self.is_learning = present.data, present.rows, present.is_learning
        self.layout = layout = data.follow_up.layout
        later, led = layout.stage[rows] > 0, layout.previous(ratio - 1, 0)[rows]
        least = max(later.sum() / LEAVES, 20)
        tree, _ = grow_tree(present.binned, led[:, None], later * 1.0, DEPTH, least)
        self.leaves = np.array(list(tree.paths()))
        self.leaf = by_blocks(lambda block: tree.leaves(data.matrix[block]), layout.n_rows)
        strips = data.standardised.of_rows(rows).strips()
        bearing = np.abs(np.hstack([led.astype(np.float32) @ strip for strip in strips]))
        self.features = data.standardised.of_columns(np.argsort(-bearing, kind="stable")[:COLUMNS])

    def __call__(self, rows: Ints, values: Floats) -> Floats:
        in_leaf = self.leaf[rows, None] == self.leaves
        design = Columns.beside(np.ones(len(rows), bool), self.features.of_rows(rows), in_leaf)
        mean, own = values.mean(axis=0), np.flatnonzero(self.is_learning[rows])
        centred = (values - mean).reshape(len(rows), -1)
        moments = Moments.by_blocks(
            lambda block: Moments.of(design[own[block]], centred[own[block]]), len(own)
        )
        penalty = PENALTY * (np.arange(design.shape[1]) > 0)
        slopes = solved(moments.gram, penalty, moments.cross).astype(np.float32)
        fitted = by_blocks(lambda block: design[block] @ slopes, len(rows))
        return np.asarray(mean + fitted.reshape(values.shape))


def marginal_arrivals(practice: Practice, ratio: Floats, given: GivenState, least: float) -> Floats:
    """Per row, the weight before its decision, fitted forward from the first stage.

    The latest decisions keep their exact ratios, which cover what the regression misses most: one,
    or as many as leave an effective sample size of `least`. All earlier ones are replaced by their
    mean given the state that they led to.
    """
    layout, staying = given.layout, practice.seen_ratio * practice.stay_ratio
    size = np.ones(layout.n_episodes) if practice.size is None else practice.size
    mean, handed = size[layout.episode].astype(float), np.zeros(layout.n_rows)
    for stage, rows in enumerate(layout.by_stage):
        if stage:
            mean[rows] = _scaled(given(rows, handed[rows - 1]).clip(0), handed[rows - 1].sum())
        # True ratios keep the total. Noise in fitted ones would add to it at every stage.
        handed[rows] = _scaled(mean[rows] * ratio[rows], mean[rows].sum()) * staying[rows]
    arriving, step = layout.previous(handed, size), np.nan_to_num(divided(handed, mean))
    for _ in range(MAX_EXACT - 1):
        longer = layout.previous(arriving * step, size)
        logs = log(longer * step)
        if Weights(layout, logs, logs, logs, size).stage_ess().min() < least:
            break
        arriving = longer
    return arriving


def _scaled(weights: Floats, total: float) -> Floats:
    return np.asarray(weights * total / (weights.sum() or 1))


def weights_from(arriving: Floats, practice: Practice, target: Shares) -> Weights:
    acted = log(arriving * practice.ratio(target))
    now = acted + log(practice.seen_ratio)
    whole = practice.weights(target)
    return replace(whole, acted=acted, now=now, after=now + log(practice.stay_ratio))
