"""Settles the question before anything is fitted, or stops with the lines that would settle it."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from practica.features.named_values import require_feature_values
from practica.features.store import FeatureStore
from practica.orchestration.engine.inputs import Built, Service
from practica.orchestration.engine.memory import Size, require_room
from practica.orchestration.engine.step import Result, Step
from practica.orchestration.engine.workers import Workers
from practica.orchestration.steps.experience import experience_of, outcome_columns
from practica.orchestration.steps.shared import Shared
from practica.reports.outcome import Outcome
from practica.study.endpoint import Endpoint
from practica.transforms.tables import Tables

if TYPE_CHECKING:
    from practica.models.data.conditions import Names
    from practica.models.policies.experience import Experience

QUESTION = "question"
LATE = "Entered early enough to be followed to the end (for evaluation only)"


def question_step(shared: Shared) -> Step:
    study, reward = shared.study, shared.transformation.plan.reward
    rules = {f"policy '{p.name}'": sql for p in study.policies if (sql := p.rule_sql)}
    conditions = {f"contraindication '{a}'": sql for a, sql in study.contraindications.items()}
    conditions |= {f"subgroup '{name}'": sql for name, sql in study.evaluation.subgroups.items()}
    arguments = {
        "data": experience_of(shared),
        "endpoint": (study.endpoint or Endpoint()) if shared.has_outcome else None,
        "reward": (reward.written or reward.text) if reward else None,
        "store": shared.store,
        "names": shared.names,
        "rules": rules,
        "conditions": conditions,
        "outcomes": {f"outcome '{name}'": sql for name, sql in study.outcomes.items()},
        "absent": study.checks.absent_values,
        "tables": Built(("attrition",)),
        "min_cell_size": study.min_cell_size,
        "policies": len(study.policies),
        "workers": Service("workers"),
    }
    about = "Checking the question"
    return Step(QUESTION, "models", about, settle_question, arguments, (QUESTION, "attrition"))


def settle_question(
    data: Experience,
    endpoint: Endpoint | None,
    reward: str | None,
    store: FeatureStore,
    names: Names,
    rules: dict[str, str],
    conditions: dict[str, str],
    outcomes: dict[str, str],
    absent: list[str],
    tables: Tables,
    min_cell_size: int,
    policies: int,
    workers: Workers,
) -> Result:
    size = Size(
        len(store.history), store.history.shape[1], len(store.actions), policies, workers.cores
    )
    require_room(size, workers.settings.memory_gb)
    require_feature_values(rules | conditions, store.history, absent, store.actions, rules)
    if outcomes:
        require_feature_values(outcomes, outcome_columns(store), absent)
    if endpoint is None:
        return Result(metadata={"preview": "There is no outcome, so no policy is evaluated."})
    outcome = Outcome.of(endpoint, data, reward, names, min_cell_size)
    found, kept = {QUESTION: outcome.as_table()}, data.follow_up.episodes
    if data.follow_up.late_entrants:
        steps = tables.query("from attrition")
        left = len(np.unique(data.episodes.patient[kept])), len(kept)
        row = pd.DataFrame([(steps["step"].max() + 1, LATE, *left)], columns=steps.columns)
        found["attrition"] = row.astype(steps.dtypes)
    return Result(found, metadata={"preview": outcome.sentence})
