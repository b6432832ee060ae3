"""Quick shortlists of the terms that might explain what a model has left."""

from itertools import combinations

import numpy as np

from practica.models.data.arrays import Floats, Ints
from practica.models.data.columns import Columns
from practica.models.learners.smooth.terms import BINS, JOINS, LINE, SCORE, Axes, Axis, Score, Term
from practica.models.learners.trees.binning import bin_sums

MIN_ROWS = 20  # On each side of a step.
MAX_FACTORS = 2
CLOSE = 0.4  # The variance of the difference of two columns that are correlated by 0.8.
CLEAR = 0.6  # A term that the ridge shrinks further would only blur a score.


def along_axes(
    axes: Axes, parents: list[Term], action: Ints, residuals: Floats, count: int
) -> list[Term]:
    """Each parent times its best step or curve on some axis, for the `count` best pairs."""
    given = np.column_stack([parent.searched(action) for parent in parents])
    vectors = np.concatenate([given[:, :, None] * residuals[:, None], given[:, :, None] ** 2], 2)
    sums = bin_sums(axes.binned.bins, vectors.reshape(len(given), -1), BINS)
    sums = sums.reshape(len(sums), BINS, len(parents), -1)
    dots, mass = sums[..., :-1], sums[..., -1]
    total = mass.sum(axis=1, keepdims=True).clip(1e-9)
    dots = dots - mass[..., None] * (dots.sum(axis=1, keepdims=True) / total[..., None])

    below = mass.cumsum(axis=1)
    steps = (dots.cumsum(axis=1) ** 2).sum(axis=3) * total / (below * (total - below)).clip(1e-9)
    steps *= np.minimum(below, total - below) >= MIN_ROWS
    products = axes.curves @ dots.reshape(len(dots), BINS, -1)
    curves = (products.reshape(*products.shape[:2], len(parents), -1) ** 2).sum(axis=3)
    curves /= (axes.curves**2 @ mass).clip(MIN_ROWS)
    curves *= (axes.steps > 1)[:, None, None]

    found, best = [], np.maximum(steps.max(axis=1), curves.max(axis=1))
    for place in np.argsort(-best, axis=None, kind="stable")[:count]:
        j, p = map(int, np.unravel_index(place, best.shape))
        cut = int(steps[j, :, p].argmax())
        own = [axes.step(j, cut, True)] if steps[j, cut, p] else []
        if own and parents[p].factors:
            own.append(axes.step(j, cut, False))
        if axes.steps[j] > 1:
            plain = {LINE} if axes.axes[j].join in JOINS else set()
            own += [axes.curve(j, k) for k in sorted({int(curves[j, :, p].argmax())} | plain)]
        found += [parents[p].times(term) for term in own]
    return found


def products(terms: list[Term], action: Ints, residuals: Floats, count: int) -> list[Term]:
    """The best products of two of `terms`, even where neither matters alone."""
    given = np.column_stack([term.searched(action) for term in terms])
    squares = given**2
    gains = sum((given.T @ (given * r[:, None])) ** 2 for r in residuals.T)
    gains = np.triu(gains / (squares.T @ squares).clip(MIN_ROWS), 1)
    best = np.argsort(-gains, axis=None, kind="stable")[:count]
    pairs = zip(*np.unravel_index(best, gains.shape), strict=True)
    return [terms[j].times(terms[k]) for j, k in pairs if gains[j, k]]


def joined_axes(matrix: Floats | Columns, columns: list[int]) -> list[Axis]:
    """Differences of these columns, and ratios and products of those that are positive."""
    positive = {j for j in columns if np.nanquantile(matrix[:, j], 0.01) > 0}
    axes = []
    for pair in combinations(columns, 2):
        axes.append(Axis(pair, "-"))
        if positive >= set(pair):
            axes += [Axis(pair, "/"), Axis(pair[::-1], "/"), Axis(pair, "*")]
    return axes


def lines(axes: Axes, columns: Ints) -> list[Term]:
    return [axes.curve(int(j), SCORE) for j in columns]


def close_pairs(plain: Floats, residuals: Floats, count: int) -> list[list[int]]:
    """Columns so alike that their difference, such as a recent change, is shrunk away."""
    gram, dots = plain.T @ plain, plain.T @ residuals
    lengths = gram.diagonal() + gram.diagonal()[:, None] - 2 * gram
    gains = np.triu(((dots - dots[:, None]) ** 2).sum(axis=2) / lengths.clip(1e-3), 1)
    gains *= lengths < CLOSE * gram.diagonal()
    best = np.argsort(-gains, axis=None, kind="stable")[:count]
    return [
        [j, k] for j, k in zip(*np.unravel_index(best, gains.shape), strict=True) if gains[j, k]
    ]


def scores(parts: list[Term], slopes: Floats, used: Floats) -> list[Score]:
    """The model's own sum of its clear terms, and a plain count of those that are yes or no."""
    clear = np.flatnonzero(used > CLEAR).tolist()
    spread = {k: np.unique(parts[k].searched(np.full(1, -1))[:500]) for k in clear}
    flags = [k for k in clear if len(spread[k]) == 2]
    points = np.array([np.sign(slopes[k]) / np.ptp(spread[k]) for k in flags])
    options = ((flags, points), (clear, slopes[clear]))
    return [Score(tuple(parts[k] for k in own), w) for own, w in options if len(own) > 2]
