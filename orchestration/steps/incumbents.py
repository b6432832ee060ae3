"""The behavior model in use, and which of today's decisions it has seen."""

import io
import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from practica.errors import InputError
from practica.features.store import FeatureStore
from practica.orchestration.registry.history import History
from practica.orchestration.steps.labels import slug
from practica.study.behavior import BehaviorSettings
from practica.study.study import Study

if TYPE_CHECKING:
    from practica.models.behavior.promotion import Incumbent

# A registry corrects a few rows in every export. Beyond this share, it is other data.
MAX_WITHDRAWN = 0.05
HASHED_ROWS = 100_000  # Bounds the copy that hashing makes.


def seen_file(kind: str) -> str:
    return f"seen-{slug(kind)}.npy"


def model_settings(model: BehaviorSettings, study: Study) -> str:
    """As the table `behavior_models` holds them."""
    own = {"kind": model.kind, "state": model.state} | model.model_dump(exclude_defaults=True)
    shared = study.model_dump(include={"seed", "development_share", "min_cell_size"})
    return json.dumps({"model": own, "study": shared})


def last_model(history: History, kind: str, settings: str) -> dict[str, Any] | None:
    """The last that was published of this kind, unless it had other settings."""
    records = [run / seen_file(kind) for run in history.runs if (run / seen_file(kind)).exists()]
    if not records:
        return None
    rows = pd.read_parquet(records[-1].with_name("behavior_models.parquet"))
    row = rows[rows["model"] == kind].iloc[0]
    if _stated(row["settings"]) != _stated(settings):
        return None
    return {"saved": row["saved"], "seen": records[-1].read_bytes()}


def _stated(settings: str) -> Any:
    def without_nulls(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {key: value for key, value in pairs if value is not None}

    return json.loads(settings, object_pairs_hook=without_nulls)


def row_keys(store: FeatureStore) -> Any:
    rows = pd.concat([store.decisions[["episode_id", "action"]], store.history], axis=1)
    # A row must keep its key when a growing study begins to pack its columns.
    doubled = dict.fromkeys(rows.select_dtypes("float32"), float)
    parts = (rows[start : start + HASHED_ROWS] for start in range(0, len(rows), HASHED_ROWS))
    return np.hstack([pd.util.hash_pandas_object(p.astype(doubled), index=False) for p in parts])


def incumbent(
    last: dict[str, Any] | None, state: str, store: FeatureStore, frozen: bool
) -> Incumbent | None:
    """None if the last model had other features or code, or if its data no longer stands.

    A row's key holds its features' values, so it tells whether their definitions still agree.
    """
    from practica.models.behavior.promotion import Incumbent
    from practica.models.saving import from_json

    if last is None:
        return None
    try:
        fitted = from_json(last["saved"])
    except InputError:  # A class of the user's own has been edited since.
        return None
    keys, seen = row_keys(store), np.load(io.BytesIO(last["seen"]))
    stands = np.isin(seen, keys).mean() >= 1 - MAX_WITHDRAWN
    if not stands or list(fitted.feature_names_in_) != list(store.state(state)):
        return None
    return Incumbent(fitted, None if frozen else ~np.isin(keys, seen))
