"""How the decisions of each period divide among treatments, and among each covariate's bands."""

from itertools import pairwise

import numpy as np
import pandas as pd

from practica.models.data.arrays import Ints
from practica.models.monitoring.drift import MIN_PATIENTS

BANDS = 5
MISSING, POOLED = "(missing)", "(too few to show)"
COLUMNS = {"period_start": "datetime64[us]", "covariate": "str", "level": "str", "decisions": int}


def distributions(
    decisions: pd.DataFrame, treatment: pd.Series, covariates: pd.DataFrame, least: int
) -> pd.DataFrame:
    """`decisions` has `period` and `patient`. The rows on treatment have no `covariate`.

    No level is named that fewer than `least` patients have in a period. A thin period has no rows.
    """
    patients = decisions.groupby("period")["patient"].transform("nunique")
    kept = (patients >= max(MIN_PATIENTS, least)).to_numpy()
    periods = decisions[kept].reset_index(drop=True).groupby("period").indices
    patient, rows = pd.factorize(decisions["patient"][kept])[0], []
    for name, values in [(None, treatment), *covariates.items()] if kept.any() else []:
        levels = _levels(values)[kept]
        labels, codes = list(levels.categories), levels.codes.astype(int)
        for start, own in sorted(periods.items()):
            counts = _counts(codes[own], patient[own], labels, least)
            rows += [(start, name, *pair) for pair in counts.items()]
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)


def _counts(level: Ints, patient: Ints, labels: list[str], least: int) -> dict[str, int]:
    """Rare levels are pooled. A pool that is itself small is counted with the largest level."""
    pairs = pd.unique(patient * len(labels) + level)
    common = np.bincount(pairs % len(labels))[level] >= least
    sizes, rest = np.bincount(level[common]), patient[~common]
    counts = {labels[code]: int(sizes[code]) for code in np.flatnonzero(sizes)}
    if len(rest):
        pool = POOLED if len(pd.unique(rest)) >= least else max(counts, key=counts.__getitem__)
        counts[pool] = counts.get(pool, 0) + len(rest)
    return counts


def _levels(values: pd.Series) -> pd.Categorical:
    if not pd.api.types.is_numeric_dtype(values):
        levels = pd.Categorical(values.astype("str"))
    elif (numbers := values.astype(float)).nunique() <= BANDS + 1:
        levels = pd.Categorical(numbers)
        levels = levels.rename_categories([f"{value:.15g}" for value in levels.categories])
    else:
        # Round inner limits, since an exact or outermost one is some patient's own value.
        digits = 1 - int(np.floor(np.log10(numbers.std())))
        limits = np.unique(numbers.quantile(np.arange(1, BANDS) / BANDS).round(min(digits, 12)))
        texts = [f"{limit:.15g}" for limit in limits]
        names = [f"over {low}, to {high}" for low, high in pairwise(texts)]
        names = [f"up to {texts[0]}", *names, f"over {texts[-1]}"]
        levels = pd.cut(numbers.to_numpy(), [-np.inf, *limits, np.inf], labels=names)
    return levels.set_categories(list(dict.fromkeys([*levels.categories, MISSING]))).fillna(MISSING)
