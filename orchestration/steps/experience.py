"""The cohort as policies are derived from it and evaluated on it."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from practica.errors import InputError
from practica.features.rules import evaluate_sql, forbidden_actions
from practica.features.store import FeatureStore
from practica.orchestration.engine.inputs import Built, Derived
from practica.orchestration.steps.shared import Shared
from practica.study.endpoint import Endpoint
from practica.study.evaluation import OF_SUMS
from practica.transforms.study_sql import NEXT, StudySql
from practica.transforms.tables import Tables

if TYPE_CHECKING:
    from practica.models.data.arrays import Floats
    from practica.models.policies.experience import Experience


def experience_of(shared: Shared) -> Derived:
    study, measured = shared.study, shared.transformation.request.measured
    if study.endpoint and not shared.has_outcome:
        raise InputError("An endpoint of kind sum adds up source.reward, and there is none.")
    arguments = {
        "store": shared.store,
        "question": _question(shared) if shared.has_outcome else None,
        "measurements": Built(("endpoint_measurements",)) if measured else None,
        "contraindications": study.contraindications,
        "outcomes": study.outcomes,
        "min_cell_size": study.min_cell_size,
    }
    return shared.once(Derived(_experience, arguments))


def _question(shared: Shared) -> dict[str, Any]:
    """The endpoint's `kind`, and the arguments of its class. A built-in source has defaults."""
    study, traits, ranges = shared.study, shared.traits, shared.transformation.plan.ranges
    endpoint = (study.endpoint or Endpoint()).without_labels()
    stated = endpoint.model_dump(exclude_defaults=True) | {"kind": endpoint.kind}
    defaults: dict[str, Any] = {"range": ranges.get(endpoint.measured or "")}
    if endpoint.kind == "sum":
        defaults = {"horizon": traits.horizon, "death_reward": traits.death_reward}
        defaults["dropouts_alive"] = traits.dropouts_alive
        stated |= study.evaluation.model_dump(include=OF_SUMS, exclude_none=True)
    return defaults | stated | study.model_dump(include={"horizon"}, exclude_none=True)


def development_of(shared: Shared) -> Derived:
    return shared.once(
        Derived(_development, {"data": experience_of(shared), "store": shared.store})
    )


def _experience(
    store: FeatureStore,
    question: dict[str, Any] | None,
    measurements: Tables | None,
    contraindications: dict[str, str],
    outcomes: dict[str, str],
    min_cell_size: int,
) -> Experience:
    """Every episode, with the whole history as its state."""
    from practica.models.data.episodes import Episodes
    from practica.models.endpoints.measured import Average, Value
    from practica.models.endpoints.risk import Risk
    from practica.models.endpoints.summed import Return
    from practica.models.policies.experience import Experience

    decisions = store.decisions
    episodes = Episodes.from_frame(
        decisions,
        store.history,
        store.actions,
        measurements and measurements.query("from endpoint_measurements order by all"),
        cluster="cluster" if decisions["cluster"].notna().any() else None,
        weight="weight",
    )
    kinds: dict[str, Any] = {"sum": Return, "risk": Risk, "value": Value, "average": Average}
    settings = dict(question or {"kind": "sum", "horizon": episodes.layout.n_stages})
    return Experience(
        episodes,
        kinds[settings.pop("kind")](**settings),
        forbidden=forbidden_actions(contraindications, store.actions, store.history),
        propensity=decisions["propensity"].to_numpy(float, na_value=np.nan),
        other_rewards={name: _other_reward(name, sql, store) for name, sql in outcomes.items()},
        min_cell_size=min_cell_size,
    )


def _development(data: Experience, store: FeatureStore) -> Experience:
    return data.select(np.flatnonzero(store.development[data.episodes.layout.first]))


def outcome_columns(store: FeatureStore) -> pd.DataFrame:
    """What the SQL of a study's further `outcomes` can read."""
    following = store.state("context").groupby(store.decisions["episode_id"]).shift(-1)
    parts = [store.history, following.add_prefix(NEXT), store.decisions[["action", "reward"]]]
    return pd.concat(parts, axis=1)


def _other_reward(name: str, sql: str, store: FeatureStore) -> Floats:
    known, following = outcome_columns(store), store.state("context").add_prefix(NEXT).columns
    values = evaluate_sql(sql, f"outcome '{name}'", known, "double").to_numpy(
        float, na_value=np.nan
    )
    if np.isnan(values).all() or np.isinf(values).any():
        raise InputError(f"The outcome '{name}' is always missing, or sometimes infinite.")
    # A CASE on a value that was never seen must not pass for an outcome.
    read = {mention.casefold() for mention in StudySql(sql, "").mentions()}
    needed = [column for column in [*following, "reward"] if column.casefold() in read]
    return np.where(known[needed].isna().any(axis=1), np.nan, values)
