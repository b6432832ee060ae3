"""AUROC and missingness reliance on real data, beside the ordinary models (alpha = 0).

    python benchmarks/missingness.py FOLDER

FOLDER holds nhanes/NHANESraw.csv.gz and pharyngitis/pharyngitis.csv.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from calibration import markdown
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from practica import models

ALPHAS = (0, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 10)
TOLERATED_LOSS = 0.0075
MODELS = {
    "lasso": models.MALassoClassifier(l1=0.005),
    "tree": models.MATreeClassifier(4, min_samples_leaf=20),
    "forest": models.MAForestClassifier(50, min_samples_leaf=5, random_state=0),
    "boosting": models.MABoostingClassifier(50),
}


def data_sets(folder: Path) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    survey = pd.read_csv(folder / "nhanes/NHANESraw.csv.gz", low_memory=False)
    survey = survey.dropna(subset=["BPSysAve", "BPDiaAve"])
    features = survey.drop(columns=survey.filter(regex="^(BP|WT|SDMV|ID$)").columns)
    for name in features.select_dtypes("str"):
        features[name] = features[name].astype("category").cat.codes.where(features[name].notna())
    yield "nhanes", features, (survey["BPSysAve"] >= 140) | (survey["BPDiaAve"] >= 90)
    children = pd.read_csv(folder / "pharyngitis/pharyngitis.csv")
    yield "pharyngitis", children.drop(columns=["number", "radt"]), children["radt"]


def compare(model: Any, x: pd.DataFrame, y: pd.Series) -> Iterator[dict[str, float]]:
    """Alpha is chosen inside each training fold, as the least reliant that loses little."""
    for train, test in StratifiedKFold(5, shuffle=True, random_state=1).split(x, y):
        curve = models.reliance_curve(model, x.iloc[train], y.iloc[train], ALPHAS, folds=2)
        chosen = curve["reliance"][curve["score"] >= curve["score"][0] - TOLERATED_LOSS].idxmin()
        row = {}
        for label, alpha in (("ordinary", 0), ("avoiding", chosen)):
            fitted = clone(model).set_params(alpha=alpha).fit(x.iloc[train], y.iloc[train])
            row[f"{label} AUROC"] = 100 * roc_auc_score(
                y.iloc[test], fitted.predict_proba(x.iloc[test])[:, 1]
            )
            row[f"{label} reliance"] = 100 * fitted.missingness_reliance(x.iloc[test])
        yield row


if __name__ == "__main__":
    means = {
        (data, name): pd.DataFrame(compare(model, x, y)).mean().round(1)
        for data, x, y in data_sets(Path(sys.argv[1]))
        for name, model in MODELS.items()
    }
    print(markdown(pd.DataFrame(means).T.rename_axis(["data", "model"])))
