"""Learners use the decisions whose outcome was seen, and those hold too many deaths and events."""

import numpy as np

from practica.models.data.arrays import Floats, Ints
from practica.models.data.columns import Columns
from practica.models.data.encoding import one_hot
from practica.models.data.folds import patient_folds
from practica.models.endpoints.follow_up import FollowUp
from practica.models.evaluation.censoring import fit_censoring
from practica.models.evaluation.hazards import Histories
from practica.models.evaluation.practice import N_FOLDS


def complete_case_shift(follow_up: FollowUp, action: Ints, patient: Ints) -> Floats:
    """Per row, what to add to its reward so that censoring favours no action.

    It is how far censoring weights move the mean return to go, for that stage and action.
    """
    seen, shift = follow_up.observed, np.zeros(len(action))
    if seen.all() or (follow_up.spans is None and follow_up.could_miss.all()):
        return shift
    m, fold = int(action.max()) + 1, patient_folds(patient, N_FOLDS)
    given, alike = Columns.beside(one_hot(action, m) > 0), np.ones(len(action))
    histories = Histories(given, patient, fold, alike, 0 * alike)
    weight = fit_censoring(follow_up, histories)[0][seen]
    to_go = follow_up.returns_to_go(seen)[0][seen]
    cell = np.unique((follow_up.layout.stage * m + action)[seen], return_inverse=True)[1]
    weighted = np.bincount(cell, weight * to_go) / np.bincount(cell, weight)
    shift[seen] = (weighted - np.bincount(cell, to_go) / np.bincount(cell))[cell]
    return shift
