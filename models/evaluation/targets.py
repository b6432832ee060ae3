"""A policy on the rows of a follow-up, and the models that value it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from practica.models.data.arrays import Bools, Floats
from practica.models.data.blocks import by_blocks
from practica.models.data.encoding import one_hot
from practica.models.endpoints.follow_up import FollowUp
from practica.models.evaluation.fitted_models import Candidate, FittedModels
from practica.models.evaluation.practice import Practice
from practica.models.evaluation.sensitivity import WeightedValue
from practica.models.evaluation.sparing import rows_in, sparing
from practica.models.evaluation.support import unusable
from practica.models.evaluation.untreated import Group
from practica.models.policies.moves import Moves
from practica.models.policies.shares import Shares


@dataclass(frozen=True)
class Target:
    """What a policy gives when followed in `full`, and the `share` of decisions that follow it."""

    full: Shares | Moves
    share: float = 1.0

    def on(self, follow_up: FollowUp) -> "Target":
        """From the episodes' rows to those of the follow-up, with usual care after its horizon."""
        acting = follow_up.layout.stage[:, None] < follow_up.horizon
        if isinstance(self.full, Moves):
            to = self.full.to[follow_up.rows]
            return replace(self, full=Moves(to).within(np.broadcast_to(acting, to.shape)))
        if acting.all() and len(acting) == self.full.shape[0]:
            return self
        return replace(self, full=self.full.of_rows(follow_up.rows).within(acting))

    def at(self, share: float) -> Shares | Moves:
        return self.full if share == 1 else self.full * share

    @property
    def followed(self) -> Shares | Moves:
        return self.at(self.share)


@dataclass(frozen=True, kw_only=True)
class Moved(Candidate):
    """`kept` is the part of each row's ratio that comes from choices which stand."""

    kept: Floats

    def select(self, episodes: Bools, rows: Bools) -> "Moved":
        return Moved(**vars(super().select(episodes, rows)), kept=self.kept[rows])

    def value(self, practice: Practice) -> WeightedValue:
        # The rest of the ratio is the odds of other choices against the action taken, which is
        # just what hidden confounding multiplies.
        exposure = 1 - self.kept / np.maximum(practice.ratio(self.target), 1e-300)
        return WeightedValue(practice.weights(self.target), self.residuals, exposure.clip(0, 1))


class TargetModels(FittedModels):
    """They also value `Moves` (Díaz, Williams, Hoffman and Schenck, JASA 2021).

    V is then Q at the action that replaces the clinician's. The weights are those of the policy
    that gives each action equally often.
    """

    def candidates(
        self, targets: Sequence[Shares | Moves], estimators: Mapping[str, Any] | None = None
    ) -> list[Candidate]:
        given = [self._given(one) if isinstance(one, Moves) else one for one in targets]
        return [
            self._moved(found, one) if isinstance(one, Moves) else found
            for found, one in zip(super().candidates(given, estimators), targets, strict=True)
        ]

    def spared(
        self, target: Target, chosen: Bools, part: Practice
    ) -> tuple[Target, tuple[Group, ...]]:
        """Without the never-treated groups that make it `unsupported` on these episodes; and those.

        `part` is their practice. Sparing one group can bring more patients to another.
        """
        matrix, names = self.practice.data.matrix, self.practice.feature_names
        groups: tuple[Group, ...] = ()
        while more := [
            group for group in self._treated(target, chosen, part) if group not in groups
        ]:
            inside = (rows_in(group, matrix, names) for group in more)
            target, groups = (
                replace(target, full=sparing(target.full, more, inside)),
                (*groups, *more),
            )
        return target, groups

    def _treated(self, target: Target, chosen: Bools, part: Practice) -> tuple[Group, ...]:
        if not self.practice.untreated:
            return ()
        followed = target.followed
        shares = self._as_often(followed) if isinstance(followed, Moves) else followed
        shares = shares.of_rows(chosen[self.practice.data.follow_up.layout.episode])
        problem = unusable(part, shares, part.weights(shares))
        return problem.groups if problem else ()

    def _given(self, moves: Moves) -> Shares:
        action = self.practice.data.action
        to = moves.to[np.arange(len(action)), action]
        return Shares.giving(np.where(to == action, -1, to), moves.to.shape[1]) * moves.share

    def _moved(self, found: Candidate, moves: Moves) -> Moved:
        kept = 1 - found.target.total()
        return Moved(self._as_often(moves), found.residuals, found.fitted, kept=kept)

    def _as_often(self, moves: Moves) -> Shares:
        practice = self.practice

        def within(rows: slice) -> Floats:
            taken = one_hot(practice.data.action[rows], practice.data.n_actions)
            # A known propensity stands, and the model shares the rest among the others in use.
            others = practice.behavior[rows] * (1 - taken) * (practice.barred[rows] < 0)
            others /= others.sum(axis=1, keepdims=True).clip(1e-300)
            behavior = others + (taken - others) * practice.propensity[rows, None]
            return Moves(moves.to[rows], moves.share).probabilities(behavior)

        return Shares.of(by_blocks(within, len(moves.to)))
