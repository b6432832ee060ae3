"""The one protocol that every target policy follows."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pandas as pd

from practica.models.data.arrays import Floats, Ints


class Policy(Protocol):
    def __call__(self, states: pd.DataFrame) -> Floats:
        """Rows x actions. What a row leaves short of 1 is the probability of usual care.

        A row of zeros therefore means "treat as today", whose importance ratio is exactly 1.
        """
        ...


def usual_care(target: Floats) -> Floats:
    """The probability that each row of a policy leaves to usual care."""
    rest = 1 - target.sum(axis=1, dtype=float)
    return np.where(rest < 1e-5, 0, rest)


def previous_actions(states: pd.DataFrame, actions: Sequence[str]) -> Ints:
    """Each row's previous action as an index, or -1 where the state has none."""
    if "previous_action" not in states:
        return np.full(len(states), -1)
    return np.asarray(pd.Index(actions).get_indexer(states["previous_action"].astype("str")))


def resolved(choice: Ints, previous: Ints, n_actions: int) -> Ints:
    """The choice one beyond the last action stands for continuing the previous one."""
    return np.where(choice == n_actions, previous, choice)


def draw(probabilities: Floats, rng: np.random.Generator) -> Ints:
    """One column index from each row."""
    cumulative = probabilities.cumsum(axis=1)
    cut = rng.random((len(cumulative), 1)) * cumulative[:, -1:]
    return np.asarray((cumulative <= cut).sum(axis=1))


def with_usual_care(target: Floats, behavior: Floats) -> Floats:
    """The action probabilities that result when clinicians fill in what a policy leaves open."""
    return target + usual_care(target)[:, None] * behavior
