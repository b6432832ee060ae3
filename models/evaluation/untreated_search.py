"""Tells the groups that never get a treatment from those that only happened not to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.blocks import by_blocks
from practica.models.data.columns import Columns
from practica.models.data.encoding import Encoder, one_hot, standardised
from practica.models.evaluation import empty_regions
from practica.models.evaluation.calendar_time import TIMES
from practica.models.evaluation.empty_regions import Region
from practica.models.evaluation.untreated import Limit
from practica.models.learners.smooth.adaptive_ridge import Moments, solved
from practica.models.learners.smooth.screening import screened
from practica.models.learners.smooth.terms import BINS as FINE_BINS
from practica.models.learners.smooth.terms import Axis, Term
from practica.models.learners.trees.binning import BinnedFeatures
from practica.models.learners.trees.empty_corners import BINS

FALSE_ALARMS = 0.01  # The chance of naming a group that merely happened to go untreated.
PAIRED_COLUMNS, BOXED_COLUMNS = 32, 8  # Bound the searches for groups on two features, and on more.
# A site, or the drug that a patient is on, can by itself make a treatment so many times rarer.
# A feature with more than so many categories is taken for a site.
HABIT, MANY_LEVELS = 3.0, 10
REGRESSED_COLUMNS = 128  # Bounds the time of the regression that is repeated for every region.
PENALTY = 10.0  # Keeps the linear model defined where a column is constant outside a group.


class UntreatedSearch:
    """A region with no treated row is a group if a regression on the other rows expects more
    treated patients there than chance could have left out of any of the regions searched.

    The `matrix` has the encoded columns and then the `joined` ones, such as ratios. Times are no
    features that advice can read, so they name only what no feature does.
    """

    def __init__(
        self,
        matrix: Floats,
        terms: Sequence[Term],
        term_values: Columns,
        joined: list[Axis],
        encoder: Encoder,
        action: Ints,
        patient: Ints,
    ) -> None:
        self.rules = [t.columns if t.is_rule else set() for t in terms]
        self.matrix, self.action, self.patient = matrix, action, patient
        self.width = len(encoder.columns)
        self.reads = [{j} for j in range(self.width)] + [set(axis.columns) for axis in joined]
        self.limits = [Limit(*column) for column in encoder.columns]
        for axis in joined:
            first, second = (self.limits[j] for j in axis.columns)
            self.limits.append(replace(first, join=axis.join, other=second.feature))
        levels = Counter(name for name, _ in encoder.columns)
        self.habits = {"previous_action", *(name for name in levels if levels[name] > MANY_LEVELS)}
        self.plain, self.given = standardised(matrix), one_hot(action, action.max(initial=0) + 1)
        lines = Columns.beside(np.ones(len(action), np.float32), self.plain)
        kept = screened(lines, self.given)
        lines = lines.of_columns(kept)
        whole = self._moments(lines, np.arange(len(action)))
        slopes = self._solved(whole.gram, np.ones(lines.shape[1], bool), whole.cross)
        self.chance = by_blocks(lambda rows: lines[rows] @ slopes.astype(np.float32), len(action))
        lengths = np.sqrt(whole.gram.diagonal()[1:, None]) + 1e-6
        self.bearing = np.zeros((self.plain.shape[1], self.given.shape[1]))
        self.bearing[kept[1:] - 1] = np.abs(whole.cross[1:]) / lengths
        strongest = np.argsort(-np.abs(slopes[1:] * lengths).max(axis=1), kind="stable")
        lines = lines.of_columns(np.r_[0, 1 + np.sort(strongest[:REGRESSED_COLUMNS])])
        self.design = Columns.beside(lines, term_values)
        self.linear = np.arange(self.design.shape[1]) < lines.shape[1]
        self.moments = self._moments(self.design, np.arange(len(action)))
        self.coarse, self.fine = (
            BinnedFeatures(matrix[:, : self.width], n) for n in (BINS, FINE_BINS)
        )
        self.ordered = np.sort(matrix.T)

    def regions(self, action: int) -> list[tuple[Region, int]]:
        """Each with its number of rows."""
        treated = self.action == action
        if not self.limits or not treated.any() or treated.all():
            return []
        found: list[tuple[Region, int]] = []
        covered, gone = np.zeros(len(treated), bool), self._moments(self.design, np.zeros(0, int))
        for region, needed in self._regions(action, covered):
            region = empty_regions.rounded(region, self.matrix)
            inside = empty_regions.within(region, self.matrix)
            if any(self.limits[side.column].feature in self.habits for side in region):
                needed *= HABIT
            rows = inside & ~covered
            if not self._worth_examining(rows, region, action, needed):
                continue
            left_out = gone + self._moments(self.design, np.flatnonzero(rows))
            if self._expected(region, rows, left_out, action) > needed:
                found.append((region, int(inside.sum())))
                covered |= inside
                gone = left_out
        return found

    def _regions(self, action: int, covered: Bools) -> Iterator[tuple[Region, float]]:
        """The simplest first, each with the expected patients that rule out chance."""
        matrix, treated, width = self.matrix, self.action == action, len(self.limits)

        def needed(regions: float) -> float:
            return float(np.log(regions / FALSE_ALARMS))

        least = needed(2 * width)
        own = matrix.T.compress(treated, axis=1)
        own.sort()
        tails = empty_regions.tails(self.ordered, own, least)
        tails.sort(key=lambda region: self.limits[region[0].column].feature in TIMES)
        yield from ((region, least) for region in tails)
        least = needed(width * treated.sum())
        gaps = empty_regions.gaps(self.ordered, own, least)
        del own
        yield from ((region, least) for region in gaps)
        columns = np.argsort(-self.bearing[: self.width, action], kind="stable")[:PAIRED_COLUMNS]
        least, chance = needed(2 * BINS * len(columns) ** 2), self.chance[:, action].clip(0, 1)
        # The linear model has bent toward an empty region, so it expects too few there.
        bins, unmet = self.coarse.bins, chance * ~covered
        corners = empty_regions.corners(matrix, bins, columns, treated, unmet, least / 2)
        yield from ((region, least) for region in corners)
        if treated.sum() > 10 * least:
            boxes = empty_regions.boxes(matrix, self.fine, columns[:BOXED_COLUMNS], treated, chance)
            yield from ((box, needed((BINS * width) ** max(len(box), 2))) for box in boxes)

    def _moments(self, design: Columns, rows: Ints) -> Moments:
        return Moments.by_blocks(
            lambda block: Moments.of(design[rows[block]], self.given[rows[block]]), len(rows)
        )

    def _solved(self, gram: Floats, columns: Bools, right: Floats) -> Floats:
        """By a ridge regression on these `columns` alone. The first is the intercept."""
        kept, result = np.r_[0, 1 + np.flatnonzero(columns[1:])], np.zeros(right.shape)
        result[kept] = solved(gram[np.ix_(kept, kept)], PENALTY * (kept > 0), right[kept])
        return result

    def _expected(self, region: Region, rows: Bools, gone: Moments, action: int) -> float:
        """The least that is plausible. A patient counts once, since a bar to treatment may last."""
        gram, cross = self.moments.gram - gone.gram, (self.moments.cross - gone.cross)[:, action]
        patient = np.unique(self.patient[rows], return_inverse=True)[1]
        share = (1 / np.bincount(patient)[patient]).astype(np.float32)
        total = np.hstack([share @ strip for strip in self.design.of_rows(rows).strips()])
        rate = cross[0] / gram[0, 0]

        def least(columns: Bools) -> float:
            pull = self._solved(gram, columns, total)
            return float(
                pull @ cross - 2 * np.sqrt(max(rate * (1 - rate) * (pull @ gram @ pull), 0))
            )

        # A column that mostly describes the region itself would only explain it away.
        columns = gram.diagonal() > gone.gram.diagonal()
        # So would a rule on its features, which may have been learned from a sister group.
        own = set().union(*(self.reads[side.column] for side in region))
        columns[~self.linear] &= np.array([not rule & own for rule in self.rules], bool)
        # Lines miss a dip, and curves run wild beyond their data, so both must expect treatment.
        return min(least(columns), least(columns & self.linear))

    def _worth_examining(self, inside: Bools, region: Region, action: int, needed: float) -> bool:
        """A line through all rows expects some there, or has been free to bend to the region."""
        if inside.sum() <= needed:
            return False
        if region[0].cut is None or self.chance[inside, action].sum() > needed / 4:
            return True
        column = self.plain[:, region[0].column]
        own = column[inside if 2 * inside.sum() < len(inside) else ~inside]
        room = inside.sum() * self.moments.cross[0, action] / len(inside) > needed
        return bool(room and own @ own > 0.4 * (column @ column))
