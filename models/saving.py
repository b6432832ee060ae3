"""Fitted models and policies as JSON. Reading one back runs none of its content."""

import json
from importlib import import_module
from typing import Any

import numpy as np

from practica.errors import InputError

FORMAT_VERSION = 1
# The classes that may be stored. Their names and attributes are the format: renaming either
# needs a new version and a migration.
_SAVED = {
    "behavior.avoiding": ["AvoidingBoosting", "AvoidingForest", "AvoidingLasso", "AvoidingTree"],
    "behavior.boosted_trees": ["BoostedModel"],
    "behavior.decision_tree": ["CalibratedTree"],
    "behavior.logistic": ["SparseLogistic"],
    "behavior.networks": ["MLP", "RNN"],
    "behavior.prototypes": ["PrototypeNetwork"],
    "behavior.risk_score": ["RiskScore"],
    "behavior.soft_tree": ["RecurrentTree", "SoftTree"],
    "behavior.switch_tree": ["BLSwitchTree", "SwitchTree"],
    "clusters": ["Clusters"],
    "conditions": ["Condition"],
    "encoding": ["Encoder", "Scaling", "Standardiser"],
    "lists.decision_list": ["DecisionList"],
    "lists.rules": ["Clause", "Rules"],
    "missingness.boosting": ["MABoostingClassifier", "MABoostingRegressor"],
    "missingness.forest": ["MAForestClassifier", "MAForestRegressor"],
    "missingness.lasso": ["MALassoClassifier", "MALassoRegressor"],
    "missingness.tree": ["MATreeClassifier", "MATreeRegressor"],
    "novelty": ["Novelty"],
    "policies.amended_practice": ["AmendedPractice"],
    "policies.backward": ["FittedQ", "StagewiseQ"],
    "policies.clustered_q": ["ClusteredQ"],
    "policies.deep_q": ["DeepQ"],
    "policies.limits": ["Limits"],
    "policies.list_regime": ["ListRegime"],
    "policies.most_common": ["MostCommon", "MostCommonOutcome"],
    "policies.outcome_weighted": ["OutcomeWeighted"],
    "policies.q_regression": ["QRegression"],
    "policies.set_valued": ["SetValued"],
    "policies.uniform": ["Constant", "Uniform"],
    "q_functions.adaptive_splines": ["AdaptiveSplines", "Term"],
    "q_functions.kernel_ridge": ["KernelRidge"],
    "q_functions.q_function": ["LassoQ", "PerAction"],
    "trees.boosting": ["BoostedTrees"],
    "trees.tree": ["Tree"],
}
_MODULES = {name: f"{__package__}.{module}" for module, names in _SAVED.items() for name in names}


def to_json(model: Any) -> str:
    return json.dumps({"format": FORMAT_VERSION, "model": _plain(model)})


def from_json(text: str) -> Any:
    try:
        saved = json.loads(text)
        if saved["format"] > FORMAT_VERSION:
            raise InputError("This model was saved by a newer practica. Upgrade to read it.")
        return _restored(saved["model"])
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(f"This is not a model that practica saved ({error}).") from error


def _plain(value: Any) -> Any:
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray():
            return {"array": value.ravel().tolist(), "dtype": value.dtype.str, "shape": value.shape}
        case list():
            return [_plain(item) for item in value]
        case tuple():
            return {"tuple": [_plain(item) for item in value]}
        case dict():
            return {"dict": [[_plain(key), _plain(item)] for key, item in value.items()]}
    name = type(value).__name__
    if _MODULES.get(name) != type(value).__module__:
        raise InputError(f"A {name} cannot be saved.")
    return {"class": name, "fields": {key: _plain(item) for key, item in vars(value).items()}}


def _restored(saved: Any) -> Any:
    match saved:
        case list():
            return [_restored(item) for item in saved]
        case {"array": values, "dtype": dtype, "shape": shape}:
            return np.array(values, dtype).reshape(shape)
        case {"tuple": items}:
            return tuple(map(_restored, items))
        case {"dict": pairs}:
            return {_restored(key): _restored(item) for key, item in pairs}
        case {"class": name, "fields": fields}:
            model = object.__new__(getattr(import_module(_MODULES[name]), name))
            vars(model).update({key: _restored(item) for key, item in fields.items()})
            return model
    return saved
