"""Deaths under each policy, and how far its verdict rests on what death counts for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from practica.models.data.arrays import Bools, Floats
from practica.models.endpoints.follow_up import Scale
from practica.models.evaluation.comparison import Comparison, Difference
from practica.models.evaluation.estimates import Estimates
from practica.models.evaluation.estimators.catalogue import ESTIMATORS, PRIMARY
from practica.models.evaluation.fitted_models import FittedModels
from practica.models.evaluation.q_providers import Provide, QProvider
from practica.models.evaluation.transitions import Transitions
from practica.models.policies.shares import Shares
from practica.names import CURRENT_PRACTICE

INTERVALS = [name + end for name in ("mortality", "difference") for end in ("", "_low", "_high")]
MORTALITY_COLUMNS: dict[str, Any] = {"policy": "str"} | dict.fromkeys(INTERVALS, float)
MORTALITY_COLUMNS |= dict.fromkeys(("death_worth", "turning_worth", "break_even_worth"), float)
MORTALITY_COLUMNS |= {"supported": bool}
# An inconclusive verdict is tried at these multiples of the outcomes' spread, either way.
SEARCHED = 2.0 ** np.arange(-5, 7)
HALVINGS = 12
RISK = Scale(-1.0, 0.0, 1.0)


def mortality(
    models: FittedModels,
    data: Transitions,
    targets: Mapping[str, Shares],
    chosen: Bools,
    results: Mapping[str, Comparison],
) -> pd.DataFrame:
    """Deaths are valued as the outcome is, on the same weights and resamples. It refits Q."""
    follow_up, table = data.follow_up, []
    fatal, dead_for = follow_up.fatal, follow_up.dead_for

    def valued(reward: Floats, provide: Provide | None = None) -> dict[str, Difference]:
        models.refit_q(replace(data, follow_up=replace(follow_up, reward=reward)), provide)
        part, rows = results[CURRENT_PRACTICE].policy.practice, chosen[follow_up.layout.episode]
        counted = replace(part.data.follow_up, reward=reward[rows], scale=RISK, borrowed=None)
        part = replace(part, data=replace(part.data, follow_up=counted))
        boot, needed = results[CURRENT_PRACTICE].policy.boot, {PRIMARY: ESTIMATORS[PRIMARY]}
        found = {
            name: Estimates(part, c.select(chosen, rows), boot, needed)
            for name, c in zip(targets, models.candidates(list(targets.values())), strict=True)
        }
        usual = found[CURRENT_PRACTICE]
        return {
            name: Difference(found[name], usual, own.gaining, usual.residual, 1)
            for name, own in results.items()
        }

    if fatal.any():
        is_mortality = follow_up.spans is not None and not dead_for.any()
        deaths = results if is_mortality else valued(-fatal.astype(float))
        # This only places the turning point, so the quick Q model serves.
        time_dead = (
            deaths if is_mortality or (dead_for == fatal).all() else valued(-dead_for, QProvider)
        )
        worth = follow_up.scale.death
        if np.isnan(worth) and not is_mortality:
            worth = float(follow_up.reward[fatal].sum() / dead_for.sum())
        for name, own in results.items():
            died = deaths[name]
            turning, even = (
                (np.nan, np.nan) if is_mortality else _turning_points(own, time_dead[name])
            )
            table.append(
                {
                    "policy": name,
                    **died.value_interval("mortality"),
                    **died.gain_interval(
                        "difference", died.scale.sign * died.gain + 0.0, died.margin
                    ),
                    "death_worth": worth,
                    "turning_worth": worth + own.scale.sign * turning,
                    "break_even_worth": worth + own.scale.sign * even,
                    "supported": own.shortfall is None,
                }
            )
    return pd.DataFrame(table, columns=list(MORTALITY_COLUMNS)).astype(MORTALITY_COLUMNS)


def _turning_points(outcome: Comparison, time_dead: Difference) -> tuple[float, float]:
    """The least change to death's reward that turns the verdict, and that which leaves no gain."""
    if outcome.shortfall or not time_dead.gain:
        return np.nan, np.nan

    def turned(change: float) -> bool:
        policy = outcome.policy.plus(-change, time_dead.policy)
        usual = outcome.reference.plus(-change, time_dead.reference)
        settings = outcome.gaining, usual.residual, outcome.comparisons
        return Difference(policy, usual, *settings).verdict != outcome.verdict

    even = outcome.gain / time_dead.gain
    if outcome.verdict != "inconclusive":
        tries = np.array([even])
    else:
        tries = np.outer(SEARCHED, [-1, 1]).ravel() * np.ptp(outcome.returns)
    near, far = 0.0, next(filter(turned, tries), np.nan)
    for _ in range(0 if np.isnan(far) else HALVINGS):
        middle = (near + far) / 2
        near, far = (near, middle) if turned(middle) else (middle, far)
    return float(far), float(even)
