"""Regressions of a target on state and action, as fitted Q-evaluation needs at each stage."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import clone

from practica.models.data.arrays import Floats, Ints
from practica.models.data.encoding import one_hot

# Takes features, and gives rows x actions x policies.
Prediction = Callable[[Floats], Floats]
# Takes training features, actions and targets (rows x policies), and the number of actions.
StageRegression = Callable[[Floats, Ints, Floats, int], Prediction]

# These two bound the coefficients, and so the time, of a fit that is repeated at every stage.
SHARED_COLUMNS = 64
INTERACTION_BUDGET = 256
# Ridge penalties for (shared slopes, action means, action slopes), strongest first.
PENALTIES = ((1e5, 1e4, 1e5), (1e3, 100.0, 1e4), (30.0, 10.0, 1e3), (3.0, 1.0, 30.0))
# With fewer, under ten rows would choose the penalty, so the mean is used.
MIN_ROWS_TO_TUNE = 40


def action_ridge(features: Floats, action: Ints, targets: Floats, n_actions: int) -> Prediction:
    """Ridge regression with slopes that all actions share, plus a deviation for each action.

    Columns come most useful first; only the leading ones get deviations. The penalties are chosen
    on a quarter of the rows, and the strongest amounts to predicting the mean.
    """
    if len(action) < MIN_ROWS_TO_TUNE:
        return _constant(targets.sum(axis=0) / (len(action) + 5), n_actions)
    shared = 1 + min(features.shape[1], SHARED_COLUMNS)
    own = min(shared, max(min(INTERACTION_BUDGET, len(action) // 20) // n_actions, 1))

    def design(rows: Floats) -> Floats:
        return np.column_stack([np.ones(len(rows)), rows[:, : shared - 1]])

    size = shared + n_actions * own
    gram, moment = np.zeros((2, size, size)), np.zeros((2, size, targets.shape[1]))
    group = 2 * action + (np.arange(len(action)) % 4 == 0)
    order = np.argsort(group, kind="stable")
    for key, own_rows in enumerate(np.split(order, np.cumsum(np.bincount(group))[:-1])):
        block = np.hstack([design(features[own_rows]), targets[own_rows]])
        a, part = divmod(key, 2)
        mine = slice(shared + a * own, shared + (a + 1) * own)
        products = block[:, :shared].T @ block
        for rows, width in ((slice(shared), shared), (mine, own)):
            gram[part, rows, :shared] += products[:width, :shared]
            gram[part, rows, mine] += products[:width, :own]
            moment[part, rows] += products[:width, shared:]

    def fit(gram: Floats, moment: Floats, penalty: tuple[float, float, float]) -> Floats:
        ridge = np.full(size, penalty[2])
        ridge[0], ridge[1:shared], ridge[shared::own] = 1e-6, penalty[0], penalty[1]
        factor = cho_factor(gram + np.diag(ridge), overwrite_a=True, check_finite=False)
        return np.asarray(cho_solve(factor, moment, check_finite=False))

    def held_out_error(penalty: tuple[float, float, float]) -> float:
        slopes = fit(gram[0], moment[0], penalty)
        return float((slopes * (gram[1] @ slopes - 2 * moment[1])).sum())

    slopes = fit(gram.sum(axis=0), moment.sum(axis=0), min(PENALTIES, key=held_out_error))
    by_action = slopes[shared:].reshape(n_actions, own, -1).swapaxes(0, 1).reshape(own, -1)

    def predict(wanted: Floats) -> Floats:
        rows = design(wanted)
        values = (rows[:, :own] @ by_action).reshape(len(rows), n_actions, targets.shape[1])
        values += (rows @ slopes[:shared])[:, None]
        return np.asarray(values)

    return predict


def _constant(mean: Floats, n_actions: int) -> Prediction:
    return lambda wanted: np.tile(mean, (len(wanted), n_actions, 1))


def stage_mean(features: Floats, action: Ints, targets: Floats, n_actions: int) -> Prediction:
    return _constant(targets.sum(axis=0) / max(len(action), 1), n_actions)


def from_regressor(regressor: Any) -> StageRegression:
    """Use any scikit-learn regressor, on the features with the action one-hot beside them."""

    def model(features: Floats, action: Ints, targets: Floats, n_actions: int) -> Prediction:
        def design(rows: Floats, actions: Ints) -> Floats:
            return np.hstack([rows, one_hot(actions, n_actions)])

        if len(action) < MIN_ROWS_TO_TUNE:
            return stage_mean(features, action, targets, n_actions)
        centre, scale = targets.mean(axis=0), targets.std(axis=0)
        scale[scale == 0] = 1
        x = design(features, action)
        fits = [clone(regressor).fit(x, target) for target in ((targets - centre) / scale).T]

        def predict(wanted: Floats) -> Floats:
            tried = (design(wanted, np.full(len(wanted), a)) for a in range(n_actions))
            found = [[fitted.predict(x) for fitted in fits] for x in tried]
            return np.ascontiguousarray(centre + scale * np.transpose(found, (2, 0, 1)))

        return predict

    return model
