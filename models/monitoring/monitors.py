"""Every monitor's reading in every calendar period, against the periods before it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.encoding import Encoder, one_hot
from practica.models.monitoring.drift import (
    ALERT,
    CANNOT_ASSESS,
    MIN_PATIENTS,
    OK,
    THIN,
    Episodes,
    Reading,
    Shift,
    shift,
    support,
)
from practica.small_counts import showable

# With fewer, a quarter is too thin to test, and periods are years.
DECISIONS_PER_QUARTER = 2000
# The chance of a false alert, shared among the kinds of monitor and the periods.
ALPHA, FAMILIES = 0.05, 7
MIN_SHARE, MIN_STANDARD_DEVIATIONS = 0.01, 0.1  # Smaller changes never alert, however certain.
# Decisions are compared within these bands, which widen as patients thin out.
STAGE_BANDS = (1, 2, 3, 4, 6, 9, 14)
COLUMNS = {"period_start": "datetime64[us]", "metric": "str", "policy": "str", "subject": "str"}
COLUMNS |= {"value": "float64", "status": "str", "note": "str"}
Row = tuple[str, str | None, str | None, Reading]


def period_starts(times: pd.Series, period: str | None) -> pd.Series:
    """Each decision's period, or NaT throughout if the dates are unknown or shifted."""
    ahead = times > pd.Timestamp.now() + pd.DateOffset(years=2)
    # A few such dates are typing errors, and belong to no period.
    times = times.mask(ahead)
    if times.isna().all() or ahead.mean() > 0.05:
        return pd.Series(pd.NaT, times.index, dtype="datetime64[us]")
    if not period:
        busy = len(times) >= DECISIONS_PER_QUARTER * times.dt.to_period("Q").nunique()
        period = "quarter" if busy else "year"
    return times.dt.to_period(period[0].upper()).dt.start_time


@dataclass(frozen=True)
class Monitored:
    """Per decision: `decisions` has `period`, `patient`, `stage`, `action` and `previous`, the last
    two as indices that are -1 where missing. `expected` is a behavior model's probabilities.

    `policies` gives each policy's evaluated episodes: `row` (their first), `weight`, and `gain`,
    which is NaN if the policy is unsupported.
    """

    decisions: pd.DataFrame
    actions: Sequence[str]
    covariates: pd.DataFrame
    expected: Floats | None = None
    policies: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    min_cell_size: int = 5

    @cached_property
    def encoded(self) -> tuple[list[str], Floats]:
        """Covariates in standard deviations. A rare category would point to its few patients."""
        encoder = Encoder.fit(self.covariates)
        values = pd.DataFrame(encoder.transform(self.covariates, float), columns=encoder.names)
        common = [
            c is None or values.iloc[:, j].sum() >= 100 for j, (_, c) in enumerate(encoder.columns)
        ]
        values = values.loc[:, np.array(common, bool) & (values.std() > 0).to_numpy()]
        return list(values.columns), ((values - values.mean()) / values.std()).to_numpy()

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """Where the covariates that are ever missing are so."""
        missing = self.covariates.isna()
        return missing.loc[:, missing.any()]

    @cached_property
    def evaluated(self) -> dict[str, Episodes]:
        """For each policy, its episodes' `period`, `patient`, `weight` and `gain`."""
        first = {name: self.decisions[name].to_numpy() for name in ("period", "patient")}
        return {
            policy: {name: values[rows["row"].to_numpy(int)] for name, values in first.items()}
            | {name: rows[name].to_numpy(float) for name in ("weight", "gain")}
            for policy, rows in self.policies.items()
        }

    def readings(self) -> pd.DataFrame:
        periods = self.decisions["period"].dropna().drop_duplicates().sort_values()
        table: list[tuple[Any, ...]] = []
        if periods.empty:
            undated = np.nan, CANNOT_ASSESS, "the source has no real calendar dates"
            table.append((pd.NaT, "treatment_drift", None, None, *undated))
            table += [(pd.NaT, "ess", policy, None, *undated) for policy in self.policies]
        for start in periods:
            period = _Period(self, start, ALPHA / FAMILIES / max(len(periods) - 1, 1))
            for *subject, reading in period.rows():
                table.append((start, *subject, reading.value, reading.status, reading.note))
        return as_table(table)


def as_table(rows: Sequence[tuple[Any, ...]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)


class _Period:
    def __init__(self, data: Monitored, start: pd.Timestamp, alpha: float) -> None:
        self.data, self.start, self.alpha = data, start, alpha
        self.kept = (data.decisions["period"] <= start).to_numpy()
        rows = data.decisions[self.kept]
        self.current = (rows["period"] == start).to_numpy()
        self.patient, self.stage, self.action, self.previous = (
            rows[name].to_numpy() for name in ("patient", "stage", "action", "previous")
        )
        self.given = np.where(
            self.action[:, None] >= 0, one_hot(self.action, len(data.actions)), np.nan
        )
        self.band = np.searchsorted(STAGE_BANDS, self.stage)
        self.situation = (self.previous + 1) * (len(STAGE_BANDS) + 1) + self.band

    def rows(self) -> Iterator[Row]:
        yield from self._treatments()
        yield from self._transitions()
        yield from self._patients()
        for policy, episodes in self.data.evaluated.items():
            yield from self._policy(policy, episodes)

    def _shift(self, values: Floats, stratum: Ints) -> Shift:
        return shift(values, self.current, stratum, self.patient)

    def _shown(self, among: Bools, hit: Bools) -> float:
        """The share of these current rows, unless it would reveal a small count either way."""
        rows = among & self.current
        sizes = [len(np.unique(self.patient[rows & side])) for side in (hit, ~hit)]
        hidden = any(0 < size < self.data.min_cell_size for size in sizes) or not rows.any()
        return np.nan if hidden else float(hit[rows].mean())

    def _mix(self, found: Shift) -> Reading:
        """The share of decisions that would have to change to undo a shift in each action."""
        if not found.assessed.all():
            return Reading(np.nan, CANNOT_ASSESS, THIN)
        if len(np.unique(self.action[self.action >= 0])) < 2:
            return Reading(np.nan, CANNOT_ASSESS, "only one treatment was ever given")
        distance = float(np.abs(found.difference).sum() / 2)
        if not found.significant(self.alpha).any() or distance < MIN_SHARE:
            return Reading(distance, OK)
        # Naming a treatment that a few patients were given would point to them.
        given = pd.Series(self.patient).groupby(self.action).nunique()
        common = given.reindex(range(len(found.z)), fill_value=0) >= self.data.min_cell_size
        if not common.any():
            return Reading(distance, ALERT)
        worst = int(np.where(common, found.z, -1).argmax())
        way = "more" if found.difference[worst] > 0 else "less"
        return Reading(distance, ALERT, f"{way} {self.data.actions[worst]}")

    def _each(
        self, found: Shift, values: Sequence[float], least: float, alpha: float
    ) -> Iterator[Reading]:
        alerts = found.significant(alpha) & (np.abs(found.difference) >= least)
        for j, value in enumerate(values):
            if not found.assessed[j] or np.isnan(value):
                yield Reading(
                    value, CANNOT_ASSESS, THIN if not found.assessed[j] else "too few to show"
                )
            elif alerts[j]:
                yield Reading(value, ALERT, "higher" if found.difference[j] > 0 else "lower")
            else:
                yield Reading(value, OK)

    def _treatments(self) -> Iterator[Row]:
        yield "treatment_drift", None, None, self._mix(self._shift(self.given, self.situation))
        if self.data.expected is not None:
            surprise = self.given - self.data.expected[self.kept]
            yield "calibration", None, None, self._mix(self._shift(surprise, self.situation))
        recorded = self.action >= 0
        given = pd.Series(self.patient).groupby(np.where(recorded & self.current, self.action, -1))
        shown = showable(given.nunique().drop(-1, errors="ignore"), self.data.min_cell_size)
        for a in np.unique(self.data.decisions["action"].clip(lower=0)):
            share = self._shown(recorded, self.action == a) if shown.get(a, True) else np.nan
            reading = Reading(
                share, *((CANNOT_ASSESS, "too few to show") if np.isnan(share) else (OK,))
            )
            yield "treatment_share", None, self.data.actions[a], reading
        later, switched = recorded & (self.previous >= 0), self.action != self.previous
        if later.any():
            found = self._shift(np.where(later, switched, np.nan)[:, None], self.situation)
            (reading,) = self._each(found, [self._shown(later, switched)], MIN_SHARE, self.alpha)
            yield "switch_rate", None, None, reading

    def _transitions(self) -> Iterator[Row]:
        """What follows each treatment."""
        befores = np.unique(self.previous[self.previous >= 0])
        for before in befores:
            rows = self.previous == before
            found = shift(self.given[rows], self.current[rows], self.band[rows], self.patient[rows])
            if found.assessed.all():
                reading = self._mix(found)
                if not found.significant(self.alpha / len(befores)).any():
                    reading = Reading(reading.value, OK)
                yield "transition_drift", None, f"from {self.data.actions[before]}", reading

    def _patients(self) -> Iterator[Row]:
        names, values = self.data.encoded
        found = self._shift(values[self.kept], self.stage)
        moved = np.where(found.assessed, found.difference, np.nan)
        readings = self._each(found, list(moved), MIN_STANDARD_DEVIATIONS, self.alpha)
        yield from (("covariate_shift", None, *pair) for pair in zip(names, readings, strict=True))
        gaps = self.data.gaps[self.kept]
        rates = [self._shown(self.current, column.to_numpy()) for _, column in gaps.items()]
        readings = self._each(
            self._shift(gaps.to_numpy(float), self.stage), rates, MIN_SHARE, self.alpha
        )
        yield from (("missingness", None, *pair) for pair in zip(gaps, readings, strict=True))

    def _policy(self, policy: str, episodes: Episodes) -> Iterator[Row]:
        start, patient, gain = self.start.to_datetime64(), episodes["patient"], episodes["gain"]
        now, before = episodes["period"] == start, episodes["period"] < start
        ess = support(
            *({"patient": patient[own], "weight": episodes["weight"][own]} for own in (now, before))
        )
        yield "ess", policy, None, ess
        share = ess.value / max(len(np.unique(patient[now])), 1)
        yield "ess_share", policy, None, Reading(share, CANNOT_ASSESS if np.isnan(share) else OK)
        # Late entrants have a weight, but no outcome yet.
        kept = (now | before) & ~np.isnan(gain)
        now, patient, gain = now[kept], patient[kept], gain[kept]
        if now.sum() < MIN_PATIENTS or not ess.value >= 10:
            yield "gain", policy, None, Reading(np.nan, CANNOT_ASSESS, "too little support")
            return
        found = shift(gain[:, None], now, 0 * now, patient)
        alpha = self.alpha / len(self.data.policies)
        (reading,) = self._each(found, [gain[now].mean()], 1e-9, alpha)
        yield "gain", policy, None, reading
