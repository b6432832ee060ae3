"""Weights for late entrants, who have no outcome yet but show whether support is falling."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from practica.models.data.arrays import Bools
from practica.models.data.columns import Columns
from practica.models.data.encoding import Encoder
from practica.models.data.episodes import Episodes
from practica.models.data.folds import patient_folds
from practica.models.evaluation.practice import N_FOLDS
from practica.models.evaluation.propensity import cross_fitted_behavior
from practica.models.evaluation.targets import Target
from practica.models.evaluation.weights import log
from practica.models.policies.policy import previous_actions
from practica.models.policies.shares import Shares

LATE_COLUMNS = {"policy": "str", "episode": int, "log_weight": float}


def late_weights(
    episodes: Episodes, targets: Mapping[str, Target], late: Bools, horizon: int, seed: int
) -> pd.DataFrame:
    """Each policy's log weight so far for each `late` episode. A shift has none."""
    tables = {name: t.followed for name, t in targets.items() if isinstance(t.followed, Shares)}
    rows = []
    if late.any() and tables and episodes.clock is not None:
        layout, action, patient = episodes.layout, episodes.action, episodes.row_patient
        entry = episodes.clock.entry
        states, date = episodes.states, (entry - entry.min())[layout.episode]
        behavior = cross_fitted_behavior(
            Columns.beside(Encoder.fit(states).reading(states), date),
            action,
            previous_actions(states, episodes.actions),
            len(episodes.actions),
            patient,
            patient_folds(patient, N_FOLDS, seed),
            np.ones(len(action)),
        )
        taken = behavior[np.arange(len(action)), action]
        acts = (layout.stage < horizon) & (action >= 0)
        for name, table in tables.items():
            logs = layout.total(log(np.where(acts, table.ratio(action, taken), 1)))
            rows += [(name, episode, logs[episode]) for episode in np.flatnonzero(late)]
    return pd.DataFrame(rows, columns=list(LATE_COLUMNS)).astype(LATE_COLUMNS)
