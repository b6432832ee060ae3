"""What the default Q model learns from all stages together.

That is current practice's Q in two parts: the reward, which is less noisy, and what follows it.
Each is a ridge regression on the features and their terms, corrected by boosted trees.
"""

from dataclasses import dataclass, replace

import numpy as np

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.blocks import blocks, by_blocks
from practica.models.data.columns import Columns
from practica.models.data.encoding import Standardiser, one_hot, standardised
from practica.models.data.folds import patient_folds
from practica.models.endpoints.follow_up import FollowUp
from practica.models.evaluation.stage_regression import SHARED_COLUMNS
from practica.models.evaluation.transitions import Transitions
from practica.models.learners.parallel import each, each_here
from practica.models.learners.progress import between
from practica.models.learners.smooth.adaptive_ridge import (
    FREE,
    Moments,
    adaptive_ridge,
    with_penalty,
)
from practica.models.learners.smooth.screening import screened
from practica.models.learners.smooth.search import BY_ACTION, CURVE, FOUND, PLAIN
from practica.models.learners.trees.binning import BinnedFeatures
from practica.models.learners.trees.boosting import BoostedTrees

ACTION_SLOPES = 128  # Bounds the coefficients that let a feature's effect differ by action.
# Shrinkage that is best for prediction leaves confounding behind, so penalties are cut by this.
UNDERSMOOTHING = 6.0
ROUNDING = 1e-24  # A share of the squares that may be only rounding.
PRIOR_ROWS = 50  # A stage's spread is pulled toward the overall one by so many rows.


@dataclass(frozen=True)
class PooledQ:
    """One fold's Q is its stage's `level` plus a `deviation`, which is rows x actions.

    `features` are its prognoses, and then the columns that bear on it most.
    """

    stage: Ints
    level: Floats
    deviation: Floats
    features: Columns

    def __call__(self, rows: Ints) -> Floats:
        return np.asarray(self.deviation[rows] + self.level[self.stage[rows], None])[..., None]


def pooled_q(data: Transitions, training: list[Bools]) -> list[PooledQ]:
    """For each set of training rows."""
    layout, rows = data.follow_up.layout, data.learning
    terms, groups = data.terms or (data.matrix.of_columns([]), np.zeros(0, int))
    stage = layout.stage.astype(np.float32)
    inputs = _Inputs(stage, data.matrix, terms, groups, data.standardiser, data.n_actions)
    sample = _Sample(inputs.copied(rows), data.action[rows], data.patient[rows])
    folds = [_Fold(data, inputs, own) for own in training]
    for start, goal_of in ((0.0, _Fold.reward), (0.5, _Fold.what_follows)):
        with between(start, start + 0.35):
            models = each(sample.fit, [fold.aimed_at(goal_of(fold))[rows] for fold in folds])
        with between(start + 0.35, start + 0.5):
            each_here(lambda pair: pair[0].add(pair[1]), list(zip(folds, models, strict=True)))
    return [fold.result() for fold in folds]


class _Fold:
    """Adds up the parts of one fold's Q. Each is learned with all stages put on one scale."""

    def __init__(self, data: Transitions, inputs: "_Inputs", training: Bools) -> None:
        self.data, self.inputs, self.training = data, inputs, training
        self.layout = layout = data.follow_up.layout
        self.deviation = np.zeros((layout.n_rows, data.n_actions), np.float32)
        self.level, self.bearing = np.zeros(layout.n_stages), np.zeros(len(inputs.group))
        self.prognoses: list[Floats] = []

    def reward(self) -> Floats:
        return self.data.follow_up.reward

    def what_follows(self) -> Floats:
        """The later rewards, as the part that has been added expects them."""
        taken = self.deviation[np.arange(self.layout.n_rows), self.data.action]
        expected = self.level[self.layout.stage] + taken
        to_go = replace(self.data.follow_up, reward=expected).returns_to_go(self.training)[0]
        return np.asarray(to_go - expected)

    def aimed_at(self, goal: Floats) -> Floats:
        """Begins a part. It gives the scaled goal, which is NaN where there is nothing to learn."""
        layout, mean = self.layout, _stage_means(self.data.follow_up, goal, self.training)
        centred = goal - mean[layout.stage]
        squares, count = (layout.stage_total(v * self.training) for v in (centred**2, 1.0))
        varies = squares > ROUNDING * (goal @ goal)
        self.level += mean
        self.overall = squares[varies].sum() / np.maximum(count[varies].sum(), 1)
        self.spread = varies * np.sqrt((squares + PRIOR_ROWS * self.overall) / (count + PRIOR_ROWS))
        usable = self.training & varies[layout.stage]
        return np.asarray(centred / np.where(usable, self.spread[layout.stage], np.nan))

    def add(self, part: "_Part | None") -> None:
        if part is None:
            return
        spread, prognosis = self.spread[self.layout.stage], np.zeros(self.layout.n_rows)
        varying = np.flatnonzero(spread)
        for rows in (varying[block] for block in blocks(len(varying))):
            values = spread[rows, None] * part.scaled(self.inputs, rows)
            self.deviation[rows] += values
            prognosis[rows] = values.mean(axis=1)
        usual = _stage_means(self.data.follow_up, prognosis, self.training)
        self.prognoses.append(prognosis - usual[self.layout.stage])
        self.bearing += self.overall * part.smooth.common**2

    def result(self) -> PooledQ:
        largest = max((np.abs(one).max() for one in self.prognoses), default=0)
        varied = [standardised(one)[:] for one in self.prognoses if one.std() > 1e-9 * largest]
        ranked = self.inputs.features.of_columns(self.inputs.ranking(self.bearing)[:SHARED_COLUMNS])
        return PooledQ(
            self.layout.stage, self.level, self.deviation, Columns.beside(*varied, ranked)
        )


def _stage_means(follow_up: FollowUp, values: Floats, training: Bools) -> Floats:
    layout = follow_up.layout
    return np.asarray(
        layout.stage_total(values * training) / layout.stage_total(training * 1.0).clip(1)
    )


@dataclass(frozen=True)
class _Inputs:
    """What the regression and the trees read."""

    stage: Floats
    matrix: Columns
    terms: Columns
    groups: Ints
    standardiser: Standardiser
    n_actions: int

    def copied(self, rows: Ints) -> "_Inputs":
        """These rows on their own, to be read often or sent to a worker."""
        matrix, terms = (Columns.beside(table[rows]) for table in (self.matrix, self.terms))
        return replace(self, stage=self.stage[rows], matrix=matrix, terms=terms)

    @property
    def features(self) -> Columns:
        return Columns.beside(self.terms, self.standardiser.reading(self.matrix))

    @property
    def group(self) -> Ints:
        return np.append(self.groups, np.full(len(self.standardiser.scale), PLAIN))

    @property
    def for_trees(self) -> Columns:
        """They also read the action, as a column for each before these."""
        return Columns.beside(self.stage, self.matrix, self.terms.of_columns(self.groups != CURVE))

    def ranking(self, bearing: Floats) -> Ints:
        return np.lexsort((-bearing, self.group != BY_ACTION))


@dataclass(frozen=True)
class _Smooth:
    """`common` has a slope for each feature, and `extra` is actions x the `own` features."""

    means: Floats
    common: Floats
    own: Ints
    extra: Floats

    def __call__(self, features: Floats) -> Floats:
        values = (features @ self.common)[:, None] + self.means
        return np.asarray(values + features[:, self.own] @ self.extra.T)


@dataclass(frozen=True)
class _Part:
    smooth: _Smooth
    trees: BoostedTrees

    def scaled(self, inputs: _Inputs, rows: Ints) -> Floats:
        """Rows x actions."""
        result, common = self.smooth(inputs.features[rows]).astype(float), np.zeros(len(rows))
        if self.trees.steps:
            none = np.zeros((len(rows), inputs.n_actions), bool)
            matrix = Columns.beside(none, inputs.for_trees.of_rows(rows))[:]
        for tree, step in self.trees.steps:
            unchanged = step[tree.leaves(matrix), 0]
            common += unchanged
            # Only the actions that this tree asks about can get another answer from it.
            for a in set(tree.feature.tolist()) & set(range(inputs.n_actions)):
                matrix[:, a] = 1
                result[:, a] += step[tree.leaves(matrix), 0] - unchanged
                matrix[:, a] = 0
        return np.asarray(result + common[:, None])


class _Sample:
    """The rows to learn from, which are all that a worker is sent."""

    def __init__(self, inputs: _Inputs, action: Ints, patient: Ints) -> None:
        self.inputs, self.action = inputs, action
        self.held_out = patient_folds(patient, 5, seed=1) == 0
        given = one_hot(action, inputs.n_actions)
        self.binned = BinnedFeatures(Columns.beside(given, inputs.for_trees))

    def fit(self, goal: Floats) -> _Part | None:
        rows = np.flatnonzero(~np.isnan(goal))
        if len(rows) < 2 * PRIOR_ROWS:
            return None
        features, action, scaled = self.inputs.features.of_rows(rows), self.action[rows], goal[rows]
        smooth, trees = self._smooth(features, action, scaled), BoostedTrees()
        start = by_blocks(
            lambda own: np.take_along_axis(smooth(features[own]), action[own, None], 1), len(rows)
        )
        loss = _SquaredError(scaled, self.held_out[rows])
        trees.fit(self.binned.of_rows(rows), loss, start, 0)
        return _Part(smooth, trees)

    def _smooth(self, features: Columns, action: Ints, goal: Floats) -> _Smooth:
        groups, n_actions = self.inputs.group, self.inputs.n_actions
        bearing = np.abs(np.hstack([goal.astype(np.float32) @ x for x in features.strips()]))
        own = self.inputs.ranking(bearing)[: min(ACTION_SLOPES, len(goal) // 20) // n_actions]

        kept = screened(features, goal[:, None])

        def moments_of(rows: slice) -> Moments:
            x, given = features[rows], one_hot(action[rows], n_actions)
            sloped = (given[:, :, None] * x[:, None, own]).reshape(len(x), -1)
            design = np.vstack([np.ones((1, len(x)), np.float32), x.T[kept], given.T, sloped.T]).T
            return Moments.of(design, goal[rows, None])

        shared = np.where(groups == BY_ACTION, FOUND, groups)
        by_action = BY_ACTION + np.tile(groups[own] == BY_ACTION, n_actions)
        group = np.r_[FREE, shared[kept], np.full(n_actions, BY_ACTION + 2), by_action]
        moments = Moments.by_blocks(moments_of, len(goal))
        penalty = adaptive_ridge(moments, group).penalty / UNDERSMOOTHING
        slopes = with_penalty(moments, penalty).slopes[:, 0].astype(np.float32)
        common = np.zeros(len(groups), np.float32)
        base, common[kept], means, extra = np.split(slopes, np.cumsum([1, len(kept), n_actions]))
        return _Smooth(base + means, common, own, extra.reshape(n_actions, len(own)))


class _SquaredError:
    def __init__(self, goal: Floats, held_out: Bools) -> None:
        self.goal, self.held_out = goal[:, None], held_out
        self.weight: Floats = (~held_out).astype(float)

    def assess(self, scores: Floats) -> tuple[Floats, Floats, float]:
        error, weight = self.goal - scores, self.weight[:, None]
        return error * weight, weight, float((error[self.held_out] ** 2).sum())
