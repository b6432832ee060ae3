"""SwitchTree: one tree for whether treatment changes, another for what it changes to."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from practica.errors import InputError
from practica.models.behavior.decision_tree import CalibratedTree
from practica.models.behavior.tree_model import MinLeaf, TreeModel
from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.conditions import Names, sql_name, sql_text
from practica.models.data.encoding import one_hot

# A probability below this is rounding.
NOTHING = 1e-12
# The base in which the trees' leaves are joined into one number.
MAX_NODES = 1024


class SwitchTree(TreeModel):
    """One tree for whether treatment changes, another for what to (Matsson's 3.5 and 3.6).

    `X` is a frame whose column `previous` holds the action before. It is missing at an episode's
    first decision, which counts as a certain switch.
    """

    first_tree = False
    needs_previous_action = True

    def __init__(
        self,
        previous: str = "previous_action",
        min_leaf: MinLeaf = 5,
        random_state: int = 0,
        min_patients: int | None = None,
    ) -> None:
        self.previous = previous
        super().__init__(min_leaf, random_state, min_patients)

    def _grow(self, states: pd.DataFrame, rows: Ints, action: Ints, patient: Ints) -> None:
        if self.previous not in states:
            raise InputError(f"A {type(self).__name__} needs the column '{self.previous}'.")
        switched = self._previous(states)[rows] != action
        self.trees_: dict[str, CalibratedTree] = {}
        loss = 0.0
        for part, reached in self._parts(states).items():
            own, target = reached[rows] & switched, self.classes_[action]
            if part == "switch":
                own, target = reached[rows], np.where(switched, "switch", "stay")
            if own.any():
                tree = CalibratedTree(self.min_leaf, self.random_state, self.min_patients)
                self.trees_[part] = tree.fit_among(states, rows[own], target[own], patient[own])
                loss += tree.held_out_loss_ * own.sum()
        self.held_out_loss_ = loss / len(action)

    def _previous(self, states: pd.DataFrame) -> Ints:
        return np.asarray(pd.Index(self.classes_).get_indexer(states[self.previous]))

    def _parts(self, states: pd.DataFrame) -> dict[str, Bools]:
        """The rows that each tree answers for."""
        later = states[self.previous].notna().to_numpy()
        if self.first_tree:
            return {"switch": later, "treatment": later, "first": ~later}
        return {"switch": later, "treatment": np.ones_like(later)}

    def _probabilities(self, states: pd.DataFrame) -> Floats:
        stay = one_hot(self._previous(states), len(self.classes_))
        switch, target = np.zeros((len(states), 1)), np.zeros(stay.shape)
        for part, rows in self._parts(states).items():
            if part in self.trees_ and rows.any():
                into, classes = (
                    (switch, ["switch"]) if part == "switch" else (target, self.classes_)
                )
                into[rows] = self.trees_[part].probabilities(states, classes)[rows]
        switch[~stay.any(axis=1)] = 1
        target *= 1 - stay
        # If no switch to another treatment was ever seen, the patient stays, or gets anything.
        for fallback in (stay, np.ones_like(stay)):
            empty = target.sum(axis=1) < NOTHING
            target[empty] = fallback[empty]
        return np.asarray((1 - switch) * stay + switch * target / target.sum(axis=1, keepdims=True))

    def _asked(self, states: pd.DataFrame) -> list[tuple[str, CalibratedTree, Bools]]:
        parts = self._parts(states)
        return [(part, tree, parts[part]) for part, tree in self.trees_.items()]

    def _relies(self, states: pd.DataFrame) -> Bools:
        needs = [tree.relies(states) & rows for _, tree, rows in self._asked(states)]
        return np.asarray(np.any(needs, axis=0))

    def _leaves(self, states: pd.DataFrame) -> Ints:
        combined: Any = np.zeros(len(states), np.int64)
        for _, tree, rows in self._asked(states):
            combined = combined * MAX_NODES + (tree.apply(states) + 1) * rows
        return np.asarray(combined)

    def reasons(self, X: ArrayLike, names: Names | None = None) -> pd.Series:
        states = self._states(X)
        text = pd.Series("", states.index, dtype="str")
        for part, tree, rows in self._asked(states):
            text += (f"{part} tree: " + tree.reasons(states, names) + ". ").where(rows, "")
        return text.str.removesuffix(". ")

    def explain(self, names: Names | None = None) -> pd.DataFrame:
        """The leaves of every tree, told apart by the column `part`."""
        tables = [tree.explain(names).assign(part=part) for part, tree in self.trees_.items()]
        return pd.concat(tables, ignore_index=True)

    def shares_sql(self, classes: ArrayLike) -> str:
        labels, previous = np.asarray(classes), sql_name(self.previous)

        def shares(part: str, wanted: Any) -> str:
            tree = self.trees_.get(part)
            return tree.shares_sql(wanted) if tree else f"[{', '.join(['0e0'] * len(wanted))}]"

        target = shares("treatment", labels)
        if self.first_tree:
            target = (
                f"case when {previous} is null then {shares('first', labels)}\n else {target} end"
            )
        known = ", ".join(map(sql_text, labels))
        parts = (
            f"{{'stay': coalesce(list_position([{known}], {previous}::varchar), 0),\n"
            f"  'switch': ({shares('switch', ['switch'])})[1],\n  'target': {target}}}"
        )
        rest = "list_sum(list_transform(p.target, lambda share, j: if(j = p.stay, 0, share)))"
        return f"""list_transform([{parts}], lambda p: list_transform(p.target, lambda own, k: case
    when {rest} < {NOTHING} then if(p.stay = 0, 1 / {len(labels)}, (k = p.stay)::double)
    when k = p.stay then 1 - p.switch
    else if(p.stay = 0, 1, p.switch) * own / {rest} end))[1]"""


class BLSwitchTree(SwitchTree):
    """`SwitchTree` with a third tree for the first decision, which often follows other rules."""

    first_tree = True
