"""Fit times of the missingness-avoiding tree models, beside the plain ones on equal threads.

    python benchmarks/trees.py [SEED [boosting]]

LightGBM is timed if it is installed. Each time is the best of two, taken in turns. With `boosting`,
only that is timed, on two threads.
"""

import sys
import time
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from calibration import markdown
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from practica.models import MABoostingClassifier, MAForestClassifier, MATreeClassifier


def sample(n: int, seed: int, width: int = 40) -> tuple[Any, Any]:
    """Ten features matter, and a fifth of all values are missing."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, width))
    y = x[:, :8] @ np.linspace(1, 0.2, 8) + x[:, 8] * x[:, 9] + rng.logistic(size=n) > 0
    return np.where(rng.random(x.shape) < 0.2, np.nan, x), y


def pairs(depth: int, threads: int) -> dict[str, tuple[Any, Any]]:
    """Alpha is small, so that our trees grow as large as the peers' do."""
    shared = {"max_depth": depth, "n_jobs": threads}
    found = {
        "tree": (MATreeClassifier(alpha=1e-4, **shared), DecisionTreeClassifier(max_depth=depth)),
        "forest of 50": (
            MAForestClassifier(50, alpha=1e-4, **shared),
            RandomForestClassifier(50, **shared),
        ),
    }
    if find_spec("lightgbm"):
        peer = import_module("lightgbm").LGBMClassifier(num_leaves=2**depth, verbose=-1, **shared)
        found["boosting, 100 trees"] = (
            MABoostingClassifier(alpha=1e-4, min_samples_leaf=20, **shared),
            peer,
        )
    return found


def race(ours: Any, peer: Any, n: int, width: int, seed: int) -> dict[str, float]:
    (x, y), (new, truth) = sample(n, seed, width), sample(20_000, seed + 1, width)
    times = np.zeros((2, 2))
    for turn, side in np.ndindex(times.shape):
        start = time.perf_counter()
        (ours, peer)[side].fit(x, y)
        times[turn, side] = time.perf_counter() - start
    best = times.min(axis=0)
    areas = [roc_auc_score(truth, model.predict_proba(new)[:, 1]) for model in (ours, peer)]
    return {
        "ours, s": best[0],
        "peer, s": best[1],
        "times as fast": best[1] / best[0],
        "our AUROC": areas[0],
        "peer's": areas[1],
    }


if __name__ == "__main__":
    if not find_spec("lightgbm"):
        print("LightGBM is not installed, so boosting is not timed.")
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
    # Rows, features, depth and threads.
    usual = [(10_000, 40, 3, 1), (100_000, 40, 3, 1), (100_000, 40, 3, 2), (100_000, 40, 6, 2)]
    others = [
        (n, width, depth, 2) for n, width in ((300_000, 10), (10_000, 200)) for depth in (3, 6)
    ]
    shapes = [*usual[2:], *others] if "boosting" in sys.argv else usual
    rows = [
        {
            "model": name,
            "rows": f"{n:,}",
            "features": width,
            "depth": depth,
            "threads": threads,
            **race(*pair, n, width, seed),
        }
        for n, width, depth, threads in shapes
        for name, pair in pairs(depth, threads).items()
        if "boosting" in name or "boosting" not in sys.argv
    ]
    print(
        markdown(pd.DataFrame(rows).set_index("model").sort_index(kind="stable", ascending=False))
    )
