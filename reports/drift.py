"""The statistics behind the monitors. Each gives a value and a status."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import norm

from practica.models.evaluation.weights import effective_sample_size, log

OK, ALERT, CANNOT_ASSESS = "ok", "alert", "cannot_assess"
MIN_PATIENTS = 30
MIN_STRATUM = 10
MIN_DRIFT = 0.01
ALPHA = 0.05


@dataclass(frozen=True)
class Reading:
    value: float
    status: str
    note: str = ""


def treatment_drift(current: pd.DataFrame, earlier: pd.DataFrame, looks: int) -> Reading:
    """The share of decisions that would have to change to match earlier prescribing.

    Decisions are compared within strata of the previous action, so a period that holds only early
    or only late stages shows no drift for that alone. The test treats patients as the units, and
    allows for the actions tested and for `looks` periods.
    """
    sizes = earlier["stratum"].value_counts()
    strata = sizes.index[sizes >= MIN_STRATUM]
    current, earlier = (rows[rows["stratum"].isin(strata)] for rows in (current, earlier))
    if min(current["patient"].nunique(), earlier["patient"].nunique()) < MIN_PATIENTS:
        return Reading(np.nan, CANNOT_ASSESS, "too few patients in this period or before it")
    both = pd.concat([current, earlier], ignore_index=True)
    given = pd.get_dummies(both["action"], dtype=float)
    if given.shape[1] < 2:
        return Reading(np.nan, CANNOT_ASSESS, "only one treatment was ever given")
    is_current = pd.Series(np.arange(len(both)) < len(current))
    by_stratum = both["stratum"]
    share = is_current.groupby(by_stratum).transform("mean")
    # Earlier rows stand in for as many current ones as their stratum has.
    weight = np.where(is_current, 1, -share / (1 - share))
    terms = (given - given.groupby(by_stratum).transform("mean")).mul(weight, axis=0)
    excess = terms.sum()
    by_patient = (terms.groupby(both["patient"]).sum() ** 2).sum()
    # With few events the observed spread can be too small, so the binomial one is its floor.
    rate = given.groupby(by_stratum).transform("mean")
    variance = np.maximum(by_patient, (rate * (1 - rate)).mul(weight**2, axis=0).sum())
    z = (excess.abs() - 0.5) / np.sqrt(variance.clip(lower=1e-12))
    distance = float(excess.abs().sum() / 2 / len(current))
    if z.max() < norm.isf(ALPHA / 2 / looks / len(z)) or distance < MIN_DRIFT:
        return Reading(distance, OK)
    action = z.idxmax()
    return Reading(distance, ALERT, f"{'more' if excess[action] > 0 else 'less'} {action}")


def support(current: pd.DataFrame, earlier: pd.DataFrame) -> Reading:
    """The effective sample size among the episodes that began in a period.

    It alerts when its share of the patients is under half that of the earlier periods, where those
    would lead one to expect at least 30.
    """

    def ess(rows: pd.DataFrame) -> float:
        return effective_sample_size(
            log(rows["weight"].to_numpy()), pd.factorize(rows["patient"])[0]
        )

    patients = current["patient"].nunique()
    if patients < MIN_PATIENTS:
        return Reading(np.nan, CANNOT_ASSESS, "too few new evaluation patients")
    shares = [
        ess(rows) / rows["patient"].nunique()
        for _, rows in earlier.groupby("period")
        if rows["patient"].nunique() >= MIN_PATIENTS
    ]
    value, expected = ess(current), np.median(shares) * patients if shares else 0
    if expected < MIN_PATIENTS:
        return Reading(value, CANNOT_ASSESS, "too little earlier support to compare with")
    if value < expected / 2:
        return Reading(value, ALERT, f"about {expected:.0f} was expected")
    return Reading(value, OK)
