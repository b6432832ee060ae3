"""The tests behind the monitors: has a period's mean moved, and has support fallen?"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csc_array
from scipy.special import stdtrit

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.evaluation.weights import effective_sample_size, log

OK, ALERT, CANNOT_ASSESS = "ok", "alert", "cannot_assess"
# Below these sizes a test's spread cannot be estimated.
MIN_PATIENTS = 30
MIN_STRATUM = 10
RESAMPLES = 1000
THIN = "too few patients in this period or before it"
Episodes = Mapping[str, Any]


@dataclass(frozen=True)
class Reading:
    value: float
    status: str
    note: str = ""


@dataclass(frozen=True)
class Shift:
    """Per column: the period's mean less that of like rows before it, and the test of that."""

    difference: Floats
    z: Floats
    patients: Ints

    @property
    def assessed(self) -> Bools:
        return self.patients >= MIN_PATIENTS

    def significant(self, alpha: float) -> Bools:
        """`alpha` is shared among the columns."""
        level = alpha / 2 / max(int(self.assessed.sum()), 1)
        critical = -stdtrit(np.maximum(self.patients - 1, 1), level)
        return np.asarray(self.assessed & (self.z > critical))


def _members(group: Ints) -> csc_array:
    """Groups x rows, so that a product with it sums each group's rows."""
    rows = len(group)
    return csc_array((np.ones(rows), group, np.arange(rows + 1)), (group.max(initial=0) + 1, rows))


def shift(values: Floats, current: Bools, stratum: Ints, patient: Ints) -> Shift:
    """Compares the `current` rows of `values` (rows x columns, NaN if unknown) with the others.

    Rows are compared within strata, so a period of only early or only late stages shows no shift
    for that alone. Patients are the independent units.
    """
    known, now = ~np.isnan(values), current[:, None]
    strata, patients = _members(stratum), _members(patient)
    n_now, n_before = strata @ (known & now), strata @ (known & ~now)
    usable = (n_before >= MIN_STRATUM) & (n_now > 0)
    filled = np.where(known, values, 0)
    known &= usable[stratum]
    size = (n_now + n_before).clip(1)
    centred = (filled - (strata @ filled / size)[stratum]) * known
    # Earlier rows stand in for as many current ones as their stratum has.
    weight = np.where(now, 1, -(n_now / n_before.clip(1))[stratum]) * known
    excess = (centred * weight).sum(axis=0)
    by_patient = ((patients @ (centred * weight)) ** 2).sum(axis=0)
    # With few events the observed spread can be too small, so the pooled one is its floor.
    pooled = ((strata @ centred**2 / size)[stratum] * weight**2).sum(axis=0)
    sides = [(patients @ (known & side) > 0).sum(axis=0) for side in (now, ~now)]
    return Shift(
        excess / (known & now).sum(axis=0).clip(1),
        np.abs(excess) / np.sqrt(np.maximum(by_patient, pooled) + 1e-18),
        np.minimum(*sides),
    )


def support(current: Episodes, earlier: Episodes) -> Reading:
    """The effective sample size among a period's new episodes, from `patient` and `weight`.

    It alerts when that is under half of what as many earlier patients give, and below all of
    1,000 such draws. One weight above any seen before is luck, and not a change.
    """
    now, before = (
        np.bincount(np.unique(rows["patient"], return_inverse=True)[1], rows["weight"]).astype(
            float
        )
        for rows in (current, earlier)
    )
    if len(now) < MIN_PATIENTS:
        return Reading(np.nan, CANNOT_ASSESS, "too few new evaluation patients")
    value = effective_sample_size(log(now), np.arange(len(now)))
    if len(before) < MIN_PATIENTS or not before.any():
        return Reading(value, CANNOT_ASSESS, "too little earlier support to compare with")
    sizes = _resampled_sizes(before / before.max(), len(now), np.random.default_rng(0))
    if (expected := np.median(sizes)) < MIN_PATIENTS / 2:
        return Reading(value, CANNOT_ASSESS, "too little earlier support to compare with")
    capped = np.minimum(now, before.max())
    if effective_sample_size(log(capped), np.arange(len(now))) < min(expected / 2, sizes.min()):
        return Reading(value, ALERT, f"about {expected:.0f} was expected")
    return Reading(value, OK)


def _resampled_sizes(weights: Floats, n: int, rng: np.random.Generator) -> Floats:
    blocks = np.array_split(np.arange(RESAMPLES), min(1 + RESAMPLES * n // 2**17, RESAMPLES))
    draws = (weights.take(rng.integers(len(weights), size=(len(block), n))) for block in blocks)
    return np.concatenate([d.sum(axis=1) ** 2 / (np.vecdot(d, d) + 1e-300) for d in draws])
