"""Paired differences between policies, with intervals, a verdict and bounds on confounding."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtri

from practica.models.data.arrays import Floats
from practica.models.evaluation.diagnostics import diagnose
from practica.models.evaluation.estimates import Estimates
from practica.models.evaluation.estimators.catalogue import PRIMARY
from practica.models.evaluation.inference import ALPHA, Uncertainty, unseen_variance, verdict
from practica.models.evaluation.support import shortfall

GAMMAS = (1.0, 1.1, 1.25, 1.5, 2.0)  # The strengths of confounding that are tabulated.
MAX_GAMMA = 20.0  # The search for a breakdown point ends here.
FRAGILE_GAMMA = 1.1  # Hidden confounding as weak as this is to be expected in any records.


def is_fragile(verdict: str, breakdown_gamma: float) -> bool:
    return verdict == "better" and bool(breakdown_gamma < FRAGILE_GAMMA)


class Difference:
    """The gain of `policy` over `reference`, on the same patients and resamples.

    `gaining` holds, for each side that departs from practice, the weight that its episodes gain
    over the other. `residual` is current practice's.
    """

    def __init__(
        self,
        policy: Estimates,
        reference: Estimates,
        gaining: list[Floats],
        residual: Floats,
        comparisons: float,
    ) -> None:
        self.policy, self.reference, self.gaining = policy, reference, gaining
        self.residual, self.comparisons = residual, comparisons
        self.influence = policy.primary.influence - reference.primary.influence
        self.gains = {name: policy.draws[name] - reference.draws[name] for name in policy.draws}
        self.gain = float(self.gains[PRIMARY][0])
        self.returns, self.scale = policy.returns, policy.practice.data.follow_up.scale
        self.uncertainty = self._gain_uncertainty(PRIMARY)
        self.margin = self.uncertainty.margin()
        self.adjusted_margin = self.uncertainty.margin(comparisons)
        # Identical outcomes among those treated the policy's way show nothing of their spread.
        theirs = self.returns[np.sum(gaining, axis=0) > 1e-9]
        varied = len(theirs) and not np.allclose(theirs, theirs[0], rtol=1e-12, atol=0)
        rounding = 1e-9 * float(np.abs(self.returns).max())
        self.verdict = verdict(self.gain, self.adjusted_margin + rounding if varied else np.inf)

    def _uncertainty(
        self, draws: Mapping[str, Floats], estimator: str, influence: Floats, weights: list[Floats]
    ) -> Uncertainty:
        unseen = sum(unseen_variance(weight, self.residual) for weight in weights)
        weight = np.sum(weights, axis=0)
        return self.policy.uncertainty(draws[estimator], influence, weight, unseen)

    def _gain_uncertainty(self, estimator: str) -> Uncertainty:
        found = self._uncertainty(self.gains, estimator, self.influence, self.gaining)
        return self._with_assumed(found, self.policy.final - self.reference.final)

    def _with_assumed(self, found: Uncertainty, weight: Floats) -> Uncertainty:
        """The 95% margin grows by what was read off other patients' course."""
        assumed = self.policy.practice.data.follow_up.assumed(weight)
        return replace(found, standard_error=found.standard_error + assumed / found.quantile())

    def value_uncertainty(self, estimator: str = PRIMARY) -> Uncertainty:
        policy = self.policy
        found = self._uncertainty(policy.draws, estimator, policy.primary.influence, [policy.final])
        return self._with_assumed(found, policy.final)

    def value_interval(self, label: str, estimator: str = PRIMARY) -> dict[str, float]:
        """In the outcome's own units and range."""
        centre, margin = self.policy.draws[estimator][0], self.value_uncertainty(estimator).margin()
        value, *ends = self.scale.outcome(centre + margin * np.array([0, -1, 1])).tolist()
        return {label: value, f"{label}_low": min(ends), f"{label}_high": max(ends)}

    def gain_interval(self, label: str, gain: float, margin: float) -> dict[str, float]:
        found = {label: gain, f"{label}_low": gain - margin, f"{label}_high": gain + margin}
        return {name: self.scale.gain(value) for name, value in found.items()}

    def sensitivity(self) -> pd.DataFrame:
        """Bounds on the gain at each strength of hidden confounding, with 95% limits."""
        margin, rows = self.margin, []
        for gamma in GAMMAS:
            lower, low = map(self.scale.gain, self._bound(gamma, -1, margin))
            upper, high = map(self.scale.gain, self._bound(gamma, 1, margin))
            rows.append({"gamma": gamma, "lower": lower, "upper": upper, "low": low, "high": high})
        return pd.DataFrame(rows)

    def breakdown_gamma(self) -> float:
        """The strength at which `better` or `worse` becomes `inconclusive`; at most 20."""
        if self.verdict not in ("better", "worse"):
            return np.nan
        sign = -np.sign(self.gain)

        @cache
        def room(log_gamma: float) -> float:
            return float(-sign * self._bound(np.exp(log_gamma), sign, self.adjusted_margin)[1])

        for top in np.log([2, MAX_GAMMA]):
            if room(top) < 0:
                return float(np.exp(brentq(room, 0, top, xtol=0.003)))
        return MAX_GAMMA

    def _bound(self, gamma: float, sign: float, margin: float) -> tuple[float, float]:
        """The bound and its limit, with `margin` scaled by how much noisier the bound is."""
        own, other = (
            side.value.bound(gamma, direction) if side.target.any() else side.primary
            for side, direction in ((self.policy, sign), (self.reference, -sign))
        )
        by_unit = self.policy.by_unit
        spread, usual = by_unit(own.influence - other.influence), by_unit(self.influence)
        noisier = max(float(spread.std() / (usual.std() or np.inf)), 1)
        gain = own.value - other.value
        return gain, gain + sign * margin * noisier


class Comparison(Difference):
    """A policy against `usual`, current practice, with the gates that it must pass."""

    def __init__(
        self, policy: Estimates, usual: Estimates, min_ess: float, comparisons: float
    ) -> None:
        practice, target, weights = policy.practice, policy.target, policy.weights
        self.diagnostics, self.balance = diagnose(practice, target, weights, usual.weights)
        self.shortfall = shortfall(self.diagnostics, min_ess, practice, target, weights)
        self.extra_weight = np.maximum(policy.final - usual.final, 0)
        super().__init__(policy, usual, [self.extra_weight], usual.residual, comparisons)
        if self.shortfall:
            self.verdict = "unsupported"

    def row(self, estimator: str) -> dict[str, Any]:
        gain, margin = self.gains[estimator][0], self._gain_uncertainty(estimator).margin()
        return {
            "estimator": estimator,
            "is_primary": estimator == PRIMARY,
            **self.value_interval("value", estimator),
            **self.gain_interval("gain", gain, margin),
            **self._standard_interval(estimator),
            "ess": self.diagnostics.ess,
            "episodes": self.policy.weights.layout.n_episodes,
            "verdict": self.verdict,
            "empty_resamples": int(np.isnan(self.policy.draws[estimator][1:]).sum()),
        }

    def _standard_interval(self, estimator: str) -> dict[str, float]:
        """The gain ± 1.96 standard errors of its influence function, as papers usually give it."""
        error = float(np.linalg.norm(self.policy.by_unit(self.influence))) / len(self.influence)
        draws = self.gains[estimator]
        if estimator != PRIMARY:
            error = Uncertainty.from_resamples(draws, self.influence).standard_error
        margin = float(ndtri(1 - ALPHA / 2)) * error
        low, high = (self.scale.gain(draws[0] + side * margin) for side in (-1, 1))
        return {"standard_error": error, "standard_low": low, "standard_high": high}

    def stages(self) -> pd.DataFrame:
        """Each stage's part of the `wpdis` gain, and its effective sample size."""
        influence, weights = self.policy.by_unit(self.influence), self.policy.weights
        rows = [
            self.gain_interval("gain", d[0], Uncertainty.from_resamples(d, influence).margin())
            for d in (self.policy.by_stage - self.reference.by_stage).T
        ]
        return pd.DataFrame(rows).assign(
            stage=np.arange(1, len(rows) + 1),
            ess=weights.stage_ess(),
            mean_weight=np.exp(np.minimum(weights.log_means, 300)),
        )
