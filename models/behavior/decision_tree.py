"""A pruned decision tree with calibrated probabilities."""

from dataclasses import asdict
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from practica.models.arrays import Floats, Ints
from practica.models.encoding import Encoder, one_hot
from practica.models.folds import patient_folds
from practica.models.trees.binning import BinnedFeatures
from practica.models.trees.grower import grow_tree
from practica.models.trees.tree import Tree

LEAF_SHARES = (0.05, 0.025, 0.01)
DEPTHS = (2, 3, 4, 5, 7, 9)
COSTS = (0.01, 0.002, 0.0005, 0.0)  # Per split, as a share of the root's Gini impurity.
SHRINKAGE = 5.0
N_FOLDS = 3


class CalibratedTree(ClassifierMixin, BaseEstimator):
    """A decision tree whose size and calibration are chosen on held-out patients.

    Leaf size, depth and cost-complexity pruning are searched by grouped cross-validation on log
    loss. A temperature fitted to the same held-out predictions then calibrates the leaves.
    `X` may hold categories and NaN. No leaf has fewer than `min_leaf` rows.
    """

    def __init__(self, min_leaf: int = 5, random_state: int = 0) -> None:
        self.min_leaf = min_leaf
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` gives each row's patient; by default every row is its own."""
        states = pd.DataFrame(X)
        self.encoder_ = Encoder.fit(states)
        matrix = self.encoder_.transform(states)
        self.classes_, action = np.unique(np.asarray(y), return_inverse=True)
        counts = one_hot(action, len(self.classes_))
        binned = BinnedFeatures(matrix)
        patient = np.arange(len(action)) if groups is None else np.asarray(groups)
        fold = patient_folds(patient, N_FOLDS, self.random_state)
        impurity = 1 - float((counts.mean(axis=0) ** 2).sum())

        def grow(share: float, weight: Floats) -> tuple[Tree, Ints]:
            tree, _ = grow_tree(
                binned,
                counts * weight[:, None],
                weight,
                max(DEPTHS),
                max(self.min_leaf, share * weight.sum()),
            )
            return tree, tree.leaves(matrix)

        # Per setting: the log probabilities and held-out counts of every fold's leaves.
        held_out: dict[tuple[float, int, float], list[tuple[Floats, Floats]]] = {}
        for share, k in product(LEAF_SHARES, range(N_FOLDS)):
            weight = (fold != k).astype(float)
            tree, leaves = grow(share, weight)
            seen = tree.totals(leaves, counts * weight[:, None])
            unseen = tree.totals(leaves, counts) - seen
            log_shares = np.log(tree.shrunk_frequencies(seen, SHRINKAGE))
            for depth, cost in product(DEPTHS, COSTS):
                ends = list(tree.pruned(depth, cost * impurity * weight.sum()).paths())
                held_out.setdefault((share, depth, cost), []).append(
                    (log_shares[ends], unseen[ends])
                )

        def loss(setting: tuple[float, int, float], power: float = 1.0) -> float:
            pairs = held_out[setting]
            return -sum(float((n * log_softmax(power * p, axis=1)).sum()) for p, n in pairs)

        best = share, depth, cost = min(held_out, key=loss)
        # The penalty keeps the power at 1 when there is too little data to move it.
        power = minimize_scalar(lambda p: loss(best, p) + 5 * np.log(p) ** 2, bounds=(0.2, 3)).x
        self.held_out_loss_ = loss(best, power)
        tree, leaves = grow(share, np.ones(len(action)))
        totals = tree.totals(leaves, counts)
        self.tree_ = tree.pruned(depth, cost * impurity * len(action))
        self.rows_ = totals.sum(axis=1)
        visits = pd.DataFrame({"leaf": self.tree_.leaves(matrix), "patient": patient})
        self.patients_ = np.bincount(visits.drop_duplicates()["leaf"], minlength=len(totals))
        self.shares_ = softmax(power * np.log(tree.shrunk_frequencies(totals, SHRINKAGE)), axis=1)
        return self

    def apply(self, X: ArrayLike) -> Ints:
        """The leaf of each row."""
        return self.tree_.leaves(self.encoder_.transform(pd.DataFrame(X)))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Rows x `classes_`."""
        return np.asarray(self.shares_[self.apply(X)])

    def predict(self, X: ArrayLike) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def rules(self) -> pd.DataFrame:
        """One row per leaf: its conditions, its size in training, and its likeliest class."""
        return pd.DataFrame(
            {
                "leaf": leaf,
                "conditions": "; ".join(self._condition(*turn) for turn in turns) or "always",
                "decisions": int(self.rows_[leaf]),
                "patients": int(self.patients_[leaf]),
                "action": str(self.classes_[self.shares_[leaf].argmax()]),
                "probability": self.shares_[leaf].max(),
            }
            for leaf, turns in self.tree_.paths().items()
        )

    def _condition(self, node: int, left: bool) -> str:
        name, level = self.encoder_.columns[self.tree_.feature[node]]
        if level is not None:
            return f"{name} is {'not ' if left else ''}{level}"
        threshold = self.tree_.threshold[node]
        if np.isinf(threshold):
            return f"{name} is {'measured' if left else 'missing'}"
        gaps = " or missing" if bool(self.tree_.missing_left[node]) == left else ""
        return f"{name} {'≤' if left else '>'} {threshold:.7g}{gaps}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "columns": self.encoder_.columns,
            "classes": self.classes_.tolist(),
            "tree": {name: values.tolist() for name, values in asdict(self.tree_).items()},
            "rows": self.rows_.tolist(),
            "patients": self.patients_.tolist(),
            "shares": self.shares_.tolist(),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        model = cls()
        model.encoder_ = Encoder([(name, level) for name, level in saved["columns"]])
        model.classes_ = np.array(saved["classes"])
        model.tree_ = Tree(**{name: np.array(values) for name, values in saved["tree"].items()})
        model.rows_, model.shares_ = np.array(saved["rows"]), np.array(saved["shares"])
        model.patients_ = np.array(saved["patients"])
        return model
