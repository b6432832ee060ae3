"""Behavior models, target policies, evaluation and simulators. Arrays and frames in and out."""

from practica.models.behavior.decision_tree import CalibratedTree
from practica.models.behavior.switch_tree import SwitchTree
from practica.models.episodes import Episodes
from practica.models.evaluation.evaluate import Evaluation, evaluate
from practica.models.evaluation.importance_sampling import importance_sampling
from practica.models.evaluation.returns import Return
from practica.models.missingness.boosting import MABoostingClassifier, MABoostingRegressor
from practica.models.missingness.curve import reliance_curve
from practica.models.missingness.forest import MAForestClassifier, MAForestRegressor
from practica.models.missingness.lasso import MALassoClassifier, MALassoRegressor
from practica.models.missingness.tree import MATreeClassifier, MATreeRegressor
from practica.models.policies.most_common import MostCommon

__all__ = [
    "CalibratedTree",
    "Episodes",
    "Evaluation",
    "MABoostingClassifier",
    "MABoostingRegressor",
    "MAForestClassifier",
    "MAForestRegressor",
    "MALassoClassifier",
    "MALassoRegressor",
    "MATreeClassifier",
    "MATreeRegressor",
    "MostCommon",
    "Return",
    "SwitchTree",
    "evaluate",
    "importance_sampling",
    "reliance_curve",
]
