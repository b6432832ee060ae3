"""Where each episode and stage lies in flat arrays that hold one row per decision."""

from functools import cached_property

import numpy as np
from numba import njit

from practica.models.data.arrays import Bools, Floats, Ints


@njit(cache=True, nogil=True)
def _running(values: Floats, stage: Ints, product: bool) -> Floats:
    for row in range(1, len(stage)):
        if stage[row]:
            values[row] = (
                values[row] * values[row - 1] if product else values[row] + values[row - 1]
            )
    return values


class Layout:
    """Episodes of the given lengths, stored one after another. Stages count from 0 here."""

    def __init__(self, lengths: Ints) -> None:
        self.lengths = np.asarray(lengths, dtype=np.intp)
        self.last = np.cumsum(self.lengths) - 1
        self.first = self.last - self.lengths + 1
        self.episode = np.repeat(np.arange(len(self.lengths)), self.lengths)
        self.stage = np.arange(len(self.episode)) - self.first[self.episode]
        self.n_rows = len(self.episode)
        self.n_episodes = len(self.lengths)
        self.n_stages = int(self.lengths.max(initial=0))

    @cached_property
    def by_stage(self) -> list[Ints]:
        """The rows of each stage."""
        order = np.argsort(self.stage, kind="stable")
        return list(np.split(order, np.cumsum(np.bincount(self.stage))[:-1]))

    @cached_property
    def longest_first(self) -> tuple[Ints, Ints]:
        """The episodes by falling length, and each stage's rows in that order, end to end."""
        episodes = np.argsort(-self.lengths, kind="stable")
        rows = self.rows_of(episodes)
        return episodes, rows[np.argsort(self.stage[rows], kind="stable")]

    @cached_property
    def is_last(self) -> Bools:
        return np.asarray(self.stage == self.lengths[self.episode] - 1)

    def rows_of(self, episodes: Ints) -> Ints:
        """The rows of these episodes, in their order."""
        chosen = Layout(self.lengths[episodes])
        return np.asarray(self.first[episodes][chosen.episode] + chosen.stage)

    def total(self, values: Floats | Bools) -> Floats:
        """The sum over each episode."""
        return np.bincount(self.episode, values, self.n_episodes).astype(float)

    def stage_total(self, values: Floats) -> Floats:
        """The sum over each stage."""
        return np.bincount(self.stage, values, self.n_stages).astype(float)

    def accumulate(self, values: Floats, product: bool = False) -> Floats:
        """The running sum, or product, within each episode."""
        return np.asarray(_running(values.astype(float), self.stage, product))

    def previous(self, values: Floats, fill: float | Floats) -> Floats:
        """Each row's value from the stage before, with `fill` at the first stage."""
        result = np.roll(values, 1, axis=0)
        result[self.first] = fill
        return result
