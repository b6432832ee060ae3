"""Keep to the treatments that clinicians choose most often."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
import pandas as pd

from practica.errors import InputError
from practica.models.behavior.model import BehaviorModel
from practica.models.behavior.tree_model import TreeModel
from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.conditions import Names
from practica.models.data.encoding import one_hot
from practica.models.policies.greedy import greedy
from practica.models.policies.policy import previous_actions
from practica.setting import Setting

if TYPE_CHECKING:  # They take half a second to import, and advice needs no fitting.
    from practica.models.data.episodes import Episodes
    from practica.models.policies.experience import Experience

Model = Annotated[
    BehaviorModel,
    Setting(
        "One of `behavior_models`. By default, the tree with the lowest log loss in development.",
        takes=str | None,
        default=None,
    ),
]
SwitchRaise = Annotated[
    float, Setting("Added to the model's probability of changing treatment.", ge=0, le=1)
]


def top_k(probabilities: Floats, k: int) -> Floats:
    """The k largest entries of each row, rescaled to sum to 1. Ties go to the earlier action."""
    rank = np.argsort(np.argsort(-probabilities, axis=1, kind="stable"), axis=1)
    kept = np.where(rank < k, probabilities, 0)
    return np.asarray(kept / np.maximum(kept.sum(axis=1, keepdims=True), 1e-300))


class MostCommon:
    """Keep to the k treatments that the behavior model finds likeliest (Matsson's 5.11)."""

    needs_reward = False

    def __init__(
        self,
        model: Model,
        actions: Sequence[str],
        k: Annotated[int, Setting("How many treatments.", ge=1)] = 1,
        switch_raise: SwitchRaise = 0.0,
    ) -> None:
        self.model, self.actions, self.k, self.switch_raise = model, list(actions), k, switch_raise

    def fit(self, data: "Experience | Episodes") -> Self:
        """There is nothing to learn beyond the behavior model."""
        return self

    def __call__(self, states: pd.DataFrame) -> Floats:
        return self.within(states, np.ones((len(states), len(self.actions)), bool))

    def within(self, states: pd.DataFrame, allowed: Bools) -> Floats:
        shares = self.model.probabilities(states, self.actions)
        if self.switch_raise:
            stay = self._stay(states)
            switch = (shares * (1 - stay)).sum(axis=1, keepdims=True)
            raised = np.minimum(switch + self.switch_raise, 1)
            moved = stay * (1 - raised) + shares * (1 - stay) * raised / switch.clip(1e-300)
            shares = np.where((switch > 0) & stay.any(axis=1, keepdims=True), moved, shares)
        return top_k(shares * allowed, self.k)

    def _stay(self, states: pd.DataFrame) -> Floats:
        return one_hot(previous_actions(states, self.actions), len(self.actions))

    def text(self, names: Names | None = None) -> str:
        if self.switch_raise:
            return f"{self._choice()}\nSwitching is first made likelier by {self.switch_raise:g}."
        return self._choice()

    def _choice(self) -> str:
        choice = "the treatment" if self.k == 1 else f"one of the {self.k} treatments"
        return f"Give {choice} that such patients get most often."

    def reasons(self, states: pd.DataFrame, names: Names | None = None) -> pd.Series | None:
        return self.model.reasons(states, names) if isinstance(self.model, TreeModel) else None


class MostCommonOutcome(MostCommon):
    """Of the k likeliest treatments, that with the best mean outcome in the tree's leaf (5.12).

    The outcome is the decision's reward, or the episode's if that is the only one. Continuing a
    treatment and starting it count apart. With too few outcomes to go by, the commonest stands.
    """

    needs_reward = needs_tree = True

    def __init__(
        self,
        model: Model,
        actions: Sequence[str],
        k: Annotated[int, Setting("How many treatments.", ge=1, default=2)] = 1,
        switch_raise: SwitchRaise = 0.0,
    ) -> None:
        super().__init__(model, actions, k, switch_raise)

    def _choice(self) -> str:
        return (
            f"Of the {self.k} treatments that such patients get most often, give the one after "
            "which they did best."
        )

    def fit(self, data: "Experience | Episodes") -> Self:
        from practica.models.policies.experience import MIN_ROWS_PER_ACTION, Experience

        if not isinstance(self.model, TreeModel):
            raise InputError("Outcomes are compared within leaves, so the model must be a tree.")
        data = Experience.of(data)
        layout, (outcome, known) = data.follow_up.layout, _outcomes(data)
        outcome = outcome + data.shift
        cells = self._cells(data.states)[np.arange(layout.n_rows), data.action]
        means = pd.Series(outcome[known]).groupby(cells[known]).agg(["mean", "size"])
        means = means[means["size"] >= MIN_ROWS_PER_ACTION]
        self.cells_, self.means_ = means.index.to_numpy(), means["mean"].to_numpy()
        return self

    def _cells(self, states: pd.DataFrame) -> Ints:
        """Rows x actions: a number for the leaf, the action, and whether it is a switch."""
        leaf, m = self.model.apply(states)[:, None], len(self.actions)
        return np.asarray(2 * (leaf * m + np.arange(m)) + self._stay(states).astype(int))

    def within(self, states: pd.DataFrame, allowed: Bools) -> Floats:
        common, cells = super().within(states, allowed), self._cells(states)
        means = np.append(self.means_, np.nan)[pd.Index(self.cells_).get_indexer(cells.ravel())]
        best, commonest = greedy(means.reshape(cells.shape), common > 0), greedy(common, common > 0)
        # Without the commonest action's own outcome there is nothing to improve on.
        comparable = (commonest * ~np.isnan(means.reshape(cells.shape))).any(axis=1, keepdims=True)
        return np.where(comparable, best, commonest)


def _outcomes(data: "Experience") -> tuple[Floats, Bools]:
    """Each decision's outcome, and whether it is known."""
    from practica.models.endpoints.summed import Return

    follow_up, layout = data.follow_up, data.follow_up.layout
    if follow_up.terminal or not isinstance(data.definition, Return):
        return follow_up.returns[layout.episode], data.complete[layout.last[layout.episode]]
    outcome, fatal = data.episodes.reward[follow_up.rows], np.flatnonzero(follow_up.fatal)
    living = np.delete(outcome, fatal)
    living, worth = living[~np.isnan(living)], follow_up.scale.death
    # A death also costs every stage that would otherwise have been lived.
    loss = np.nan_to_num(worth) - (living.mean() if len(living) else 0)
    lost = np.cumsum(np.r_[0, data.definition.discount ** np.arange(1, follow_up.horizon)])
    left = (follow_up.horizon - 1 - layout.stage[fatal]).clip(0)
    outcome[fatal] = (outcome[fatal] if np.isnan(worth) else worth) + loss * lost[left]
    return outcome, follow_up.observed & ~np.isnan(outcome)
