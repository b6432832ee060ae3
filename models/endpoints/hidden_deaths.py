"""Outcomes that are not on the clock: a patient who left without one may have died unseen."""

from dataclasses import replace

import numpy as np

from practica.models.data.arrays import Bools, Floats
from practica.models.data.episodes import CENSORED_ENDS, Episodes
from practica.models.endpoints.follow_up import FollowUp
from practica.models.endpoints.stops import unsettled

# Untimed drop-outs are taken to leave halfway, as in a life table. That is off by at most half of
# these many standard errors: of a difference in deaths between actions, and of the death rate.
HALFWAY, MAX_DIFFERENCE_SHIFT, MAX_RATE_SHIFT = 0.5, 1.0, 4.0


def with_hidden_deaths(episodes: Episodes, follow_up: FollowUp, alive: bool | None) -> FollowUp:
    """Marks as `cut` the blanks that hide a death. `alive` says that no drop-out does."""
    hidden, untimed = _hidden_shares(episodes, follow_up, alive)
    if alive is None:
        hidden[untimed] *= HALFWAY
    # Of patients who each hide a third of the stage's deaths, every third is cut, and so on.
    last, cut = follow_up.layout.last, np.zeros(follow_up.layout.n_rows, bool)
    order = np.lexsort((episodes.action[follow_up.rows[last]], follow_up.layout.lengths))
    cut[last[order]] = np.diff(np.floor(np.cumsum(hidden[order]) + 0.5), prepend=0) > 0
    return replace(
        follow_up, cut=cut, missing=follow_up.missing & ~cut, could_miss=follow_up.could_miss & ~cut
    )


def check_hidden_deaths(episodes: Episodes, follow_up: FollowUp) -> None:
    """Stops if it matters whether drop-outs with no time were alive."""
    hidden, untimed = _hidden_shares(episodes, follow_up, None)
    if not untimed.any():
        return
    action, unsure = episodes.action[follow_up.rows], np.zeros(follow_up.layout.n_rows)
    unsure[follow_up.layout.last] = hidden * untimed

    def shift_and_variance(rows: Bools) -> Floats:
        n, deaths = max(int(rows.sum()), 1), int(follow_up.fatal[rows].sum())
        shift = deaths / max(n - float(unsure[rows].sum()), 1) - deaths / n
        return np.array([shift, deaths * (n - deaths) / n**3])

    shift, variance = shift_and_variance(np.ones(len(action), bool))
    matters = abs(shift) > MAX_RATE_SHIFT * np.sqrt(variance)
    for given in np.unique(action[action >= 0]):
        own, rest = shift_and_variance(action == given), shift_and_variance(action != given)
        differs = abs(own[0] - rest[0]) > MAX_DIFFERENCE_SHIFT * np.sqrt(own[1] + rest[1])
        matters |= differs and (action != given).any()
    if matters:
        raise unsettled(
            f"{untimed.sum():,} episodes are censored without their last outcome, and others end "
            "in death. The answer depends on whether those who left could have died unrecorded.",
            "endpoint:\n  dropouts_alive: false  # or true, if their deaths would be recorded\n"
            "# or say when each patient died or was last known to be alive:\n"
            "source:\n  end_time: COLUMN",
            "pass dropouts_alive=False or True, or give the frame a column end_time",
        )


def _hidden_shares(
    episodes: Episodes, follow_up: FollowUp, alive: bool | None
) -> tuple[Floats, Bools]:
    """Per episode, the share of its last stage's risk of death that went unseen; and whether it
    is a drop-out for whom no time says so.
    """
    layout, full, clock = follow_up.layout, episodes.layout, episodes.clock
    blank, whole = ~follow_up.observed[layout.last], layout.lengths == full.lengths
    left = blank & whole & np.isin(episodes.end_reason, CENSORED_ENDS) & follow_up.fatal.any()
    dropped = left & (episodes.end_reason != "end_of_data")
    hidden = 1.0 * (left & ~dropped if alive else left)

    # A blank that later rows follow is a survivor's. At the final stage no row can follow, so its
    # blanks are taken to be gaps as often as the earlier ones were.
    final = full.lengths == full.n_stages
    if gaps := (blank & ~whole).sum():
        hidden[dropped & final] *= (dropped & ~final).sum() / ((dropped & ~final).sum() + gaps)

    died, timed = follow_up.fatal[layout.last], np.zeros(layout.n_episodes, bool)
    if left.any() and clock is not None and not np.isnan(clock.end[died]).any():
        lag = clock.end - clock.time[full.last]
        timed = left & ~np.isnan(lag)
        hidden[timed] *= _share_of_deaths_after(lag[timed], lag[died], layout.n_rows)
    return hidden, (hidden > 0) & dropped & ~timed


def _share_of_deaths_after(left: Floats, died: Floats, stages: int) -> Floats:
    """By Kaplan and Meier, on the time since the decision. At a tie, death comes first."""
    times, deaths = np.unique(died, return_counts=True)
    at_risk = stages - (deaths.cumsum() - deaths) - np.searchsorted(np.sort(left), times)
    survival = np.r_[1, np.cumprod(1 - deaths / at_risk)]
    so_far = survival[np.searchsorted(times, left, side="right")]
    return np.asarray((1 - survival[-1] / so_far) / (1 - survival[-1]))
