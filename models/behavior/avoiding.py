"""The missingness-avoiding models as behavior models, with alpha chosen on held-out patients."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from practica.models.behavior.decision_tree import CalibratedTree
from practica.models.behavior.logistic import PENALTIES, TOLERANCE, SparseLogistic
from practica.models.behavior.searched import SearchedModel
from practica.models.data.arrays import Floats, Ints
from practica.models.missingness.boosting import MABoostingClassifier
from practica.models.missingness.forest import MAForestClassifier
from practica.models.missingness.lasso import MALassoClassifier

# The penalties on missing values that are tried.
ALPHAS = (1.0, 0.03, 0.001)
# Of the models within 2% of the best loss, the one that relies least on missing values wins.
SLACK = 1.02


def least_reliant(losses: Floats, reliances: Floats) -> int:
    """Among the candidates within 2% of the best log loss, the one that relies least."""
    return int(np.lexsort((losses, reliances, losses > SLACK * losses.min()))[0])


class AvoidingTree(CalibratedTree):
    """A decision tree that avoids relying on missing values."""

    def _grow(
        self, states: pd.DataFrame, rows: Ints, action: Ints, patient: Ints, alpha: float = 0.0
    ) -> None:
        trials = []
        for penalty in ALPHAS:
            super()._grow(states, rows, action, patient, penalty)
            trials.append((self.held_out_loss_, self._relies(states)[rows].mean()))
        self.alpha_ = ALPHAS[least_reliant(*np.array(trials).T)]
        super()._grow(states, rows, action, patient, self.alpha_)


class _Avoiding(SearchedModel):
    def _choose(self, losses: Floats, reliances: Floats) -> int:
        return least_reliant(losses, reliances)


class AvoidingLasso(_Avoiding, SparseLogistic):
    """Logistic regression that avoids relying on missing values."""

    def _candidates(self) -> Sequence[Any]:
        return [MALassoClassifier(*pair, TOLERANCE) for pair in product(ALPHAS, PENALTIES[1:3])]


class AvoidingForest(_Avoiding):
    """A random forest that avoids relying on missing values."""

    def _candidates(self) -> Sequence[Any]:
        return [
            MAForestClassifier(50, 9, alpha, 0.33, 10, random_state=self.random_state)
            for alpha in ALPHAS
        ]


class AvoidingBoosting(_Avoiding):
    """Gradient boosting that avoids relying on missing values."""

    def _candidates(self) -> Sequence[Any]:
        return [MABoostingClassifier(100, 4, alpha / 10, min_samples_leaf=20) for alpha in ALPHAS]
