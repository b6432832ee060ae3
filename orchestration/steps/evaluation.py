"""Evaluating every policy on the evaluation patients, and then labelling the results."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from practica.features.rules import holds
from practica.features.store import FeatureStore, state_columns
from practica.names import CURRENT_PRACTICE, SPARING
from practica.orchestration.engine.inputs import Built, Derived, Observed, Output, Service, table_of
from practica.orchestration.engine.step import PUBLISHED, Result, Step
from practica.orchestration.engine.workers import Workers
from practica.orchestration.registry.history import History, extent_of
from practica.orchestration.steps.answers import answers_in, answers_of
from practica.orchestration.steps.behavior import scoring_step
from practica.orchestration.steps.cases import Cases, cases_of
from practica.orchestration.steps.experience import experience_of
from practica.orchestration.steps.labels import named, numbered
from practica.orchestration.steps.policies import deriving_steps, describing_steps, sparing_policy
from practica.orchestration.steps.shared import Shared
from practica.reports.spreadsheet import frame_to_csv
from practica.study.evaluation import OwnEstimator
from practica.study.policies import PolicySettings
from practica.transforms.tables import Tables

if TYPE_CHECKING:
    from practica.models.data.conditions import Names
    from practica.models.evaluation.evaluate import Evaluation
    from practica.models.policies.experience import Experience
    from practica.models.policies.experiment import Evaluator

ESTIMATES, EVALUATION = "estimates", "policy_values"
EPISODES, MAP, SPARED = "episodes.parquet", "prototype_map.parquet", "spared.json"
INFLUENTIAL, INFLUENTIAL_PATIENTS = f"{PUBLISHED}restricted/influential_patients.csv", 20
TABLES = (
    *("policy_values", "policy_diagnostics", "policy_stages", "policy_balance", "policy_overlap"),
    *("policy_sensitivity", "policy_subgroups", "policy_line_gains", "policy_cases"),
    *("policy_case_actions", "policy_contrasts", "policy_curves", "policy_mortality"),
    *("policy_adoption", "policy_thresholds", "evaluation_summary", "evaluation_notes"),
)
NUMBERS = ("value", "value_low", "value_high", "gain", "gain_low", "gain_high", "ess")
VALUE_COLUMNS = {"policy": "str", "estimator": "str", "is_primary": bool}
VALUE_COLUMNS |= dict.fromkeys(NUMBERS, float) | {"episodes": int, "verdict": "str"}


def evaluator_of(shared: Shared) -> Derived:
    settings = shared.study.evaluation.model_dump(include={"q_model", "min_ess", "resamples"})
    return Derived(_evaluator, settings | {"seed": shared.study.seed, "store": shared.store})


def _evaluator(
    store: FeatureStore, q_model: str, min_ess: float, resamples: int, seed: int
) -> Evaluator:
    from practica.models.policies.experiment import Evaluator

    return Evaluator(state_columns(store.catalogue, "history"), q_model, min_ess, resamples, seed)


def evaluation_steps(shared: Shared) -> list[Step]:
    study, settings = shared.study, shared.study.evaluation
    policies = [policy.name for policy in study.policies]
    numbers = {name: number for number, name in numbered(policies).items()}
    looked_at = {"history": shared.history, "tables": Built(("decisions",)), **shared.look}
    steps = numbered(deriving_steps(study))
    families: dict[tuple[str, str], dict[str, float]] = {}
    for policy in study.policies:
        # A policy that is held as it was need no longer be what the study file says.
        place = policy.place_in_family
        if place and _as_evaluated(policy, shared).get("vary") == policy.vary:
            families.setdefault(place[:2], {})[numbers[policy.name]] = place[2]
    estimating = Step(
        ESTIMATES,
        "evaluation",
        "Evaluating the policies",
        estimate,
        {
            "evaluator": evaluator_of(shared),
            "data": experience_of(shared) if shared.has_outcome else None,
            "store": shared.store,
            "answers": {number: answers_of(step) for number, step in steps.items()},
            "adoption": numbered(
                _as_evaluated(p, shared).get("adoption", 1) for p in study.policies
            ),
            "families": numbered(families.values()),
            "unspared": [numbers[name] for name in policies if name + SPARING in policies],
            "everyone": shared.evaluates_everyone,
            "contrasts": [[numbers.get(name, name) for name in pair] for pair in study.contrasts],
            "in_parts": [bool(policy.trait("shorter")) for policy in study.policies],
            "look": Observed(_look, looked_at),
            "first_look": settings.first_look,
            "gain_to_detect": settings.gain_to_detect,
            "subgroups": numbered(settings.subgroups.values()),
            "cases": cases_of(shared),
            "case_stage": settings.case_stage,
            "estimators": settings.estimators,
            "workers": Service("workers"),
        },
        files=(*(f"{name}.parquet" for name in TABLES), EPISODES, SPARED),
    )
    labelling = Step(
        EVALUATION,
        "evaluation",
        "Giving each policy's results",
        label_estimates,
        {
            "tables": {name: Output(ESTIMATES, f"{name}.parquet") for name in TABLES},
            "episodes": Output(ESTIMATES, EPISODES),
            "spared": Output(ESTIMATES, SPARED),
            "described": numbered(table_of(step, "policies") for step in describing_steps(study)),
            "policies": policies,
            "subgroups": list(settings.subgroups),
            "families": [list(family) for family in families],
            "cases": cases_of(shared),
            "names": shared.names,
        },
        (*TABLES, "policies"),
        (INFLUENTIAL, MAP),
        after=tuple(map(scoring_step, study.behavior_models)),
        announced=False,
    )
    return [estimating, labelling]


def _as_evaluated(policy: PolicySettings, shared: Shared) -> dict[str, Any]:
    held = shared.held(policy)
    return dict(json.loads(held)) if held else policy.model_dump()


def _look(history: History, tables: Tables, question: str, split: str) -> int:
    return history.looks(question, split, extent_of(tables))


def estimate(
    evaluator: Evaluator,
    data: Experience | None,
    store: FeatureStore,
    answers: dict[str, dict[str, Any]],
    adoption: dict[str, float],
    families: dict[str, dict[str, float]],
    unspared: list[str],
    everyone: bool,
    contrasts: list[list[str]],
    in_parts: list[bool],
    look: int,
    first_look: float,
    gain_to_detect: float | None,
    subgroups: dict[str, str],
    cases: Cases,
    case_stage: int,
    estimators: list[OwnEstimator],
    workers: Workers,
) -> Result:
    from practica.models.evaluation.inference import error_share
    from practica.models.policies.adopted import Adopted
    from practica.models.policies.shares import Shares
    from practica.models.saving import to_json

    if data is None:
        return _nothing(
            "The study has no reward or endpoint, so there is no outcome to compare on."
        )
    if store.development.all() and not everyone:
        return _nothing(
            "Every patient fell in the development split, which leaves none to evaluate on."
        )
    first = data.episodes.layout.first
    baseline = store.history.iloc[first]
    present = {*state_columns(store.catalogue, "context"), "stage", "previous_action"}
    versions = {policy: answers_in(files) for policy, files in answers.items()}
    targets = {
        policy: [Adopted(one, adoption[policy]) for one in own] for policy, own in versions.items()
    }
    with workers.spreading():
        result = evaluator(
            data,
            {policy: own[-1] for policy, own in targets.items()},
            np.ones(len(first), bool) if everyone else ~store.development[first],
            contrasts=contrasts,
            families=families,
            history=[column for column in evaluator.state if column not in present],
            unspared=unspared,
            gain_to_detect=gain_to_detect,
            subgroups={n: holds(sql, f"subgroup {n}", baseline) for n, sql in subgroups.items()},
            shorter={
                policy: targets[policy][:-1]
                for (policy, own), parted in zip(versions.items(), in_parts, strict=True)
                if parted and any(isinstance(one, Shares) and one.any() for one in own)
            },
            cases=cases.members,
            case_stage=case_stage,
            estimators={own.implementation.__name__: own.build({}) for own in estimators},
            error_shares=dict.fromkeys(versions, error_share(look, first_look)),
        )
    looks = pd.Series(look, result.diagnostics.index, "Int64")
    looks = looks.mask(result.diagnostics["policy"] == CURRENT_PRACTICE)
    tables = {
        "policy_values": result.values,
        "policy_diagnostics": result.diagnostics.assign(look=looks),
        "policy_stages": result.stages,
        "policy_balance": result.balance,
        "policy_overlap": result.overlap,
        "policy_sensitivity": result.sensitivity,
        "policy_subgroups": result.subgroups,
        "policy_line_gains": result.increments.rename(columns={"part": "line"}),
        "policy_cases": result.cases,
        "policy_case_actions": result.case_actions,
        "policy_contrasts": result.contrasts,
        "policy_curves": result.curves,
        "policy_mortality": result.mortality,
        "policy_adoption": result.adoption,
        "policy_thresholds": result.thresholds,
        "evaluation_summary": pd.DataFrame([result.summary]),
    }
    files = {f"{name}.parquet": table for name, table in tables.items()}
    spared = {
        policy: [[store.actions[group.action], str(group), to_json(group.limits)] for group in own]
        for policy, own in result.spared.items()
    }
    return Result(files=files | {EPISODES: _per_episode(result, first), SPARED: spared})


def _nothing(note: str) -> Result:
    empty = pd.DataFrame(columns=list(VALUE_COLUMNS)).astype(VALUE_COLUMNS)
    notes = pd.DataFrame({"note": [note]})
    return Result(files={"policy_values.parquet": empty, "evaluation_notes.parquet": notes})


def _per_episode(result: Evaluation, first: Any) -> pd.DataFrame:
    """Each episode's first `row`, its weight, its influence, and the gain that it stands for."""
    rows = result.episodes[result.episodes["policy"] != CURRENT_PRACTICE]
    rows = pd.concat([rows, result.late], ignore_index=True)
    primary = result.primary.loc[rows["policy"]].set_axis(rows.index)
    gain = primary["gain"] + primary["episodes"] * rows["influence"]
    rows = rows.assign(
        row=first[rows["episode"]], gain=gain.where(primary["verdict"] != "unsupported")
    )
    return rows[["policy", "row", "log_weight", "influence", "gain"]]


def label_estimates(
    tables: dict[str, pd.DataFrame | None],
    episodes: pd.DataFrame | None,
    spared: dict[str, list[list[str]]] | None,
    described: dict[str, pd.DataFrame],
    policies: list[str],
    subgroups: list[str],
    families: list[list[str]],
    cases: Cases,
    names: Names,
) -> Result:
    found = {
        name: named(table, policy=policies, reference=policies, subgroup=subgroups)
        for name, table in tables.items()
        if table is not None
    }
    if episodes is None:
        return Result(found, metadata={"note": found["evaluation_notes"]["note"][0]})
    if spared:
        found["policies"] = pd.concat(
            [sparing_policy(described[n], spared[n]) for n in spared], ignore_index=True
        )
    varied = found["policy_thresholds"]
    varied.insert(1, "parameter", varied["family"])
    found["policy_thresholds"] = named(
        varied, family=[name for name, _ in families], parameter=[name for _, name in families]
    )
    labels = cases.labels(names)
    for name in ("policy_cases", "policy_case_actions"):
        found[name] = found[name].merge(labels, on=["grouping", "case"])
    patients = cases.store.decisions["patient_id"].to_numpy()[episodes["row"]]
    influential = _influential(named(episodes, policy=policies).assign(patient_id=patients))
    files: dict[str, Any] = {INFLUENTIAL: frame_to_csv(influential).encode()}
    if (places := cases.prototype_map()) is not None:
        files[MAP] = places
    verdicts = found["policy_diagnostics"].set_index("policy")["verdict"].drop(CURRENT_PRACTICE)
    return Result(found, files, dict(verdicts))


def _influential(episodes: pd.DataFrame) -> pd.DataFrame:
    episodes = episodes.dropna(subset="influence")
    totals = episodes.groupby(["policy", "patient_id"], as_index=False)["influence"].sum()
    ranked = totals.sort_values("influence", key=np.abs, ascending=False, kind="stable")
    return ranked.groupby("policy").head(INFLUENTIAL_PATIENTS).sort_values("policy", kind="stable")
