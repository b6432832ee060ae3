"""The cohort's decisions and what was known at each, in memory."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from practica.transforms.database import streaming

# Columns of `cohort` that a warehouse of release 0.1 lacks, and what stands in for each.
FOLLOW_UP = {
    "end_time": "if(false, decision_time, null)",
    "end_stated": "cohort.end_reason not in ('completed', 'censored')",
    "cluster": "null::varchar",
    "weight": "1::double",
}
NUMBER = re.compile(r"\w*int|u?integer|float|double|decimal|boolean")  # DuckDB's types.
BATCH_CELLS = 2_000_000  # Few enough that each batch reuses the memory of the one before.
KEYS = ["episode_id", "stage"]
# These are a quarter of the features, and mostly whole numbers. A large study packs them.
COUNTED, MANY_ROWS = re.compile(r"given__.*|.*__since", re.S), 100_000


@dataclass(frozen=True)
class Rows:
    """`decisions` and `history` have the same rows, in episode and stage order."""

    decisions: pd.DataFrame
    history: pd.DataFrame
    actions: list[str]

    @staticmethod
    def read(db: DuckDBPyConnection, actions: list[str] | None = None) -> Rows:
        present = db.table("cohort").columns
        follow_up = ", ".join(
            f"cohort.{name}" if name in present else f"{default} as {name}"
            for name, default in FOLLOW_UP.items()
        )
        decisions = db.sql(
            "select episode_id, patient_id, stage, action, reward, propensity, calendar_time, "
            f"cohort.split, cohort.end_reason, decision_time, {follow_up} "
            "from trajectories join cohort using (episode_id, patient_id) "
            "order by episode_id, stage"
        ).df()
        labels = actions or sorted(decisions["action"].dropna().unique())
        features = db.table("history_features")
        with streaming(db, len(features.columns)):
            return Rows(decisions, in_stage_order(features), list(labels))

    @cached_property
    def development(self) -> np.typing.NDArray[np.bool_]:
        return np.asarray(self.decisions["split"] == "development")

    @cached_property
    def patient(self) -> np.typing.NDArray[np.intp]:
        """A number for each row's patient, which can leave the process where an id must not."""
        return np.asarray(pd.factorize(self.decisions["patient_id"], sort=True)[0])


def in_stage_order(
    features: DuckDBPyRelation, rows: int | None = None, keep_episode: bool = False
) -> pd.DataFrame:
    """Rows of `history_features`, with numbers as floats with NaN and the rest as text.

    They are fetched in batches, so that there is only one whole copy, and sorted here, since DuckDB
    takes several times as long over rows this wide. Giving the number of `rows` saves a query.
    """
    rows = len(features) if rows is None else rows
    kinds = dict(zip(features.columns, features.types, strict=True))
    numeric = [name for name, kind in kinds.items() if NUMBER.fullmatch(kind.id)]
    numeric = [name for name in numeric if name not in KEYS]
    reader = features.to_arrow_reader(max(BATCH_CELLS // len(kinds), 1))
    numbers, start = [np.empty(rows) for _ in numeric], 0
    parts = [reader.schema.empty_table().drop_columns(numeric)]
    for batch in reader:
        for column, name in zip(numbers, numeric, strict=True):
            column[start : start + len(batch)] = batch[name].cast(pa.float64(), safe=False)
        # A copy, since any column of a batch keeps all of it in memory.
        parts.append(pa.table(batch).drop_columns(numeric).take(np.arange(len(batch))))
        start += len(batch)
    others = pa.concat_tables(parts)
    order = pc.sort_indices(others, [(key, "ascending") for key in KEYS]).to_numpy().astype(np.intp)
    columns: dict[str, Any] = {}
    for name in numeric:
        values = numbers.pop(0)[order]
        columns[name] = _halved(values) if rows > MANY_ROWS and COUNTED.fullmatch(name) else values
    columns["stage"] = others["stage"].to_numpy()[order].astype(int)
    for name in others.drop_columns("stage" if keep_episode else KEYS).column_names:
        columns[name] = others[name].take(order).cast(pa.string(), safe=False).to_pandas()
    return pd.DataFrame({name: columns[name] for name in kinds if name in columns}, copy=False)


def _halved(values: np.typing.NDArray[np.float64]) -> np.typing.NDArray[np.floating[Any]]:
    """In single precision, if that changes none of them."""
    single = values.astype(np.float32)
    return single if np.array_equal(single, values, equal_nan=True) else values
