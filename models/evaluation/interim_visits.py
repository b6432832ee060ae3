"""Measurements after a decision. They enter no state, but a bad one may be why a patient leaves."""

from dataclasses import dataclass

import numpy as np

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.blocks import by_blocks
from practica.models.data.columns import Columns
from practica.models.data.encoding import standardised
from practica.models.data.layout import Layout
from practica.models.endpoints.follow_up import CENSORED, DEATH, FollowUp
from practica.models.evaluation.stage_regression import MIN_ROWS_TO_TUNE
from practica.models.learners.smooth.adaptive_ridge import Moments


@dataclass(frozen=True)
class Swings:
    """Per row, how its interim measurements strayed from their expected course.

    Each visit has two terms: its swing, and that times its time. `sums` and `squares` add them up
    for a regression. `leads` weighs them by the censoring weight that was handed over.
    """

    sums: Floats
    squares: Floats
    leads: Floats

    def drift(self, rows: Ints, weight: Floats, surprise: Floats) -> Floats:
        """Rows x policies: the leads, times how much of a swing shows in the rows' `surprise`."""
        gram = np.tensordot(weight, self.squares[rows], 1)
        if (weight * self.sums[rows].any(axis=1) > 0).sum() < MIN_ROWS_TO_TUNE:
            return np.zeros(surprise.shape)
        slopes = np.linalg.lstsq(gram, (weight * self.sums[rows].T) @ surprise, rcond=1e-6)[0]
        return np.asarray(self.leads[rows] @ slopes)


@dataclass(frozen=True)
class InterimVisits:
    """Each lies after its `row`'s decision, up to that row's stop. At some the patient `left`."""

    follow_up: FollowUp
    row: Ints
    time: Floats
    left: Bools

    @classmethod
    def of(cls, follow_up: FollowUp) -> "InterimVisits":
        spans, series = follow_up.spans, follow_up.series
        if spans is None or series is None:
            return cls(follow_up, np.zeros(0, int), np.zeros(0), np.zeros(0, bool))
        episode = follow_up.episodes[follow_up.layout.episode]
        row = np.searchsorted(episode + 1j * spans.start, series.key) - 1
        time, at_stop = series.time, series.time == spans.stop[row]
        inside = (row >= 0) & (episode[row] == series.episode) & (time <= spans.stop[row])
        inside &= (time < spans.reach) & ~(at_stop & (spans.exit[row] == DEATH))
        left = at_stop & (spans.exit[row] == CENSORED)
        return cls(follow_up, row[inside], time[inside], left[inside])

    def latest(self, rows: Ints, time: Floats | float) -> list[Floats]:
        """Columns for a model: the last value measured by then, if the outcome is a measurement."""
        follow_up = self.follow_up
        if follow_up.series is None:
            return []
        episode = follow_up.episodes[follow_up.layout.episode[rows]]
        return [follow_up.series.at(episode, time, ahead=0)]

    def carried(self, rows: Ints, time: Floats | float, amount: Floats) -> Floats:
        """Per visit, the amounts that fell while it was the latest of its row."""
        visit = np.searchsorted(self.row + 1j * self.time, rows + 1j * time, side="right") - 1
        own = np.append(self.row, -1)[visit] == rows
        return np.bincount(visit[own], amount[own], len(self.row)).astype(float)

    def handed_over(self, stayed: Floats) -> Floats:
        """Per visit, how far its censoring ratio lowers the row's weight."""
        by_row = Layout(np.unique(self.row, return_counts=True)[1])
        return by_row.previous(by_row.accumulate(stayed, product=True), 1) * (1 - stayed)

    def swings(self, handed_over: Floats, history: Columns) -> Swings | None:
        """`history` is per row: the state and action, which is all that Q knows."""
        spans, n_rows = self.follow_up.spans, self.follow_up.layout.n_rows
        if spans is None or not handed_over.any():
            return None
        start, when = spans.start[self.row], self.time / spans.at
        (value,), (before,) = self.latest(self.row, self.time), self.latest(self.row, start)
        # What the state does not hold of the reading at the decision is part of the swing.
        before = _explained(before, history, self.row)
        unknown, since = np.isnan(before), when - start / spans.at
        known = np.column_stack([np.ones(len(value)), unknown, np.nan_to_num(before)])
        course = np.hstack([known, known * since[:, None], np.column_stack([when, since**2])])
        swing = value - course @ np.linalg.lstsq(course, value)[0]
        terms = np.column_stack([swing, swing * when])
        found = Swings(np.zeros((n_rows, 2)), np.zeros((n_rows, 2, 2)), np.zeros((n_rows, 2)))
        np.add.at(found.sums, self.row, terms)
        np.add.at(found.squares, self.row, terms[:, None] * terms[:, :, None])
        np.add.at(found.leads, self.row, handed_over[:, None] * terms)
        return found


def _explained(values: Floats, matrix: Columns, rows: Ints) -> Floats:
    """The least-squares fit of `values`, which repeat with their `rows`. NaN stays NaN."""
    known, fitted = ~np.isnan(values), values.copy()
    if known.any():
        own, first, index = np.unique(rows[known], return_index=True, return_inverse=True)
        design = Columns.beside(np.ones(len(own)), standardised(matrix.of_rows(own)))
        goal = values[known][first, None]
        moments = Moments.by_blocks(
            lambda block: Moments.of(design[block].astype(float), goal[block]), len(own)
        )
        slopes = np.linalg.lstsq(moments.gram, moments.cross[:, 0], rcond=1e-9)[0]
        fitted[known] = by_blocks(lambda block: design[block] @ slopes, len(own))[index]
    return fitted
