"""Deriving the target policies on the development patients."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from practica.errors import InputError
from practica.features.rules import Rule, label_probabilities
from practica.orchestration.steps.behavior import behavior_step_name
from practica.orchestration.steps.step import (
    CATALOGUE,
    FEATURE_TABLES,
    MODEL_CODE,
    Metadata,
    Step,
    slug,
    write_tables,
)
from practica.study import ColumnsPolicy, Policy, Study
from practica.transforms.database import identifier

if TYPE_CHECKING:
    from practica.models.arrays import Floats
    from practica.models.policies.policy import Policy as PolicyFunction
    from practica.orchestration.pipeline import Pipeline


def policy_step_names(study: Study) -> dict[str, str]:
    names: dict[str, str] = {}
    for number, policy in enumerate(study.policies, 1):
        name = f"policy_{slug(policy.name).replace('-', '_').lower()}"
        while name in (*names.values(), "policy_values"):
            name += f"_{number}"
        names[policy.name] = name
    return names


def policy_steps(study: Study) -> list[Step]:
    return [
        Step(
            policy_step_names(study)[policy.name],
            "evaluation",
            f"Deriving the policy {policy.name}",
            partial(_derive, policy),
            tables=FEATURE_TABLES,
            after=(CATALOGUE, *map(behavior_step_name, _models_for(policy, study))),
            settings=policy,
            code=MODEL_CODE,
        )
        for policy in study.policies
    ]


def restore_policy(definition: dict[str, Any]) -> "PolicyFunction":
    """The policy that a row of the table `policies` defines."""
    from practica.models.policies.most_common import MostCommon
    from practica.models.policies.uniform import Uniform
    from practica.models.saving import from_json

    match definition["kind"]:
        case "most_common":
            model = from_json(definition["saved"])
            return MostCommon(model, definition["actions"], definition["k"])
        case "random":
            return Uniform(np.array(definition["offered"]))
        case "rule":
            return Rule(definition["name"], definition["sql"], definition["actions"])
    raise InputError(
        f"Policy '{definition['name']}' was made elsewhere, so only its makers can apply it."
    )


def _models_for(policy: Policy, study: Study) -> list[str]:
    if policy.kind != "most_common":
        return []
    return [policy.model] if policy.model else [m.kind for m in study.behavior_models]


def _derive(policy: Policy, pipeline: "Pipeline", folder: Path) -> Metadata:
    store = pipeline.store
    definition = policy.model_dump() | {"actions": store.actions}
    match policy.kind:
        case "most_common":
            steps = map(behavior_step_name, _models_for(policy, pipeline.study))
            models = pipeline.tables(steps)["behavior_models"]
            best = models.loc[models["held_out_loss"].idxmin()]
            definition |= {"model": best["model"], "saved": best["saved"]}
            choice = "the treatment" if policy.k == 1 else f"one of the {policy.k} treatments"
            description = f"Give {choice} that such patients get most often, by {best['model']}."
        case "random":
            given = store.decisions[store.development]
            stage = given["stage"] if pipeline.study.source.kind == "wide" else given["stage"] * 0
            offered = pd.crosstab(stage, given["action"]).reindex(columns=store.actions) > 0
            definition["offered"] = offered.to_numpy().tolist() or [[False] * len(store.actions)]
            description = "Choose among the treatments in use at random."
        case "rule":
            rule = " ".join(policy.sql.split())
            description = f"Give what this rule says, and otherwise usual care: {rule}."
        case "columns":
            description = f"Follow the advice in {', '.join(policy.columns)}."
    if policy.kind == "columns":
        probabilities = _from_columns(policy, pipeline)
    else:
        probabilities = restore_policy(definition)(store.history)
    np.save(folder / "probabilities.npy", probabilities.astype(np.float32))
    row = {"policy": policy.name, "kind": policy.kind, "description": description}
    write_tables(folder, policies=pd.DataFrame([row | {"definition": json.dumps(definition)}]))
    return {"description": description}


def _from_columns(policy: ColumnsPolicy, pipeline: "Pipeline") -> "Floats":
    fields = ", ".join(f"fields.{identifier(f'policy {column}')}" for column in policy.columns)
    advice = pipeline.transformation.query(
        f"select {fields} from decisions semi join cohort using (episode_id) "
        "order by episode_id, stage"
    )
    actions = pipeline.store.actions
    if policy.action:
        return label_probabilities(policy.name, advice.iloc[:, 0], actions)
    try:
        shares = (
            advice.astype("str").apply(lambda c: c.str.replace(",", ".")).astype(float).fillna(0)
        )
    except ValueError as error:
        raise InputError(
            f"Policy '{policy.name}' has a probability that is no number: {error}"
        ) from error
    total = shares.sum(axis=1)
    # Probabilities that were rounded for export are meant to add up to 1.
    shares = shares.div(total.where((total - 1).abs() < 0.021, 1), axis=0)
    named = label_probabilities(policy.name, pd.Series(list(policy.probabilities)), actions)
    return np.asarray(shares.to_numpy() @ named)
