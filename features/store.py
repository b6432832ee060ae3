"""The feature store: decisions, their features, and states by name."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from practica.errors import InputError
from practica.features.rows import Rows
from practica.study.states import AGGREGATES, lags_of, state_parts
from practica.transforms.database import open_warehouse


@dataclass(frozen=True)
class FeatureStore(Rows):
    """Missing values stay missing here. Filling and scaling them is each model's own business."""

    catalogue: pd.DataFrame

    @classmethod
    def open(cls, folder: Path | str) -> FeatureStore:
        """The features that the last run in `folder` published."""
        with open_warehouse(Path(folder), "feature_catalogue") as db:
            rows = Rows.read(db)
            catalogue = db.execute("from feature_catalogue").df()
        return cls(rows.decisions, rows.history, rows.actions, catalogue)

    def state(self, name: str = "history") -> pd.DataFrame:
        """The columns of a named state, such as `context` or `truncated_1+sum`."""
        return self.history[state_columns(self.catalogue, name)]

    @cached_property
    def names(self) -> dict[str, tuple[str, str]]:
        return clinical_names(self.catalogue)

    @property
    def version(self) -> str:
        return str(self.catalogue["version"].iloc[0])


def clinical_names(catalogue: pd.DataFrame) -> dict[str, tuple[str, str]]:
    """Each feature's name and unit."""
    return {row["feature"]: (row["name"], row["unit"]) for row in catalogue.to_dict("records")}


def state_columns(catalogue: pd.DataFrame, state: str) -> list[str]:
    part, feature = catalogue["part"], catalogue["feature"]
    useful, chosen = ~catalogue["redundant"], pd.Series(False, catalogue.index)
    for name in state_parts(state):
        lags = [f"lag{lag}" for lag in range(1, lags_of(name) + 1)]
        if lags and not (part == lags[-1]).any():
            raise InputError(f"For {name}, set features.lags to {len(lags)} and run the study.")
        if name in AGGREGATES:
            if not (part == name).any() and part.isin(AGGREGATES).any():
                raise InputError(f"For {name}, add it to features.aggregates and run the study.")
            summary = (part == name) & useful
            # A category, or a number that never changes, is its own summary.
            own = (part == "context") & ~feature.isin(catalogue["source"][summary])
            chosen |= summary | own | (part == "given")
        elif name == "history":
            chosen |= catalogue["by_default"]
        else:
            parts = {"context": ["context"], "previous_action": ["previous"]}
            chosen |= part.isin(parts.get(name, ["context", "previous", *lags])) & useful
            chosen |= (feature == "stage") & (name == "sequence")
    return list(feature[chosen]) or ["stage"]
