"""Ridge regression that learns each column's penalty, for a few strong signals or many weak ones.

Coefficients have Student priors, with one scale for each group of columns. The scales maximise
the marginal likelihood, by MacKay's fixed-point updates (Neural Computation, 1992).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs

from practica.models.data.arrays import Floats, Ints
from practica.models.data.blocks import blocks

FREE = -1  # The group of an intercept, which is not penalised.
UPDATES = 8  # The fit changes little after so many.
# A group's scale counts as so many columns' worth of evidence about each of its own.
GROUP_WEIGHT = 2.0


@dataclass(frozen=True)
class Moments:
    """All that least squares needs of some rows: X'X, X'Y, each Y'Y and their total weight."""

    gram: Floats
    cross: Floats
    squares: Floats
    count: float

    @classmethod
    def of(cls, design: Floats, targets: Floats, weight: Floats | None = None) -> "Moments":
        count = float(len(design))
        if weight is not None:
            root, count = np.sqrt(weight).astype(design.dtype)[:, None], float(weight.sum())
            design, targets = design * root, targets * root
        cross = design.T @ targets.astype(design.dtype)
        squares = np.square(targets, dtype=float).sum(axis=0)
        return cls((design.T @ design).astype(float), cross.astype(float), squares, count)

    @staticmethod
    def by_blocks(of: Callable[[slice], "Moments"], n_rows: int) -> "Moments":
        return reduce(add, map(of, blocks(n_rows)))

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(*map(add, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Ridge:
    """`slopes` is columns x targets. Each column is `used` from 0 (shrunk away) to 1 (in full)."""

    slopes: Floats
    penalty: Floats
    inverse: Floats
    used: Floats


def with_penalty(moments: Moments, penalty: Floats) -> Ridge:
    factor, penalty = _factor(moments.gram, penalty)
    lower = dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return Ridge(inverse @ moments.cross, penalty, inverse, 1 - penalty * inverse.diagonal())


def solved(gram: Floats, penalty: Floats, right: Floats) -> Floats:
    """`Ridge.inverse @ right`, in a third of the time."""
    return np.asarray(dpotrs(_factor(gram, penalty)[0], right, lower=True)[0])


def _factor(gram: Floats, penalty: Floats) -> tuple[Floats, Floats]:
    """The lower Cholesky factor, and the penalty that it took."""
    # Sums in single precision can leave collinear columns a little short of positive definite.
    penalty, matrix = np.maximum(penalty, 1e-5 * gram.diagonal() + 1e-9), gram.copy().T
    np.fill_diagonal(matrix, gram.diagonal() + penalty)
    factor, failed = dpotrf(matrix, lower=True, overwrite_a=True)
    return _factor(gram, 10 * penalty) if failed else (factor, penalty)


def adaptive_ridge(moments: Moments, group: Ints, start: Floats | None = None) -> Ridge:
    """The targets share their penalties. Columns should have a spread near 1."""
    free, group = group == FREE, group.clip(0)
    # A column starts out expected to explain a hundredth of the noise.
    prior = np.full(len(group), 0.01) if start is None else 1 / start
    for _ in range(UPDATES if start is None else UPDATES // 2):
        fit = with_penalty(moments, np.where(free, 0, 1 / prior))
        left = moments.squares - (fit.slopes * moments.cross).sum(axis=0)
        noise = np.maximum(left, 1e-6 * moments.squares + 1e-300) / max(moments.count - 1, 1)
        signal, used = (fit.slopes**2 / noise).mean(axis=1), fit.used.clip(1e-9)
        typical = ~free / prior  # A strong column says little of its group's scale.
        totals = (np.bincount(group, typical * values) for values in (signal, used))
        scale = (next(totals) / next(totals).clip(1e-300))[group]
        evidence = fit.slopes.shape[1] ** 0.5
        prior = (evidence * signal + GROUP_WEIGHT * scale) / (evidence * used + GROUP_WEIGHT)
        prior = prior.clip(1e-3 / max(moments.count, 1))
    return with_penalty(moments, np.where(free, 0, 1 / prior))
