"""What doubly robust estimators take from a Q model."""

from dataclasses import dataclass, replace

import numpy as np

from practica.models.data.arrays import Bools, Floats
from practica.models.evaluation.weights import Weights

# The errors of fewer patients than this add more noise to the Q model than they take bias from it.
# It is the lowest floor that a supported result has, and is cut in samples under 1,000.
TRUSTED_ESS, TRUSTED_SHARE = 20.0, 0.02


@dataclass(frozen=True)
class Residuals:
    """A Q model's predictions along the observed episodes, as doubly robust estimators use them.

    `start` is V at each episode's first state. Per row, `now` is reward + expected next V - Q,
    and `after` is the next V minus its expectation, which is 0 unless patients can be lost there.
    `values` is V at every row. `unseen` corrects for censoring that depends on how a row ends, and
    is weighted as the row is before that censoring.
    """

    start: Floats
    now: Floats
    after: Floats
    values: Floats | None = None
    unseen: Floats | None = None

    def weighted_by(self, weights: Weights) -> list[tuple[Floats, Floats]]:
        """Each kind of residual that occurs, after its log weights."""
        pairs = [(weights.now, self.now), (weights.after, self.after), (weights.acted, self.unseen)]
        return [(weight, part) for weight, part in pairs if part is not None and part.any()]

    def trusted(self, weights: Weights) -> "Residuals":
        """Faded out at the stages where next to nobody still follows the policy."""
        enough = min(TRUSTED_ESS, TRUSTED_SHARE * weights.layout.n_episodes)
        trust = np.minimum(weights.stage_ess() / enough, 1)[weights.layout.stage] ** 2
        unseen = None if self.unseen is None else self.unseen * trust
        return replace(self, now=self.now * trust, after=self.after * trust, unseen=unseen)

    def select(self, episodes: Bools, rows: Bools) -> "Residuals":
        optional = (None if part is None else part[rows] for part in (self.values, self.unseen))
        now = self.now[rows]
        after = self.after[rows] if self.after.any() else np.broadcast_to(0.0, now.shape)
        return Residuals(self.start[episodes], now, after, *optional)
