"""How far a policy departs from practice at each decision, whichever action was taken."""

from typing import NamedTuple

import numpy as np
from numba import njit

from practica.models.data.arrays import Floats, Ints
from practica.models.policies.shares import Shares


class Departure(NamedTuple):
    """Per row: the variance of its importance ratio, the probability that is `moved` to other
    actions, and the chance that the policy's own choice and the clinician's are the same.
    """

    added: Floats
    moved: Floats
    agreement: Floats

    @staticmethod
    def of(target: Shares, behavior: Floats) -> "Departure":
        return Departure(*_sums(target.table, target.index, target.usual_care(), behavior))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _sums(table: Floats, index: Ints, usual: Floats, behavior: Floats) -> Floats:
    sums = np.empty((3, len(index)))
    for i in range(len(index)):
        own, today, squares, moved, agreement = table[index[i]], behavior[i], 0.0, 0.0, 0.0
        for a in range(len(own)):
            share = own[a] + usual[i] * today[a]
            squares += share * share / today[a]
            moved += max(share - today[a], 0.0)
            agreement += own[a] * today[a]
        sums[0, i], sums[1, i], sums[2, i] = squares - 1, moved, agreement
    return sums
