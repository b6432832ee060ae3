"""The choices of `q_regressor`: what each gives fitted Q-evaluation to start from and to fit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from practica.errors import InputError, suggest
from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.columns import Columns
from practica.models.evaluation.pooled_q import pooled_q
from practica.models.evaluation.stage_regression import (
    StageRegression,
    action_ridge,
    from_regressor,
)
from practica.models.evaluation.transitions import Targets, Transitions

# Takes some rows, and gives them x actions x policies, or x 1 where all policies share it.
Offset = Callable[[Ints], Floats]


class QProvider:
    """Q is an offset plus a `regression` on `features`, which is fitted at each stage.

    `training`, `features` and `offsets` have an entry for each fold.
    """

    def __init__(
        self, data: Transitions, training: list[Bools], regression: StageRegression = action_ridge
    ) -> None:
        self.data, self.training, self.regression = data, training, regression
        self.features: Sequence[Columns] = [data.standardised] * len(training)

    def offsets(self, targets: Targets) -> Sequence[Offset]:
        return [lambda rows: np.zeros((len(rows), self.data.n_actions, 1))] * len(self.training)


class PooledTrees(QProvider):
    """Boosted trees learn current practice's Q from all stages together."""

    def __init__(self, data: Transitions, training: list[Bools]) -> None:
        super().__init__(data, training)
        self.usual = pooled_q(data, training)
        self.features = [q.features for q in self.usual]

    def offsets(self, targets: Targets) -> Sequence[Offset]:
        return self.usual


class Network(QProvider):
    """A network learns each policy's own Q from all stages together."""

    def offsets(self, targets: Targets) -> Sequence[Offset]:
        from practica.models.evaluation.neural_q import neural_q

        return [q.__getitem__ for q in neural_q(self.data, targets, self.training)]


Provide = Callable[[Transitions, list[Bools]], QProvider]


def _per_stage(regressor: Any) -> Provide:
    return partial(QProvider, regression=from_regressor(regressor))


def _boosting(seed: int) -> Provide:
    from sklearn.ensemble import HistGradientBoostingRegressor

    return _per_stage(
        HistGradientBoostingRegressor(max_depth=4, early_stopping=True, random_state=seed)
    )


Q_PROVIDERS: dict[str, Callable[[int], Provide]] = {
    "default": lambda seed: PooledTrees,
    "boosting": _boosting,
    "network": lambda seed: Network,
}


def q_provider(q_regressor: Any, seed: int = 0) -> Provide:
    """From a name, a scikit-learn regressor, or None for the default."""
    choice = "default" if q_regressor is None else q_regressor
    if not isinstance(choice, str):
        return _per_stage(choice)
    if choice not in Q_PROVIDERS:
        raise InputError(f"There is no Q model '{choice}'. {suggest(choice, Q_PROVIDERS)}")
    return Q_PROVIDERS[choice](seed)
