"""The baselines: a treatment at random, and always the same one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
import pandas as pd

from practica.errors import InputError, suggest
from practica.models.data.arrays import Bools, Floats
from practica.models.data.conditions import Names
from practica.models.data.encoding import one_hot
from practica.setting import Setting

if TYPE_CHECKING:  # Every policy has `Limits`, which import this, and advice needs no fitting.
    from practica.models.data.episodes import Episodes
    from practica.models.policies.experience import Experience


@dataclass(frozen=True)
class Uniform:
    """Equal probability for each action on offer.

    `offered` is stages x actions. Its last row also serves every later stage.
    """

    offered: Bools

    @classmethod
    def among_given(cls, episodes: "Episodes", by_stage: bool) -> "Uniform":
        """Over the actions that were ever given or, with `by_stage`, given at that stage."""
        stage = episodes.layout.stage if by_stage else np.zeros(len(episodes.action), int)
        given = pd.crosstab(stage, episodes.action)
        return cls(given.reindex(columns=range(len(episodes.actions)), fill_value=0).to_numpy() > 0)

    def __call__(self, states: pd.DataFrame) -> Floats:
        offered = self.offered[np.minimum(states["stage"].to_numpy(), len(self.offered)) - 1]
        return np.asarray(offered / np.maximum(offered.sum(axis=1, keepdims=True), 1))


@dataclass(frozen=True)
class Constant:
    """The action with this index, or usual care for -1."""

    action: int
    n_actions: int

    def __call__(self, states: pd.DataFrame) -> Floats:
        return one_hot(np.full(len(states), self.action), self.n_actions)


@dataclass(frozen=True)
class AtRandom:
    """Every treatment equally often. In a `wide` trial, every treatment of that stage."""

    by_stage: bool = False
    needs_reward: ClassVar[bool] = False
    learns: ClassVar[bool] = False

    def fit(self, data: "Experience") -> Uniform:
        return Uniform.among_given(data.episodes, self.by_stage)

    def text(self, names: Names | None = None) -> str:
        return "Choose among the treatments in use at random."


@dataclass(frozen=True)
class Always:
    """Always the same treatment."""

    action: Annotated[str, Setting()]
    needs_reward: ClassVar[bool] = False
    learns: ClassVar[bool] = False

    def fit(self, data: "Experience") -> Constant:
        actions = data.episodes.actions
        if self.action not in actions:
            raise InputError(
                f"A policy always gives '{self.action}', which nobody in the cohort was given. "
                + suggest(self.action, actions)
            )
        return Constant(actions.index(self.action), len(actions))

    def text(self, names: Names | None = None) -> str:
        return f"Always give {self.action}."
