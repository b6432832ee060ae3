"""Importance sampling from plain arrays, for probabilities that were made elsewhere."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from practica.errors import InputError
from practica.models.evaluation.bootstrap import Bootstrap
from practica.models.evaluation.estimators import stage_means, trajectory_estimates
from practica.models.evaluation.weights import Weights, effective_sample_size
from practica.models.layout import Layout


def importance_sampling(
    episode: ArrayLike,
    reward: ArrayLike,
    target_prob: ArrayLike,
    behavior_prob: ArrayLike,
    n_boot: int = 1000,
    *,
    patient: ArrayLike | None = None,
    discount: float = 1.0,
    seed: int = 0,
) -> pd.DataFrame:
    """The target policy's value by `is`, `wis`, `pdis` and `wpdis`.

    Every array has one entry per decision, each episode's in stage order. The probabilities are
    those of the action taken. `patient` groups episodes for resampling.

    Returns `value`, the 95% percentile interval `low` to `high`, `ess`, and `empty_resamples`:
    how many resamples had no weight and were left out of the interval. Use `evaluate` for
    censored episodes, diagnostics and verdicts.
    """
    codes, _ = pd.factorize(np.asarray(episode))
    groups = codes if patient is None else pd.factorize(np.asarray(patient))[0]
    rewards, target, behavior = (np.asarray(a, float) for a in (reward, target_prob, behavior_prob))
    if not len(codes) or any(a.shape != codes.shape for a in (rewards, target, behavior, groups)):
        raise InputError("Give one entry per decision in every array, and at least one decision.")
    for valid, problem in (
        ((codes >= 0) & (groups >= 0), "have no episode or patient"),
        (np.isfinite(rewards), "have no finite reward; use evaluate() for censored episodes"),
        ((target >= 0) & (target <= 1 + 1e-6), "have a target_prob outside [0, 1]"),
        ((behavior > 0) & (behavior <= 1 + 1e-6), "have a behavior_prob outside (0, 1]"),
    ):
        if not valid.all():
            raise InputError(f"{(~valid).sum()} decisions {problem}.")
    order = np.argsort(codes, kind="stable")
    layout = Layout(np.bincount(codes))
    weights = Weights.from_ratios(layout, (target / behavior)[order])
    rewards = rewards[order] * discount**layout.stage
    boot = Bootstrap(groups[order][layout.first], n_boot, seed)
    draws = trajectory_estimates(weights, rewards, boot)
    draws["wpdis"] = stage_means(weights, weights.now, rewards, boot).sum(axis=1)
    table = pd.DataFrame(draws)[["is", "wis", "pdis", "wpdis"]]
    resamples = table.iloc[1:]
    return pd.DataFrame(
        {
            "value": table.iloc[0],
            "low": resamples.quantile(0.025),
            "high": resamples.quantile(0.975),
            "ess": effective_sample_size(weights.final, boot.patient),
            "empty_resamples": resamples.isna().sum(),
        }
    )
