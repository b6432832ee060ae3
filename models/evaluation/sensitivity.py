"""Bounds on the weighted doubly robust value when clinicians knew more than the records show.

The per-decision marginal sensitivity model lets hidden factors multiply the odds of the action
taken by up to Γ, either way, at every decision. Each ratio then lies in a known range, and the
cumulative weights must still average 1 at every stage. The extreme value under those constraints
is a linear program. Its dual has one variable per stage and is what is minimised here, so an
unfinished minimisation can only widen a bound.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.optimize import minimize

from practica.models.data.arrays import Floats, Ints
from practica.models.evaluation.residuals import Residuals
from practica.models.evaluation.weights import Weights, finite


@dataclass(frozen=True)
class Bound:
    """A value, and each episode's influence on it. The influences average 0."""

    value: float
    influence: Floats


class WeightedValue:
    """The weighted doubly robust estimate as a function of the weights.

    `exposure` is, per row, the share of the importance ratio that scales with the odds against
    the action taken: π(1 - μ)/μ over the whole ratio. It is 0 under usual care.
    """

    def __init__(self, weights: Weights, residuals: Residuals, exposure: Floats) -> None:
        self.layout, self.exposure = weights.layout, exposure
        mean = (residuals.start * weights.size).mean()
        self.start = mean + weights.size * (residuals.start - mean)
        self.weights = weights
        self.weight = weights.normalised(weights.now)
        self.score = np.zeros(self.layout.n_rows)
        for per_row, values in residuals.trusted(weights).weighted_by(weights):
            self.score += weights.normalised(per_row) * values
        # An ended episode's weight at a later stage is ending[episode] * later[stage].
        self.live = np.isfinite(weights.log_means)
        self.ending = np.exp(np.minimum(weights.final, 300))
        self.later = np.exp(np.minimum(-finite(weights.log_means), 300)) * self.live

    def estimate(self) -> Bound:
        score, layout = self.score, self.layout
        prices = np.zeros(layout.n_stages)
        return self._solution(1.0, prices, layout.total(score), layout.stage_total(score))

    def bound(self, gamma: float, sign: float) -> Bound:
        """The largest (`sign` 1) or smallest (`sign` -1) value that strength `gamma` allows."""
        if gamma == 1:
            return self.estimate()
        scale, count = float(np.abs(self.score).mean()) or 1.0, self.layout.n_episodes
        response = _BestResponse(self, float(gamma), sign)

        def dual(scaled: Floats, smoothing: float) -> tuple[float, Floats]:
            worth, mean_weights = response(scaled * scale, smoothing * scale)
            return float(worth.mean() / scale + scaled[self.live].sum()), self.live - mean_weights

        # The dual has kinks, at which L-BFGS stalls. Smoothed versions lead it to the minimum.
        best = sign * self.layout.stage_total(self.score) / count / scale
        for smoothing in (0.1, 0.001):
            options = {"maxiter": 100, "ftol": 1e-7}
            best = minimize(dual, best, (smoothing,), "L-BFGS-B", jac=True, options=options).x
        return self._solution(sign, best * scale, *response.unsmoothed(best * scale))

    def remaining(self, prices: Floats) -> Floats:
        """By an episode's length, what each unit of its `ending` pays for the later stages."""
        return np.append(np.cumsum((prices * self.later)[::-1])[::-1], 0)

    def _solution(self, sign: float, prices: Floats, worth: Floats, scores: Floats) -> Bound:
        """`worth` is each episode's score less its charges, and `scores` are the stages' totals."""
        layout = self.layout
        value = self.start.mean() + sign * (worth.mean() + prices[self.live].sum())
        # The stage normalisers are estimated too, which this term accounts for.
        slack = scores / layout.n_episodes - prices
        charges = layout.total(self.weight * slack[layout.stage])
        charges += self.ending * self.remaining(slack)[layout.lengths]
        influence = self.start + sign * (worth - charges)
        return Bound(float(value), influence - influence.mean())


class _BestResponse:
    """The ratios that make each episode worth most, when each stage's weight has a price.

    It is asked hundreds of times, so it holds rows stage by stage with the longest episodes first.
    A stage is then one run of memory, which the processor takes several rows at a time.
    """

    def __init__(self, value: WeightedValue, gamma: float, sign: float) -> None:
        layout, self.value, self.gamma = value.layout, value, gamma
        self.order, rows = layout.longest_first
        self.ending = value.ending[self.order]
        self.score, self.weight = sign * value.score[rows], value.weight[rows]
        self.exposure, self.tilt = value.exposure[rows], np.empty(len(rows))
        self.counts = np.bincount(layout.stage)
        self.starts = np.cumsum(self.counts) - self.counts
        # So many episodes have each length, from the longest down.
        self.of_length = np.diff(self.counts[::-1], prepend=0)

    def __call__(self, prices: Floats, smoothing: float) -> tuple[Floats, Floats]:
        """Each episode's worth, longest first, and each stage's mean weight."""
        worth = np.repeat(-self.value.remaining(prices)[:0:-1], self.of_length) * self.ending
        rows = self.score, self.weight, self.exposure, self.starts, self.counts
        _choose_ratios(*rows, prices, self.gamma, smoothing, worth, self.tilt)
        live, ended = _tilted_weights(self.weight, self.ending, self.starts, self.counts, self.tilt)
        return worth, (live + ended * self.value.later) / len(worth)

    def unsmoothed(self, prices: Floats) -> tuple[Floats, Floats]:
        """Each episode's worth, in their own order, and each stage's total score."""
        worth = np.empty(len(self.order))
        worth[self.order] = self(prices, 1e-150)[0]
        return worth, np.add.reduceat(self.tilt * self.score, self.starts)


@njit(cache=True, nogil=True, error_model="numpy")
def _choose_ratios(
    score: Floats,
    weight: Floats,
    exposure: Floats,
    starts: Ints,
    counts: Ints,
    prices: Floats,
    gamma: float,
    smoothing: float,
    worth: Floats,
    factor: Floats,
) -> None:
    """Fills each row's `factor` from the last stage back, and adds the rows to `worth`.

    A ratio goes to the top of its range where what follows is worth more than 0, and else to the
    bottom: a factor of middle + half * sign(worth).
    """
    centre, reach = (gamma + 1 / gamma) / 2 - 1, (gamma - 1 / gamma) / 2
    for stage in range(len(counts) - 1, -1, -1):
        rows, price = slice(starts[stage], starts[stage] + counts[stage]), prices[stage]
        scores, weights, exposed, factors = score[rows], weight[rows], exposure[rows], factor[rows]
        for k in range(len(scores)):
            own = scores[k] - weights[k] * price + worth[k]
            middle, half = 1 + exposed[k] * centre, exposed[k] * reach
            size = np.sqrt(own**2 + smoothing**2) if abs(own) < 1e100 else abs(own)
            factors[k] = middle + half * own / size
            worth[k] = middle * own + half * (size - smoothing)


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _tilted_weights(
    weight: Floats, ending: Floats, starts: Ints, counts: Ints, tilt: Floats
) -> tuple[Floats, Floats]:
    """Per stage, the total weight of its rows, and the total `ending` of episodes that are over.

    `tilt` comes as each row's factor, and is left as their running product.
    """
    live, ended = np.zeros(len(counts)), np.zeros(len(counts))
    before: Floats = np.ones(len(ending))
    over = 0.0
    for stage in range(len(counts)):
        rows, total = slice(starts[stage], starts[stage] + counts[stage]), 0.0
        weights, tilts = weight[rows], tilt[rows]
        for k in range(len(tilts)):
            tilts[k] *= before[k]
            total += tilts[k] * weights[k]
        stopped, endings = before[len(tilts) :], ending[len(tilts) :]
        for k in range(len(stopped)):
            over += stopped[k] * endings[k]
        live[stage], ended[stage], before = total, over, tilts
    return live, ended
