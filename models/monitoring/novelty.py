"""Whether a state is unlike any that a policy was derived from."""

import numpy as np
import pandas as pd

from practica.models.data.conditions import Names
from practica.models.learners.clusters import Clusters

# Bounds the size of the outline, and keeps it coarser than single decisions.
N_CLUSTERS, ROWS_PER_CLUSTER = 100, 20
MARGIN = 0.05  # Of a feature's range, so that the next birthday of the oldest is no surprise.


class Novelty:
    def __init__(self, states: pd.DataFrame) -> None:
        numeric = states.select_dtypes("number")
        self.ranges = {name: (v.min(), v.max()) for name, v in numeric.items()}
        self.levels = {
            name: sorted(values.dropna().unique())
            for name, values in states.drop(columns=numeric.columns).items()
        }
        self.complete = list(states.columns[states.notna().all()])
        self.clusters = Clusters(states, min(N_CLUSTERS, len(states) // ROWS_PER_CLUSTER + 1))
        self.farthest = float(self.clusters.nearest(states)[1].max()) * (1 + MARGIN) + 1e-3

    def warnings(self, states: pd.DataFrame, names: Names | None = None) -> pd.Series:
        """For each row, what is new about it, or an empty text."""

        def label(feature: str) -> str:
            return (names or {}).get(feature, (feature, ""))[0]

        empty, values = states[self.complete].isna().to_numpy(), states[list(self.ranges)]
        flags = {
            f"{label(name)} was never missing in training": rows
            for name, rows in zip(self.complete, empty.T, strict=True)
        }
        for name, column in zip(self.ranges, values.to_numpy(float).T, strict=True):
            low, high = self.ranges[name]
            slack = MARGIN * (high - low)
            outside = ~np.isnan(column) & ~((low - slack <= column) & (column <= high + slack))
            flags[f"{label(name)} is outside the range seen in training"] = outside
        for name, levels in self.levels.items():
            unseen = states[name].notna().to_numpy() & ~states[name].isin(levels).to_numpy()
            flags[f"{label(name)} has a value never seen in training"] = unseen
        far = self.clusters.nearest(states)[1] > self.farthest
        explained = np.any(list(flags.values()), axis=0)
        flags["this combination of values is far from any in training"] = far & ~explained
        said = np.array(list(flags))
        text = ["; ".join(said[row]) for row in np.column_stack(list(flags.values()))]
        return pd.Series(text, states.index, dtype="str")
