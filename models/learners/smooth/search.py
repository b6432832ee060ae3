"""Finds the terms that a linear model lacks, so that every model can be given them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import chdtri

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.columns import Columns
from practica.models.data.encoding import one_hot, standardised
from practica.models.learners.smooth import candidates
from practica.models.learners.smooth.adaptive_ridge import FREE, Moments, Ridge, adaptive_ridge
from practica.models.learners.smooth.box import box
from practica.models.learners.smooth.terms import FOLD, KNOTS, LINE, SCORE, SQUARE, Axes, Axis, Term

# These bound the time of a search: its rows, the columns that it may bend, those that it may join
# into ratios, the targets that it looks at, its rounds, and the length of each shortlist.
ROWS, COLUMNS, JOINED, TARGETS, ROUNDS, SHORTLIST = 10_000, 48, 7, 3, 6, 8
LINES = 600  # And the columns whose straight lines are taken off first.
MIN_ROWS = 150  # Fewer cannot show a shape, only invent one.
TRIES = 3000  # A term must explain more than the luckiest of so many idle ones would.
MIN_USED = 0.25  # A curve that the ridge shrinks below this is not worth a column.
CLEARLY_USED, BENT = 0.6, 16  # The most used above this, and at most so many, get knots.
SKEWED = 0.99  # Below this correlation with its normal score, a column gets both.
PLAIN, CURVE, FOUND, BY_ACTION = range(4)  # The groups of columns that share a penalty.


@dataclass(frozen=True)
class Task:
    """Rows x `targets` to explain where `usable`, given the `action` if there is one."""

    targets: NDArray[Any]
    usable: Bools
    action: Ints | None = None


@dataclass(frozen=True)
class Found:
    """Terms in the state alone, with the group of each: `CURVE`, `FOUND` or `BY_ACTION`."""

    terms: list[Term]
    groups: Ints

    def values(self, matrix: Columns) -> Floats:
        """Rows x terms, each centred and scaled."""
        table = np.empty((len(matrix), len(self.terms)), np.float32, order="F")
        for k, term in enumerate(self.terms):
            table[:, k] = standardised(term.values(matrix))[:, 0]
        return table


def find_terms(
    matrix: Columns, patient: Ints, tasks: list[Task], seed: int = 0, priority: Floats | None = None
) -> Found:
    """What one task needs is offered to the next, since a confounder bears on both.

    It searches random rows, and up to half as many again of those with a `priority` above 0.
    """
    if len(matrix) < MIN_ROWS or not matrix.shape[1]:
        return Found([], np.zeros(0, int))
    shuffled = np.random.default_rng(seed).permutation(len(matrix))
    priority = np.zeros(len(matrix)) if priority is None else priority
    favoured = shuffled[priority[shuffled] > 0]
    favoured = favoured[np.argsort(-priority[favoured], kind="stable")[: ROWS // 2]]
    rows = np.union1d(shuffled[:ROWS], favoured)
    tasks = [
        Task(t.targets[rows] * 1.0, t.usable[rows], None if t.action is None else t.action[rows])
        for t in tasks
    ]
    tasks = [task for task in tasks if task.usable.sum() >= MIN_ROWS]
    tasks = [replace(task, targets=_whitened(task)) for task in tasks]
    tasks = [task for task in tasks if task.targets.shape[1]]
    if not tasks:
        return Found([], np.zeros(0, int))
    search = _Search(matrix[rows], patient[rows], tasks)
    for task in tasks:
        search.explain(task)
    curves = search.useful_curves()
    found = sorted(search.found, key=lambda term: term.action < 0)
    groups = [FOUND if term.action < 0 else BY_ACTION for term in found] + [CURVE] * len(curves)
    return Found([Term(term.factors) for term in found + curves], np.array(groups, int))


def _whitened(task: Task) -> Floats:
    """The leading independent mixtures of the targets, and 0 where they are not usable."""
    centred = (task.targets - task.targets[task.usable].mean(axis=0)) * task.usable[:, None]
    left, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    kept = np.flatnonzero(sizes > 1e-6 * max(sizes[0], 1e-6))[:TARGETS]
    return np.asarray(left[:, kept] * task.usable.sum() ** 0.5, np.float32)


class _Search:
    def __init__(self, matrix: Floats, patient: Ints, tasks: list[Task]) -> None:
        self.matrix, plain = matrix, standardised(matrix)
        index = np.unique(patient, return_inverse=True)[1]
        self.by_patient = csr_array(
            (np.ones(len(index), np.float32), (index, np.arange(len(index))))
        )
        bearing = _bearing(plain, np.hstack([task.targets for task in tasks]))
        self.columns = np.sort(np.argsort(-bearing[: matrix.shape[1]], kind="stable")[:COLUMNS])
        kept = np.union1d(self.columns, np.argsort(-bearing, kind="stable")[:LINES])
        self.plain, self.places = plain[:, kept], kept.searchsorted(self.columns)
        self.axes = axes = Axes([Axis((int(j),)) for j in self.columns], matrix)
        self.continuous = np.flatnonzero(axes.steps > 3)
        alike = (axes.curves[:, SCORE] * axes.curves[:, LINE] * axes.counts).sum(axis=1)
        skewed = alike < SKEWED * axes.counts.sum(axis=1)
        kinds = [(j, k) for j in self.continuous for k in (SQUARE, FOLD, SCORE)[: 2 + skewed[j]]]
        self.curves = [axes.curve(int(j), k) for j, k in kinds]
        self.curve_axis, self.used = np.array([j for j, _ in kinds], int), np.zeros(len(kinds))
        self.curve_group = np.array([BY_ACTION + 1 + (k == SCORE) for _, k in kinds], int)
        self.found: list[Term] = []

    def explain(self, task: Task) -> None:
        action = np.full(len(self.matrix), -1) if task.action is None else task.action
        counts = np.bincount(action[task.usable] + 1)[1:]
        common = np.argsort(-counts, kind="stable")[: min(len(counts) - (len(counts) == 2), 4)]
        arms = [Term(action=int(a)) for a in common]
        shared = [term if task.action is not None else Term(term.factors) for term in self.found]
        blocks: list[tuple[Any, int | Ints]] = [
            (np.ones((len(action), 1)), FREE),
            (self.plain, PLAIN),
            (_columns(self.curves, action), self.curve_group),
            (one_hot(action, len(counts)), FOUND),
            (_columns(shared, action), FOUND),
        ]
        design = np.hstack([block for block, _ in blocks], dtype=np.float32) * task.usable[:, None]
        group = np.concatenate([np.broadcast_to(g, block.shape[1]) for block, g in blocks])
        curves = slice(1 + self.plain.shape[1], 1 + self.plain.shape[1] + len(self.curves))
        own: list[Term] = []
        joined, start = None, None
        for remaining in range(ROUNDS, -1, -1):
            moments = replace(Moments.of(design, task.targets), count=float(task.usable.sum()))
            fit = adaptive_ridge(moments, group, start)
            if not remaining:
                break
            residuals = task.targets - design @ fit.slopes.astype(np.float32)
            residuals /= np.sqrt((residuals**2).sum(axis=0) / moments.count) + 1e-4
            joined = joined or self._joined(fit, curves, residuals)
            simple = [term for term in own if len(term.factors) < candidates.MAX_FACTORS]
            parents = [Term(), *arms, *simple[-SHORTLIST:]]
            lines = candidates.lines(self.axes, np.flatnonzero(self.axes.steps))
            shortlist = candidates.along_axes(self.axes, parents, action, residuals, 2 * SHORTLIST)
            if len(lines) > 1:
                shortlist += candidates.products(lines, action, residuals, SHORTLIST)
            if joined:
                shortlist += candidates.along_axes(joined, [Term()], action, residuals, SHORTLIST)
            if not own:
                shortlist += self._boxes(fit, curves, design, task)
            if scores := self._scores(fit, curves, shared + own):
                shortlist += candidates.along_axes(scores, [Term()], action, residuals, 2)
            columns = _columns(shortlist, action) * task.usable[:, None]
            chosen = self._worth_adding(columns, design, fit, residuals)
            if not chosen:
                break
            own += [shortlist[k] for k in chosen]
            design = np.hstack([design, columns[:, chosen]])
            group, start = (
                np.r_[group, [FOUND] * len(chosen)],
                np.r_[fit.penalty, [1] * len(chosen)],
            )
            start = start.clip(1e-3)
        self.used = np.maximum(self.used, fit.used[curves])
        self.found += own

    def useful_curves(self) -> list[Term]:
        """A column that clearly bends may also do so at every knot, to take its true shape."""
        curves = [
            term for term, used in zip(self.curves, self.used, strict=True) if used > MIN_USED
        ]
        bending = np.zeros(len(self.columns))
        np.maximum.at(bending, self.curve_axis, self.used)
        for j in np.argsort(-bending, kind="stable")[: min((bending > CLEARLY_USED).sum(), BENT)]:
            curves += [self.axes.curve(j, LINE + 1 + k) for k in range(len(KNOTS))]
        return curves

    def _joined(self, fit: Ridge, curves: slice, residuals: Floats) -> Axes | None:
        """A ratio that matters makes both of its columns matter."""
        squares = (fit.slopes**2).sum(axis=1)
        bearing = squares[1 + self.places]
        bearing += np.bincount(self.curve_axis, squares[curves], len(bearing))
        leading = self.continuous[np.argsort(-bearing[self.continuous], kind="stable")[:JOINED]]
        axes = candidates.joined_axes(self.matrix, self.columns[leading].tolist())
        columns, places = self.columns[self.continuous], self.places[self.continuous]
        for pair in candidates.close_pairs(self.plain[:, places], residuals, TARGETS):
            axes += candidates.joined_axes(self.matrix, columns[pair].tolist())
        return Axes(axes, self.matrix) if axes else None

    def _boxes(self, fit: Ridge, curves: slice, design: Floats, task: Task) -> list[Term]:
        """Curves in several columns may be standing in for one rule on them all."""
        bending = np.bincount(self.curve_axis, fit.used[curves], len(self.columns)) > CLEARLY_USED
        if bending.sum() < 3:
            return []
        others = fit.slopes[:, 0].astype(np.float32)
        others[1 + self.places[bending]] = 0
        others[curves][bending[self.curve_axis]] = 0
        target = task.targets[:, 0] - design @ others
        target = (target - target[task.usable].mean()) * task.usable
        found = (box(self.axes, np.flatnonzero(bending), sign * target) for sign in (1, -1))
        return [term for term in found if len(term.factors) > 2]

    def _scores(self, fit: Ridge, curves: slice, added: list[Term]) -> Axes | None:
        """`added` are the terms in the last columns of the fit. The action's are left out."""
        last = len(fit.used) - len(added)
        plain = [k for k, term in enumerate(added) if term.action < 0 and not term.scored]
        parts = [self.axes.curve(j, LINE) for j in range(len(self.columns))]
        parts += self.curves + [added[k] for k in plain]
        place = np.r_[1 + self.places, curves, last + np.array(plain, int)]
        slopes = fit.slopes[place]
        slopes[: len(self.columns)] *= self.plain[:, self.places].std(axis=0)[:, None]
        leading = slopes @ np.linalg.svd(slopes, full_matrices=False)[2][0]
        axes = candidates.scores(parts, leading, fit.used[place])
        return Axes(axes, self.matrix) if axes else None

    def _worth_adding(
        self, columns: Floats, design: Floats, fit: Ridge, residuals: Floats
    ) -> list[int]:
        """Greedily, by each column's exact gain, whose variance is taken over patients."""
        columns = columns - design @ (fit.inverse.astype(np.float32) @ (design.T @ columns))
        price = chdtri(residuals.shape[1], 1 / TRIES)
        chosen: list[int] = []
        for _ in range(min(SHORTLIST, columns.shape[1])):
            lengths = np.einsum("ij,ij->j", columns, columns).clip(1)
            dots = residuals.T @ columns
            gains = (dots**2).sum(axis=0) / lengths
            gains[chosen] = 0
            for k in np.argsort(-gains)[: np.count_nonzero(gains > price)].tolist():
                terms = self.by_patient @ (residuals * columns[:, k, None])
                if (dots[:, k] ** 2 / (terms**2).sum(axis=0).clip(1e-9)).sum() > price:
                    break
            else:
                break
            chosen.append(k)
            unit = columns[:, k] / lengths[k] ** 0.5
            residuals = residuals - np.outer(unit, unit @ residuals)
            columns = columns - np.outer(unit, unit @ columns)
        return chosen


def _bearing(plain: Columns, targets: Floats) -> Floats:
    """How far each column, or its distance from its mean, goes with any of the targets."""

    def strength(shape: Floats) -> Floats:
        return np.asarray(np.abs(targets.T @ shape).max(axis=0) / (shape.std(axis=0) + 1e-3))

    return np.hstack([np.maximum(strength(own), strength(np.abs(own))) for own in plain.strips()])


def _columns(terms: list[Term], action: Ints) -> Floats:
    return (
        np.array([term.searched(action) for term in terms], np.float32).reshape(-1, len(action)).T
    )
