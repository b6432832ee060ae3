"""The rows that Q models learn from, and the policies that they value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from practica.models.data.arrays import Floats, Ints
from practica.models.data.blocks import learning_rows
from practica.models.data.columns import Columns
from practica.models.data.encoding import Standardiser
from practica.models.endpoints.follow_up import ENDINGS, REACHED, FollowUp
from practica.models.evaluation.interim_visits import Swings
from practica.models.policies.shares import Shares


@dataclass(frozen=True)
class Blanks:
    """What completes a row's outcome, where its chance of being seen depends on how the row ends.

    `seen` is its censoring weight. `survivors` weighs the outcome expected of a survivor, and
    `leads` (rows x `ENDINGS`) what each ending is worth.
    """

    seen: Floats
    survivors: Floats
    leads: Floats | None = None
    swings: Swings | None = None

    def drift(self, follow_up: FollowUp) -> Floats:
        """Per row, the leads at the mean reward of each ending, over that of reaching the end."""
        if self.leads is None or follow_up.spans is None:
            return np.zeros(len(self.seen))
        exit, reward = follow_up.spans.exit[follow_up.observed], follow_up.reward
        totals = np.bincount(exit, reward[follow_up.observed], max(ENDINGS) + 1)
        means = totals / np.bincount(exit, minlength=len(totals)).clip(1)
        return np.asarray(self.leads @ (means[list(ENDINGS)] - means[REACHED]))


@dataclass(frozen=True)
class Transitions:
    """The rows of `follow_up` with their encoded state, action and patient.

    `terms` are the further columns that `find_terms` chose, and the group of each. `wanted` is
    each row's least chance of being among those that are `learning` rows.
    """

    follow_up: FollowUp
    matrix: Columns
    action: Ints
    n_actions: int
    patient: Ints
    blanks: Blanks | None = None
    terms: tuple[Columns, Ints] | None = None
    wanted: Floats | None = None

    @cached_property
    def learning(self) -> Ints:
        return learning_rows(self.patient, wanted=self.wanted)

    @cached_property
    def standardiser(self) -> Standardiser:
        return Standardiser(self.matrix)

    @cached_property
    def standardised(self) -> Columns:
        return self.standardiser.reading(self.matrix)


class Targets:
    """Several target policies on the same rows."""

    def __init__(self, policies: Sequence[Shares]) -> None:
        self.policies = policies

    def __len__(self) -> int:
        return len(self.policies)

    @property
    def chosen(self) -> Floats:
        """Rows x actions x policies."""
        return np.stack([policy[:] for policy in self.policies], axis=2, dtype=np.float32)

    def ratios(self, rows: Ints, action: Ints, propensity: Floats) -> Floats:
        """The importance ratios of these rows' actions, as rows x policies."""
        return np.transpose([one.of_rows(rows).ratio(action, propensity) for one in self.policies])

    def value(self, rows: Ints, q: Floats, q_taken: Floats) -> Floats:
        """V as rows x policies, from Q as rows x actions x policies.

        Under usual care V is Q at the action taken, which keeps double robustness.
        """
        value = q_taken.copy()
        for k, policy in enumerate(self.policies):
            _add_change(value, k, policy.table, policy.index[rows], q)
        return value


@njit(cache=True, nogil=True)
def _add_change(value: Floats, k: int, table: Floats, index: Ints, q: Floats) -> None:
    for i in range(len(index)):
        taken = value[i, k]
        for a in range(table.shape[1]):
            if table[index[i], a]:
                value[i, k] += table[index[i], a] * (q[i, a, k] - taken)
