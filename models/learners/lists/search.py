"""Finds clauses for a table of gains, on a grid of round thresholds."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.conditions import Condition, round_cuts, roundest
from practica.models.data.encoding import Encoder
from practica.models.learners.lists.regions import best_pairs, best_singles
from practica.models.learners.lists.rules import Clause, Rules

# Thresholds tried per feature. The search over pairs grows with its square.
N_CUTS = 11
# Beyond this many pairs x rows, only the most promising features are paired with all others.
PAIR_BUDGET = 5_000_000
MIN_ANCHORS = 4
# Beyond this many pairs x rows x actions, only the actions with the best single clauses get pairs.
ACTION_BUDGET, PAIRED_ACTIONS = 100_000_000, 8
# On smaller searches, handing work to threads costs more than it saves.
THREADED_CELLS = 2_000_000
ROUNDING_LOSS = 0.003  # The share of a clause's gain that a rounder threshold may cost.

Found = list[tuple[float, Clause]]


class ClauseSearch:
    """Gains are rows x actions: what each row would win if a clause gave it that action."""

    def __init__(self, states: pd.DataFrame, threads: int = 1, n_cuts: int = N_CUTS) -> None:
        encoder = Encoder.fit(states)
        self.columns, self.threads, self.n_rows = encoder.columns, threads, len(states)
        self.values = [np.asarray(values, float) for values in encoder.each(states)]
        self.index = {column: j for j, column in enumerate(self.columns)}
        self.cuts = [round_cuts(values, n_cuts) for values in self.values]
        self.sizes = np.array([len(cuts) + 1 for cuts in self.cuts], int)
        self.gaps = np.zeros(len(self.values), bool)
        self.bins = np.zeros((len(self.values), len(states)), np.uint8)
        for j, values in enumerate(self.values):
            missing = np.isnan(values)
            self.gaps[j] = missing.any() and not missing.all()
            self.bins[j] = (np.searchsorted(self.cuts[j], values) + 1) * ~missing
        self.pairs = np.column_stack(np.triu_indices(len(self.columns), 1))
        self.pairs = self.pairs[((self.sizes > 1) | self.gaps)[self.pairs].all(axis=1)]

    def holds(self, condition: Condition) -> Bools:
        return condition.test(self.values[self.index[condition.feature, condition.category]])

    def fires(self, clause: Clause) -> Bools:
        return clause.fires(self.holds, self.n_rows)

    def lines(self, rules: Rules) -> Ints:
        return rules.lines_by(self.holds, self.n_rows)

    def best(self, gains: Floats, rows: Bools, pairs: bool = True, top: int = 1) -> list[Found]:
        """The best clauses of the `top` actions with their gains: on one feature, and on two."""
        chosen = np.flatnonzero(rows).astype(np.uint32)
        data = self.bins, self.sizes, self.gaps, np.ascontiguousarray(gains, float), chosen
        values, codes, promise = best_singles(*data)
        paired = np.arange(gains.shape[1])
        singles = self._decoded(values, codes, paired, top)
        wanted = self.pairs
        if not (pairs and len(wanted)):
            return [singles, []]
        if len(wanted) * len(chosen) > PAIR_BUDGET:
            count = max(PAIR_BUDGET // (len(chosen) * len(promise)), MIN_ANCHORS)
            wanted = wanted[np.isin(wanted, np.argsort(-promise)[:count]).any(axis=1)]
        if len(wanted) * len(chosen) * len(paired) > ACTION_BUDGET:
            paired = np.sort(np.argsort(-values, kind="stable")[:PAIRED_ACTIONS])
            data = *data[:3], np.ascontiguousarray(gains[:, paired], float), chosen
        if self.threads > 1 and len(wanted) * (len(chosen) + 1000) > THREADED_CELLS:
            with ThreadPoolExecutor(self.threads) as pool:
                shares = np.array_split(wanted, self.threads)
                parts = list(pool.map(lambda share: best_pairs(*data, share), shares))
            values, codes = map(np.array, zip(*parts, strict=True))
            winner = values.argmax(axis=0), np.arange(len(paired))
            values, codes = values[winner], codes[winner]
        else:
            values, codes = best_pairs(*data, wanted)
        return [singles, self._decoded(values, codes, paired, top)]

    def _decoded(self, values: Floats, codes: Ints, actions: Ints, top: int) -> Found:
        found = []
        for k in np.argsort(-values, kind="stable")[:top]:
            code = codes[k].tolist()
            if code[0] >= 0:
                conditions = tuple(
                    self._condition(*code[i : i + 4]) for i in (0, 4)[: len(code) // 4]
                )
                found.append((values[k], Clause(conditions, code[8:] == [1], int(actions[k]))))
        return found

    def _condition(self, j: int, cut: int, skip: int, flipped: int) -> Condition:
        feature, category = self.columns[j]
        if cut == 0:
            condition = Condition(feature, None, np.inf, True, True)
        else:
            condition = Condition(feature, category, self.cuts[j][cut - 1], False, skip < 0)
        condition = condition.negated() if flipped else condition
        # A gap where training had none meets no condition.
        return condition if self.gaps[j] else replace(condition, if_missing=False)

    def polished(self, clause: Clause, gains: Floats, rows: Bools) -> Clause:
        """The clause with each threshold moved off the grid, to a round number near its best."""
        gain = gains[:, clause.action] * rows
        for i, condition in enumerate(clause.conditions):
            if condition.category is not None or np.isinf(condition.threshold):
                continue
            values = self.values[self.index[condition.feature, None]]
            rest = replace(clause, conditions=clause.conditions[:i] + clause.conditions[i + 1 :])
            decides = rows & ~np.isnan(values) & (self.fires(rest) != clause.either)
            levels, level = np.unique(values[decides], return_inverse=True)
            if len(levels) < 2:
                continue
            worth = np.cumsum(np.bincount(level, gain[decides]))[:-1] * (
                -1 if condition.above else 1
            )
            slack = ROUNDING_LOSS * abs(gain @ self.fires(clause))
            peak, worse = worth.argmax(), np.flatnonzero(worth < worth.max() - slack)
            low, high = (
                worse[worse < peak].max(initial=-1),
                worse[worse > peak].min(initial=len(worth)),
            )
            moved = replace(condition, threshold=roundest(levels[low + 1], levels[high]))
            trial = replace(rest, conditions=(*rest.conditions[:i], moved, *rest.conditions[i:]))
            if gain @ self.fires(trial) >= gain @ self.fires(clause) - slack:
                clause = trial
        return clause
