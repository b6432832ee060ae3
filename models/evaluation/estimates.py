"""One policy's estimates on some patients, by every estimator."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace

import numpy as np

from practica.errors import InputError
from practica.models.data.arrays import Floats
from practica.models.evaluation.bootstrap import Bootstrap
from practica.models.evaluation.estimators.catalogue import PRIMARY
from practica.models.evaluation.estimators.estimator import Estimator, Evidence
from practica.models.evaluation.estimators.per_decision import stage_rewards
from practica.models.evaluation.fitted_models import Candidate
from practica.models.evaluation.inference import Uncertainty
from practica.models.evaluation.practice import Practice
from practica.models.evaluation.sensitivity import Bound
from practica.models.evaluation.weights import effective_sample_size, finite, log


class Estimates:
    """`draws` maps each estimator to its estimate followed by its bootstrap resamples."""

    def __init__(
        self,
        practice: Practice,
        candidate: Candidate,
        boot: Bootstrap,
        estimators: Mapping[str, Estimator],
    ) -> None:
        self.practice, self.target, self.boot = practice, candidate.target, boot
        self.value = candidate.value(practice)
        self.weights = weights = self.value.weights
        evidence = Evidence(weights, practice.data.follow_up.reward, candidate.residuals, boot)
        self._evidence = evidence
        # Policies are valued side by side, so an estimator must not share what it notes down.
        found = {
            name: np.asarray(
                copy(one).estimate(replace(evidence, fitted=candidate.fitted.get(name)))
            )
            for name, one in estimators.items()
        }
        # Resampling fixed predictions would ignore the model's own error, so the direct methods
        # borrow the primary estimator's spread.
        spread = found[PRIMARY] - found[PRIMARY][0]
        self.draws: dict[str, Floats] = {}
        for name, draws in found.items():
            if draws.shape not in ((), spread.shape):
                raise InputError(
                    f"The estimator '{name}' must give one number, or {len(spread)}: the "
                    "sample's value and each resample's."
                )
            self.draws[name] = draws if draws.shape else draws + spread
        self.returns = practice.data.follow_up.returns
        self.primary = self.value.estimate()
        final = np.exp(weights.final - finite(weights.final.max()))
        self.final = final / (final.mean() or 1)
        self.residuals = residuals = candidate.residuals
        self.residual = weights.layout.total(residuals.now + residuals.after)
        if practice.data.follow_up.spans is not None and not self.residual.any():
            # Nobody had the event, so the residuals cannot say how surprising one would be.
            scale = practice.data.follow_up.scale
            self.residual += np.nan_to_num(scale.high - scale.low, posinf=0)

    @property
    def by_stage(self) -> Floats:
        """Resamples x stages: the parts of `wpdis`."""
        return self._evidence.shared(stage_rewards)

    def plus(self, times: float, other: "Estimates") -> "Estimates":
        """Those for this reward plus so many `times` the other's, since estimates are linear."""
        mixed = copy(self)
        mixed.draws = {name: self.draws[name] + times * d for name, d in other.draws.items()}
        mixed.primary = Bound(
            self.primary.value + times * other.primary.value,
            self.primary.influence + times * other.primary.influence,
        )
        mixed.residual = self.residual + times * other.residual
        mixed.returns = self.returns + times * other.returns
        return mixed

    def by_unit(self, per_episode: Floats) -> Floats:
        """Totals for each patient, or site."""
        return np.bincount(self.boot.patient, per_episode).astype(float)

    def uncertainty(
        self, draws: Floats, influence: Floats, weight: Floats, unseen: float
    ) -> Uncertainty:
        """`influence` and `weight` have an entry per episode."""
        found = Uncertainty.from_resamples(draws, self.by_unit(influence), unseen)
        if self.practice.cluster is None:
            return found
        patient = self.practice.data.patient[self.weights.layout.first]
        unclustered = np.linalg.norm(np.bincount(patient, influence)) / len(influence)
        sites = effective_sample_size(log(weight), self.practice.cluster)
        return found.across_sites(sites, float(np.hypot(unclustered, unseen**0.5)))
