"""The mixture of three models of class probabilities with the lowest log loss on held-out patients.

Log loss is a proper score, so the mixture is calibrated as well as chosen by it. Overall
frequencies suit a trial, a logistic model corrected by boosting suits smooth prescribing, and
a deep, shrunken tree suits discrete states.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from practica.models.data.arrays import Floats, Ints
from practica.models.data.columns import Columns
from practica.models.data.encoding import Standardiser
from practica.models.evaluation.multinomial import ridge_slopes
from practica.models.learners.smooth.adaptive_ridge import FREE, Moments, adaptive_ridge
from practica.models.learners.smooth.screening import screened
from practica.models.learners.smooth.search import PLAIN
from practica.models.learners.trees.binning import BinnedFeatures
from practica.models.learners.trees.boosting import BoostedTrees, CrossEntropy
from practica.models.learners.trees.grower import grow_tree
from practica.models.learners.trees.tree import Tree

# Held-out loss picks among these: the pseudo-rows that pull a leaf toward its parent.
SHRINKAGES = (3.0, 10.0, 30.0, 100.0, 300.0)
DEEP_COLUMNS = 64  # Bounds the time of the deep tree, which searches each at every node.
MIN_USED = 0.02  # A column that is shrunk further than this only costs time.
MIN_PENALTY = 1.0  # Keeps a slope finite where a column parts the classes perfectly.


@dataclass(frozen=True)
class States:
    """Distinct states, with what the models of all folds share."""

    matrix: Floats
    binned: BinnedFeatures
    standardiser: Standardiser
    group: Ints

    @staticmethod
    def of(matrix: Floats, groups: Ints | None) -> "States":
        """The matrix may begin with terms, whose `groups` are then given."""
        standardiser = Standardiser(matrix)
        group = np.r_[FREE, [] if groups is None else groups].astype(int)
        group = np.pad(group, (0, 1 + len(standardiser.scale) - len(group)), constant_values=PLAIN)
        return States(matrix, BinnedFeatures(matrix), standardiser, group)


@dataclass(frozen=True)
class _Logistic:
    """`slopes` is classes x the `kept` columns of the design."""

    standardiser: Standardiser
    kept: Ints
    slopes: Floats

    def scores(self, matrix: Floats) -> Floats:
        return np.asarray(_design(self.standardiser, matrix)[:, self.kept] @ self.slopes.T, float)


@dataclass(frozen=True)
class _Fitted:
    """The two models that read the state. Each one's shares count for its entry in `mix`."""

    logistic: _Logistic
    boosted: BoostedTrees
    tree: Tree
    in_leaves: Floats
    mix: Floats

    def shares(self, matrix: Floats) -> Floats:
        boosted = softmax(self.boosted.correct(matrix, self.logistic.scores(matrix)), axis=1)
        return np.asarray(
            self.mix[0] * boosted + self.mix[1] * self.in_leaves[self.tree.leaves(matrix)]
        )


@dataclass(frozen=True)
class Blend:
    constant: Floats
    fitted: _Fitted | None = None

    def shares(self, matrix: Floats) -> Floats:
        return self.constant + (self.fitted.shares(matrix) if self.fitted else 0)


def fit_blend(states: States, present: Ints, loss: CrossEntropy) -> Blend:
    """`loss` holds the counts of the states that are `present`."""
    everything = loss.seen + loss.held_out
    constant = everything.sum(axis=0) + 0.5
    constant /= constant.sum()
    if not loss.weight.any() or not loss.held_out.any():
        return Blend(constant)
    linear, logistic = _logistic(states, present, loss.seen, everything)
    binned, trees = states.binned.of_rows(present), BoostedTrees()
    boosted = softmax(trees.fit(binned, loss, linear, 0), axis=1)[loss.cells]
    least, features = max(10, float(loss.weight.sum()) / 2000), _leading(states, logistic, trees)
    tree, _ = grow_tree(binned, loss.seen, loss.weight, 20, least, features=features)
    leaves = tree.leaves(states.matrix)[present]
    seen, counts = tree.totals(leaves, loss.seen), loss.held_out[loss.cells]

    def from_tree(strength: float) -> Floats:
        return tree.shrunk_frequencies(seen, strength)[leaves[loss.cells[0]], loss.cells[1]]

    strength = max(SHRINKAGES, key=lambda s: counts @ np.log(from_tree(s) + 1e-12))
    taken = np.array([constant[loss.cells[1]], boosted, from_tree(strength)])
    mix = np.full(3, 1 / 3)
    for _ in range(100):  # Expectation-maximisation, with one pseudo-row for each model.
        mix = mix * (taken @ (counts / (mix @ taken))) + 1
        mix /= mix.sum()
    in_leaves = tree.shrunk_frequencies(tree.totals(leaves, everything), strength)
    return Blend(mix[0] * constant, _Fitted(logistic, trees, tree, in_leaves, mix[1:]))


def _leading(states: States, logistic: _Logistic, boosted: BoostedTrees) -> Ints:
    """The columns that matter most to either of the other models."""
    width, gaps = states.matrix.shape[1], states.standardiser.gaps
    source = np.r_[np.arange(width), gaps][logistic.kept[1:] - 1]
    linear, gains = (
        np.bincount(source, (logistic.slopes[:, 1:] ** 2).sum(axis=0), width),
        np.zeros(width),
    )
    for tree, _ in boosted.steps:
        np.add.at(gains, tree.feature[tree.feature >= 0], tree.gain[tree.feature >= 0])
    importance = sum(one / (one.sum() or 1) for one in (linear, gains))
    return np.sort(np.argsort(-importance, kind="stable")[:DEEP_COLUMNS])


def _design(standardiser: Standardiser, matrix: Floats) -> Columns:
    return Columns.beside(np.ones(len(matrix), np.float32), standardiser.reading(matrix))


def _logistic(
    states: States, present: Ints, seen: Floats, everything: Floats
) -> tuple[Floats, _Logistic]:
    """Scores from `seen`, and the model of `everything`. Least squares learns their penalties."""
    design = _design(states.standardiser, states.matrix).of_rows(present)
    weight, totals = seen.sum(axis=1), seen.sum(axis=0)
    rows = np.flatnonzero(weight)
    columns = screened(design.of_rows(rows), seen[rows])
    design = design.of_columns(columns)

    def moments_of(block: slice) -> Moments:
        own = rows[block]
        return Moments.of(design[own], seen[own][:, totals > 0] / weight[own, None], weight[own])

    moments = Moments.by_blocks(moments_of, len(rows))
    fit = adaptive_ridge(replace(moments, squares=totals[totals > 0]), states.group[columns])
    shares = (totals + 0.5) / (totals + 0.5).sum()
    curvature = (1 - shares @ shares) / max(len(shares) - 1, 1)
    kept = np.flatnonzero(fit.used > MIN_USED)
    ridge = np.maximum(fit.penalty[kept] * curvature, MIN_PENALTY)
    ridge[0] = 0.01
    # The rows that were seen come first, so that both fits read one array.
    order, gram = np.argsort(weight == 0, kind="stable"), moments.gram[np.ix_(kept, kept)]
    x = design.of_columns(kept).read(order, "C")
    first = ridge_slopes(x[: len(rows)], seen[rows], ridge, gram)
    gram *= everything.sum() / totals.sum()
    slopes = ridge_slopes(x, everything[order], ridge, gram, first)
    scores = np.empty(seen.shape)
    scores[order] = x @ first.T
    return scores, _Logistic(states.standardiser, columns[kept], slopes)
