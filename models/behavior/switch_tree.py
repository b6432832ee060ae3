"""SwitchTree: one tree for whether treatment changes, another for what it changes to."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from practica.models.arrays import Floats
from practica.models.behavior.decision_tree import CalibratedTree
from practica.models.encoding import one_hot


class SwitchTree(ClassifierMixin, BaseEstimator):
    """Equations 3.5 and 3.6 of Matsson's thesis.

    `X` is a frame whose column `previous` holds the action before. It is missing at an episode's
    first decision, which counts as a certain switch.
    """

    def __init__(
        self, previous: str = "previous_action", min_leaf: int = 5, random_state: int = 0
    ) -> None:
        self.previous = previous
        self.min_leaf = min_leaf
        self.random_state = random_state

    def fit(self, X: pd.DataFrame, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` gives each row's patient; by default every row is its own."""
        action = np.asarray(y)
        patient = np.arange(len(action)) if groups is None else np.asarray(groups)
        self.classes_ = np.unique(action)
        later = X[self.previous].notna().to_numpy()
        switched = X[self.previous].to_numpy(object, na_value=None) != action
        self.trees_ = {
            part: CalibratedTree(self.min_leaf, self.random_state).fit(
                X[rows], target[rows], patient[rows]
            )
            for part, rows, target in (
                ("switch", later, np.where(switched, "switch", "stay")),
                ("treatment", switched, action),
            )
            if rows.any()
        }
        self.held_out_loss_ = sum(tree.held_out_loss_ for tree in self.trees_.values())
        self.targets_ = (action[switched, None] == self.classes_).sum(axis=0).astype(float)
        return self

    def predict_proba(self, X: pd.DataFrame) -> Floats:
        """Rows x `classes_`."""
        stay = one_hot(pd.Index(self.classes_).get_indexer(X[self.previous]), len(self.classes_))
        switch = self._shares("switch", X, np.array(["switch"]))
        switch[~stay.any(axis=1)] = 1
        target = self._shares("treatment", X, self.classes_) * (1 - stay)
        # With no other treatment on offer: observed switch targets, then staying, then anything.
        for fallback in (self.targets_ * (1 - stay), stay, np.ones_like(stay)):
            empty = target.sum(axis=1) < 1e-12
            target[empty] = fallback[empty]
        return np.asarray((1 - switch) * stay + switch * target / target.sum(axis=1, keepdims=True))

    def predict(self, X: pd.DataFrame) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _shares(self, part: str, X: pd.DataFrame, classes: Any) -> Floats:
        if part not in self.trees_:
            return np.zeros((len(X), len(classes)))
        tree = self.trees_[part]
        return np.asarray(tree.predict_proba(X) @ (tree.classes_[:, None] == classes))

    def rules(self) -> pd.DataFrame:
        """The leaves of both trees, told apart by the column `part`."""
        return pd.concat(
            [tree.rules().assign(part=part) for part, tree in self.trees_.items()],
            ignore_index=True,
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "previous": self.previous,
            "classes": self.classes_.tolist(),
            "targets": self.targets_.tolist(),
            "trees": {part: tree.to_dict() for part, tree in self.trees_.items()},
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        model = cls(saved["previous"])
        model.classes_, model.targets_ = np.array(saved["classes"]), np.array(saved["targets"])
        model.trees_ = {part: CalibratedTree.from_dict(t) for part, t in saved["trees"].items()}
        return model
