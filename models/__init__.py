"""Behavior models, target policies, evaluation and simulators. Arrays and frames in and out."""

from importlib import import_module
from typing import Any

# Each is imported on first use, so that nobody waits for torch who does not need it.
_PUBLIC = {
    "behavior.boosted_trees": ["BoostedModel"],
    "behavior.decision_tree": ["CalibratedTree"],
    "behavior.logistic": ["SparseLogistic"],
    "behavior.networks": ["MLP", "RNN"],
    "behavior.prototypes": ["PrototypeNetwork"],
    "behavior.risk_score": ["RiskScore"],
    "behavior.soft_tree": ["RecurrentTree", "SoftTree"],
    "behavior.switch_tree": ["BLSwitchTree", "SwitchTree"],
    "episodes": ["Episodes"],
    "evaluation.evaluate": ["Evaluation", "evaluate"],
    "evaluation.importance_sampling": ["importance_sampling"],
    "evaluation.returns": ["Return"],
    "lists.decision_list": ["DecisionList"],
    "missingness.boosting": ["MABoostingClassifier", "MABoostingRegressor"],
    "missingness.curve": ["reliance_curve"],
    "missingness.forest": ["MAForestClassifier", "MAForestRegressor"],
    "missingness.lasso": ["MALassoClassifier", "MALassoRegressor"],
    "missingness.tree": ["MATreeClassifier", "MATreeRegressor"],
    "policies.amended_practice": ["AmendedPractice"],
    "policies.clustered_q": ["ClusteredQ"],
    "policies.deep_q": ["DeepQ"],
    "policies.experience": ["Experience"],
    "policies.list_regime": ["ListRegime"],
    "policies.most_common": ["MostCommon", "MostCommonOutcome"],
    "policies.outcome_weighted": ["OutcomeWeighted"],
    "policies.q_regression": ["QRegression"],
    "policies.set_valued": ["SetValued"],
    "saving": ["from_json", "to_json"],
}
_MODULES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
