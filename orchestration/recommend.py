"""A published policy's advice for new patients, from the same dbt models that trained it."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from practica.console import announce
from practica.errors import InputError, suggest
from practica.features.rows import plain_types
from practica.models.policies.policy import usual_care
from practica.orchestration.query import query
from practica.orchestration.steps.policies import restore_policy
from practica.study import Study
from practica.transforms.source_plans import column_name
from practica.transforms.transformation import Transformation


def recommend(folder: Path, data: Path, policy: str) -> list[tuple[Any, str, float]]:
    """(patient, action, probability) for each patient's latest visit, likeliest first.

    An empty action is usual care, which is also the answer where that visit is outside the cohort.
    """
    published = {name for (name,) in query(folder, "select table_name from duckdb_tables()")[1]}
    saved = (
        dict(query(folder, "select policy, definition from policies")[1])
        if "policies" in published
        else {}
    )
    if policy not in saved:
        hint = suggest(policy, saved) if saved else "The last run derived none."
        raise InputError(f"There is no policy '{policy}' in {folder}. {hint}")
    definition = json.loads(saved[policy])
    advise = restore_policy(definition)
    types = dict(
        query(folder, "select column_name, column_type from (describe history_features)")[1]
    )
    study = _serving_study(
        json.loads(query(folder, "select settings from study")[1][0][0]), data, types
    )

    with tempfile.TemporaryDirectory() as scratch:
        transformation = Transformation(study, Path(scratch))
        transformation.variables["history"]["actions"] = definition["actions"]
        if "wide" in transformation.variables:
            transformation.variables["wide"]["pending"] = True
        transformation.variables["reward"] = {"sql": None}
        transformation.build(["history_features"])
        _require_complete(transformation, data, definition["actions"])
        visits, time = transformation.plan.visits
        latest = transformation.query(
            f"""select patient_id as "patient id", history_features.* exclude (episode_id)
            from history_features
            join trajectories using (episode_id, stage)
            semi join (select patient_id, max({time}) as decision_time from {visits} group by all)
                using (patient_id, decision_time)
            qualify row_number() over (partition by patient_id order by episode_id desc) = 1
            order by patient_id"""
        )
        everyone = transformation.query("select distinct patient_id from screening order by all")
    patients = latest.pop("patient id")
    outside = everyone["patient_id"][~everyone["patient_id"].isin(patients)]
    advice = advise(_as_in_training(plain_types(latest), types, data))
    shares, labels = np.column_stack([advice, usual_care(advice)]), [*definition["actions"], ""]
    if len(outside):
        announce(
            f"{len(outside)} patients' latest visits are outside the cohort, so get usual care."
        )
    return [
        (patient, labels[k], round(float(row[k]), 6))
        for patient, row in zip(patients, shares, strict=True)
        for k in np.argsort(-row, kind="stable")
        if row[k] > 0
    ] + [(patient, "", 1.0) for patient in outside]


def _as_in_training(states: pd.DataFrame, types: dict[str, str], data: Path) -> pd.DataFrame:
    """A few rows can make a column of categories look like numbers, or leave it empty."""
    states = states.reindex(columns=[name for name in types if name != "episode_id"])
    for name, values in states.items():
        numeric = pd.api.types.is_numeric_dtype(values)
        if types[name] == "VARCHAR" and numeric:
            states[name] = values.map("{:g}".format, na_action="ignore").astype("str")
        elif types[name] != "VARCHAR" and not numeric:
            if values.notna().any():
                raise InputError(
                    f"In {data}, '{name}' holds text, but it held numbers in training."
                )
            states[name] = np.nan
    return states


def _serving_study(settings: dict[str, Any], data: Path, types: dict[str, str]) -> Study:
    """The study on new data, without what only training needs, and with training's categories."""
    source = settings["source"] | {"path": str(data.resolve())}
    if source["kind"] == "visits":
        source |= {"reward": None, "end_reason": None, "propensity": None}
    if source["kind"] == "wide":
        stages = [stage | {"reward": None, "probabilities": None} for stage in source["stages"]]
        source |= {"reward": None, "stages": stages}
    if source.get("task", {}).get("quartile_cuts"):
        raise InputError("Quartiles of new data would be other doses. Give the task fixed cuts.")
    if source["kind"] in ("visits", "wide", "ra-registry"):
        text = [name for name in source["covariates"] if types.get(column_name(name)) == "VARCHAR"]
        source["categorical"] = [*source["categorical"], *text]
    return Study.model_validate(settings | {"source": source, "policies": []})


def _require_complete(transformation: Transformation, data: Path, actions: list[str]) -> None:
    found = transformation.query(
        """select
            count_if(episode_id is null) as "no patient id",
            count_if(decision_time is null) as "no time",
            count_if(action is null and not is_last) as "no action, before the latest visit",
            count(*) - count(distinct (episode_id, decision_time)) as "the time of another row"
        from decisions"""
    )
    for problem, rows in found.iloc[0].items():
        if rows > 0:
            raise InputError(f"In {data}, {rows:,.0f} rows have {problem}.")
    earlier = transformation.query("select distinct action from decisions where not is_last")
    for label in sorted(set(earlier["action"]) - set(actions)):
        raise InputError(
            f"{data} has the action '{label}', which training had not. {suggest(label, actions)}"
        )
