"""Missingness-avoiding gradient boosting."""

from functools import partial
from itertools import islice

import numpy as np
from numba import njit
from scipy.special import expit, softmax
from sklearn.base import is_classifier

from practica.models.data.arrays import Floats, Ints
from practica.models.learners.trees.binning import BinnedFeatures
from practica.models.learners.trees.boosting import boosting_rounds
from practica.models.learners.trees.grower import grow_tree
from practica.models.learners.trees.losses import Descent, Odds, Softmax, Squares
from practica.models.missingness.ensemble import N_BINS, TreeEnsemble
from practica.models.missingness.estimator import Classifier, Regressor

LEAF_PENALTY = 1.0  # Added to a leaf's curvature, so that a pure leaf's step stays finite.


class _MABoosting(TreeEnsemble):
    def __init__(
        self,
        n_estimators: int = 100,
        max_depth: int | None = 3,
        alpha: float = 0.01,
        learning_rate: float = 0.1,
        min_samples_leaf: int = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.min_samples_leaf = min_samples_leaf
        self.n_jobs = n_jobs

    def _fit(self, matrix: Floats, targets: Floats) -> None:
        binned = BinnedFeatures(matrix, N_BINS, self._threads)
        mean, weight = targets.mean(axis=0), np.ones(len(matrix))
        scale = 1.0 if is_classifier(self) else float(targets.std()) or 1.0
        descent: Descent
        if not is_classifier(self):
            self.start_, descent = mean, Squares((targets - mean) / scale)
        elif len(mean) == 2:
            self.start_ = np.log(mean[1:] / mean[0])
            descent = Odds(targets[:, 1], self.start_)
        else:
            self.start_ = np.log(mean)
            descent = Softmax(targets, weight, np.broadcast_to(self.start_, targets.shape))
        grow = partial(
            grow_tree,
            binned,
            weight=weight,
            max_depth=self.max_depth,
            min_weight=self.min_samples_leaf,
            alpha=self.alpha / scale**2,
            threads=self._threads,
        )
        self.trees_ = []
        gaps = [np.flatnonzero(column == N_BINS).astype(np.uint32) for column in binned.bins]
        rounds = boosting_rounds(descent, grow, self.learning_rate, LEAF_PENALTY)
        for tree, step, leaves in islice(rounds, self.n_estimators):
            self.trees_.append((tree, step * scale))
            for j in set(tree.feature.tolist()) - {-1} if self.alpha else ():
                if len(gaps[j]):
                    gaps[j] = _forgive(binned.bins[j], gaps[j], leaves, tree.feature, tree.left, j)

    def _expected(self, matrix: Floats) -> Floats:
        scores = self.start_ + super()._expected(matrix)
        if not is_classifier(self):
            return np.asarray(scores)
        if len(self.classes_) == 2:
            return np.asarray(expit(np.hstack([-scores, scores])))
        return np.asarray(softmax(scores, axis=1))


@njit(cache=True, nogil=True)
def _forgive(column: Ints, gaps: Ints, leaves: Ints, feature: Ints, left: Ints, j: int) -> Ints:
    """Move the `gaps` in feature `j` that this tree needed to the bin that carries no penalty.

    Returns the others.
    """
    needed, n_left = np.zeros(len(feature), np.uint8), np.uint64(0)
    for node in np.flatnonzero(feature >= 0):
        needed[left[node]] = needed[left[node] + 1] = needed[node] | (feature[node] == j)
    for row in gaps:
        relied = needed[np.uint64(leaves[row])]
        column[row], gaps[n_left] = N_BINS + relied, row
        n_left += np.uint64(1 - relied)
    return gaps[:n_left]


class MABoostingClassifier(Classifier, _MABoosting):
    """Boosted trees whose splits pay `alpha` for missing values, on the scale of squared residuals.

    Once a tree has relied on a row's missing value, later trees may use that value freely.
    """


class MABoostingRegressor(Regressor, _MABoosting):
    """`MABoostingClassifier` for numbers, with `alpha` in the target's units squared."""
