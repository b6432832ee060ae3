"""Intervals that allow for heavy-tailed weights, and the verdict that follows from one."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import t

from practica.models.arrays import Floats

ALPHA = 0.05


@dataclass(frozen=True)
class Uncertainty:
    """An estimate's standard error, and how far it can be trusted.

    `freedom` is the effective number of patients behind the standard error itself, and `bias`
    an allowance for errors in the fitted models.
    """

    standard_error: float
    freedom: float
    bias: float = 0.0

    @classmethod
    def from_resamples(cls, draws: Floats, influence: Floats, bias: float = 0.0) -> "Uncertainty":
        """`draws` starts with the estimate; `influence` has one term per patient."""
        usable = draws[1:][np.isfinite(draws[1:])]
        squares = (influence / (np.abs(influence).max() or 1)) ** 2
        # Satterthwaite's degrees of freedom: few when a few patients dominate the variance.
        freedom = 2 * squares.sum() ** 2 / (squares**2).sum() if squares.any() else np.inf
        return cls(float(usable.std()) if len(usable) else np.nan, float(freedom), bias)

    def margin(self, comparisons: int = 1) -> float:
        """Half the width of a 95% interval that holds for that many comparisons at once."""
        quantile = t.ppf(1 - ALPHA / 2 / comparisons, self.freedom)
        return float(quantile * self.standard_error + self.bias)


def verdict(gain: float, margin: float) -> str:
    if abs(gain) > margin + 1e-9:
        return "better" if gain > 0 else "worse"
    return "inconclusive"
