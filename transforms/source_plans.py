"""From a study to its source's plan, and to the variables of the dbt project."""

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from pyarrow import parquet

from practica.study import Study
from practica.transforms.sources.plan import SourcePlan, Sql, StagedFields
from practica.transforms.study_sql import StudySql

MODULES = {"mimic-iv": "mimic", "mimic-iii": "mimic", "ra-registry": "registry"}
# A covariate with one of these names gets the ending _covariate.
RESERVED = {
    *("episode_id", "patient_id", "stage", "decision_time", "calendar_time", "action", "reward"),
    *("propensity", "previous_action", "stages_on_action", "calendar_year", "time_since_previous"),
}


def plan_source(study: Study) -> SourcePlan:
    name = MODULES.get(study.source.kind, study.source.kind)
    plan: Callable[[Any, Study], SourcePlan] = import_module(f"{__package__}.sources.{name}").plan
    return plan(study.source, study)


def column_name(covariate: str) -> str:
    """The covariate's name in `trajectories`."""
    return f"{covariate}_covariate" if covariate.casefold() in RESERVED else covariate


def dbt_variables(study: Study, plan: SourcePlan) -> dict[str, Any]:
    """Each is a list or a mapping, since dbt would render a bare string as Jinja."""
    return {
        "covariates": [
            {"field": name, "name": column_name(name), "carried": name in plan.carried}
            for name in plan.covariates
        ],
        "reward": {"sql": plan.reward},
        "cohort_rules": [
            {
                "name": rule.name,
                "sql": Sql(rule.sql, f"cohort rule '{rule.name}'", plan.cohort_columns),
            }
            for rule in study.cohort
        ],
        "split": {"seed": study.seed, "development_share": study.development_share},
        "history": study.built_features.model_dump(exclude={"describe"})
        | {"actions": plan.actions},
        "policy_columns": study.policy_columns,
        **plan.variables,
    }


def compile_sql(value: Any, staged: Mapping[str, Path]) -> Any:
    """The variables with each piece of study SQL checked and bound to its columns."""
    if isinstance(value, dict):
        return {key: compile_sql(item, staged) for key, item in value.items()}
    if isinstance(value, list):
        return [compile_sql(item, staged) for item in value]
    if not isinstance(value, Sql):
        return value
    columns, struct = value.columns, "fields"
    if isinstance(columns, StagedFields):
        schema, struct = parquet.read_schema(staged[columns.table]), columns.alias or columns.struct
        columns = [field.name for field in schema.field(columns.struct).type]
    return StudySql(value.text, value.setting).compile(columns, struct, value.reward)
