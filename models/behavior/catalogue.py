"""Behavior models by name, and their saved form."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd

from practica.errors import InputError
from practica.models.arrays import Floats
from practica.models.behavior.decision_tree import CalibratedTree
from practica.models.behavior.switch_tree import SwitchTree

FORMAT_VERSION = 1

BehaviorModel = CalibratedTree | SwitchTree
BEHAVIOR_MODELS: dict[str, type[BehaviorModel]] = {
    "tree": CalibratedTree,
    "switch_tree": SwitchTree,
}


def action_probabilities(
    model: BehaviorModel, states: pd.DataFrame, actions: Sequence[str]
) -> Floats:
    """Rows x `actions`, with 0 for an action that the model never saw."""
    return np.asarray(model.predict_proba(states) @ (model.classes_[:, None] == np.array(actions)))


def model_to_json(model: BehaviorModel) -> str:
    kind = next(name for name, cls in BEHAVIOR_MODELS.items() if type(model) is cls)
    return json.dumps({"format": FORMAT_VERSION, "kind": kind, **model.to_dict()})


def model_from_json(text: str) -> BehaviorModel:
    saved = json.loads(text)
    if saved["format"] > FORMAT_VERSION:
        raise InputError("This model was saved by a newer practica. Upgrade to read it.")
    return BEHAVIOR_MODELS[saved["kind"]].from_dict(saved)
