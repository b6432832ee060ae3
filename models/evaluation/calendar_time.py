"""The times that the models must know, and the features that give away the date."""

import numpy as np
import pandas as pd

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.columns import Columns
from practica.models.data.encoding import Encoder
from practica.models.data.episodes import Episodes
from practica.models.endpoints.follow_up import FollowUp

CALENDAR = "calendar_year"
TIMES = ELAPSED, DATE, SEASON = "time since the first decision", "calendar time", "day of the year"
ROWS_PER_DATE = 10  # With fewer, any feature would look as if the date set it.
SAME_AS_CALENDAR = 0.9  # A feature so correlated with the date of entry is taken for a date.


def time_columns(episodes: Episodes, follow_up: FollowUp) -> dict[str, Floats]:
    """What the models must know of time, whatever the state holds."""
    clock, columns = episodes.clock, {}
    if follow_up.spans is not None and follow_up.layout.n_stages > 1:
        columns[ELAPSED] = follow_up.spans.start
    if clock is not None and np.isfinite(clock.entry).all() and np.ptp(clock.entry):
        date = (clock.entry - clock.entry.min())[episodes.layout.episode]
        same_clock = np.array_equal(clock.entry, clock.origin)
        columns[DATE] = (date + clock.time if same_clock else date)[follow_up.rows]
        if clock.kind == "dates":
            columns[SEASON] = (columns[DATE] + clock.entry.min()) % 365.25
    return columns


def calendar_columns(
    episodes: Episodes, follow_up: FollowUp, encoder: Encoder, matrix: Columns
) -> Bools:
    """Those to keep from the censoring models, unless no late entrant is left.

    Late entrants are certain to be cut off by the end of the data. A censoring model that knew
    the date would say so, and leave nobody to stand in for them.
    """
    named = np.array([name in (CALENDAR, DATE, SEASON) for name, _ in encoder.columns], bool)
    clock = episodes.clock
    if follow_up.observed.all() and not follow_up.lost.any():
        return np.zeros_like(named)
    if (DATE, None) in encoder.columns:
        date = matrix[:, encoder.columns.index((DATE, None))]
        named |= _set_by_date(matrix, date, follow_up.layout.stage)
    if follow_up.spans is None or clock is None:
        return named
    if follow_up.dated:
        return np.zeros_like(named)
    if clock.kind != "dates" and np.array_equal(clock.entry, clock.origin):
        return named
    entry = pd.Series(clock.entry[follow_up.episodes])
    with np.errstate(invalid="ignore", divide="ignore"):
        strips = matrix.of_rows(follow_up.layout.first).strips()
        alike = np.hstack([pd.DataFrame(strip).corrwith(entry).abs() for strip in strips])
    return np.asarray(named | (alike > SAME_AS_CALENDAR))


def _set_by_date(matrix: Columns, date: Floats, stage: Ints) -> Bools:
    """Columns that give the date away, as the days between monthly visits do."""
    if len(np.unique(date + 1j * stage)) * ROWS_PER_DATE > len(date):
        return np.zeros(matrix.shape[1], bool)

    def variation(*keys: Floats | Ints) -> Floats:
        frames = map(pd.DataFrame, matrix.strips())
        return np.hstack([((f - f.groupby([*keys]).transform("mean")) ** 2).sum() for f in frames])

    on_date, at_stage = variation(stage, date), variation(stage)
    return np.asarray((on_date < (1 - SAME_AS_CALENDAR**2) * at_stage) & (at_stage > 1e-3))
