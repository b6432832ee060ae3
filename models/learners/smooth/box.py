"""The term for "every vital sign is in its range", whose opposite is "any of them is not"."""

import numpy as np
from numba import njit

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.learners.smooth.terms import BINS, Axes, Term
from practica.models.learners.trees.binning import BinnedFeatures

PASSES = 3  # Over the limits; each is set best given the others, which soon settles.
MIN_GAIN = 4.0  # In variances of the target, so that an idle limit is not set.


def box(axes: Axes, columns: Ints, target: Floats) -> Term:
    limits = box_limits(axes.binned, columns, target)
    return Term(tuple(axes.step(j, cut, above).factors[0] for (j, above), cut in limits.items()))


def box_limits(
    binned: BinnedFeatures, columns: Ints, target: Floats
) -> dict[tuple[int, bool], int]:
    """The bins at which to cut these columns, so that the centred `target` is high within.

    A key is a column, and whether the box lies above the cut.
    """
    sides = [(int(j), above) for j in columns for above in (True, False)]
    limits: dict[tuple[int, bool], int] = {}
    failed, noise = np.zeros(len(target), np.int16), target.var()

    def fails(j: int, cut: int, above: bool) -> Bools:
        return np.asarray(((binned.bins[j] > cut) != above) | (binned.bins[j] == BINS))

    for j, above in sides * PASSES:
        if (j, above) in limits:
            failed -= fails(j, limits.pop((j, above)), above)
        sums, sizes = _bin_totals(binned.bins[j], target, failed)[:, :BINS]
        # The last entry stands for no limit at all.
        sums, sizes = (
            np.append(v.sum() - v.cumsum() if above else v.cumsum(), v.sum()) for v in (sums, sizes)
        )
        gains = sums.clip(0) ** 2 / (sizes * (1 - sizes / len(target))).clip(1)
        if gains[cut := int(gains.argmax())] > gains[-1] + MIN_GAIN * noise:
            limits[j, above] = cut
            failed += fails(j, cut, above)
    return limits


@njit(cache=True, nogil=True)
def _bin_totals(bins: Ints, target: Floats, failed: Ints) -> Floats:
    """The sum of the target and the count in each bin, of the rows that failed no limit."""
    totals = np.zeros((2, BINS + 1))
    for i in range(len(bins)):
        totals[0, bins[i]] += target[i] * (failed[i] == 0)
        totals[1, bins[i]] += failed[i] == 0
    return totals
