"""Proposals for regions that hold no treated row: tails, gaps, blanks, corners and boxes."""

from typing import NamedTuple

import numpy as np

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.columns import Columns
from practica.models.learners.smooth.box import box_limits
from practica.models.learners.trees.binning import BinnedFeatures
from practica.models.learners.trees.empty_corners import empty_corners, widest_gaps
from practica.models.learners.trees.grower import grow_tree

TRIED = 4  # So many of the largest regions of each kind are proposed.
ROWS = 8000  # Bounds the time of the search for corners.
DEPTH, LEAF = 4, 40  # Of the tree that proposes boxes; a split may be spent on something else.
SPARSE = 0.4  # A box with under this share of its expected treatments may hide an empty one.


class Side(NamedTuple):
    """A column is above or below a cut, or with no cut is missing."""

    column: int
    above: bool
    cut: float | None

    def holds(self, matrix: Floats | Columns) -> Bools:
        values = matrix[:, self.column]
        if self.cut is None:
            return np.asarray(np.isnan(values))
        return np.asarray(values > self.cut if self.above else values < self.cut)


Region = list[Side]


def within(region: Region, matrix: Floats | Columns) -> Bools:
    inside = np.ones(len(matrix), bool)
    for side in region:
        inside &= side.holds(matrix)
    return inside


def tails(ordered: Floats, own: Floats, least: float) -> list[Region]:
    """Beyond the most extreme treated row of one column, or where it is missing.

    `ordered` and `own` are each column's values in order, for all rows and for the treated.
    """
    found, blank = [], []
    for j, (column, treated) in enumerate(zip(ordered, own, strict=True)):
        present, known = (values.searchsorted(np.float32("nan")) for values in (column, treated))
        if known:
            low, high = treated[0], treated[known - 1]
            found.append((present - column.searchsorted(high, "right"), Side(j, True, high)))
            found.append((column.searchsorted(low), Side(j, False, low)))
        if known == len(treated):
            blank.append((len(column) - present, Side(j, True, None)))
    found = sorted(found[::2] + found[1::2] + blank, key=lambda pair: -pair[0])
    return [[side] for size, side in found[: 3 * TRIED] if size > least]


def gaps(ordered: Floats, own: Floats, least: float) -> list[Region]:
    """Between two treated rows that are neighbours in a column."""
    found = [
        (size, [Side(j, True, own[j, k]), Side(j, False, own[j, k + 1])])
        for j, (size, k) in enumerate(widest_gaps(ordered, own).tolist())
        if size > least
    ]
    return [region for _, region in sorted(found, reverse=True)[:TRIED]]


def corners(
    matrix: Floats, bins: Ints, columns: Ints, treated: Bools, chance: Floats, least: float
) -> list[Region]:
    """Beyond a cut in two of these `columns`, where the most `chance` of treatment went unmet."""
    stride, bins, found = len(treated) // ROWS + 1, bins[columns], []
    sampled = bins[:, ::stride].copy(), chance[::stride].astype(float) * stride
    table = empty_corners(*sampled, bins[:, treated].copy())
    best = table[np.argsort(-table[:, 0], kind="stable")[:TRIED]]
    for _, j, j_above, k, k_above in best[best[:, 0] > least].astype(int).tolist():
        sides = [(int(columns[j]), 2 * j_above - 1), (int(columns[k]), 2 * k_above - 1)]
        first, second = (matrix[:, column] * sign for column, sign in sides)
        if cuts := _widest(first, second, treated & ~np.isnan(first + second)):
            pairs = zip(sides, cuts, strict=True)
            found.append([Side(column, sign > 0, sign * cut) for (column, sign), cut in pairs])
    return found


def _widest(first: Floats, second: Floats, treated: Bools) -> list[float]:
    """The cuts above which most rows lie, of those that the outermost treated rows allow."""
    order = np.lexsort((-second[treated], -first[treated]))
    own, highest = first[treated][order], np.maximum.accumulate(second[treated][order])
    steps = np.flatnonzero(np.diff(highest) > 0)
    cuts = list(zip(own[steps + 1], highest[steps], strict=True))
    sizes = [((first > one) & (second > two)).sum() for one, two in cuts]
    return list(cuts[np.argmax(sizes)]) if any(sizes) else []


def boxes(
    matrix: Floats, binned: BinnedFeatures, columns: Ints, treated: Bools, chance: Floats
) -> list[Region]:
    """Within limits on several of these `columns`, where treatment is far rarer than its `chance`.

    A tree's leaves and a search limit by limit go astray in different ways, so both propose some.
    """
    limits = box_limits(binned, columns, chance - treated).items()
    found = [[Side(j, above, float(binned.edges[j, cut])) for (j, above), cut in limits]]
    everyone = np.ones(len(treated))
    tree, _ = grow_tree(binned, treated[:, None] * 1.0, everyone, DEPTH, LEAF, features=columns)
    for turns in tree.paths().values():
        found.append([Side(int(tree.feature[k]), not left, tree.threshold[k]) for k, left in turns])
    masks = ((sides, within(sides, matrix)) for sides in found if len(sides) > 1)
    sparse = [(chance[m].sum(), s) for s, m in masks if treated[m].sum() < SPARSE * chance[m].sum()]
    largest = sorted(sparse, reverse=True)[:TRIED]
    return list(filter(None, (_refitted(sides, matrix, treated) for _, sides in largest)))


def _refitted(region: Region, matrix: Floats, treated: Bools) -> Region:
    """Each cut is moved to where the box is largest and purest, until it holds no treated row."""
    for price in (3 / treated.mean(), 10 / treated.mean(), len(treated), len(treated)):
        for side in list(region):
            region = [other for other in region if other is not side]
            sign, rows = (1 if side.above else -1), within(region, matrix)
            values, index = np.unique(sign * matrix[rows, side.column], return_inverse=True)
            worth = np.bincount(index, 1 - price * treated[rows]) * ~np.isnan(values)
            beyond = np.cumsum(worth[::-1])[::-1]
            if not len(beyond) or beyond.max() <= 0:
                region.append(side)
            elif first := int(beyond.argmax()):
                region.append(Side(side.column, side.above, sign * float(values[first - 1])))
    return [] if (within(region, matrix) & treated).any() else sorted(region)


def cleared(region: Region, matrix: Columns, treated: Bools) -> Region:
    """With its cuts moved in past the treated rows, each by the cut that loses the fewest others.

    It is empty if a treated row is inside and there is no cut to move.
    """
    inside = within(region, matrix)
    if not (strays := treated[inside]).any():
        return region
    if any(side.cut is None for side in region):
        return []
    values = [matrix[inside, side.column] * (1 if side.above else -1) for side in region]
    nearest = np.argmin([np.sort(own).searchsorted(own[strays]) for own in values], axis=0)
    sides = list(region)
    for k in np.unique(nearest):
        cut = float(values[k][strays][nearest == k].max())
        sides[k] = sides[k]._replace(cut=cut if sides[k].above else -cut)
    return sides


def rounded(region: Region, matrix: Floats | Columns) -> Region:
    """With the roundest cuts that keep nearly all of its rows: no one patient's exact value."""
    inside, sides = within(region, matrix), []
    for side in region:
        sign = 1 if side.above else -1
        values = np.sort(sign * matrix[inside, side.column])
        if side.cut is not None and len(values):
            cut = _round_between(float(sign * side.cut), float(values[len(values) // 500]))
            side = side._replace(cut=sign * cut + 0.0)
        sides.append(side)
    return sides


def _round_between(low: float, high: float) -> float:
    for digits in range(-6, 12):
        value = float(np.ceil(round(low * 10.0**digits, 4)) / 10.0**digits)
        if np.float32(low) <= np.float32(value) < np.float32(high):
            return value
    return low
