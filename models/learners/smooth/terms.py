"""Terms: products of curves and steps in a feature, in a ratio of two, or in a score of many."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from practica.models.data.arrays import Floats, Ints
from practica.models.data.columns import Columns
from practica.models.learners.trees.binning import BinnedFeatures, bins_of

BINS = 254  # So many that a curve on them is smooth, and a step falls nearly where it should.
KNOTS = np.array([-1.4, -0.7, 0.7, 1.4])  # Where a line may bend, in normal scores.
SCORE, SQUARE, FOLD, LINE = range(4)  # The first of `Axes.curves`; the rest bend at the knots.
JOINS = {"/": np.divide, "*": np.multiply, "-": np.subtract}


@dataclass(frozen=True)
class Axis:
    """A column of the matrix, or two with a `join` between them."""

    columns: tuple[int, ...]
    join: str = ""

    def values(self, matrix: Floats | Columns) -> Floats:
        if not self.join:
            return matrix[:, self.columns[0]]
        with np.errstate(all="ignore"):
            joined = JOINS[self.join](*(matrix[:, j] for j in self.columns))
        return np.where(np.isfinite(joined), joined, np.nan)


@dataclass(frozen=True, eq=False)
class Score:
    """An axis that adds up weighted terms, as a clinical score or a count of criteria does."""

    parts: tuple["Term", ...]
    weights: Floats
    join = "+"

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple({j for part in self.parts for j in part.columns})

    def values(self, matrix: Floats | Columns) -> Floats:
        total = np.zeros(len(matrix))
        for part, weight in zip(self.parts, self.weights, strict=True):
            total += weight * part.values(matrix)
        return total.round(6)


@dataclass(frozen=True, eq=False)
class Factor:
    """A value for each bin of an axis. `rows` holds those of the rows that were searched."""

    axis: Axis | Score
    edges: Floats
    table: Floats
    rows: Floats

    def values(self, matrix: Floats | Columns) -> Floats:
        return self.table[bins_of(self.axis.values(matrix), self.edges, BINS)]


@dataclass(frozen=True, eq=False)
class Term:
    """A product of factors, which holds under one `action` or, if that is -1, under all."""

    factors: tuple[Factor, ...] = ()
    action: int = -1

    def times(self, other: "Term") -> "Term":
        return Term(self.factors + other.factors, max(self.action, other.action))

    @property
    def columns(self) -> set[int]:
        return {j for factor in self.factors for j in factor.axis.columns}

    @property
    def scored(self) -> bool:
        return any(isinstance(factor.axis, Score) for factor in self.factors)

    @property
    def is_rule(self) -> bool:
        """Whether it can pick out a region: it is a score, or made of steps alone."""
        return self.scored or all(np.isin(f.table, (0, 1)).all() for f in self.factors)

    @property
    def pairs(self) -> set[tuple[int, ...]]:
        """The columns of the ratios, products and differences in it."""
        return {tuple(sorted(f.axis.columns)) for f in self.factors if f.axis.join in JOINS}

    def values(self, matrix: Floats | Columns) -> Floats:
        return np.asarray(np.prod([factor.values(matrix) for factor in self.factors], axis=0))

    def searched(self, action: Ints) -> Floats:
        product: Floats = np.asarray((action == self.action) | (self.action < 0), np.float32)
        for factor in self.factors:
            product = product * factor.rows
        return product


class Axes:
    """Axes in bins, with the curves that each offers as axes x curves x bins.

    Curves are drawn on normal scores, which for a skewed lab are much like its logarithm.
    A missing value is 0 in every curve and step.
    """

    def __init__(self, axes: Sequence[Axis | Score], matrix: Floats) -> None:
        self.axes, values = axes, np.array([axis.values(matrix) for axis in axes])
        self.binned = BinnedFeatures(values.T, BINS)
        pairs = list(zip(self.binned.bins, np.nan_to_num(values), strict=True))
        self.counts = np.array([np.bincount(b, minlength=BINS + 1)[:BINS] for b, _ in pairs])
        sums = np.array([np.bincount(b, x, BINS + 1)[:BINS] for b, x in pairs])
        self.steps = np.isfinite(self.binned.edges).sum(axis=1)
        share = self.counts / self.counts.sum(axis=1, keepdims=True).clip(1)
        score = ndtri((share.cumsum(axis=1) - share / 2).clip(1e-4, 1 - 1e-4))
        bends = [(np.sign(knot) * (score - knot)).clip(0) for knot in KNOTS]
        curves = np.stack([score, score**2, abs(score), sums / self.counts.clip(1), *bends], axis=1)
        curves -= (curves * share[:, None]).sum(axis=2, keepdims=True)
        curves /= np.sqrt((curves**2 * share[:, None]).sum(axis=2, keepdims=True)) + 1e-12
        self.curves: Floats = np.asarray(curves.clip(-5, 5) * (share > 0)[:, None], np.float32)

    def curve(self, j: int, number: int) -> Term:
        return self._term(j, self.curves[j, number])

    def step(self, j: int, cut: int, above: bool) -> Term:
        """1 in the bins above `cut`, or in the others."""
        return self._term(j, (np.arange(BINS) > cut) == above)

    def _term(self, j: int, table: np.typing.ArrayLike) -> Term:
        padded = np.append(table, 0).astype(np.float32)
        return Term(
            (Factor(self.axes[j], self.binned.edges[j], padded, padded[self.binned.bins[j]]),)
        )
