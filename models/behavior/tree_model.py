"""What the behavior models made of readable trees share: leaves, reasons and SQL."""

from abc import abstractmethod

import pandas as pd
from numpy.typing import ArrayLike

from practica.models.arrays import Ints
from practica.models.behavior.model import BehaviorModel
from practica.models.conditions import Names, sql_name


class TreeModel(BehaviorModel):
    explanation = "rules"

    def __init__(self, min_leaf: int = 5, random_state: int = 0) -> None:
        self.min_leaf = min_leaf
        self.random_state = random_state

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
    def _leaves(self, states: pd.DataFrame) -> Ints: ...
