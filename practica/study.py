"""A study: the data, the models to fit, the policies to evaluate, and the rules to apply."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from practica.behavior_settings import BehaviorModel, ListedModel, TreeName, thesis_comparison
from practica.errors import suggest
from practica.icu_sources import MimicSource
from practica.names import CURRENT_PRACTICE
from practica.operation_settings import Schedule, Workers
from practica.policy_settings import Policy
from practica.settings import MAX_STAGES, Name, Settings, Text, require_distinct
from practica.states import AGGREGATES, MAX_LAGS, lags_of, state_parts
from practica.table_sources import (
    AdniSource,
    EventsSource,
    RegistrySource,
    VisitsSource,
    WideSource,
)

Share = Annotated[float, Field(ge=0, le=1)]
Source = VisitsSource | WideSource | EventsSource | RegistrySource | AdniSource | MimicSource


class CohortRule(Settings):
    """Keeps the episodes whose first decision satisfies `sql`."""

    name: Text
    """The rule as the attrition table shows it."""
    sql: Text


class Description(Settings):
    """How rules and reports refer to a covariate."""

    name: Text | None = None
    unit: Text | None = None


class Features(Settings):
    """The history that is added to each state."""

    lags: Annotated[int, Field(ge=0, le=MAX_LAGS)] = 1
    aggregates: list[Literal["mean", "max", "min", "sum"]] = ["mean", "max"]
    """Running summaries of each numeric covariate."""
    describe: dict[str, Description] = Field(default_factory=dict)
    """Covariates' clinical names and units."""


class Checks(Settings):
    """Limits that stop a run when the data breaks them."""

    max_missing: dict[str, Share] = Field(default_factory=dict)
    """The largest share of decisions at which a covariate, or `reward`, may be missing."""
    ranges: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """The lowest and highest allowed value of a covariate, or of `reward`."""
    min_patients: Annotated[int, Field(ge=1)] = 1
    max_row_loss: Share = 0.05
    """The share of a source table's rows that may vanish since the last published run."""
    max_age_days: Annotated[int, Field(ge=1)] | None = None
    """Older data gives an alert, and stops nothing. With a schedule, 60 by default."""


class Evaluation(Settings):
    """What is estimated, and how much support a verdict needs."""

    min_ess: Annotated[float, Field(ge=2)] = 100
    """Below this effective sample size, a policy is `unsupported`."""
    discount: Annotated[float, Field(gt=0, le=1)] = 1
    per_stage: bool = False
    """Divide the return by the horizon."""
    death_reward: float | None = None
    """Earned at each stage after death. By default, the worst living reward or 0 if lower."""
    q_model: Literal["default", "boosting", "network"] = "default"
    resamples: Annotated[int, Field(ge=200, le=100_000)] = 1000
    subgroups: dict[Text, Text] = Field(default_factory=dict)
    """Names with SQL on the first decision's features."""
    first_look: Annotated[float, Field(gt=0, lt=1)] = 0.8
    """The share of the 5% error rate spent on the first verdict. The rest is for later data."""
    case_stage: Annotated[int, Field(ge=1)] = 1
    """Values are broken down by the leaf or prototype that an episode is in at this stage."""


class Study(Settings):
    """The top level of a study file."""

    name: Name
    source: Annotated[Source, Field(discriminator="kind")]
    cohort: list[CohortRule] = Field(default_factory=list)
    features: Features = Field(default_factory=Features)
    checks: Checks = Field(default_factory=Checks)
    behavior_models: Annotated[list[ListedModel], Field(min_length=1)] = Field(
        default=["tree", "switch_tree"],
        validate_default=True,
    )
    compare_states: bool = False
    """Also score logistic, tree and mlp on seven states, and the three sequence models."""
    policies: list[Annotated[Policy, Field(discriminator="kind")]]
    """By default `most_common` with k = 1, 2 and 3, `most_common_outcome` if a model is a tree,
    `amended_practice` and `random`."""
    contraindications: dict[Text, Text] = Field(default_factory=dict)
    """Actions, each with SQL for where no policy may choose it. NULL does not rule it out."""
    outcomes: dict[Name, Text] = Field(default_factory=dict)
    """Further outcomes, higher being better: SQL on history features, `reward` and next_X."""
    repeats: Annotated[int, Field(ge=0, le=1000)] = 0
    """Also repeat the whole study on so many random splits."""
    horizon: Annotated[int, Field(ge=1, le=MAX_STAGES)] | None = None
    """Stages to evaluate. By default all, or the median number rewarded if any is censored."""
    evaluation: Evaluation = Field(default_factory=Evaluation)
    development_share: Annotated[float, Field(gt=0, lt=1)] = 0.5
    """The share of patients that policies are derived on. The rest evaluate them."""
    period: Literal["month", "quarter", "year"] | None = None
    """The monitors' period. By default, quarters if they average 2,000 decisions."""
    min_cell_size: Annotated[int, Field(ge=1)] = 5
    """Smaller counts are hidden in the report."""
    workers: Workers = Field(default_factory=Workers)
    schedule: Annotated[
        Schedule | None,
        BeforeValidator(lambda data: {"cron": data} if isinstance(data, str) else data),
    ] = None
    webhook: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    """An address to post new alerts to, as JSON of aggregates."""
    simulated: bool = False
    """Marks the report as made from simulated data."""
    seed: Annotated[int, Field(ge=0)] = 0

    @classmethod
    def _expand(cls, data: dict[str, Any]) -> dict[str, Any]:
        models = data.get("behavior_models", ["tree"])
        kinds = (
            [m.get("kind") if isinstance(m, dict) else m for m in models]
            if isinstance(models, list)
            else []
        )
        policies = [{"name": f"most_common_{k}", "kind": "most_common", "k": k} for k in (1, 2, 3)]
        policies += [{"kind": "most_common_outcome"}] * any(k in get_args(TreeName) for k in kinds)
        return {"policies": [*policies, {"kind": "amended_practice"}, {"kind": "random"}], **data}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_distinct([CURRENT_PRACTICE, *(p.name for p in self.policies)], "policy name")
        kinds = [model.kind for model in self.behavior_models]
        require_distinct(kinds, "behavior model")
        for policy in self.policies:
            if (model := getattr(policy, "model", None)) not in (None, *kinds):
                raise ValueError(f"policy '{policy.name}' needs {model} in behavior_models")
            if policy.kind == "most_common_outcome" and not {*kinds} & {*get_args(TreeName)}:
                raise ValueError(f"policy '{policy.name}' needs a tree in behavior_models")
            if policy.kind == "set_valued" and len(self.outcomes) < 2:
                raise ValueError(f"policy '{policy.name}' needs two or more outcomes in the study")
            for name in {*getattr(policy, "weights", ()), *getattr(policy, "margins", ())}:
                if name not in self.outcomes:
                    raise ValueError(
                        f"there is no outcome '{name}'. {suggest(name, self.outcomes)}"
                    )
            if policy.kind == "columns" and self.source.kind != "visits":
                raise ValueError(f"policy '{policy.name}' needs a source of kind visits")
        return self

    @property
    def fitted_models(self) -> list[BehaviorModel]:
        """The listed models, and those that `compare_states` adds."""
        listed = {(model.kind, model.state) for model in self.behavior_models}
        compared = thesis_comparison() if self.compare_states else []
        return [*self.behavior_models, *(m for m in compared if (m.kind, m.state) not in listed)]

    @property
    def built_features(self) -> Features:
        """`features`, widened to whatever the models' states need."""
        states = [model.state for model in self.fitted_models]
        states += [getattr(policy, "state", "history") for policy in self.policies]
        asked = {*self.features.aggregates, *(part for s in states for part in state_parts(s))}
        lags = max(self.features.lags, *map(lags_of, states))
        return Features.model_validate(
            {"lags": lags, "aggregates": [name for name in AGGREGATES if name in asked]}
        )

    @property
    def policy_columns(self) -> list[str]:
        """The source columns that hold policies made elsewhere."""
        return sorted({c for p in self.policies if p.kind == "columns" for c in p.columns})
