"""Where treatment changes with the calendar, nobody can stand in for the last to enter."""

from dataclasses import replace

import numpy as np
import pandas as pd

from practica.durations import YEAR
from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.clock import Clock
from practica.models.data.episodes import Episodes
from practica.models.endpoints.follow_up import CENSORED, REACHED, FollowUp
from practica.models.endpoints.visit_gaps import centred

MIN_Z = 4.0  # Chance rarely gives any of some dozens of actions so strong a trend.
PERIODS = 8  # Shorter ones would hold too few patients to show a surge.
MIN_SHARE = 0.01  # Fewer cannot move an estimate, and may be drop-outs who happened to come last.
# A date is a straggler if it lies further beyond the second of these than the first lies before it.
STRAGGLER_QUANTILES = (0.97, 0.99)


def without_late_entrants(episodes: Episodes, follow_up: FollowUp) -> FollowUp:
    if episodes.clock is None or not _changes_with(episodes.clock, episodes, follow_up):
        return follow_up
    late = _late(episodes, follow_up)
    if late.mean() < MIN_SHARE or late.all():
        return replace(follow_up, dated=True)
    return replace(follow_up.select(~late), late_entrants=int(late.sum()), dated=True)


def _changes_with(clock: Clock, episodes: Episodes, follow_up: FollowUp) -> bool:
    """Whether some action's use follows the calendar, comparing within stages."""
    if np.isnan(clock.entry).any() or not np.ptp(clock.entry):
        return False
    recorded = episodes.action[follow_up.rows] >= 0
    rows, stage = follow_up.rows[recorded], follow_up.layout.stage[recorded]
    action, patient = episodes.action[rows], episodes.row_patient[rows]
    shapes = [centred(shape, stage) for shape in _calendar_shapes(clock, episodes, rows)]
    for given in np.unique(action):
        use = centred((action == given) * 1.0, stage)
        for when in shapes:
            terms = np.bincount(patient, when * use)
            # A rare action may miss a period by chance, which its own terms would not show.
            error = np.maximum(np.linalg.norm(terms), np.linalg.norm(when) * use.std())
            if abs(terms.sum()) > MIN_Z * error:
                return True
    return False


def _calendar_shapes(clock: Clock, episodes: Episodes, rows: Ints) -> list[Floats]:
    """A trend in the time of entry, a surge in one period, and the season."""
    entry, same_clock = clock.entry[episodes.layout.episode[rows]], clock.entry == clock.origin
    date = entry + clock.time[rows] if same_clock.all() else entry
    # By rank, so that one mistyped year cannot drown the trend.
    trend, place = (pd.Series(times).rank(pct=True).to_numpy() for times in (entry, date))
    shapes = [trend, *((np.ceil(place * PERIODS) == k + 1) * 1.0 for k in range(PERIODS))]
    if clock.kind == "dates":
        shapes += [wave(2 * np.pi * date / YEAR) for wave in (np.sin, np.cos)]
    return shapes


def _late(episodes: Episodes, follow_up: FollowUp) -> Bools:
    """Those who entered too late to be followed to the end, whatever became of them."""
    clock, layout, spans = episodes.clock, follow_up.layout, follow_up.spans
    assert clock is not None
    if spans is None:
        censored = (~follow_up.observed | follow_up.lost)[layout.last]
        followed = ~censored & (layout.lengths >= follow_up.horizon) & ~episodes.died
        if follow_up.outlasts_horizon:
            followed = ~censored
    else:
        censored, followed = (spans.exit[layout.last] == how for how in (CENSORED, REACHED))
    cutoff = _latest(clock.entry[followed])
    if spans is not None and np.array_equal(clock.entry, clock.origin):
        ends = clock.origin + np.fmax(clock.end, clock.time[episodes.layout.last])
        needed = spans.at if follow_up.could_miss.any() else spans.reach
        cutoff = _latest(ends[censored | followed]) - needed
    late = clock.entry > cutoff
    return np.asarray(late & censored[late].any())


def _latest(dates: Floats) -> float:
    """The last of the dates, but for stragglers far beyond the rest, which are typing errors."""
    if not len(dates):
        return -np.inf
    near, nearer = np.quantile(dates, STRAGGLER_QUANTILES, method="lower")
    return float(dates[dates <= 2 * nearer - near].max())
