"""The baselines: a treatment at random, and always the same one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from practica.models.arrays import Bools, Floats
from practica.models.encoding import one_hot


@dataclass(frozen=True)
class Uniform:
    """Equal probability for each action on offer.

    `offered` is stages x actions. Its last row also serves every later stage.
    """

    offered: Bools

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
