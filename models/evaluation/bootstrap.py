"""Resampling of whole patients, shared by every policy so that gains are paired."""

import numpy as np
from scipy import sparse

from practica.models.arrays import Floats, Ints

CHUNK_CELLS = 2**23


class Bootstrap:
    """Sums over episodes in each resample. Row 0 of every result is the sample itself."""

    def __init__(self, patient: Ints, n_resamples: int, seed: int = 0) -> None:
        patients, self.patient = np.unique(patient, return_inverse=True)
        n = self.n_patients = len(patients)
        rng = np.random.default_rng(seed)
        self.counts = np.ones((n_resamples + 1, n), np.uint8)
        for row in self.counts[1:]:
            row[:] = np.bincount(rng.integers(n, size=n), minlength=n)

    def sums(self, *terms: tuple[Ints, Ints, int, Floats]) -> list[Floats]:
        """For each (episode, column, n_columns, value) term, resamples x n_columns."""
        offsets = np.cumsum([0, *(width for _, _, width, _ in terms)])
        rows = self.patient[np.concatenate([term[0] for term in terms])]
        columns = np.concatenate(
            [term[1] + start for term, start in zip(terms, offsets, strict=False)]
        )
        values = np.concatenate([term[3] for term in terms])
        table = sparse.coo_array((values, (rows, columns)), (self.n_patients, offsets[-1]))
        # A few very long episodes would make a dense table mostly padding.
        table = table.toarray() if 20 * table.nnz > np.prod(table.shape) else table.tocsr()
        step = max(CHUNK_CELLS // self.n_patients, 1)
        total = np.vstack(
            [
                self.counts[i : i + step].astype(float) @ table
                for i in range(0, len(self.counts), step)
            ]
        )
        return list(np.split(total, offsets[1:-1], axis=1))

    def totals(self, *values: Floats) -> Floats:
        """For each array with one value per episode, its total in every resample."""
        episode = np.arange(len(self.patient))
        column = np.zeros_like(episode)
        return np.hstack(self.sums(*[(episode, column, 1, value) for value in values])).T
