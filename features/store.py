"""The cohort's decisions and their features, as the models read them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from practica.transforms.transformation import Transformation


@dataclass(frozen=True)
class FeatureStore:
    """`decisions` and `history` have the same rows, in episode and stage order."""

    decisions: pd.DataFrame
    history: pd.DataFrame
    actions: list[str]

    @classmethod
    def read(cls, transformation: Transformation) -> "FeatureStore":
        decisions = transformation.query(
            "select episode_id, patient_id, stage, action, reward, propensity, calendar_time, "
            "cohort.split, cohort.end_reason "
            "from trajectories join cohort using (episode_id, patient_id) "
            "order by episode_id, stage"
        )
        history = transformation.query(
            "select * exclude (episode_id) from history_features order by episode_id, stage"
        )
        actions = transformation.plan.actions or sorted(decisions["action"].dropna().unique())
        return cls(decisions, plain_types(history), list(actions))

    @cached_property
    def development(self) -> np.typing.NDArray[np.bool_]:
        return np.asarray(self.decisions["split"] == "development")

    @cached_property
    def states(self) -> pd.DataFrame:
        """`history` without the lags and summaries of covariates that never change.

        Those would repeat the covariate, and make a tree's rules harder to read.
        """
        known = self.history[self.development]
        later = (known["stage"] > 1).to_numpy()

        def changes(name: str) -> bool:
            now, before = known[name][later], known[name].shift()[later]
            return not now.equals(before)

        sources = {name: name.rpartition("__")[0] for name in self.history.columns}
        fixed = {s for s in set(sources.values()) if s in sources and not changes(s)}
        return self.history[[name for name, source in sources.items() if source not in fixed]]


def plain_types(frame: pd.DataFrame) -> pd.DataFrame:
    """Numbers as floats with NaN and the rest as text, whatever nullable types DuckDB chose."""
    kinds = {
        name: float if pd.api.types.is_numeric_dtype(dtype) else "str"
        for name, dtype in frame.dtypes.items()
    }
    return frame.astype(kinds | {"stage": int})
