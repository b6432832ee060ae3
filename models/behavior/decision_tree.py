"""A pruned decision tree with calibrated probabilities."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import softmax

from practica.models.behavior.calibration import calibrate, total_loss
from practica.models.behavior.tree_model import TreeModel
from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.columns import Columns
from practica.models.data.conditions import Condition, Names, roundest, sql_number
from practica.models.data.encoding import Encoder, one_hot
from practica.models.data.folds import patient_folds
from practica.models.learners.parallel import each_here
from practica.models.learners.trees.tree import Tree

# The settings that are searched, within the ranges of Matsson's experiments.
LEAF_SHARES = (0.05, 0.025, 0.01)
DEPTHS = (2, 3, 4, 5, 7, 9)
COSTS = (0.01, 0.002, 0.0005, 0.0)  # Per split, as a share of the root's Gini impurity.
# Pseudo-rows that pull a leaf toward its parent, so that no probability is 0.
SHRINKAGE = 5.0
N_FOLDS = 3


class CalibratedTree(TreeModel):
    """A decision tree whose size and calibration are chosen on held-out patients.

    Leaf size, depth and cost-complexity pruning are searched by grouped cross-validation on log
    loss. A temperature fitted to the same held-out predictions then calibrates the leaves.
    """

    def _grow(
        self, states: pd.DataFrame, rows: Ints, action: Ints, patient: Ints, alpha: float = 0.0
    ) -> None:
        # These bring in numba, which a saved tree need not wait for to give advice.
        from practica.models.learners.trees.binning import BinnedFeatures
        from practica.models.learners.trees.grower import grow_tree

        self.encoder_ = Encoder.fit(states, rows)
        matrix = self.encoder_.reading(states).of_rows(rows)
        counts = one_hot(action, len(self.classes_))
        binned, common = (
            BinnedFeatures(matrix),
            _common_columns(matrix, patient, self.min_patients or self.min_leaf),
        )
        fold = patient_folds(patient, N_FOLDS, self.random_state)
        impurity = 1 - float((counts.mean(axis=0) ** 2).sum())

        def grow(share: float, weight: Floats) -> tuple[Tree, Ints]:
            least = max(self.min_leaf, share * float(weight.sum()))
            sums = counts * weight[:, None]
            tree, _ = grow_tree(
                binned, sums, weight, max(DEPTHS), least, features=common, alpha=alpha
            )
            return tree, binned.leaves(tree)

        def tried(trial: tuple[float, int]) -> dict[tuple[float, int, float], Floats]:
            """Per setting: the log probabilities and held-out counts of one fold's leaves."""
            share, weight = trial[0], (fold != trial[1]).astype(float)
            tree, leaves = grow(share, weight)
            seen = tree.totals(leaves, counts * weight[:, None])
            unseen = tree.totals(leaves, counts) - seen
            nodes = np.array([np.log(tree.shrunk_frequencies(seen, SHRINKAGE)), unseen])
            return {
                (share, depth, cost): nodes[
                    :, [*tree.pruned(depth, cost * impurity * weight.sum()).paths()]
                ]
                for depth, cost in product(DEPTHS, COSTS)
            }

        folds: dict[tuple[float, int, float], list[Floats]] = {}
        for trial in each_here(tried, list(product(LEAF_SHARES, range(N_FOLDS)))):
            for setting, nodes in trial.items():
                folds.setdefault(setting, []).append(nodes)
        held_out = {setting: np.concatenate(parts, axis=1) for setting, parts in folds.items()}
        best = share, depth, cost = min(held_out, key=lambda key: total_loss(*held_out[key]))
        power, self.held_out_loss_ = calibrate(*held_out[best])

        tree, leaves = grow(share, np.ones(len(action)))
        totals = tree.totals(leaves, counts)
        self.rows_ = totals.sum(axis=1)
        self.shares_ = softmax(power * np.log(tree.shrunk_frequencies(totals, SHRINKAGE)), axis=1)
        tree = tree.pruned(depth, cost * impurity * len(action))
        leaves, values = binned.leaves(tree), list(self.encoder_.each(states))
        self.tree_ = _rounded(tree, lambda j: values[j][rows].astype(float), leaves)
        visits = pd.DataFrame({"leaf": leaves, "patient": patient}).drop_duplicates()
        self.patients_ = np.bincount(visits["leaf"], minlength=len(totals))
        self.gaps_ = np.asarray((binned.bins == binned.n_bins).any(axis=1))

    def _narrowed(self, states: pd.DataFrame) -> tuple[Tree, Floats]:
        """The tree and the states, on only the columns that the tree asks about."""
        feature = self.tree_.feature
        used = np.unique(feature[feature >= 0])
        tree = replace(self.tree_, feature=np.where(feature < 0, -1, used.searchsorted(feature)))
        return tree, Encoder([self.encoder_.columns[j] for j in used]).transform(states, float)

    def _leaves(self, states: pd.DataFrame) -> Ints:
        return Tree.leaves(*self._narrowed(states))

    def _probabilities(self, states: pd.DataFrame) -> Floats:
        return np.asarray(self.shares_[self._leaves(states)])

    def _relies(self, states: pd.DataFrame) -> Bools:
        rows, _ = Tree.lacking(*self._narrowed(states))
        return np.isin(np.arange(len(states)), rows)

    def explain(self, names: Names | None = None) -> pd.DataFrame:
        """One row per leaf: its conditions, its size in training, and its likeliest class."""
        return pd.DataFrame(
            {
                "part": "action",
                "leaf": leaf,
                "conditions": "; ".join(c.text(names) for c in self._shortest(turns)) or "always",
                "decisions": int(self.rows_[leaf]),
                "patients": int(self.patients_[leaf]),
                "action": str(self.classes_[self.shares_[leaf].argmax()]),
                "probability": self.shares_[leaf].max(),
            }
            for leaf, turns in self.tree_.paths().items()
        )

    def reasons(self, X: ArrayLike, names: Names | None = None) -> pd.Series:
        conditions = self.explain(names).set_index("leaf")["conditions"]
        text = conditions[self.apply(X)].reset_index(drop=True)
        unforeseen = self.relies(X) & ~text.str.contains("missing")
        return text.mask(unforeseen, text + " (a missing value went the way of the majority)")

    def outline(self, names: Names | None, max_nodes: int) -> pd.DataFrame:
        """The top of the tree, depth first: each node's `depth`, `condition` and `shares`."""
        tree, opened = self.tree_, {0}
        while 2 * len(opened) + 3 <= max_nodes:
            shown = [tree.left[n] + side for n in opened if tree.feature[n] >= 0 for side in (0, 1)]
            closed = [n for n in shown if n not in opened and tree.feature[n] >= 0]
            if not closed:
                break
            opened.add(max(closed, key=lambda node: tree.gain[node]))

        def below(node: int, depth: int, condition: str) -> Iterator[tuple[Any, ...]]:
            inner, patients = tree.feature[node] >= 0, self.patients_[list(tree.paths(node))].max()
            yield depth, condition, self.shares_[node], patients, inner and node not in opened
            for side in (0, 1) if inner and node in opened else ():
                text = self._shortest([(node, side == 0)])[0].text(names)
                yield from below(tree.left[node] + side, depth + 1, text)

        columns = ["depth", "condition", "shares", "least_patients", "has_more"]
        return pd.DataFrame(below(0, 0, "all decisions"), columns=columns)

    def shares_sql(self, classes: ArrayLike) -> str:
        shares = self.shares_ @ (self.classes_[:, None] == np.asarray(classes))

        def below(node: int, indent: str) -> str:
            if self.tree_.feature[node] < 0:
                return f"[{', '.join(map(sql_number, shares[node]))}]"
            left, right = (below(self.tree_.left[node] + side, f"{indent}  ") for side in (0, 1))
            test = self._condition(node).sql()
            return f"case when {test}\n{indent}then {left}\n{indent}else {right} end"

        return below(0, "    ")

    def _condition(self, node: int) -> Condition:
        """What sends a row to the left."""
        tree = self.tree_
        name, level = self.encoder_.columns[tree.feature[node]]
        return Condition(name, level, tree.threshold[node], False, bool(tree.missing_left[node]))

    def _shortest(self, turns: list[tuple[int, bool]]) -> list[Condition]:
        """The path's conditions, without those that others imply."""
        path = [self._condition(n) if left else self._condition(n).negated() for n, left in turns]
        kept: dict[tuple[str, str | None, bool], Condition] = {}
        for condition, (node, _) in zip(path, turns, strict=True):
            same = [other for other in path if other.feature == condition.feature]
            if condition.category is None:
                gaps = self.gaps_[self.tree_.feature[node]] and all(c.if_missing for c in same)
                condition = replace(condition, if_missing=bool(gaps))
            elif not condition.above and any(other.above for other in same):
                continue
            key = condition.feature, condition.category, condition.above
            tighter = max if condition.above else min
            kept[key] = tighter(condition, kept.get(key, condition), key=lambda c: c.threshold)
        return list(kept.values())


def _common_columns(matrix: Columns, patient: Ints, least: int) -> Ints:
    """Those that are other than 0 for at least so many patients."""
    by_patient = csr_array((np.ones(len(patient), np.float32), (patient, np.arange(len(patient)))))
    patients = [(by_patient @ (strip != 0) > 0).sum(axis=0) for strip in matrix.strips()]
    return np.flatnonzero(np.hstack(patients) >= least)


def _rounded(tree: Tree, column: Callable[[int], Floats], leaves: Ints) -> Tree:
    """The tree with the roundest thresholds that split its training rows in the same way."""
    thresholds = tree.threshold.copy()
    for node in {node for turns in tree.paths().values() for node, _ in turns}:
        values = column(tree.feature[node])
        left, right = (
            values[np.isin(leaves, list(tree.paths(tree.left[node] + side)))] for side in (0, 1)
        )
        low, high = float(np.nanmax(left, initial=-np.inf)), float(np.nanmin(right, initial=np.inf))
        if np.isfinite([low, high]).all():
            thresholds[node] = roundest(low, high)
    return replace(tree, threshold=thresholds)
