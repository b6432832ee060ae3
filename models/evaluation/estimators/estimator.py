"""The one protocol that every estimator follows, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from practica.models.data.arrays import Floats
from practica.models.evaluation.bootstrap import Bootstrap
from practica.models.evaluation.residuals import Residuals
from practica.models.evaluation.weights import Weights


@dataclass(frozen=True)
class Evidence:
    """One policy on the evaluated patients. Higher rewards are better.

    `reward` has an entry for each row of `weights.layout`. So has `fitted`, which is this
    policy's part of what the estimator's own `fit` returned.
    """

    weights: Weights
    reward: Floats
    residuals: Residuals
    boot: Bootstrap
    fitted: Floats | None = None
    results: dict[Any, Any] = field(default_factory=dict, repr=False)

    def shared[Result](self, compute: Callable[["Evidence"], Result]) -> Result:
        """`compute(self)`, worked out once for all the estimators that ask for it."""
        if compute not in self.results:
            self.results[compute] = compute(self)
        result: Result = self.results[compute]
        return result


class Estimator(Protocol):
    """An estimator with models of its own also has a method `fit(practice, targets)`.

    That sees development and evaluation patients, and returns rows x policies. It should predict
    each row from the other folds of `practice.fold`.
    """

    def estimate(self, evidence: Evidence) -> Floats | float:
        """The value in the sample and then in each resample, as `evidence.boot` orders them.

        A single number borrows the primary estimator's spread.
        """
        ...
