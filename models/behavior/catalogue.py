"""Behavior models by the names that study files use."""

from importlib import import_module
from typing import Any

from practica.models.behavior.model import BehaviorModel

_CLASSES = {
    "tree": ("decision_tree", "CalibratedTree"),
    "switch_tree": ("switch_tree", "SwitchTree"),
    "bl_switch_tree": ("switch_tree", "BLSwitchTree"),
    "logistic": ("logistic", "SparseLogistic"),
    "risk_score": ("risk_score", "RiskScore"),
    "boosting": ("boosted_trees", "BoostedModel"),
    "mlp": ("networks", "MLP"),
    "rnn": ("networks", "RNN"),
    "prototypes": ("prototypes", "PrototypeNetwork"),
    "soft_tree": ("soft_tree", "SoftTree"),
    "recurrent_tree": ("soft_tree", "RecurrentTree"),
    "ma_tree": ("avoiding", "AvoidingTree"),
    "ma_lasso": ("avoiding", "AvoidingLasso"),
    "ma_forest": ("avoiding", "AvoidingForest"),
    "ma_boosting": ("avoiding", "AvoidingBoosting"),
}


def behavior_model(kind: str, **settings: Any) -> BehaviorModel:
    """An unfitted model, with those of the settings that its kind has."""
    module, name = _CLASSES[kind]
    model: BehaviorModel = getattr(import_module(f"{__package__}.{module}"), name)()
    model.set_params(**{k: v for k, v in settings.items() if k in model.get_params()})
    return model
