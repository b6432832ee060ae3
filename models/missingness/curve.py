"""How accuracy and reliance on missing values trade off as alpha grows."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, cross_validate

from practica.models.missingness.estimator import MissingnessAvoiding


def reliance_curve(
    estimator: MissingnessAvoiding,
    X: ArrayLike,
    y: ArrayLike,
    alphas: Sequence[float] = (0, 0.001, 0.01, 0.1, 1, 10),
    groups: ArrayLike | None = None,
    folds: int = 5,
) -> pd.DataFrame:
    """Per alpha, the cross-validated `score` (AUROC, or R² for a regressor) and `reliance`.

    `groups` gives each row's patient, so that no patient is on both sides of a split.
    """
    scorer = get_scorer("roc_auc_ovr" if is_classifier(estimator) else "r2")
    ungrouped = StratifiedKFold if is_classifier(estimator) else KFold
    splitter = (ungrouped if groups is None else GroupKFold)(folds, shuffle=True, random_state=0)

    def measure(model: MissingnessAvoiding, rows: Any, truth: Any) -> dict[str, float]:
        return {"score": scorer(model, rows, truth), "reliance": model.missingness_reliance(rows)}

    def point(alpha: float) -> dict[str, float]:
        model = clone(estimator).set_params(alpha=alpha)
        found = cross_validate(
            model, X, y, groups=groups, cv=splitter, scoring=measure, error_score="raise"
        )
        return {name: found[f"test_{name}"].mean() for name in ("score", "reliance")}

    return pd.DataFrame(map(point, alphas), pd.Index(alphas, name="alpha"))
