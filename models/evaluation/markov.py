"""`markov_dr`: the doubly robust estimate with marginal weights (Kallus and Uehara, JMLR 2020).

It holds only if the present state says all that matters about the past, so that is tested.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from practica.models.data.arrays import Bools, Floats
from practica.models.evaluation.comparison import Comparison
from practica.models.evaluation.diagnostics import z_score
from practica.models.evaluation.estimates import Estimates
from practica.models.evaluation.estimators.catalogue import ESTIMATORS, PRIMARY
from practica.models.evaluation.fitted_models import Candidate
from practica.models.evaluation.inference import verdict
from practica.models.evaluation.marginal_weights import (
    GivenState,
    Present,
    marginal_arrivals,
    weights_from,
)
from practica.models.evaluation.practice import Practice
from practica.models.evaluation.q_providers import PooledTrees
from practica.models.evaluation.sensitivity import WeightedValue
from practica.models.evaluation.support import shortfall
from practica.models.evaluation.targets import TargetModels
from practica.models.learners.parallel import each_here
from practica.models.learners.progress import between
from practica.names import CURRENT_PRACTICE

MARKOV = "markov_dr"
MEMORIES = (0.0, 0.7, 1.0)  # How much of the earlier decisions each test carries to the next.
DOUBT = 0.1  # How often a true assumption may be doubted. A lost row costs less than a wrong one.
ROOM = 3  # More ratios stay exact only while the ESS is so many times its floor.
HISTORY_MATTERS = "Earlier decisions still predict the outcome, beyond the present state."


@dataclass(frozen=True, kw_only=True)
class _Marginal(Candidate):
    arriving: Floats

    def value(self, practice: Practice) -> WeightedValue:
        weights = weights_from(self.arriving, practice, self.target)
        return WeightedValue(weights, self.residuals, np.zeros(len(self.arriving)))


def markov_estimates(
    models: TargetModels,
    targets: Mapping[str, Any],
    past: Bools,
    chosen: Bools,
    results: Mapping[str, Comparison],
    min_ess: float,
) -> dict[str, dict[str, Any] | str]:
    """For each policy that departs from practice, its row of values, or why that is withheld.

    `past` marks the features that are left out of the present state. Q is refitted without them.
    """
    acting = [name for name in targets if results[name].policy.target.any()]
    if models.practice.data.follow_up.layout.n_stages < 2 or not acting:
        return {}
    with between(0, 0.5):
        if past.any():
            # A Q that saw the past would absorb the very effects that the test looks for.
            data = models.practice.data
            models.refit_q(
                replace(data, matrix=data.matrix.of_columns(~past), terms=None), PooledTrees
            )
        today, *fitted = models.candidates([targets[name] for name in (CURRENT_PRACTICE, *acting)])
    practice, present = models.practice, Present(models.practice.data)
    rows = chosen[practice.data.follow_up.layout.episode]
    needed, usual = {PRIMARY: ESTIMATORS[PRIMARY]}, results[CURRENT_PRACTICE].policy
    usual = Estimates(usual.practice, today.select(chosen, rows), usual.boot, needed)

    def answer(k: int) -> dict[str, Any] | str:
        candidate, ratio = fitted[k], practice.ratio(fitted[k].target)
        given = GivenState(present, ratio)
        arriving = marginal_arrivals(practice, ratio, given, ROOM * min_ess / chosen.mean())
        part = candidate.select(chosen, rows)
        marginal = _Marginal(part.target, part.residuals, {}, arriving=arriving[rows])
        estimates = Estimates(usual.practice, marginal, usual.boot, needed)
        found = Comparison(estimates, usual, min_ess, results[acting[k]].comparisons)
        ess = min(found.diagnostics.ess, float(estimates.weights.stage_ess().min()))
        # Marginal weights do not compound, so each stage's variance is judged by itself.
        expected = found.diagnostics.expected_ess * estimates.weights.layout.n_stages
        gated = replace(found.diagnostics, ess=ess, expected_ess=expected)
        if problem := shortfall(gated, min_ess, usual.practice, part.target, estimates.weights):
            return f"Even with marginal weights it is unsupported. {problem.reason}"
        if _history_matters(practice, candidate, given):
            return HISTORY_MATTERS
        row = {k: v for k, v in found.row(PRIMARY).items() if not k.startswith("standard_")}
        if found.shortfall:
            row["verdict"] = verdict(found.gain, found.adjusted_margin)
        return row | {"estimator": MARKOV, "is_primary": False, "ess": ess}

    with between(0.5, 1):
        return dict(zip(acting, each_here(answer, range(len(acting))), strict=True))


def _history_matters(practice: Practice, candidate: Candidate, given: GivenState) -> bool:
    """Whether Q's errors depend on how closely earlier decisions happened to follow the policy.

    Marginal weights forget just that, so this is where their bias would come from.
    """
    layout, ratio = given.layout, practice.ratio(candidate.target)
    agreed = ratio / (1 + ratio)  # Bounded, so that one rare choice cannot hide the rest.
    traces = np.zeros((layout.n_rows, len(MEMORIES) + 1))
    unexplained = traces.copy()
    for stage, rows in enumerate(layout.by_stage[1:]):
        fresh = np.outer(agreed[rows - 1], [*np.ones(len(MEMORIES)), stage == 0])
        traces[rows] = traces[rows - 1] * [*MEMORIES, 1] + fresh
        unexplained[rows] = traces[rows] - given(rows, traces[rows])
    residuals = candidate.residuals
    error = practice.seen_ratio * (residuals.now + practice.stay_ratio * residuals.after)
    error = error if residuals.unseen is None else error + residuals.unseen
    unit = np.unique(practice.units, return_inverse=True)[1][layout.episode]
    terms = [
        np.bincount(unit, weight * error * trace)
        for weight in (1, ratio)
        for trace in unexplained.T
    ]
    return bool(np.abs(z_score(np.transpose(terms))).max() > -ndtri(DOUBT / 2 / len(terms)))
