"""Cumulative importance and censoring weights, kept as logarithms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from practica.models.data.arrays import Floats, Ints
from practica.models.data.layout import Layout

# Keeps the unnormalised estimators and their squares inside floating point.
MAX_LOG_WEIGHT = 300.0


def log(values: Floats) -> Floats:
    """The natural logarithm, with log 0 = -inf and no warning."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(values))


def finite(log_scale: Floats | np.floating) -> Floats:
    """A scale that is safe to subtract: 0 where there is no weight at all."""
    return np.where(np.isfinite(log_scale), log_scale, 0)


def unnormalised(log_weight: Floats) -> Floats:
    return np.asarray(np.exp(np.minimum(log_weight, MAX_LOG_WEIGHT)))


def divided(top: Floats, bottom: Floats) -> Floats:
    """NaN where there is no weight to divide by."""
    return np.asarray(np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0))


def effective_sample_size(log_weight: Floats, patient: Ints) -> float:
    """(Σw)² / Σw² over patients, since one patient's episodes are not independent."""
    top = log_weight.max(initial=-np.inf)
    if top == -np.inf:
        return 0.0
    weight = np.bincount(patient, np.exp(log_weight - top))
    return float(weight.sum() ** 2 / (weight**2).sum())


@dataclass(frozen=True)
class Weights:
    """Per row, the log weight of its reward (`now`) and the one that it hands on (`after`).

    They differ only where a patient could be lost between an outcome and the next decision.
    `acted` is `now` without the row's own censoring weight. Each episode starts from its sampling
    weight, `size`, which averages 1. One that has ended keeps its `final` weight in every later
    stage's normaliser.
    """

    layout: Layout
    now: Floats
    after: Floats
    acted: Floats
    size: Floats

    @classmethod
    def from_ratios(
        cls,
        layout: Layout,
        ratio: Floats,
        stay_ratio: Floats | None = None,
        seen_ratio: Floats | None = None,
        size: Floats | None = None,
    ) -> "Weights":
        size = np.ones(layout.n_episodes) if size is None else size / size.mean()
        if stay_ratio is None or all(r is None or (r == 1).all() for r in (stay_ratio, seen_ratio)):
            uncensored = layout.accumulate(log(ratio)) + log(size)[layout.episode]
            return cls(layout, uncensored, uncensored, uncensored, size)
        stay, own = log(stay_ratio), ratio if seen_ratio is None else ratio * seen_ratio
        now = layout.accumulate(log(own) + layout.previous(stay, log(size)))
        acted = layout.previous(now + stay, log(size)) + log(ratio)
        return cls(layout, now, now + stay, acted, size)

    @property
    def arriving(self) -> Floats:
        """Per row, the log weight before its decision."""
        return self.layout.previous(self.after, log(self.size))

    @property
    def final(self) -> Floats:
        return self.after[self.layout.last]

    def log_sums(self, per_row: Floats, power: int = 1) -> Floats:
        """Per stage, log Σ w^power over the episodes at that stage and those already ended."""
        layout = self.layout
        live = _group_log_sum(power * per_row, layout.stage, layout.n_stages)
        ended = _group_log_sum(power * self.final, layout.lengths, layout.n_stages + 1)[:-1]
        return np.asarray(np.logaddexp(live, np.logaddexp.accumulate(ended)))

    def normalised(self, per_row: Floats) -> Floats:
        """Weights that average 1 at each stage, ended episodes included."""
        scale = finite(self.log_sums(per_row)) - np.log(self.layout.n_episodes)
        return np.asarray(np.exp(per_row - scale[self.layout.stage]))

    @cached_property
    def log_means(self) -> Floats:
        """The log mean weight at each stage; 0 in expectation when the models are right."""
        return np.asarray(self.log_sums(self.now) - np.log(self.layout.n_episodes))

    def stage_ess(self) -> Floats:
        """The effective number of episodes at each stage."""
        return np.asarray(np.exp(2 * self.log_sums(self.now) - finite(self.log_sums(self.now, 2))))


def _group_log_sum(values: Floats, group: Ints, size: int) -> Floats:
    top = np.full(size, -np.inf)
    np.maximum.at(top, group, values)
    scale = finite(top)
    return log(np.bincount(group, np.exp(values - scale[group]), size).astype(float)) + scale
