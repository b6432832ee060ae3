"""Censoring on the clock: a Kaplan-Meier hazard, scaled for each patient by a fitted model."""

from dataclasses import dataclass

import numpy as np

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.columns import Columns
from practica.models.data.layout import Layout
from practica.models.endpoints.follow_up import CENSORED, ENDINGS, NEXT_DECISION, FollowUp, Spans
from practica.models.evaluation.interim_visits import InterimVisits
from practica.models.evaluation.propensity import cross_fitted_probabilities

# A patient's relative hazard may change at these quantiles of the censoring times, and of the time
# from a decision to censoring. More would multiply the rows to fit.
CLOCK_QUANTILES = np.arange(1, 6) / 6
LAG_QUANTILES = (0.05, 0.5, 0.95)
# Time at risk weighs this many times the events, which makes log loss nearly a Poisson likelihood.
CONTROLS_PER_EVENT = 10.0
MIN_EVENTS = 20  # Fewer cannot show how a hazard differs between patients.
MAX_HIDDEN_DEATHS = 0.9  # Those who left must keep some weight, or their values would be lost.


class Baseline:
    """Minus the log of the Kaplan-Meier curve. A row is at risk after `start`, up to `stop`."""

    def __init__(self, start: Floats, stop: Floats, happened: Bools, weight: Floats) -> None:
        self.times, index = np.unique(stop[happened], return_inverse=True)

        def before(times: Floats) -> Floats:
            place = np.searchsorted(self.times, times, side="right")
            return np.cumsum(np.bincount(place, weight, len(self.times) + 1), dtype=float)[:-1]

        at_risk = before(start) - before(np.maximum(stop, start))
        share = np.bincount(index, weight[happened], len(self.times)) / at_risk.clip(1e-300)
        self.steps = -np.log1p(-share.clip(max=1 - 1e-6))
        self.totals = np.r_[0, np.cumsum(self.steps)]

    def __call__(self, time: Floats | float) -> Floats:
        return np.asarray(self.totals[np.searchsorted(self.times, time, side="right")])

    def exposure(self, start: Floats, stop: Floats, happened: Bools) -> Floats:
        """The hazard that each row ran. An event comes partway through the step at its time."""
        exposure = self(np.maximum(stop, start)) - self(start)
        step = self.steps[np.searchsorted(self.times, stop[happened])]
        exposure[happened] += 1 - step - step / np.expm1(step)
        return exposure.clip(0)

    def halfway(self, start: Floats, stop: Floats) -> Floats:
        """The time by which half of the hazard between these has passed."""
        place = np.searchsorted(self.totals[1:], (self(start) + self(stop)) / 2)
        return np.asarray(self.times[place.clip(max=len(self.times) - 1)].clip(start, stop))


@dataclass(frozen=True)
class Histories:
    """Per row, what a hazard may depend on, and the patient, fold, sampling weight and focus."""

    matrix: Columns
    patient: Ints
    fold: Ints
    weight: Floats
    wanted: Floats

    def relative_hazard(
        self, rows: Ints, extra: Floats, exposure: Floats, happened: Bools
    ) -> Floats:
        """For each entry of `rows`, cross-fitted. `extra` holds further columns."""
        alike = ((strip == strip[0]).all() for strip in self.matrix.strips())
        if happened.sum() < MIN_EVENTS or all(alike):
            return np.ones(len(rows))
        both = np.r_[np.arange(len(rows)), np.flatnonzero(happened)]
        own, label = rows[both], (np.arange(len(both)) >= len(rows)).astype(int)
        weight = self.weight[own] * np.where(label, 1, CONTROLS_PER_EVENT * exposure[both])
        matrix = Columns.beside(self.matrix.of_rows(own), extra[both].astype(np.float32))
        patient, fold = self.patient[own], self.fold[own]
        shares = cross_fitted_probabilities(
            matrix, label, 2, patient, fold, weight > 0, weight, wanted=self.wanted[own]
        )[: len(rows)]
        odds = shares[:, 1] / shares[:, 0]
        return np.asarray(
            odds * (self.weight[rows] @ happened) / (self.weight[rows] @ (odds * exposure))
        )


def clock_censoring(
    spans: Spans, censored: Bools, histories: Histories, visits: InterimVisits
) -> tuple[Floats, Floats, Floats]:
    """Each row's inverse probability of staying uncensored, and its leads (rows x `ENDINGS`).

    The weights alone are right only if the censoring model is. A lead is how much likelier an
    ending had become at the times when the patient was censored or stood in for others. Adding it
    at that ending's worth makes errors in the censoring model cancel to first order. The third
    result is the weight handed over after each of the `visits`, which serves the same end.
    """
    leads = np.zeros((len(censored), len(ENDINGS)))
    if not censored.any():
        return np.ones(len(censored)), leads, np.zeros(len(visits.row))
    # At a tie, an ending comes before censoring, and censoring before the next decision.
    exposed = np.isin(spans.exit, (NEXT_DECISION, CENSORED))
    stop = np.where(exposed, spans.stop, np.nextafter(spans.stop, -np.inf))
    stop = np.maximum(np.minimum(stop, np.nextafter(spans.reach, -np.inf)), spans.start)
    baseline = Baseline(spans.start, stop, censored, histories.weight)

    pieces, begin, planned = _pieces(spans, stop, censored, visits)
    row = pieces.episode
    end, happened = (
        np.where(pieces.is_last, stop[row], np.roll(begin, -1)),
        pieces.is_last & censored[row],
    )
    when = np.column_stack([begin, begin - spans.start[row], *visits.latest(row, begin)])
    relative = histories.relative_hazard(
        row, when, baseline.exposure(begin, end, happened), happened
    )
    after = np.exp(pieces.accumulate(relative * (baseline(end) - baseline(begin))).clip(max=50))
    after[happened] = 0
    handed_over = pieces.previous(after, 1) - after

    chances = _EndingChances(spans, histories)
    change = chances(row, baseline.halfway(begin, planned)) - chances(row, chances.start[row])
    np.add.at(leads, row, handed_over[:, None] * change)
    return after[pieces.last], leads, visits.carried(row, begin, handed_over)


def window_censoring(
    follow_up: FollowUp, followed: Floats, histories: Histories, visits: InterimVisits
) -> Floats:
    """A further weight per row, where patients leave within the window of a value or an average.

    They keep their value, but their deaths go unseen. So each later death stands in for those too,
    and the weight that it gains is taken from those who left.
    """
    spans, layout, left = follow_up.spans, follow_up.layout, follow_up.left_in_window
    ratio = np.ones(layout.n_rows)
    if spans is None or left is None or not left.any():
        return ratio
    opens = np.nextafter(spans.reach, -np.inf)
    last = layout.last[spans.stop[layout.last] > opens]
    start, fatal = np.full(len(last), opens), follow_up.fatal[last]
    stop = np.where(left[last], spans.stop[last], np.nextafter(spans.stop[last], -np.inf))
    if not (stop[fatal] >= stop[left[last]].min()).any():
        return ratio
    before = (layout.first + layout.total(spans.start <= opens).astype(int) - 1)[layout.episode]
    rows, baseline = before[last], Baseline(start, stop, left[last], histories.weight[last])
    relative = histories.relative_hazard(
        rows,
        np.column_stack(visits.latest(rows, opens)),
        baseline.exposure(start, stop, left[last]),
        left[last],
    )
    ratio[last[fatal]] = np.exp((relative * baseline(stop))[fatal].clip(max=50))
    weight = followed * histories.weight
    ratio[left] -= np.minimum(weight @ (ratio - 1) / weight[left].sum(), MAX_HIDDEN_DEATHS)
    return ratio


def _pieces(
    spans: Spans, stop: Floats, censored: Bools, visits: InterimVisits
) -> tuple[Layout, Floats, Floats]:
    """Each row's time at risk in pieces: their layout, when they begin, and when they would end."""
    start, rows = spans.start, np.arange(len(stop))
    on_clock = np.quantile(stop[censored], CLOCK_QUANTILES, method="lower")
    lags = np.quantile((stop - start)[censored], LAG_QUANTILES, method="lower")
    cuts = np.hstack([np.tile(on_clock, (len(stop), 1)), (start[:, None] + lags).round(8)])
    cuts = np.sort(np.column_stack([start, cuts, np.full(len(stop), spans.reach)]), axis=1)
    begin, planned = cuts[:, :-1], cuts[:, 1:]
    kept = (begin >= start[:, None]) & (begin < planned) & (begin < stop[:, None])
    # A row with no time at risk keeps one empty piece.
    empty = rows[~kept.any(axis=1)]
    begin, planned = begin.copy(), planned.copy()
    kept[empty, 0], begin[empty, 0], planned[empty, 0] = True, start[empty], start[empty]
    # A visit begins a new piece too. Complex numbers sort by row and then by time.
    regular = np.nonzero(kept)[0] + 1j * begin[kept]
    within = visits.time < stop[visits.row]
    every = np.union1d(regular, (visits.row + 1j * visits.time)[within])
    planned = planned[kept][np.searchsorted(regular, every, side="right") - 1]
    return Layout(np.bincount(every.real.astype(int))), every.imag, planned


class _EndingChances:
    """The chance of each ending between a time and `at`, if a row's hazards stayed as they are."""

    def __init__(self, spans: Spans, histories: Histories) -> None:
        self.at, rows = spans.at, np.arange(len(spans.start))
        # An ending may fall on the first decision's own time.
        self.start = np.where(
            spans.stop == spans.start, np.nextafter(spans.start, -np.inf), spans.start
        )
        self.hazards = []
        for ending in ENDINGS:
            happened = spans.exit == ending
            baseline = Baseline(self.start, spans.stop, happened, histories.weight)
            exposure = baseline.exposure(self.start, spans.stop, happened)
            relative = histories.relative_hazard(rows, np.empty((len(rows), 0)), exposure, happened)
            self.hazards.append((baseline, relative))

    def __call__(self, rows: Ints, time: Floats) -> Floats:
        each = np.column_stack([r[rows] * (base(self.at) - base(time)) for base, r in self.hazards])
        total = each.sum(axis=1, keepdims=True)
        return np.asarray(-np.expm1(-total) * each / total.clip(1e-300))
