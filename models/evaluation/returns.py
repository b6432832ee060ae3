"""What counts toward the return: the horizon, discounting, death and censoring."""

from dataclasses import dataclass, replace

import numpy as np

from practica.errors import InputError
from practica.models.arrays import Bools, Floats, Ints
from practica.models.episodes import Episodes
from practica.models.layout import Layout


@dataclass(frozen=True)
class Return:
    """The quantity whose mean is a policy's value.

    `horizon` defaults to every stage, or to the median number of rewarded stages if any episode
    is censored. `per_stage` divides by the horizon. `death_reward` is earned at each stage from
    death to the horizon; it defaults to the worst reward of a living patient, or 0 if that is
    lower.
    """

    horizon: int | None = None
    discount: float = 1.0
    per_stage: bool = False
    death_reward: float | None = None


@dataclass(frozen=True)
class Outcomes:
    """Episodes cut to what evaluation can use, with discounting folded into the rewards.

    `rows` are the decisions kept, as indices into the episodes. Censoring takes two forms, both
    on an episode's last row: the outcome is not `observed` (its `reward` is then 0), or it is and
    the patient is `lost` before the next decision. `continues` marks the rows after which a next
    decision was due, whether or not it was seen.
    """

    layout: Layout
    rows: Ints
    reward: Floats
    observed: Bools
    lost: Bools
    continues: Bools
    horizon: int
    death_reward: float

    def select(self, episodes: Bools) -> "Outcomes":
        keep = episodes[self.layout.episode]
        layout = Layout(self.layout.lengths[episodes])
        return replace(
            self,
            layout=layout,
            rows=self.rows[keep],
            reward=self.reward[keep],
            observed=self.observed[keep],
            lost=self.lost[keep],
            continues=self.continues[keep],
        )


def outcomes_of(episodes: Episodes, definition: Return) -> Outcomes:
    full = episodes.layout
    reward, lengths = episodes.reward.copy(), full.lengths.copy()
    if np.isnan(reward).all():
        raise InputError("No decision has a reward, so no policy can be evaluated.")
    final = reward[full.last]
    # A single outcome at the end, such as survival: the stages before it earn nothing.
    terminal = not np.nan_to_num(reward[~full.is_last]).any() and not np.isnan(final).all()
    if terminal:
        reward[~full.is_last] = 0
    ended = ~episodes.died & ~episodes.censored
    if np.isnan(final[ended]).all():
        # Rewards come from the following visit, so a natural last visit only closes the one before.
        reward[full.last[ended]] = 0
        lengths[ended & (lengths > 1)] -= 1

    fatal = full.last[episodes.died]
    unrewarded = fatal[np.isnan(reward[fatal])]
    # A fatal stage with no outcome of its own is the first stage spent dead.
    worst = np.nanmin(final) if terminal else np.nanmin(np.delete(reward, fatal), initial=0)
    reward[unrewarded] = death_reward = _death_reward(definition.death_reward, float(worst))

    unseen = np.isnan(reward)
    rewarded = np.minimum(full.total(full.accumulate(unseen.astype(float)) == 0), lengths)
    horizon = definition.horizon or int(lengths.max())
    if not (definition.horizon or terminal) and (episodes.censored | (rewarded < lengths)).any():
        horizon = max(int(np.median(rewarded)), 1)

    layout = Layout(np.minimum(np.minimum(lengths, rewarded + 1), horizon).astype(int))
    rows = full.first[layout.episode] + layout.stage
    value = reward[rows] * definition.discount**layout.stage
    cut = layout.lengths < lengths
    if terminal:
        # The policy acts up to the horizon and usual care after it; the outcome still counts.
        late = np.where(episodes.censored, np.nan, reward[full.last])
        value[layout.last[cut]] += (late * definition.discount ** (lengths - 1))[cut]
    else:
        remaining = np.append(np.cumsum(definition.discount ** np.arange(horizon)[::-1])[::-1], 0)
        dead = episodes.died & ~cut
        value[layout.last[dead]] += death_reward * remaining[layout.lengths[dead]]
    observed = ~np.isnan(value)
    due = episodes.censored & (layout.lengths < horizon)
    lost = layout.is_last & observed & due[layout.episode]
    return Outcomes(
        layout=layout,
        rows=rows,
        reward=np.nan_to_num(value) / (horizon if definition.per_stage else 1),
        observed=observed,
        lost=lost,
        continues=~layout.is_last | lost,
        horizon=horizon,
        death_reward=death_reward,
    )


def _death_reward(declared: float | None, worst: float) -> float:
    if declared is not None and declared > worst:
        raise InputError(
            f"death_reward is {declared:g}, but a living patient can earn {worst:g}, so dying "
            f"would pay. Set it to {worst:g} or less."
        )
    return worst if declared is None else declared
