"""Applying a pinned or frozen policy to today's data, if it can still be evaluated there."""

import json
import zlib
from typing import Any

from practica.code import place_of
from practica.errors import InputError
from practica.features.store import FeatureStore
from practica.orchestration.engine.step import Result, Step
from practica.orchestration.steps.answers import ANSWER_FILES, answer_files
from practica.orchestration.steps.shared import Shared
from practica.own_classes import FILES, LOADED

# Some patients withdraw from any registry. Beyond this share, they have been given new ids.
MAX_GONE = 0.2


def held_step(name: str, definition: str, pinned: bool, shared: Shared) -> Step:
    study = shared.study
    arguments = {
        "definition": definition,
        "pinned": pinned,
        "store": shared.store,
        "split": study.split,
        "contraindications": study.contraindications,
        "actions_follow_data": shared.traits.actions_follow_data,
    }
    # What is stored may be of any class.
    own = (FILES[kind] for saved_as, kind in LOADED.items() if saved_as in definition)
    code = place_of("practica.models"), *own
    about = f"Applying the stored policy {json.loads(definition)['name']}"
    return Step(name, "evaluation", about, apply_policy, arguments, (), ANSWER_FILES, code)


def apply_policy(
    definition: str,
    pinned: bool,
    store: FeatureStore,
    split: list[float],
    contraindications: dict[str, str],
    actions_follow_data: bool,
) -> Result:
    """Today's treatments may have been added to."""
    from practica.orchestration.serving.stored_policy import StoredPolicy

    remedy = "Release it with practica unpin." if pinned else "Run the study without --frozen."

    def refused(problem: str) -> InputError:
        return InputError(f"The stored '{json.loads(definition)['name']}' {problem} {remedy}")

    try:
        stored = StoredPolicy(definition)
    except InputError as error:
        raise refused(f"cannot be read. {error}") from error
    if stored.settings["split"] != split:
        raise refused("learned from patients who now evaluate it.")
    marks = set(stored.settings["learned_from"])
    if len(marks - set(patient_marks(store))) > MAX_GONE * len(marks):
        raise refused("learned from many who are gone, or have new ids and may now evaluate it.")
    if actions_follow_data:
        raise refused("knows other doses than the quartiles of new data.")
    if stored.settings["contraindications"] != contraindications:
        raise refused("knows other contraindications than the study's.")
    for action in sorted(set(stored.actions) - set(store.actions)):
        raise refused(f"may give '{action}', which the data now lacks.")

    def answer(version: Any, rows: slice) -> Any:
        stored.policy = version
        try:
            return stored.in_full(store.history.iloc[rows].reset_index(drop=True), store.actions)
        except (KeyError, ValueError) as error:
            raise refused(f"does not fit the features: {error}.") from error

    return Result(files=answer_files(answer, versions_of(stored.policy), store))


def versions_of(policy: Any) -> list[Any]:
    """A policy that is built up in parts comes after each of its shorter versions."""
    return [*policy.shorter(), policy] if hasattr(policy, "shorter") else [policy]


def patient_marks(store: FeatureStore) -> list[int]:
    """The development patients' ids, hashed and sorted."""
    ids = store.decisions["patient_id"][store.development].drop_duplicates()
    return sorted(zlib.crc32(str(patient).encode()) for patient in ids)
