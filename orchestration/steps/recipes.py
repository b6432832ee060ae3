"""From a policy's settings to the recipe that derives it, on the study's split or on a repeat."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from practica.errors import InputError
from practica.features.store import FeatureStore, state_columns
from practica.orchestration.engine.inputs import Built, Derived
from practica.orchestration.steps.shared import Shared
from practica.study.policies import PolicySettings
from practica.transforms.database import identifier
from practica.transforms.tables import Tables

if TYPE_CHECKING:
    from practica.models.policies.recipe import Recipe


def supplied_to(policy: PolicySettings, shared: Shared) -> dict[str, Any]:
    """Only what the policy's class takes, so that no other setting derives it again."""
    study = shared.study
    columns = {"tables": Built(("decisions", "cohort")), "columns": policy.named("columns")}
    return policy.taken(
        {
            "name": policy.name,
            "random_state": study.seed,
            "min_ess": study.evaluation.min_ess,
            "evaluation_ratio": (1 - study.development_share) / study.development_share,
            "q_regressor": study.evaluation.q_model,
            "by_stage": shared.traits.actions_by_stage,
            "dose_levels": dict(shared.traits.dose_levels),
            "advice": Derived(_advice, columns),
        }
    )


def recipe_of(policy: PolicySettings, shared: Shared) -> Derived:
    arguments = {
        "settings": policy.model_copy(update={"name": policy.kind, "adoption": 1}),
        "supplied": supplied_to(policy, shared),
        "models": [model.kind for model in shared.study.models_for(policy)],
        "by_stage": shared.traits.actions_by_stage,
        "store": shared.store,
    }
    return Derived(_recipe, arguments)


def learner_of(settings: PolicySettings, supplied: dict[str, Any], actions: list[str]) -> Any:
    """A recipe gives it its behavior model later."""
    return settings.build(supplied | {"actions": actions, "model": None})


def _recipe(
    settings: PolicySettings,
    supplied: dict[str, Any],
    models: list[str],
    by_stage: bool,
    store: FeatureStore,
) -> Recipe:
    from practica.models.policies.recipe import Recipe

    if settings.soften * len(store.actions) > 1:
        raise InputError(
            f"A policy of kind {settings.kind} cannot give each of {len(store.actions)} treatments "
            f"a probability of {settings.soften:g}. Lower its soften."
        )
    learner = learner_of(settings, supplied, store.actions)
    if not hasattr(learner, "fit") and not settings.trait("follows_clinicians"):
        # SQL and the source's columns are not to be had on a worker.
        learner = checked_shares(learner, settings.kind, store)
    named = [name for name in settings.named("features") if name in store.history]
    columns = list(dict.fromkeys([*state_columns(store.catalogue, settings.seen_state), *named]))
    return Recipe(
        learner,
        list(store.history.columns) if models else columns,
        models,
        settings.stages,
        settings.soften,
        by_stage,
        settings.needs_reward,
    )


def checked_shares(policy: Any, kind: str, store: FeatureStore) -> Any:
    """The policy's answer at every decision. A class of the user's own may give anything."""
    given, shape = policy(store.history), (len(store.history), len(store.actions))
    in_order = not isinstance(given, pd.DataFrame) or list(given.columns) == store.actions
    shares = np.asarray(given)
    if not in_order or shares.shape != shape or shares.dtype.kind not in "biuf":
        raise InputError(
            f"The policy {kind} must give an array with a row per state, and a column of "
            f"probabilities for each of {store.actions}, in that order."
        )
    if not ((shares >= 0).all() and (shares.sum(axis=1) < 1.001).all()):
        raise InputError(
            f"The policy {kind} gives probabilities that are missing, negative or add up to over 1."
        )
    return shares


def _advice(tables: Tables, columns: list[str]) -> pd.DataFrame:
    distinct = list(dict.fromkeys(columns))
    fields = ", ".join(f"fields.{identifier(f'policy {column}')}" for column in distinct)
    return tables.query(
        f"select {fields} from decisions semi join cohort using (episode_id) "
        "order by episode_id, stage"
    ).set_axis(distinct, axis=1)
