"""Grows a list clause by clause, and then improves each clause given the others."""

from dataclasses import dataclass

import numpy as np

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.learners.lists.rules import Clause, Rules
from practica.models.learners.lists.search import ClauseSearch

MIN_GAIN = 0.005  # Per clause and per second feature, as a share of the best constant's regret.
# A second feature must gain this many standard errors, or the plainer clause stands.
SECOND_FEATURE_Z = 2.0


@dataclass
class Growth:
    """Maximises the summed `scores` (rows x actions) of the chosen actions over `rows`.

    Clauses may use `pairs` of features. Without a `tolerance`, each new clause is the one that
    gains most. That cannot reach a small island of benefit, so with one, each takes the region
    that is largest while its action's regret stays under that share of the best constant's.
    """

    search: ClauseSearch
    scores: Floats
    rows: Bools
    pairs: bool = True
    tolerance: float | None = None

    def __post_init__(self) -> None:
        totals = self.rows @ self.scores
        self.start = Rules((), int(totals.argmax()))
        self.best = self.scores.max(axis=1, keepdims=True)
        self.regret = float(self.rows @ self.best[:, 0] - totals.max())
        self.least = MIN_GAIN * self.regret + 1e-12
        self.first_cells = np.arange(len(self.scores)) * self.scores.shape[1]

    def earned(self, rules: Rules, lines: Ints | None = None) -> Floats:
        """Each row's score under the list."""
        lines = self.search.lines(rules) if lines is None else lines
        return np.asarray(self.scores.take(self.first_cells + rules.actions[lines]))

    def value(self, rules: Rules) -> float:
        """Less a charge for each condition."""
        size = sum(len(clause.conditions) for clause in rules.clauses)
        return float(self.rows @ self.earned(rules) - self.least * size)

    def path(self, max_clauses: int) -> list[Rules]:
        """Ever longer lists, each the last with a clause put at its top or its bottom."""
        if self.tolerance:
            return self._peeled(
                max_clauses, self.tolerance * self.regret / max(int(self.rows.sum()), 1)
            )
        path = [self.start]
        while len(path) <= max_clauses:
            last = path[-1]
            longer = (self._inserted(last, position) for position in {0, len(last.clauses)})
            value, best = max(((self.value(rules), rules) for rules in longer), key=lambda x: x[0])
            if value <= self.value(last):
                break
            path.append(best)
        return path

    def _peeled(self, max_clauses: int, tolerance: float) -> list[Rules]:
        path, left, gains = [self.start], self.rows, self.scores - self.best + tolerance
        while len(path) <= max_clauses and (left @ (self.best - self.scores)).min() > self.least:
            clause = self._best_clause(gains, left)
            if clause is None:
                break
            path.append(self._reordered(path[-1], (*path[-1].clauses, clause)))
            left = left & ~self.search.fires(clause)
        return path

    def refined(self, rules: Rules) -> Rules:
        """Each clause in turn is searched for again or dropped, and its thresholds are polished."""
        for position in range(len(rules.clauses) - 1, -1, -1):
            kept = rules.clauses[position]
            rest = Rules(rules.clauses[:position] + rules.clauses[position + 1 :], rules.otherwise)
            options = (self._inserted(rest, position, True, clause) for clause in (kept, None))
            rules = max(self._reordered(rest, rest.clauses), *options, key=self.value)
        return rules

    def _inserted(
        self, rules: Rules, position: int, polish: bool = False, clause: Clause | None = None
    ) -> Rules:
        lines = self.search.lines(rules)
        gains = self.scores - self.earned(rules, lines)[:, None]
        reaching = self.rows & (lines >= position)
        clause = clause or self._best_clause(gains, reaching)
        if clause is None:
            return rules
        clause = self.search.polished(clause, gains, reaching) if polish else clause
        return self._reordered(
            rules, (*rules.clauses[:position], clause, *rules.clauses[position:])
        )

    def _reordered(self, rules: Rules, clauses: tuple[Clause, ...]) -> Rules:
        """These clauses, with the best last line for them."""
        left = self.rows & (self.search.lines(Rules(clauses, 0)) == len(clauses))
        return Rules(clauses, int((left @ self.scores).argmax()) if left.any() else rules.otherwise)

    def _best_clause(self, gains: Floats, rows: Bools) -> Clause | None:
        """A second feature must add more than noise would."""
        singles, pairs = self.search.best(gains, rows, self.pairs)
        if not singles:
            return None
        (value, single), (higher, pair) = singles[0], (pairs or singles)[0]
        if higher <= value + self.least:
            return single
        change = gains[:, pair.action] * self.search.fires(pair)
        change -= gains[:, single.action] * self.search.fires(single)
        return pair if higher - value > SECOND_FEATURE_Z * (rows @ change**2) ** 0.5 else single
