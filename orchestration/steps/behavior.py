"""Fitting and scoring the behavior models."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from practica.errors import DataCheckError
from practica.orchestration.steps.step import (
    DATA_CHECKS,
    FEATURE_TABLES,
    MODEL_CODE,
    Metadata,
    Step,
    write_tables,
)
from practica.study import Study

if TYPE_CHECKING:
    from practica.orchestration.pipeline import Pipeline


def behavior_step_name(model: str) -> str:
    return f"behavior_{model}"


def behavior_steps(study: Study) -> list[Step]:
    return [
        Step(
            behavior_step_name(model),
            "models",
            f"Fitting the behavior model {model}",
            partial(_fit, model),
            tables=FEATURE_TABLES,
            after=(DATA_CHECKS,),
            settings=(study.seed, study.min_cell_size),
            code=MODEL_CODE,
        )
        for model in study.behavior_models
    ]


def _fit(name: str, pipeline: "Pipeline", folder: Path) -> Metadata:
    from practica.models.behavior.catalogue import (
        BEHAVIOR_MODELS,
        action_probabilities,
        model_to_json,
    )
    from practica.models.behavior.scores import METRICS

    study, store = pipeline.study, pipeline.store
    action, patient = store.decisions["action"], pd.factorize(store.decisions["patient_id"])[0]
    recorded = action.notna().to_numpy()
    training, held_out = recorded & store.development, recorded & ~store.development
    if not training.any():
        raise DataCheckError(
            f"None of the {patient.max() + 1} patients fell in the development split with a "
            "recorded action. Add patients, or raise development_share."
        )
    model = BEHAVIOR_MODELS[name](min_leaf=study.min_cell_size, random_state=study.seed)
    model.fit(store.states[training], action[training].to_numpy(str), patient[training])

    predicted = action_probabilities(model, store.states, store.actions)
    taken, previous = pd.Index(store.actions).get_indexer(action), store.states["previous_action"]
    # Switches are scored on what was switched to, so staying is taken off the table.
    others = predicted * (previous.to_numpy(object)[:, None] != np.array(store.actions, object))
    others /= np.maximum(others.sum(axis=1, keepdims=True), 1e-300)
    strata = {
        "all": (held_out, predicted),
        "first stage": (held_out & previous.isna(), predicted),
        "switches": (held_out & previous.notna() & (previous != action), others),
    }
    scores = [
        (name, "history", stratum, metric, score(shares[rows], taken[rows]))
        for stratum, (rows, shares) in strata.items()
        if len(np.unique(patient[rows])) >= study.min_cell_size
        for metric, score in METRICS.items()
    ]
    columns = {"model": "str", "state": "str", "stratum": "str", "metric": "str", "value": float}
    saved = {"model": name, "held_out_loss": model.held_out_loss_, "saved": model_to_json(model)}
    rules = model.rules()
    write_tables(
        folder,
        behavior_models=pd.DataFrame([saved]),
        behavior_scores=pd.DataFrame(scores, columns=list(columns)).astype(columns),
        behavior_rules=rules.assign(model=name, part=rules.get("part", "action")),
    )
    overall = {metric: value for _, _, stratum, metric, value in scores if stratum == "all"}
    return {"leaves": len(rules), **overall}
