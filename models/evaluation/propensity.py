"""The probability model behind the weights, used for actions and for censoring."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.blocks import blocks, learning_rows
from practica.models.data.columns import Columns
from practica.models.data.distinct import distinct_rows
from practica.models.data.folds import patient_folds
from practica.models.evaluation.blend import Blend, States, fit_blend
from practica.models.learners.parallel import each, each_here
from practica.models.learners.progress import between
from practica.models.learners.temperature import Temperature
from practica.models.learners.trees.boosting import CrossEntropy

MIN_EVENTS = 3  # A rate from fewer is too noisy to serve as a floor.
# Narrow, since stretching small probabilities makes large weights.
TEMPERATURE = Temperature((0.3, 2), 0.005, lambda power: 10 * (power - 1) ** 2)


def cross_fitted_behavior(
    matrix: Columns,
    action: Ints,
    previous: Ints,
    n_actions: int,
    patient: Ints,
    fold: Ints,
    weight: Floats,
    groups: Ints | None = None,
    wanted: Floats | None = None,
) -> Floats:
    """Rows x actions. `action` and `previous` are -1 where there is none.

    Prescribing is sticky, so whether to switch and what to switch to are modelled apart.
    """
    recorded, later = action >= 0, previous >= 0
    switched = action != previous
    with between(0, 0.7):
        shares = cross_fitted_probabilities(
            matrix, action, n_actions, patient, fold, recorded & switched, weight, groups, wanted
        )
    if later.any() and n_actions > 1:
        with between(0.7, 1):
            keep, switch = cross_fitted_probabilities(
                matrix.of_rows(later),
                switched[later].astype(int),
                2,
                patient[later],
                fold[later],
                recorded[later],
                weight[later],
                groups,
                None if wanted is None else wanted[later],
            ).T
        shares[later, previous[later]] = 0
        scale = np.ones(len(action))
        scale[later] = switch / shares.sum(axis=1)[later]
        shares *= scale[:, None]
        shares[later, previous[later]] = keep
    return shares


def cross_fitted_probabilities(
    matrix: Columns,
    label: Ints,
    n_classes: int,
    patient: Ints,
    fold: Ints,
    usable: Bools,
    weight: Floats,
    groups: Ints | None = None,
    wanted: Floats | None = None,
) -> Floats:
    """Rows x classes, each row predicted from the `usable` rows of the other folds.

    The matrix may begin with terms, whose `groups` are then given. See `focus` for `wanted`.
    """
    rows, folds = learning_rows(patient, usable, wanted), np.unique(fold)
    sample = _Sample.of(matrix, rows, label, n_classes, patient, fold, weight, groups)
    with between(0, 0.9):
        models = each(sample.fit_without, folds.tolist())
    del sample
    result = np.empty((len(label), n_classes), np.float32)

    def predict(k: int) -> None:
        own = np.flatnonzero(fold == folds[k])
        for block in blocks(len(own)):
            result[own[block]] = models[k].shares(matrix[own[block]])

    with between(0.9, 1):
        each_here(predict, range(len(folds)))
    _temper(result, label, rows, weight)
    _lift_lowest(result, label, usable, weight)
    return result


@dataclass(frozen=True)
class _Sample:
    """The rows to learn from, which are all that a worker is sent. `index` gives their states."""

    states: States
    index: Ints
    label: Ints
    n_classes: int
    patient: Ints
    fold: Ints
    weight: Floats

    @staticmethod
    def of(
        matrix: Columns,
        rows: Ints,
        label: Ints,
        n_classes: int,
        patient: Ints,
        fold: Ints,
        weight: Floats,
        groups: Ints | None,
    ) -> "_Sample":
        first, index = distinct_rows(matrix.read(rows, "C"))
        states = States.of(matrix[rows[first]], groups)
        return _Sample(
            states, index, label[rows], n_classes, patient[rows], fold[rows], weight[rows]
        )

    def fit_without(self, number: int) -> Blend:
        training = self.fold != number
        held_out = (patient_folds(self.patient, 5, seed=number + 1) == 0)[training]
        present, index = np.unique(self.index[training], return_inverse=True)
        cells, size = index * self.n_classes + self.label[training], len(present) * self.n_classes
        seen, unseen = (
            np.bincount(cells, self.weight[training] * rows, size).reshape(-1, self.n_classes) * 1.0
            for rows in (~held_out, held_out)
        )
        return fit_blend(self.states, present, CrossEntropy(seen, unseen))


def _temper(shares: Floats, label: Ints, rows: Ints, weight: Floats) -> None:
    """Stretch the predictions about the overall frequencies, undoing the models' shrinkage."""
    centre = np.log(shares.mean(axis=0, dtype=float))
    offsets, weight = (np.log(shares[rows]) - centre).astype(np.float32), weight[rows]
    taken = offsets[np.arange(len(rows)), label[rows]] @ weight

    def loss(power: float) -> float:
        normalisers = np.log(np.exp(np.float32(power) * offsets) @ np.exp(centre))
        return float(normalisers @ weight - power * taken)

    power = TEMPERATURE.best_power(loss)
    for block in blocks(len(shares)):
        shares[block] = softmax(centre + power * (np.log(shares[block]) - centre), axis=1)


def _lift_lowest(shares: Floats, label: Ints, usable: Bools, weight: Floats) -> None:
    """Floor each class's predictions at the lowest rate seen among its lowest-ranked rows.

    This is the first step of an isotonic calibration. Log loss hardly notices a probability that
    is far too small, but its inverse becomes an enormous weight.
    """
    label, weight = label[usable], weight[usable]
    for k in range(shares.shape[1]):
        order = np.argsort(shares[usable, k])
        taken, size = (label == k)[order], weight[order]
        # The rate just before each event, from the point where there are enough to go by.
        positions = np.append(np.flatnonzero(taken), len(taken))[MIN_EVENTS:]
        if len(positions):
            events, rows = (np.cumsum(values)[positions - 1] for values in (size * taken, size))
            floor = (events / rows).min()
            shares[:, k] = np.maximum(shares[:, k], floor)
    shares /= shares.sum(axis=1, keepdims=True)
