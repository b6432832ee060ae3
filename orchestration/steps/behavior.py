"""Fitting the behavior models, and then scoring and explaining them."""

import io
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from practica.errors import DataCheckError
from practica.features.news2 import BANDS, news2_groups
from practica.features.rules import holds
from practica.features.store import FeatureStore
from practica.orchestration.engine.inputs import Observed, Output
from practica.orchestration.engine.step import KEPT, PUBLISHED, Job, Result, Step, Working
from practica.orchestration.steps.incumbents import (
    incumbent,
    last_model,
    model_settings,
    row_keys,
    seen_file,
)
from practica.orchestration.steps.labels import slug
from practica.orchestration.steps.shared import Shared
from practica.reports.spreadsheet import frame_to_csv
from practica.study.behavior import BehaviorSettings
from practica.study.study import Study

if TYPE_CHECKING:
    from practica.models.behavior.assessment import Assessment
    from practica.models.data.conditions import Names

MODEL, SEEN, COURSES = "model.json", "seen.npy", "prototype_courses.parquet"
SCORES = ("scores", "calibration", "inverse_products")
PREVIEW_ROWS = 25


def _asset(model: BehaviorSettings) -> str:
    return slug(model.kind).replace("-", "_")


def fitted_model(model: BehaviorSettings) -> Output:
    """One of the study's listed models, as `saved` and `promotion`."""
    return Output(f"fitted_{_asset(model)}", MODEL)


def scoring_step(model: BehaviorSettings) -> str:
    return f"behavior_{_asset(model)}"


def supplied_to(model: BehaviorSettings, study: Study) -> dict[str, Any]:
    given = {"random_state": study.seed, "min_patients": study.min_cell_size}
    return model.taken(given | {"sequential": model.sequential})


def behavior_steps(shared: Shared) -> list[Step]:
    study = shared.study
    pairs = [_steps(model, shared, listed=True) for model in study.behavior_models]
    pairs += [_steps(model, shared, listed=False) for model in study.compared_models]
    return [step for steps in zip(*pairs, strict=True) for step in steps]


def _steps(model: BehaviorSettings, shared: Shared, listed: bool) -> tuple[Step, Step]:
    """A model that is only compared has no history, and is neither stored nor explained."""
    study, name, about = shared.study, _asset(model), f"the behavior model {model.kind}"
    settings, last = model_settings(model, study), None
    if listed:
        history = shared.history if shared.frozen else shared.earlier
        last = Observed(last_model, {"history": history, "kind": model.kind, "settings": settings})
    else:
        name += f"_on_{model.state.replace('+', '_')}"
        about += f" on the state {model.state}"
    fitting = Step(
        f"fitted_{name}",
        "models",
        f"Fitting {about}",
        fit_model,
        {
            "settings": model,
            "supplied": supplied_to(model, study),
            "store": shared.store,
            "last": last,
            "frozen": shared.frozen and listed,
        },
        files=(MODEL, SEEN),
    )
    explanation = model.trait("explanation", None)
    parts = (*SCORES, "models", explanation) if explanation else (*SCORES, "models")
    scoring = Step(
        f"behavior_{name}",
        "models",
        f"Scoring {about}",
        score_model,
        {
            "settings": model,
            "fitted": Output(fitting.name, MODEL),
            "seen": Output(fitting.name, SEEN),
            "store": shared.store,
            "subgroups": study.evaluation.subgroups,
            "vital_signs": shared.traits.vital_signs,
            "min_cell_size": study.min_cell_size,
            "names": shared.names if listed else None,
            "recorded_settings": settings,
        },
        tables=tuple(f"behavior_{part}" for part in parts),
        files=(
            KEPT + seen_file(model.kind),
            COURSES,
            f"{PUBLISHED}restricted/prototype_courses.csv",
        ),
        announced=False,
    )
    return fitting, scoring


def _assessment(store: FeatureStore) -> Assessment:
    from practica.models.behavior.assessment import Assessment
    from practica.models.data.layout import Layout

    action = pd.Index(store.actions).get_indexer(store.decisions["action"])
    if not (store.development & (action >= 0)).any():
        raise DataCheckError(
            f"None of the {store.patient.max() + 1} patients fell in the development split with a "
            "recorded action. Add patients, or raise development_share."
        )
    layout = Layout(np.bincount(pd.factorize(store.decisions["episode_id"])[0]))
    return Assessment(layout, store.actions, action, store.patient, store.development, {})


def fit_model(
    settings: BehaviorSettings,
    supplied: dict[str, Any],
    store: FeatureStore,
    last: dict[str, Any] | None,
    frozen: bool,
) -> Working:
    from practica.models.behavior.promotion import promote
    from practica.models.saving import to_json

    task, holder = _assessment(store), incumbent(last, settings.state, store, frozen)
    work = partial(promote, task, settings.build(supplied), store.state(settings.state), holder)
    model, promotion = yield Job(work, settings.trait("uses_gpu"))
    if last and promotion.startswith("kept"):
        seen = np.load(io.BytesIO(last["seen"]))
    else:
        seen = row_keys(store)[task.development & (task.action >= 0)]
    files = {MODEL: {"saved": to_json(model), "promotion": promotion}, SEEN: seen}
    return Result(files=files, metadata={"promotion": promotion})


def score_model(
    settings: BehaviorSettings,
    fitted: dict[str, str],
    seen: Any,
    store: FeatureStore,
    subgroups: dict[str, str],
    vital_signs: bool,
    min_cell_size: int,
    names: Names | None,
    recorded_settings: str,
) -> Working:
    """Without `names`, it only scores."""
    from practica.models.saving import from_json
    from practica.reports.disclosure.rare_names import RareNames
    from practica.reports.disclosure.tables import disclosed

    task, model = _assessment(store), from_json(fitted["saved"])
    baseline = store.history.iloc[task.layout.first]
    strata = {
        f"subgroup {name}": holds(sql, f"subgroup '{name}'", baseline)[task.layout.episode]
        for name, sql in subgroups.items()
    }
    if vital_signs and set(BANDS) <= set(store.history.columns):
        groups = news2_groups(store.history)
        strata |= {f"NEWS2 {g}": (groups == g).to_numpy() for g in groups.cat.categories}
    task = replace(task, subgroups=strata, min_patients=min_cell_size)
    work = partial(task.assess, model, store.state(settings.state))
    tables = yield Job(work, settings.trait("uses_gpu"))

    scores, files = tables["scores"].query("stratum == 'all'").dropna(), {}
    metadata: dict[str, Any] = dict(zip(scores["metric"], scores["value"], strict=True))
    if names is not None:
        metadata["promotion"] = fitted["promotion"]
        files[KEPT + seen_file(settings.kind)] = seen
        row = {
            "promotion": fitted["promotion"],
            "settings": recorded_settings,
            "held_out_loss": model.held_out_loss_,
            "feature_version": store.version,
            "saved": fitted["saved"],
            "sql": model.sql() if settings.is_tree else None,
        }
        tables["models"] = pd.DataFrame([row]).astype({"sql": "str"})
        if model.explanation:
            tables[model.explanation] = model.explain(names)
            name, rare = f"behavior_{model.explanation}", RareNames.of(store, names, min_cell_size)
            shown = disclosed({name: tables[model.explanation]}, min_cell_size, rare)[name]
            metadata |= _preview(shown, min_cell_size)
        if model.explanation == "prototypes":
            files[COURSES] = courses = _courses(store, model)
            files[f"{PUBLISHED}restricted/prototype_courses.csv"] = frame_to_csv(courses).encode()
    key = {"model": settings.kind, "state": settings.state}
    return Result({f"behavior_{k}": _keyed(t, key) for k, t in tables.items()}, files, metadata)


def _keyed(table: pd.DataFrame, key: dict[str, str]) -> pd.DataFrame:
    return table.assign(**key).astype(dict.fromkeys(key, "str"))[[*key, *table.columns]]


def _preview(table: pd.DataFrame, min_patients: int) -> dict[str, Any]:
    """A table's first rows as text, without any of a model of your own that few patients have."""
    shown = table[table["patients"] >= min_patients] if "patients" in table else table
    text = shown.head(PREVIEW_ROWS).to_string(index=False, float_format="{:.3g}".format, na_rep="")
    return {"rows": len(table), "preview": text}


def _courses(store: FeatureStore, model: Any) -> pd.DataFrame:
    """Each prototype's episode, up to and including the decision that it stands for."""
    visits = pd.concat(
        [store.decisions[["patient_id", "episode_id", "stage", "action"]], store.state("context")],
        axis=1,
    )
    visits = visits.loc[store.development, ~visits.columns.duplicated()]
    # Found by likeness, since the rows of a model that was kept from an earlier run have moved.
    prototypes = model.distances(store.history[store.development]).argmin(axis=0)
    courses = {
        number: visits.iloc[row + 1 - visits["stage"].iloc[row] : row + 1]
        for number, row in enumerate(prototypes, 1)
    }
    return (
        pd.concat(courses, names=["prototype"])
        .drop(columns="prototype", errors="ignore")
        .reset_index(0)
    )
