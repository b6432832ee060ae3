"""Multinomial ridge regression on counts."""

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize

from practica.models.data.arrays import Floats

BLOCK_CELLS = 2**16  # So much of the design stays in cache between its two products.


def ridge_slopes(
    x: Floats, counts: Floats, ridge: Floats, gram: Floats, start: Floats | None = None
) -> Floats:
    """Classes x columns. The first column is the intercept, and `ridge` is each one's penalty.

    `gram` need only be near the weighted X'X.
    """
    y = counts.T.astype(np.float32, order="C")
    weight, n_classes = y.sum(axis=0), len(y)
    observed = (y @ x).astype(float)
    step = max(BLOCK_CELLS // x.shape[1], 256)
    # History features are strongly correlated, and classes differ in size. In these axes each
    # class's curvature is near 1 in every direction, so L-BFGS converges quickly.
    values, axes = eigh(gram, np.diag(ridge), check_finite=False)
    shares = (y.sum(axis=1, keepdims=True) + 0.5) / (weight.sum() + n_classes / 2)
    scale = np.sqrt(1 + shares / 2 * values.clip(0))

    def objective(flat: Floats) -> tuple[float, Floats]:
        slopes = flat.reshape(scale.shape) / scale @ axes.T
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
        return value, (gradient @ axes / scale).ravel()

    if start is None:
        start = np.log(shares / np.exp(np.log(shares).mean())) * (np.arange(x.shape[1]) == 0)
    first = start * ridge @ axes * scale
    options = {"maxiter": 60, "ftol": 1e-5}
    fitted = minimize(objective, first.ravel(), (), "L-BFGS-B", True, options=options).x
    return np.asarray(fitted.reshape(scale.shape) / scale @ axes.T, np.float32)
