"""Q-learning by regression, taking the best action without any limit on the rule's form."""

from typing import Self

import pandas as pd

from practica.models.arrays import Floats
from practica.models.episodes import Episodes
from practica.models.policies.backward import Backward
from practica.models.policies.experience import Experience
from practica.models.policies.greedy import Greedy, greedy
from practica.models.q_functions.catalogue import q_function
from practica.models.q_functions.q_function import QFunction


class QRegression(Greedy):
    """`q_model` is `splines`, `kernel`, `forest`, `lasso`, a regressor or a `QFunction`."""

    def __init__(self, q_model: str | QFunction = "splines") -> None:
        self.q_model = q_model

    def fit(self, data: Experience | Episodes) -> Self:
        data = Experience.of(data)
        backward, stages = Backward(data, q_function(self.q_model)), data.outcomes.layout.by_stage
        backward.run(lambda stage, q: greedy(q, data.allowed[stages[stage]]))
        self.q_ = backward.frozen()
        return self

    def preferences(self, states: pd.DataFrame) -> Floats:
        return self.q_(states)
