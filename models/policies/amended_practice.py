"""A short list that changes practice only where the data supports it, and ends in usual care."""

from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
import pandas as pd

from practica.models.data.arrays import Floats
from practica.models.data.conditions import Names, sql_text
from practica.models.data.encoding import one_hot
from practica.models.learners.lists.rules import USUAL_CARE, Rules
from practica.models.policies.policy import previous_actions, resolved
from practica.setting import Setting

if TYPE_CHECKING:
    from practica.models.data.episodes import Episodes
    from practica.models.policies.experience import Experience

CONTINUE = "continue the previous treatment"
SAFETY = 1.3  # The effective sample size of new patients scatters about the expected one.


class AmendedPractice:
    """A short list of changes that the data supports, and otherwise usual care.

    It adds the clause that most raises a lower confidence bound on the doubly robust gain.
    The list must stay evaluable with an effective sample size of `min_ess`, on other patients
    `evaluation_ratio` times as many as those given. With no evidence, it has no clauses.
    `q_regressor` is the Q model, as in `evaluate`.
    """

    q_regressor: Any = "default"  # For saved policies that name none.

    def __init__(
        self,
        max_clauses: Annotated[int, Setting(ge=1, le=10)] = 5,
        min_ess: float = 100,
        evaluation_ratio: float = 1.0,
        features: Annotated[
            Sequence[str] | None,
            Setting(
                "What clauses may test. By default, the whole history but the calendar year.",
                takes=list[str] | None,
                names="features",
            ),
        ] = None,
        random_state: int = 0,
        q_regressor: Any = "default",
    ) -> None:
        self.max_clauses = max_clauses
        self.min_ess = min_ess
        self.evaluation_ratio = evaluation_ratio
        self.features = features
        self.random_state = random_state
        self.q_regressor = q_regressor

    def fit(self, data: "Experience | Episodes") -> Self:
        # These take a second to import, which a saved list need not wait for to give advice.
        from practica.models.policies.amendment_search import AmendmentSearch
        from practica.models.policies.experience import Experience
        from practica.models.policies.list_regime import clause_features

        data = Experience.of(data)
        self.actions_, self.stages_ = data.episodes.actions, data.acting_stages
        self.rules_, floor = Rules((), USUAL_CARE), SAFETY * self.min_ess / self.evaluation_ratio
        features = clause_features(data.states, self.features)
        self.searched_ = bool(len(np.unique(data.patient)) > floor)
        if self.searched_:
            search = AmendmentSearch(data, features, floor, self.q_regressor, self.random_state)
            while len(self.rules_.clauses) < self.max_clauses and (longer := search.extend()):
                self.rules_ = longer
        lines = np.where(data.states["stage"] <= self.stages_, self.rules_.lines(data.states), -1)
        reached = [lines == k for k in range(len(self.rules_.actions))]
        taken, changes = one_hot(data.action, len(self.actions_)), self(data.states)
        self.patients_ = np.array([len(np.unique(data.patient[rows])) for rows in reached])
        self.today_ = np.array([taken[rows].sum(axis=0) / max(rows.sum(), 1) for rows in reached])
        self.followed_ = np.array(
            [(taken * changes)[rows].sum() / max(rows.sum(), 1) for rows in reached]
        )
        return self

    def __call__(self, states: pd.DataFrame) -> Floats:
        chosen = resolved(
            self.rules_.decide(states), previous_actions(states, self.actions_), len(self.actions_)
        )
        return one_hot(np.where(states["stage"] <= self.stages_, chosen, -1), len(self.actions_))

    def shorter(self) -> list[Self]:
        """The policy with only its first clause, its first two, and so on short of all."""
        versions = [copy(self) for _ in self.rules_.clauses[1:]]
        for count, version in enumerate(versions, 1):
            version.rules_ = Rules(self.rules_.clauses[:count], USUAL_CARE)
        return versions

    def _lines(self, names: Names | None) -> list[str]:
        return self.rules_.text([*self.actions_, CONTINUE], names)

    def text(self, names: Names | None = None) -> str:
        if not self.searched_:
            return "There are too few patients to evaluate any change, so treat as today."
        if not self.rules_.clauses:
            return "The data supports no change, so treat as today."
        stages = f"stages 1 to {self.stages_}" if self.stages_ > 1 else "stage 1"
        return "\n  ".join([f"At {stages}:", *self._lines(names)])

    def reasons(self, states: pd.DataFrame, names: Names | None = None) -> pd.Series:
        lines = pd.Series(np.array(self._lines(names))[self.rules_.lines(states)], dtype="str")
        return lines.where(states["stage"].to_numpy() <= self.stages_, "no list covers this stage")

    def explain(self, names: Names | None = None) -> pd.DataFrame:
        """One row per line, with the patients it reaches and what they get today."""
        labels = [*self.actions_, CONTINUE, "usual care"]
        tests: list[str | None] = [clause.text(names) for clause in self.rules_.tested]
        return pd.DataFrame(
            {
                "stage": 0,
                "line": np.arange(1, len(self.patients_) + 1),
                "condition": pd.array(tests + [None] * (len(self.patients_) - len(tests)), "str"),
                "action": np.array(labels)[self.rules_.actions],
                "patients": self.patients_,
                "followed_today": np.append(self.followed_[:-1], np.nan),
                "commonest_today": np.array(self.actions_)[self.today_.argmax(axis=1)],
                "commonest_share": self.today_.max(axis=1),
            }
        ).head(len(tests) + 1)

    def sql(self) -> str:
        """An expression for the action's label, which is NULL for usual care."""
        rules = self.rules_.sql([*map(sql_text, self.actions_), "previous_action"])
        return f"case when stage <= {self.stages_} then {rules} end"
