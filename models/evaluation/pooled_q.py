"""What the default Q model learns from all stages together.

That is current practice's Q in two parts: the reward, which is less noisy, and what follows it.
Each is a ridge regression on the features and their terms, corrected by boosted trees.
"""

from dataclasses import dataclass, replace

import numpy as np

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.blocks import blocks, by_blocks, learning_rows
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
    layout, rows = data.follow_up.layout, learning_rows(data.patient)
    terms, groups = data.terms or (data.matrix.of_columns([]), np.zeros(0, int))
    stage = layout.stage.astype(np.float32)
    inputs = _Inputs(stage, data.matrix, terms, groups, data.standardiser, data.n_actions)
    follow_up = data.follow_up.select(np.isin(layout.first, rows))
    sample = _Sample(inputs.copied(rows), follow_up, data.action[rows], data.patient[rows])
    with between(0, 0.7):
        models = each(sample.fit, [own[rows] for own in training])
    del sample

    def predicted(k: int) -> PooledQ:
        parts, ranking = models[k]
        deviation = np.zeros((layout.n_rows, data.n_actions), np.float32)
        prognoses, level = np.zeros((layout.n_rows, len(parts))), np.zeros(layout.n_stages)
        for j, part in enumerate(parts):
            level[: len(part.mean)] += part.mean
            spread = np.pad(part.spread, (0, layout.n_stages - len(part.spread)))[layout.stage]
            varying = np.flatnonzero(spread)
            for own in (varying[block] for block in blocks(len(varying)) if len(varying)):
                values = spread[own, None] * part.scaled(inputs, own)
                deviation[own] += values
                prognoses[own, j] = values.mean(axis=1)
            prognoses[:, j] -= _stage_means(data.follow_up, prognoses[:, j], training[k])[
                layout.stage
            ]
        prognoses = prognoses[:, prognoses.std(axis=0) > 1e-9 * np.abs(prognoses).max()]
        features = Columns.beside(standardised(prognoses)[:], inputs.features.of_columns(ranking))
        return PooledQ(layout.stage, level, deviation, features)

    with between(0.7, 1):
        return each_here(predicted, range(len(training)))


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
        return np.r_[self.groups, np.full(len(self.standardiser.scale), PLAIN)].astype(int)

    @property
    def for_trees(self) -> Columns:
        """They also read the action, as a column for each before these."""
        return Columns.beside(self.stage, self.matrix, self.terms.of_columns(self.groups != CURVE))

    def ranking(self, bearing: Floats) -> Ints:
        order: Ints = np.lexsort((-bearing, self.group != BY_ACTION))
        return order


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
    """Stages are put on one scale by `mean` and `spread`. Without spread, nothing is fitted."""

    mean: Floats
    spread: Floats
    smooth: _Smooth | None = None
    trees: BoostedTrees | None = None

    def scaled(self, inputs: _Inputs, rows: Ints) -> Floats:
        """Rows x actions."""
        assert self.smooth and self.trees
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
    """The patients to learn from, which are all that a worker is sent."""

    def __init__(self, inputs: _Inputs, follow_up: FollowUp, action: Ints, patient: Ints) -> None:
        self.inputs, self.follow_up, self.action = inputs, follow_up, action
        self.held_out = patient_folds(patient, 5, seed=1) == 0
        given = one_hot(action, inputs.n_actions)
        self.binned = BinnedFeatures(Columns.beside(given, inputs.for_trees))

    def fit(self, training: Bools) -> tuple[list[_Part], Ints]:
        """The two parts, and the features ranked by how they bear on them."""
        now, expected, bearing = self._part(self.follow_up.reward, training)
        to_go = replace(self.follow_up, reward=expected).returns_to_go(training)[0]
        later, _, bearing_later = self._part(to_go - expected, training)
        return [now, later], self.inputs.ranking(bearing + bearing_later)[:SHARED_COLUMNS]

    def _part(self, goal: Floats, training: Bools) -> tuple[_Part, Floats, Floats]:
        """The model, its values for the training rows, and each feature's share in it."""
        layout, mean = self.follow_up.layout, _stage_means(self.follow_up, goal, training)
        expected = mean[layout.stage]
        squares, count = (layout.stage_total(v * training) for v in ((goal - expected) ** 2, 1.0))
        varies = squares > ROUNDING * (goal @ goal)
        if count[varies].sum() < 2 * PRIOR_ROWS:
            return _Part(mean, 0 * mean), expected, np.zeros(len(self.inputs.group))
        overall = squares[varies].sum() / count[varies].sum()
        spread = varies * np.sqrt((squares + PRIOR_ROWS * overall) / (count + PRIOR_ROWS))
        rows = np.flatnonzero(training & varies[layout.stage])
        features, action = self.inputs.features.of_rows(rows), self.action[rows]
        scaled = (goal - expected)[rows] / spread[layout.stage[rows]]
        smooth, trees = self._smooth(features, action, scaled), BoostedTrees()
        start = by_blocks(
            lambda own: np.take_along_axis(smooth(features[own]), action[own, None], 1), len(rows)
        )
        loss = _SquaredError(scaled, self.held_out[rows])
        fitted = trees.fit(self.binned.of_rows(rows), loss, start, 0)[:, 0]
        expected[rows] += spread[layout.stage[rows]] * fitted
        return _Part(mean, spread, smooth, trees), expected, overall * smooth.common**2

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
