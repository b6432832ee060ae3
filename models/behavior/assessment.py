"""Fits a behavior model on some patients, and scores it on the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from practica.models.behavior.model import BehaviorModel
from practica.models.behavior.scores import METRICS, log_loss_terms, with_interval
from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.blocks import whole_episodes
from practica.models.data.encoding import one_hot
from practica.models.data.episodes import Episodes
from practica.models.data.layout import Layout

MAX_STAGES_SCORED = 30
SCORE_COLUMNS = {"stratum": "str", "metric": "str", "value": float, "low": float, "high": float}
CALIBRATION_COLUMNS = {"predicted": float, "observed": float, "patients": int}


@dataclass(frozen=True)
class Assessment:
    """Whole episodes, with `action` -1 where it is not recorded.

    Only the rows outside `development` are scored, and only in strata of `min_patients` or more.
    """

    layout: Layout
    actions: Sequence[str]
    action: Ints
    patient: Ints
    development: Bools
    subgroups: Mapping[str, Bools]
    min_patients: int = 5

    @classmethod
    def of(cls, episodes: Episodes, development: Bools) -> "Assessment":
        """`development` has an entry per decision."""
        parts = episodes.layout, episodes.actions, episodes.action, episodes.row_patient
        return cls(*parts, development, {})

    def trained(self, model: BehaviorModel, states: pd.DataFrame) -> BehaviorModel:
        return self.fitted(model, states, self.development & (self.action >= 0))

    def fitted(self, model: BehaviorModel, states: pd.DataFrame, rows: Bools) -> BehaviorModel:
        labels = np.array(self.actions)[self.action[rows]]
        return model.fit_among(states, np.flatnonzero(rows), labels, self.patient[rows])

    def assess(self, model: BehaviorModel, states: pd.DataFrame) -> dict[str, pd.DataFrame]:
        predicted, relies = np.empty((len(states), len(self.actions))), np.empty(len(states), bool)
        for rows in whole_episodes(self.layout.first, len(states)):
            own = states.iloc[rows]
            predicted[rows], relies[rows] = (
                model.probabilities(own, self.actions),
                model.relies(own),
            )
        return self.tables(predicted, relies)

    def tables(self, predicted: Floats, relies: Bools) -> dict[str, pd.DataFrame]:
        scored = ~self.development & (self.action >= 0)
        return {
            "scores": self._scores(predicted, relies, scored),
            "calibration": self._calibration(predicted[scored], scored),
            "inverse_products": self._inverse_products(predicted, scored),
        }

    def _enough(self, rows: Bools) -> bool:
        return len(np.unique(self.patient[rows])) >= self.min_patients

    def _stages(self, scored: Bools) -> dict[int, Bools]:
        stages = range(min(self.layout.n_stages, MAX_STAGES_SCORED))
        return {stage + 1: scored & (self.layout.stage == stage) for stage in stages}

    def _scores(self, predicted: Floats, relies: Bools, scored: Bools) -> pd.DataFrame:
        previous = self.layout.previous(self.action.astype(float), -1).astype(int)
        strata = {"all": scored, "switches": scored & (previous >= 0) & (previous != self.action)}
        strata |= {f"stage {stage}": rows for stage, rows in self._stages(scored).items()}
        strata |= {name: scored & rows for name, rows in self.subgroups.items()}
        table = []
        for stratum, rows in strata.items():
            if not self._enough(rows):
                continue
            shares = predicted[rows]
            if stratum == "switches":
                # Switches are scored on what was switched to, so staying is taken off the table.
                shares = shares * (1 - one_hot(previous[rows], len(self.actions)))
                shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
            terms = {name: metric(shares, self.action[rows]) for name, metric in METRICS.items()}
            for name, values in (terms | {"reliance": relies[rows].astype(float)}).items():
                share = name in ("auroc", "reliance")
                table.append((stratum, name, *with_interval(values, self.patient[rows], share)))
        return pd.DataFrame(table, columns=list(SCORE_COLUMNS)).astype(SCORE_COLUMNS)

    def _calibration(self, predicted: Floats, scored: Bools) -> pd.DataFrame:
        """Every action's probabilities together, in ten bins."""
        taken = one_hot(self.action[scored], len(self.actions))
        bins, table = (predicted * 10).astype(np.int8).clip(0, 9), []
        for cells in (bins == k for k in range(10)):
            patients = len(np.unique(self.patient[scored][cells.any(axis=1)]))
            if patients >= self.min_patients:
                table.append((predicted[cells].mean(), taken[cells].mean(), patients))
        return pd.DataFrame(table, columns=list(CALIBRATION_COLUMNS)).astype(CALIBRATION_COLUMNS)

    def _inverse_products(self, predicted: Floats, scored: Bools) -> pd.DataFrame:
        """Figure 4.3a of Matsson's thesis: how fast importance weights can grow with this model."""
        logs = self.layout.accumulate(log_loss_terms(predicted, self.action)) / np.log(10)
        stages = {stage: rows for stage, rows in self._stages(scored).items() if self._enough(rows)}
        medians = [np.median(logs[rows]) for rows in stages.values()]
        return pd.DataFrame({"stage": np.array(list(stages), int), "median_log10": medians})
