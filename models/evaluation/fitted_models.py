"""The one path from episodes to a policy's value, for evaluation and for searches alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from practica.models.data.arrays import Bools, Floats
from practica.models.data.episodes import Episodes
from practica.models.endpoints.follow_up import FollowUp
from practica.models.evaluation.diagnostics import z_score
from practica.models.evaluation.fitted_q import CrossFittedQ
from practica.models.evaluation.practice import Practice, fit_practice
from practica.models.evaluation.q_providers import PooledTrees, Provide, QProvider, q_provider
from practica.models.evaluation.residuals import Residuals
from practica.models.evaluation.sensitivity import WeightedValue
from practica.models.evaluation.stage_regression import stage_mean
from practica.models.evaluation.transitions import Targets, Transitions
from practica.models.learners.progress import between
from practica.models.policies.shares import Shares

# A Q model that misses this explains too little of the outcome to narrow an interval noticeably.
CLEARLY_BETTER_Z = 2.0


@dataclass(frozen=True)
class Candidate:
    """A target policy's probabilities on the rows of a `Practice`, and what the models say.

    `fitted` holds the per-row results of the estimators that have models of their own.
    """

    target: Shares
    residuals: Residuals
    fitted: Mapping[str, Floats]

    def select(self, episodes: Bools, rows: Bools) -> "Candidate":
        if episodes.all():
            return Candidate(self.target, self.residuals, self.fitted)
        residuals = self.residuals.select(episodes, rows)
        return Candidate(
            self.target.of_rows(rows), residuals, {n: v[rows] for n, v in self.fitted.items()}
        )

    def value(self, practice: Practice) -> WeightedValue:
        """The primary estimate, with its weights and each episode's influence."""
        action, propensity = practice.data.action, practice.propensity
        against = self.target.at(action) * (1 - propensity) / propensity
        exposure = against / np.maximum(practice.ratio(self.target), 1e-300)
        return WeightedValue(practice.weights(self.target), self.residuals, exposure)


class FittedModels:
    """Propensities, censoring and Q, fitted once for any number of policies."""

    def __init__(
        self,
        episodes: Episodes,
        follow_up: FollowUp,
        known: Floats | None,
        q_regressor: Any,
        seed: int,
        wanted: Floats | float = 0.0,
    ) -> None:
        self.provide = q_provider(q_regressor, seed)
        with between(0, 0.85):
            self.practice = fit_practice(episodes, follow_up, known, seed, wanted)
        with between(0.85, 1):
            self.q = self._fit_q(self.provide)
        timed_trial = follow_up.spans is not None and not self.practice.estimated
        if timed_trial and self.provide is PooledTrees:
            self._keep_q_if_it_predicts()

    def _fit_q(self, provide: Provide) -> CrossFittedQ:
        practice = self.practice
        return CrossFittedQ(practice.data, practice.fold, provide, practice.propensity)

    def _keep_q_if_it_predicts(self) -> None:
        """A trial needs Q for precision alone, and in a small one its noise can cost precision."""
        practice, plain = self.practice, partial(QProvider, regression=stage_mean)
        means, layout = (
            self._fit_q(plain),
            practice.data.follow_up.layout,
        )
        usual = Targets([Shares.giving(np.full(len(practice.fold), -1), practice.data.n_actions)])
        errors = [layout.total(q.residuals(usual)[0].now ** 2) for q in (means, self.q)]
        if z_score(errors[0] - errors[1]) < CLEARLY_BETTER_Z:
            self.provide, self.q = plain, means

    def refit_q(self, data: Transitions, provide: Provide | None = None) -> None:
        """For another reward or other features on the same rows. Only one Q is held at a time."""
        del self.q
        self.practice = replace(self.practice, data=data)
        self.q = self._fit_q(provide or self.provide)

    def candidates(
        self, targets: Sequence[Shares], estimators: Mapping[str, Any] | None = None
    ) -> list[Candidate]:
        stacked = Targets(targets)
        residuals = self.q.residuals(stacked)
        fitted = {
            name: np.asarray(estimator.fit(self.practice, stacked))
            for name, estimator in (estimators or {}).items()
            if hasattr(estimator, "fit")
        }
        return [
            Candidate(target, residuals[k], {name: table[:, k] for name, table in fitted.items()})
            for k, target in enumerate(targets)
        ]
