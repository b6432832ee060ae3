"""A policy's gain as more and more decisions follow it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from practica.models.data.arrays import Bools
from practica.models.evaluation.comparison import Comparison, is_fragile
from practica.models.evaluation.estimates import Estimates
from practica.models.evaluation.estimators.catalogue import ESTIMATORS, PRIMARY
from practica.models.evaluation.fitted_models import Candidate
from practica.models.evaluation.joint import independent_tries, stricter
from practica.models.evaluation.targets import Target, TargetModels
from practica.models.evaluation.weights import effective_sample_size
from practica.models.learners.parallel import each_here
from practica.models.learners.progress import between

SHARES = (0.1, 0.3, 0.5, 0.7, 1.0)
ADOPTION_COLUMNS: dict[str, Any] = {"policy": "str"}
ADOPTION_COLUMNS |= dict.fromkeys(("share", "gain", "gain_low", "gain_high", "ess"), float)
ADOPTION_COLUMNS |= {"verdict": "str", "reason": "str"}
ADOPTION_COLUMNS |= dict.fromkeys(("adjusted_low", "adjusted_high", "breakdown_gamma"), float)
ADOPTION_COLUMNS |= {"fragile": bool}


def at_shares(
    models: TargetModels,
    target: Target,
    shares: Sequence[float] | None,
    chosen: Bools,
    own: Comparison,
    min_ess: float,
) -> dict[float, Comparison]:
    """`own` is the policy at its own share, on the `chosen` episodes."""
    if shares is None:
        shares = [*SHARES, _last_share(own.policy, target.share, min_ess)]
    others, usual = sorted(set(shares) - {target.share}), own.reference
    if not others or not own.policy.target.any():
        return dict.fromkeys([target.share, *others], own)
    rows = chosen[models.practice.data.follow_up.layout.episode]
    with between(0, 0.6):
        fitted = [one.select(chosen, rows) for one in models.candidates([*map(target.at, others)])]

    def compared(candidate: Candidate) -> Comparison:
        estimates = Estimates(usual.practice, candidate, usual.boot, {PRIMARY: ESTIMATORS[PRIMARY]})
        return Comparison(estimates, usual, min_ess, own.comparisons)

    with between(0.6, 1):
        return {target.share: own} | dict(zip(others, each_here(compared, fitted), strict=True))


def _last_share(policy: Estimates, own_share: float, min_ess: float) -> float:
    """The highest tenth whose effective sample size reaches the floor, or else the lowest."""
    practice, full = policy.practice, policy.target * (1 / own_share)
    patient = practice.data.patient[policy.weights.layout.first]
    for share in np.arange(10, 0, -1) / 10:
        if effective_sample_size(practice.weights(full * share).final, patient) >= min_ess:
            break
    return float(share)


def adoption(by_share: Mapping[float, Comparison], sensitivity: bool) -> list[dict[str, Any]]:
    """The gates read no outcome, so only the shares that pass them count as looked at."""
    ordered = dict(sorted(by_share.items()))
    supported = [one.gains[PRIMARY] for one in ordered.values() if not one.shortfall]
    tries = independent_tries(supported)

    def row(share: float) -> dict[str, Any]:
        one = ordered[share]
        strict = stricter(one, one.comparisons * independent_tries(supported, one.comparisons))
        adjusted = strict.gain_interval("adjusted", one.gain, strict.adjusted_margin)
        gamma = strict.breakdown_gamma() if sensitivity else np.nan
        return {
            "share": share,
            **one.gain_interval("gain", one.gain, one.uncertainty.margin(tries)),
            "ess": one.diagnostics.ess,
            "verdict": strict.verdict,
            "reason": one.shortfall and one.shortfall.reason,
            **adjusted,
            "breakdown_gamma": gamma,
            "fragile": is_fragile(strict.verdict, gamma),
        }

    return each_here(row, list(ordered))
