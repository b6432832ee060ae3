"""Where a contraindication cannot be trusted to have recognised a new patient."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
from duckdb import DuckDBPyConnection

from practica.features.named_values import is_code
from practica.transforms.compared_values import comparisons
from practica.transforms.database import identifier
from practica.transforms.study_sql import StudySql


@dataclass(frozen=True)
class KnownValues:
    """For each column of categories or codes that a contraindication reads, its sure values."""

    values: dict[str, set[str | float]]

    @classmethod
    def in_training(
        cls, db: DuckDBPyConnection, contraindications: Mapping[str, str]
    ) -> KnownValues:
        features = db.table("history_features")
        values: dict[str, set[str | float]] = {}
        for action, text in contraindications.items():
            sql = StudySql(text, f"contraindication '{action}'")
            compared = list(comparisons(sql.bound(features.columns)))
            for column in sql.reads(features.columns):
                distinct = features.select(identifier(column)).distinct().fetchall()
                seen = {value for (value,) in distinct if value is not None}
                own = [one for one in compared if one.column == column]
                if any(isinstance(value, str) for value in seen):
                    # A study that says 'yes' cannot have meant to let 'Yes' pass.
                    named = {one.value for one in own if one.is_equality}
                    alike = {value.strip().casefold() for value in named}
                    seen = {v for v in seen if v in named or v.strip().casefold() not in alike}
                elif not is_code(column, seen) or not (own or seen <= {0, 1}):
                    continue
                values[column] = seen & values.get(column, seen)
        return cls(values)

    def doubts(self, states: pd.DataFrame) -> pd.Series:
        """For each row, why usual care is the only safe advice, or an empty text."""
        doubts = pd.Series("", states.index, dtype="str")
        for column, seen in self.values.items():
            unseen = states[column].notna() & ~states[column].isin(list(seen))
            doubts[unseen] = f"{column} has a value that its contraindication may not recognise"
        return doubts
