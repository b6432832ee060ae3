"""What the behavior models made of readable trees share: leaves, reasons and SQL."""

from abc import abstractmethod
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from practica.models.behavior.model import BehaviorModel
from practica.models.data.arrays import Ints
from practica.models.data.conditions import Names, sql_name
from practica.models.data.frames import as_states
from practica.setting import Setting

MinLeaf = Annotated[int, Setting("The fewest decisions in a leaf.", ge=1)]


class TreeModel(BehaviorModel):
    """No rule names what fewer than `min_patients` have; by default, as many as `min_leaf`."""

    explanation = "rules"
    min_patients: int | None = None

    def __init__(
        self, min_leaf: MinLeaf = 5, random_state: int = 0, min_patients: int | None = None
    ) -> None:
        self.min_leaf = min_leaf
        self.random_state = random_state
        self.min_patients = min_patients

    def fit_among(self, states: pd.DataFrame, rows: Ints, labels: Any, patient: Ints) -> Self:
        """Without a copy of the rows."""
        self.classes_, action = np.unique(labels, return_inverse=True)
        self._grow(as_states(self, states, fitting=True), rows, action, pd.factorize(patient)[0])
        return self

    def _fit(self, states: pd.DataFrame, action: Ints, patient: Ints) -> None:
        self._grow(states, np.arange(len(states)), action, patient)

    def apply(self, X: ArrayLike) -> Ints:
        """A number for each row's leaf, or for its combination of leaves."""
        return self._leaves(self._states(X))

    def sql(self, table: str = "history_features") -> str:
        """A DuckDB query: the table's rows, with a column `p_ACTION` for each probability."""
        columns = "".join(
            f",\n  practica_shares[{k}] as {sql_name(f'p_{label}')}"
            for k, label in enumerate(self.classes_, 1)
        )
        return (
            f"select\n  * exclude (practica_shares){columns}\nfrom (\n"
            f"  select *, {self.shares_sql(self.classes_)} as practica_shares\n"
            f"  from {sql_name(table)}\n)"
        )

    @abstractmethod
    def reasons(self, X: ArrayLike, names: Names | None = None) -> pd.Series:
        """The conditions that lead to each row's prediction, in words."""

    @abstractmethod
    def shares_sql(self, classes: ArrayLike) -> str:
        """An expression for the list of these classes' probabilities."""

    @abstractmethod
    def _grow(self, states: pd.DataFrame, rows: Ints, action: Ints, patient: Ints) -> None: ...

    @abstractmethod
    def _leaves(self, states: pd.DataFrame) -> Ints: ...
