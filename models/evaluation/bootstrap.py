"""Resampling of whole patients, shared by every policy so that gains are paired."""

from functools import cached_property

import numpy as np
from numba import njit
from scipy import sparse

from practica.models.data.arrays import Floats, Ints

BLOCK_PATIENTS = 256  # Their counts in every resample fit in a core's cache.


@njit(cache=True, nogil=True)
def _count(draws: Ints, counts: Ints) -> None:
    """Adds one patient for each 32 random bits."""
    for bits in draws:
        counts[(np.uint64(bits) * np.uint64(len(counts))) >> np.uint64(32)] += 1


@njit(cache=True, nogil=True, fastmath={"contract"})
def _resampled(counts: Ints, starts: Ints, patient: Ints, value: Floats) -> Floats:
    """Columns x resamples, from patients x resamples and a sparse table of patients x columns.

    Most of such a table is zero, for stages after an episode's end or after its weight is gone.
    """
    totals, done = np.zeros((len(starts) - 1, counts.shape[1])), starts[:-1].copy()
    for end in range(BLOCK_PATIENTS, len(counts) + BLOCK_PATIENTS, BLOCK_PATIENTS):
        for column in range(len(totals)):
            total, at = totals[column], done[column]
            done[column] += np.searchsorted(patient[at : starts[column + 1]], end)
            # Four patients at a time, since writing the totals is the slow part.
            while at + 4 <= done[column]:
                a, b = counts[patient[at]], counts[patient[at + 1]]
                c, d = counts[patient[at + 2]], counts[patient[at + 3]]
                p, q, r, s = value[at], value[at + 1], value[at + 2], value[at + 3]
                for k in range(len(total)):
                    total[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
                at += 4
            for rest in range(at, done[column]):
                a, p = counts[patient[rest]], value[rest]
                for k in range(len(total)):
                    total[k] += p * a[k]
    return totals


class Bootstrap:
    """Sums over episodes in each resample. Row 0 of every result is the sample itself.

    `patient` numbers what is drawn whole, which may be sites. `size` holds sampling weights.
    """

    def __init__(
        self, patient: Ints, n_resamples: int, seed: int = 0, size: Floats | None = None
    ) -> None:
        self.size = size
        patients, self.patient = np.unique(patient, return_inverse=True)
        n = self.n_patients = len(patients)
        source = np.random.SFC64(seed)
        counts = np.zeros((n_resamples + 1, n), np.uint8)
        counts[0] = 1
        for row in counts[1:]:
            _count(source.random_raw(n // 2 + 1).view(np.uint32)[:n], row)
        self.counts = np.asfortranarray(counts)

    @cached_property
    def episodes(self) -> Floats:
        """Their weighted number in each resample."""
        if self.size is not None:
            return np.asarray(self.totals(self.size / self.size.mean())[0])
        if len(self.patient) == self.n_patients:
            return np.full(len(self.counts), float(self.n_patients))
        return np.asarray(self.totals(np.ones(len(self.patient)))[0])

    def sums(self, *terms: tuple[Ints, Ints, int, Floats]) -> list[Floats]:
        """For each (episode, column, n_columns, value) term, resamples x n_columns."""
        tables = [
            sparse.csc_array((value, (self.patient[episode], column)), (self.n_patients, width))
            for episode, column, width, value in terms
        ]
        totals = self._times(sparse.hstack(tables, "csc", float)).T
        return list(np.split(totals, np.cumsum([table.shape[1] for table in tables])[:-1], axis=1))

    def totals(self, *values: Floats) -> Floats:
        """For each array with one value per episode, its total in every resample."""
        table = np.array([np.bincount(self.patient, value) for value in values], float)
        return self._times(sparse.csc_array(table.T))

    def _times(self, table: sparse.csc_array) -> Floats:
        table.eliminate_zeros()
        table.sort_indices()
        starts, patient = table.indptr.astype(np.intp), table.indices.astype(np.intp)
        return np.asarray(_resampled(self.counts.T, starts, patient, table.data))
