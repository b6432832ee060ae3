"""How well predicted action probabilities fit the actions taken."""

import numpy as np
from scipy.stats import rankdata

from practica.models.arrays import Floats, Ints

CALIBRATION_BINS = 10


def auroc(probabilities: Floats, action: Ints) -> float:
    """Macro one-vs-rest AUROC over the actions that occur; NaN if only one does."""
    areas = []
    for k in np.unique(action):
        taken = action == k
        n_taken, n_other = int(taken.sum()), int((~taken).sum())
        if n_other:
            rank_sum = rankdata(probabilities[:, k])[taken].sum()
            areas.append((rank_sum - n_taken * (n_taken + 1) / 2) / (n_taken * n_other))
    return float(np.mean(areas)) if areas else np.nan


def log_loss(probabilities: Floats, action: Ints) -> float:
    """Mean negative log probability of the action taken, floored at one in a million."""
    return float(-np.log(probabilities[np.arange(len(action)), action].clip(1e-6)).mean())


def static_calibration_error(probabilities: Floats, action: Ints) -> float:
    """The mean over actions of the 10-bin calibration error (Nixon et al. 2019)."""
    bins = (probabilities * CALIBRATION_BINS).astype(int).clip(0, CALIBRATION_BINS - 1)
    errors = [
        np.abs(np.bincount(bins[:, k], (action == k) - probabilities[:, k])).sum()
        for k in range(probabilities.shape[1])
    ]
    return float(np.mean(errors) / len(action))


METRICS = {"auroc": auroc, "log_loss": log_loss, "sce": static_calibration_error}
