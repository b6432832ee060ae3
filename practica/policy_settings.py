"""The kinds of target policy that a study can ask for."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from practica.behavior_settings import ModelName, TreeName
from practica.settings import MAX_STAGES, Name, Settings, Text
from practica.states import State

Count = Annotated[int, Field(ge=1)]
QModel = Literal["splines", "kernel", "forest", "lasso"]


class PolicySettings(Settings):
    name: Name
    stages: Annotated[int, Field(ge=1, le=MAX_STAGES)] | None = None
    """Act at only so many first stages, with usual care after."""
    soften: Annotated[float, Field(ge=0, le=0.5)] = 0
    """The least probability of every treatment in use, such as 0.01."""

    @classmethod
    def _expand(cls, data: dict[str, Any]) -> dict[str, Any]:
        return {"name": data.get("kind"), **data}


class MostCommonPolicy(PolicySettings):
    """Keep to the k treatments that the behavior model finds likeliest."""

    kind: Literal["most_common"]
    k: Count = 1
    model: ModelName | None = None
    """By default, the study's tree with the lowest log loss in development."""
    switch_raise: Annotated[float, Field(ge=0, le=1)] = 0
    """Added to the model's probability of changing treatment."""


class OutcomePolicy(PolicySettings):
    """Of the k likeliest treatments, the one with the best mean outcome in the tree's leaf."""

    kind: Literal["most_common_outcome"]
    k: Count = 2
    model: TreeName | None = None
    """By default, the study's tree with the lowest log loss in development."""
    switch_raise: Annotated[float, Field(ge=0, le=1)] = 0
    """Added to the model's probability of changing treatment."""


class AmendedPolicy(PolicySettings):
    """A short list of changes that the data supports, and otherwise usual care."""

    kind: Literal["amended_practice"]
    max_clauses: Annotated[int, Field(ge=1, le=10)] = 5
    features: list[Text] | None = None
    """What clauses may test. By default, the whole history but the calendar year."""


class ListPolicy(PolicySettings):
    """A decision list that names a treatment for everyone, found by Q-learning."""

    kind: Literal["decision_list"]
    state: State = "history"
    q_model: QModel = "splines"
    max_clauses: Annotated[int, Field(ge=1, le=10)] = 5
    stop: Literal["cross_validation", "significance"] = "cross_validation"
    pooled: bool | None = None
    """One list for all stages. By default, beyond three stages."""
    features: list[Text] | None = None
    """What clauses may test. By default, whatever bears on which treatment is best."""
    costs: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    """The cost of measuring each feature. The cheapest equivalent list is then returned."""
    refits: Annotated[int, Field(ge=0, le=1000)] = 20
    """Bootstrap refits, to see how often each clause's features recur."""
    weights: dict[str, float] = Field(default_factory=dict)
    """Learn from this weighted sum of the study's `outcomes`, and not from its reward."""


class SetValuedPolicy(PolicySettings):
    """Every treatment that no other beats on all of the study's `outcomes`."""

    kind: Literal["set_valued"]
    state: State = "history"
    q_model: QModel = "splines"
    margins: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    """Per outcome, the lead in return that is too small to matter."""


class ComparatorPolicy(PolicySettings):
    """Q-learning with random forests or the lasso, or backward outcome-weighted learning."""

    kind: Literal["q_forest", "q_lasso", "outcome_weighted"]
    state: State = "history"


class ClusteredPolicy(PolicySettings):
    """Reinforcement learning on clustered states, with counted transitions."""

    kind: Literal["policy_iteration", "q_learning"]
    state: State = "truncated_0"
    clusters: Annotated[int, Field(ge=1, le=5000)] | None = None
    """By default one per 50 decisions, up to 750."""
    min_count: Count = 5
    """An action seen fewer times in a cluster is ignored there."""


class DeepPolicy(PolicySettings):
    """Offline reinforcement learning with a neural network."""

    kind: Literal["dqn", "bcq", "cql"]
    state: State = "history"
    steps: Annotated[int, Field(ge=50, le=10_000_000)] = 4000
    width: Annotated[int, Field(ge=1, le=4096)] = 64
    threshold: Annotated[float, Field(gt=0, le=1)] = 0.3
    """For bcq: how likely an action must be, relative to the likeliest."""
    conservatism: Annotated[float, Field(ge=0)] = 0.1
    """For cql: the weight of its penalty."""


class RandomPolicy(PolicySettings):
    """Every treatment equally often. In a `wide` trial, every treatment of that stage."""

    kind: Literal["random"]


class ConstantPolicy(PolicySettings):
    """Always the same treatment."""

    kind: Literal["constant"]
    action: Text


class RulePolicy(PolicySettings):
    """A guideline written as SQL."""

    kind: Literal["rule"]
    sql: Text
    """Gives an action's label from the history features, or NULL for usual care."""


class ColumnsPolicy(PolicySettings):
    """A policy made elsewhere, stored beside each visit of a `visits` source."""

    kind: Literal["columns"]
    action: Text | None = None
    """A column with the recommended action, empty for usual care."""
    probabilities: dict[str, Text] = Field(default_factory=dict)
    """Or, for each action, the column with its probability."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.action) == bool(self.probabilities):
            raise ValueError("give either action or probabilities")
        return self

    @property
    def columns(self) -> list[str]:
        return [self.action] if self.action else list(self.probabilities.values())


Policy = (
    MostCommonPolicy
    | OutcomePolicy
    | AmendedPolicy
    | ListPolicy
    | SetValuedPolicy
    | ComparatorPolicy
    | ClusteredPolicy
    | DeepPolicy
    | RandomPolicy
    | ConstantPolicy
    | RulePolicy
    | ColumnsPolicy
)
