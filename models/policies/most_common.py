"""Keep to the treatments that clinicians choose most often."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from practica.models.arrays import Floats
from practica.models.behavior.model import BehaviorModel


def top_k(probabilities: Floats, k: int) -> Floats:
    """The k largest entries of each row, rescaled to sum to 1. Ties go to the earlier action."""
    rank = np.argsort(np.argsort(-probabilities, axis=1, kind="stable"), axis=1)
    kept = np.where(rank < k, probabilities, 0)
    return np.asarray(kept / kept.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class MostCommon:
    """The behavior model restricted to its k likeliest actions (Matsson's equation 5.11)."""

    model: BehaviorModel
    actions: Sequence[str]
    k: int = 1

    def __call__(self, states: pd.DataFrame) -> Floats:
        return top_k(self.model.probabilities(states, self.actions), self.k)
