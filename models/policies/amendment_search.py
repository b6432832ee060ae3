"""Finds the next clause of an amended practice.

Candidates are proposed from each decision's first-order gain, less a charge for the variance that
changing it would add. The likeliest are then valued as whole policies, by the very estimator that
will judge the result, since a clause changes whom later decisions meet.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np
from scipy.special import ndtri

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.blocks import learning_rows
from practica.models.data.conditions import Condition
from practica.models.data.encoding import one_hot
from practica.models.evaluation.diagnostics import diagnose
from practica.models.evaluation.fitted_models import Candidate, FittedModels
from practica.models.evaluation.support import shortfall
from practica.models.evaluation.transitions import Targets
from practica.models.evaluation.weights import Weights
from practica.models.learners.lists.rules import FIRST, LATER, USUAL_CARE, Clause, Rules
from practica.models.learners.lists.search import ClauseSearch
from practica.models.learners.parallel import each_here
from practica.models.policies.experience import Experience
from practica.models.policies.policy import previous_actions, resolved
from practica.models.policies.shares import Shares

# The lower end of a 95% interval.
BOUND_Z = 1.96
# The chance of admitting a useless clause if all candidates were independent. They overlap
# heavily, so the real chance is far smaller.
FALSE_CLAUSE = 0.3
# How many independent tries a feature counts for; neighbouring cuts overlap.
CUTS_PER_FEATURE = 4
VARIANCE_RATIOS = (0.5, 3.0, 15.0)  # The variance of the weights that proposals aim at.
# Bound the time and memory of valuing candidates as whole policies.
MAX_CANDIDATES, CANDIDATE_CELLS = 48, 20_000_000
# Keeps one episode from deciding what is proposed. Valuing uses the full weights.
MAX_WEIGHT = 50.0
# Thresholds tried per feature, near its eighths.
N_CUTS = 7


@dataclass(frozen=True)
class _Valued:
    """A list's estimate, each patient's influence on it, and the variance that its weights add."""

    rules: Rules
    target: Shares
    weights: Weights
    value: float
    influence: Floats
    added_variance: float

    def against(self, other: "_Valued") -> tuple[float, float]:
        """The gain and its standard error, which counts weights that happened not to be drawn."""
        seen = ((self.influence - other.influence) ** 2).sum()
        variance = max(seen, abs(self.added_variance - other.added_variance))
        return self.value - other.value, float(variance**0.5)


class AmendmentSearch:
    def __init__(
        self, data: Experience, features: list[str], min_ess: float, q_regressor: Any, seed: int
    ) -> None:
        self.data, self.min_ess, self.layout = data, min_ess, data.follow_up.layout
        self.models = FittedModels(
            data.episodes, data.follow_up, data.propensity, q_regressor, seed
        )
        self.practice = self.models.practice
        self.sample = learning_rows(data.patient)  # The rows that clauses are proposed from.
        self.search = ClauseSearch(data.nameable[features].iloc[self.sample], n_cuts=N_CUTS)
        self.m = len(data.episodes.actions)
        self.previous = previous_actions(data.states, data.episodes.actions)
        self.patient = np.unique(self.practice.units, return_inverse=True)[1]
        self.rules = Rules((), USUAL_CARE)
        self.usual_weights = self.practice.weights(self._target(self.rules))
        self.noise: Floats | None = None

    def _lines(self, rules: Rules) -> Ints:
        def holds(condition: Condition) -> Bools:
            if condition in (FIRST, LATER):
                return np.asarray((self.layout.stage > 0) == (condition == LATER))
            return condition.holds(self.data.nameable)

        return rules.lines_by(holds, self.layout.n_rows)

    def _target(self, rules: Rules) -> Shares:
        chosen = resolved(rules.actions[self._lines(rules)], self.previous, self.m)
        allowed = self.data.allowed[np.arange(len(chosen)), chosen]
        return Shares.giving(np.where(allowed, chosen, -1), self.m)

    def extend(self) -> Rules | None:
        """The list with one more clause, if any clause has earned its place."""
        options = [Rules((), USUAL_CARE), self.rules]
        options += [Rules((*self.rules.clauses, c), USUAL_CARE) for c in self._proposals()]
        candidates = self.models.candidates([self._target(rules) for rules in options])
        usual, current, *longer = each_here(
            lambda k: self._valued(options[k], candidates[k]), range(len(options))
        )

        def bound(option: _Valued) -> float:
            gain, error = option.against(usual)
            return gain - BOUND_Z * error

        def surplus(option: _Valued) -> tuple[float, float]:
            """The added gain beyond what searching could produce, and the bound less that luck."""
            (gain, error), z = option.against(current), self._needed_z(option.rules.clauses[-1])
            return gain - z * error, bound(option) - (z - BOUND_Z) * error

        earned = [
            option for option in longer if surplus(option)[0] > 0 and bound(option) > bound(current)
        ]
        for option in sorted(earned, key=lambda option: -surplus(option)[1]):
            found, _ = diagnose(self.practice, option.target, option.weights, self.usual_weights)
            if not shortfall(found, self.min_ess, self.practice, option.target, option.weights):
                self.rules = option.rules
                return self.rules
        return None

    def _needed_z(self, clause: Clause) -> float:
        conditions = CUTS_PER_FEATURE * max(len(self.search.columns), 1)
        tries = (self.m + 1) * min(self.layout.n_stages, 3)
        tries *= (1, conditions, conditions**2 // 2)[len(clause.conditions)]
        return max(float(-ndtri(FALSE_CLAUSE / tries)), 2.5)

    def _arriving(self, weights: Weights) -> Floats:
        return np.asarray(np.exp(weights.arriving.clip(max=20)))

    def _valued(self, rules: Rules, candidate: Candidate) -> _Valued:
        value, target = candidate.value(self.practice), candidate.target
        weights, estimate = value.weights, value.estimate()
        added, n = self.practice.departure(target).added, self.layout.n_episodes
        assert self.noise is not None
        variance = (self._arriving(weights) ** 2 * added * self.noise).sum() / n**2
        influence = np.bincount(self.patient, estimate.influence) / n
        return _Valued(rules, target, weights, estimate.value, influence, float(variance))

    def _first_order(self) -> tuple[list[Floats], Floats]:
        """Sampled rows x choices: the gain by Q alone and doubly robustly, and its variance."""
        practice, layout, target = self.practice, self.layout, self._target(self.rules)
        (residuals,), q = self.models.q.evaluate(Targets([target]), self.sample)
        ratio, surprise = practice.ratio(target), np.zeros(layout.n_rows)
        onward = np.zeros(layout.n_rows + 1)
        for rows in layout.by_stage[::-1]:
            later = residuals.after[rows] + onward[rows + 1] * ~layout.is_last[rows]
            own = residuals.now[rows] + practice.stay_ratio[rows] * later
            surprise[rows] = practice.seen_ratio[rows] * own
            if residuals.unseen is not None:
                surprise[rows] += residuals.unseen[rows]
            onward[rows] = ratio[rows] * surprise[rows]
        if self.noise is None:
            self.noise = (layout.stage_total(surprise**2) / np.bincount(layout.stage))[layout.stage]
        rows = self.sample
        taken, arriving = practice.data.action[rows], self._arriving(practice.weights(target))[rows]
        modelled = q - q[np.arange(len(q)), taken, None]
        excess = one_hot(taken, self.m) / practice.propensity[rows, None] - 1
        corrected = modelled + excess * surprise[rows, None]
        variance = (1 / practice.behavior[rows] - 1) * self.noise[rows, None]
        weight = arriving.clip(max=MAX_WEIGHT)[:, None] * self.data.allowed[rows]
        stay = one_hot(self.previous[rows], self.m)

        def with_continuing(table: Floats) -> Floats:
            return np.column_stack([table, (table * stay).sum(axis=1)])

        gains = [with_continuing(weight * table) for table in (modelled, corrected)]
        return gains, with_continuing(weight**2 * variance)

    def _proposals(self) -> list[Clause]:
        gains, variance = self._first_order()
        assert self.noise is not None
        stage, scale = self.layout.stage[self.sample], self.layout.n_rows / len(self.sample)
        unclaimed = self._lines(self.rules)[self.sample] == len(self.rules.clauses)
        free, noise = unclaimed & (stage < self.data.acting_stages), self.noise[0]
        found: dict[Clause, float] = {}

        def best_for(rows: Bools, aim: tuple[Floats, float]) -> list[Clause]:
            aimed = (noise * self.layout.n_episodes * aim[1]) ** 0.5 or 1
            parts = self.search.best(aim[0] - BOUND_Z / 2 / aimed * variance, rows, top=3)
            return [clause for part in parts for value, clause in part if value > 0]

        for scope, rows in {FIRST: free & (stage == 0), LATER: free & (stage > 0)}.items():
            if not rows.any():
                continue
            plain = [Clause((), False, action) for action in range(self.m + 1)]
            tested = each_here(partial(best_for, rows), list(product(gains, VARIANCE_RATIOS)))
            for clause in dict.fromkeys(chain(plain, *tested)):
                fires, a = rows & self.search.fires(clause), clause.action
                if spread := (scale * (fires @ variance[:, a])) ** 0.5:
                    gain = scale * max(fires @ table[:, a] for table in gains)
                    found[replace(clause, scope=scope)] = gain - self._needed_z(clause) * spread
        count = (
            np.clip(CANDIDATE_CELLS // (self.layout.n_rows * (self.m + 1)), 8, MAX_CANDIDATES) // 2
        )
        best = sorted(found, key=lambda clause: -found[clause])[:count]
        # Keeping to a treatment is cheaper than first-order terms suggest, so each is also tried
        # at every stage. That comes first, so that the plainer form wins a tie.
        return list(dict.fromkeys([*(replace(clause, scope=None) for clause in best), *best]))
