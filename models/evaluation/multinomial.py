"""Multinomial ridge regression on counts."""

import numpy as np
from scipy.optimize import minimize

from practica.models.data.arrays import Floats

BLOCK_CELLS = 2**16  # So much of the design stays in cache between its two products.


def ridge_slopes(
    x: Floats, counts: Floats, ridge: Floats, gram: Floats, start: Floats | None = None
) -> Floats:
    """Classes x columns. `ridge` is each column's penalty, and `gram` about the weighted X'X."""
    y = counts.T.astype(np.float32, order="C")
    weight, n_classes = y.sum(axis=0), len(y)
    observed = (y @ x).astype(float)
    step = max(BLOCK_CELLS // x.shape[1], 256)
    # History features are strongly correlated; whitening them makes L-BFGS converge quickly.
    values, vectors = np.linalg.eigh(gram / (2 * n_classes) + np.diag(ridge))
    scale = np.sqrt(values.clip(0.01))
    whiten = (vectors / scale).T

    def objective(flat: Floats) -> tuple[float, Floats]:
        slopes = flat.reshape(n_classes, -1) @ whiten
        value, gradient = (
            (slopes * (ridge * slopes / 2 - observed)).sum(),
            ridge * slopes - observed,
        )
        single = slopes.astype(np.float32)
        for first in range(0, len(x), step):
            block, share = x[first : first + step], weight[first : first + step]
            scores = single @ block.T
            top = scores.max(axis=0)
            odds = np.exp(scores - top)
            total = odds.sum(axis=0)
            value += (share * (top + np.log(total))).sum(dtype=float)
            gradient += (odds * (share / total)) @ block
        return value, (gradient @ whiten.T).ravel()

    first = np.zeros((n_classes, x.shape[1])) if start is None else start @ vectors * scale
    options = {"maxiter": 60, "ftol": 1e-5}
    fitted = minimize(objective, first.ravel(), (), "L-BFGS-B", True, options=options).x
    return np.asarray(fitted.reshape(n_classes, -1) @ whiten, np.float32)
