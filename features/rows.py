"""The cohort's decisions and what was known at each, in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Rows:
    """`decisions` and `history` have the same rows, in episode and stage order."""

    decisions: pd.DataFrame
    history: pd.DataFrame
    actions: list[str]

    @staticmethod
    def read(query: Callable[[str], pd.DataFrame], actions: list[str] | None = None) -> "Rows":
        decisions = query(
            "select episode_id, patient_id, stage, action, reward, propensity, calendar_time, "
            "cohort.split, cohort.end_reason "
            "from trajectories join cohort using (episode_id, patient_id) "
            "order by episode_id, stage"
        )
        history = query(
            "select * exclude (episode_id) from history_features order by episode_id, stage"
        )
        labels = actions or sorted(decisions["action"].dropna().unique())
        return Rows(decisions, plain_types(history), list(labels))

    @cached_property
    def development(self) -> np.typing.NDArray[np.bool_]:
        return np.asarray(self.decisions["split"] == "development")

    @cached_property
    def patient(self) -> np.typing.NDArray[np.intp]:
        """A number for each row's patient, which can leave the process where an id must not."""
        return np.asarray(pd.factorize(self.decisions["patient_id"], sort=True)[0])


def plain_types(frame: pd.DataFrame) -> pd.DataFrame:
    """Numbers as floats with NaN and the rest as text, whatever nullable types DuckDB chose."""
    kinds = {
        name: float if pd.api.types.is_numeric_dtype(dtype) else "str"
        for name, dtype in frame.dtypes.items()
    }
    return frame.astype(kinds | {"stage": int})
