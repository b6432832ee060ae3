"""Deriving the target policies on the development patients, and then putting them in words."""

import json
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from practica.features.store import FeatureStore
from practica.names import SPARING
from practica.orchestration.engine.inputs import Output, table_of
from practica.orchestration.engine.step import Job, Result, Step, Working
from practica.orchestration.steps.answers import ANSWER_FILES, answer_files, answers_in, answers_of
from practica.orchestration.steps.behavior import fitted_model
from practica.orchestration.steps.experience import development_of, experience_of
from practica.orchestration.steps.held_policies import (
    held_step,
    patient_marks,
    versions_of,
)
from practica.orchestration.steps.labels import step_names
from practica.orchestration.steps.recipes import checked_shares, learner_of, recipe_of, supplied_to
from practica.orchestration.steps.shared import Shared
from practica.study.policies import PolicySettings
from practica.study.study import Study

if TYPE_CHECKING:
    from practica.models.data.conditions import Names
    from practica.models.policies.experience import Experience
    from practica.models.policies.recipe import Recipe

POLICY = "policy.json"
MARKED_PATIENTS = 50  # Enough to tell, later, whether patients have been given new ids.
LINE_COLUMNS = {"stage": int, "line": int, "condition": "str", "action": "str", "patients": int}
LINE_COLUMNS |= dict.fromkeys(("recurrence", "agreement", "regret", "expected_cost"), float)
LINE_COLUMNS |= {"followed_today": float, "commonest_today": "str", "commonest_share": float}


def deriving_steps(study: Study) -> list[str]:
    return step_names("derived", (policy.name for policy in study.policies))


def describing_steps(study: Study) -> list[str]:
    return step_names("policy", (policy.name for policy in study.policies), ["policy_values"])


def policy_steps(shared: Shared) -> list[Step]:
    study, history = shared.study, shared.history
    pairs = zip(deriving_steps(study), describing_steps(study), strict=True)
    steps = dict(zip((policy.name for policy in study.policies), pairs, strict=True))
    deriving, describing = [], []
    # A policy comes after the one that it leans on.
    for policy in sorted(study.policies, key=lambda policy: bool(policy.leans_on)):
        (step, asset), other = steps[policy.name], steps.get(policy.leans_on or "")
        pin, held = history.pins.get(policy.name), shared.held(policy)
        if held:
            deriving.append(held_step(step, held, bool(pin), shared))
            function: Any = list_policy
            arguments: dict[str, Any] = {"definition": held, "pinned": bool(pin)}
        else:
            deriving.append(_deriving_step(step, policy, other and other[0], shared))
            function = describe_policy
            arguments = {
                "settings": policy,
                "supplied": supplied_to(policy, shared),
                "derived": Output(step, POLICY),
                "toward": other and table_of(other[1], "policies"),
                "contraindications": study.contraindications,
                "split": study.split,
            }
        about, tables = f"Describing the policy {policy.name}", ("policies", "policy_lines")
        arguments["names"], code = shared.names, deriving[-1].code
        describing.append(
            Step(
                asset, "evaluation", about, function, arguments, tables, code=code, announced=False
            )
        )
    return deriving + describing


def _deriving_step(name: str, policy: PolicySettings, toward: str | None, shared: Shared) -> Step:
    arguments = {
        "recipe": recipe_of(policy, shared),
        "kind": policy.kind,
        "gpu": policy.trait("uses_gpu"),
        "models": {model.kind: fitted_model(model) for model in shared.study.models_for(policy)},
        "toward": toward and answers_of(toward),
        "development": development_of(shared),
        "data": experience_of(shared),
        "store": shared.store,
    }
    about = f"Deriving the policy {policy.name}"
    return Step(name, "evaluation", about, derive_policy, arguments, files=(POLICY, *ANSWER_FILES))


def derive_policy(
    recipe: Recipe,
    kind: str,
    gpu: bool,
    models: dict[str, dict[str, str]],
    toward: dict[str, Any] | None,
    development: Experience,
    data: Experience,
    store: FeatureStore,
) -> Working:
    from practica.models.saving import from_json, to_json

    fitted = {name: from_json(model["saved"]) for name, model in models.items()}
    policy, limits = yield Job(partial(recipe.derive, development, fitted), gpu)
    if ":" in kind and callable(policy):
        checked_shares(policy, kind, store)
    favoured: Any = toward and answers_in(toward)[-1]

    def answer(version: Any, rows: slice) -> Any:
        if favoured:
            version = version.leaning_on(favoured[rows])
        forbidden = None if data.forbidden is None else data.forbidden[rows]
        states = store.history.iloc[rows].reset_index(drop=True)
        return limits.apply(version if callable(version) else version[rows], states, forbidden)

    derived = {
        "actions": store.actions,
        "learned_from": patient_marks(store)[:MARKED_PATIENTS] if hasattr(policy, "fit") else [],
        "saved": to_json((policy if callable(policy) else None, limits)),
    }
    return Result(files={POLICY: derived} | answer_files(answer, versions_of(policy), store))


def describe_policy(
    settings: PolicySettings,
    supplied: dict[str, Any],
    derived: dict[str, Any],
    toward: pd.DataFrame | None,
    contraindications: dict[str, str],
    split: list[float],
    names: Names,
) -> Result:
    from practica.models.policies.uniform import Constant
    from practica.models.saving import from_json, to_json

    (policy, limits), saved = from_json(derived["saved"]), derived["saved"]
    learner = learner_of(settings, supplied, derived["actions"])
    if policy is None and ":" in settings.kind:
        saved = to_json((learner, limits))
    if settings.needs_reward and isinstance(policy, Constant):
        lines = ["No development patient has an outcome to learn from, so treat as today."]
    else:
        speakers = [one for one in (policy, learner) if hasattr(one, "text")]
        lines = [speakers[0].text(names) if speakers else settings.__doc__ or settings.kind]
    if settings.stages:
        lines.append(f"After stage {settings.stages}, treat as today.")
    if settings.soften:
        lines.append(f"Every treatment keeps a probability of {settings.soften:g}.")
    if contraindications:
        lines.append(f"Where contraindicated, it avoids {', '.join(contraindications)}.")
    if settings.adoption < 1:
        lines.append(
            f"Follow this at a random {100 * settings.adoption:g}% of decisions, and otherwise "
            "treat as today."
        )
    # Versions are told apart by this text, so its keys keep their order and none is added unused.
    unused = {"adoption", "vary"} - settings.model_dump(exclude_defaults=True).keys()
    definition = dict.fromkeys(["name", "stages", "soften"]) | settings.model_dump(exclude=unused)
    if toward is not None:
        definition["toward_definition"] = toward["definition"][0]
    definition |= {
        "actions": derived["actions"],
        "contraindications": contraindications,
        "split": split,
        "learned_from": derived["learned_from"],
        "description": "\n".join(lines),
        "saved": saved,
    }
    return list_policy(json.dumps(definition, default=str), False, names)


def list_policy(definition: str, pinned: bool, names: Names) -> Result:
    from practica.models.saving import from_json

    settings = json.loads(definition)
    policy, _ = from_json(settings["saved"])
    plain = not (settings["soften"] or settings["contraindications"] or "adoption" in settings)
    row = {
        "policy": settings["name"],
        "kind": settings["kind"],
        "description": settings["description"],
        "pinned": pinned,
        "sql": policy.sql() if plain and hasattr(policy, "sql") else None,
        "definition": definition,
    }
    tables = {"policies": pd.DataFrame([row]).astype({"sql": "str"})}
    if hasattr(policy, "explain"):
        lines = policy.explain(names).reindex(columns=list(LINE_COLUMNS)).astype(LINE_COLUMNS)
        lines.insert(0, "policy", pd.Series(settings["name"], lines.index, dtype="str"))
        tables["policy_lines"] = lines
    return Result(tables, metadata={"preview": settings["description"]})


def sparing_policy(original: pd.DataFrame, groups: list[list[str]]) -> pd.DataFrame:
    """Its row of `policies`. Each group is an action, its limits in words, and those as saved."""
    settings = json.loads(original["definition"][0])
    spared = "; ".join(f"{action} where {words}" for action, words, _ in groups)
    name = settings["name"] + SPARING
    text = f"{settings['description']}\nTreat as today where it would give {spared}."
    definition = json.dumps(settings | {"name": name, "description": text, "spared": groups})
    row = original.assign(policy=name, description=text, pinned=False, definition=definition)
    return row.assign(sql=pd.array([None], "str"))
