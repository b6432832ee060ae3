"""How large a cohort like this one would have to be, or that no size would do."""

from bisect import bisect_left
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from practica.models.evaluation.comparison import Comparison
from practica.models.evaluation.estimates import Estimates
from practica.models.evaluation.support import Shortfall, too_thin, unusable

POWER = 0.8
DEFAULT_GAIN = 0.1  # In standard deviations of the outcome: a small effect.
FACTORS = 1.1 ** np.arange(-97, 98)  # Cohorts from a 10,000th of this one to 10,000 times it.
FEW = 10  # The weights of fewer effective patients say nothing about later decisions.


def patients_needed(
    found: Comparison, patients: int, min_ess: float, gain: float | None
) -> dict[str, Any]:
    """To pass the gates or, if it does, to show `gain`. `patients` are the whole cohort."""
    if not found.shortfall and not found.uncertainty.standard_error:
        return _answer(np.nan, None)
    policy, now = found.policy, found.diagnostics
    ess = _lasting_ess(found) if found.shortfall else now.ess
    if now.ess < min_ess:
        # So few patients make these stray by chance, which more would cure.
        now = replace(now, mean_weight_z=0.0, imbalance_z=0.0)
    if now.ess < FEW and now.calibration > 0:
        now = replace(now, changed_ess=ess)

    def problem(factor: float) -> Shortfall | None:
        grown = replace(
            now,
            ess=ess * factor,
            expected_ess=now.expected_ess * factor,
            changed_ess=now.changed_ess * factor,
        )
        return too_thin(grown, min_ess, policy.practice, policy.target, policy.weights)

    if lasting := unusable(policy.practice, policy.target, policy.weights) or problem(1e200):
        return _answer(np.nan, f"More patients like these will not help. {lasting.reason}")
    first = bisect_left(FACTORS, True, key=lambda factor: not problem(factor))
    if first == len(FACTORS):
        return _answer(
            np.nan, "More patients will not help: 10,000 times as many would be too few."
        )
    if found.shortfall:
        needed = _rounded(patients * max(FACTORS[first], 1.2), 2)
        return _answer(needed, f"About {needed:,.0f} patients like these are needed to judge it.")
    gain = gain or _rounded(DEFAULT_GAIN * float(found.returns.std()), 1)
    if not gain:
        return _answer(np.nan, None)
    errors = found.uncertainty.quantile(found.comparisons) + ndtri(POWER)
    factor = (errors * found.uncertainty.standard_error / gain) ** 2
    needed = _rounded(patients * max(factor, FACTORS[first]), 2)
    note = (
        f"About {needed:,.0f} patients like these would show a gain of {gain:g} in 80% of studies."
    )
    return _answer(needed, note, gain)


def _answer(needed: float, note: str | None, gain: float = np.nan) -> dict[str, Any]:
    return {"patients_needed": needed, "gain_to_detect": gain, "patients_note": note}


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _lasting_ess(found: Comparison) -> float:
    """The part of the effective sample size that grows in step with the cohort.

    The observed one is too hopeful when it is small, since the largest weights were never drawn.
    The expected one counts those, but neither censoring nor a patient's repeated episodes.
    """
    now = found.diagnostics
    return min(_projected_ess(found.policy) or now.expected_ess, 2 * max(now.ess, 1))


def _projected_ess(policy: Estimates) -> float | None:
    """From the last stage that enough patients reached the policy's way, unless all were.

    At each later stage, those who followed it at the decision before stand in.
    """
    layout, ess = policy.weights.layout, policy.weights.stage_ess()
    if ess.min() >= FEW:
        return None
    added = policy.practice.departure(policy.target).added
    followed = layout.previous(policy.practice.ratio(policy.target), 1) + 1e-9
    present = np.bincount(layout.stage) / layout.n_episodes
    growth = present * layout.stage_total(followed * added) / layout.stage_total(followed)
    thin = np.argmax(ess < FEW)
    shrinkage = np.exp(-min(np.log1p(growth[thin:]).sum(), 100))
    return float(np.r_[layout.n_episodes, ess][thin] * shrinkage)
