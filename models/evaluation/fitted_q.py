"""Fitted Q-evaluation, backward over stages and cross-fitted by patient."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.blocks import blocks, by_blocks
from practica.models.data.columns import Columns
from practica.models.data.encoding import standardised
from practica.models.evaluation.q_providers import Offset, Provide
from practica.models.evaluation.residuals import Residuals
from practica.models.evaluation.stage_regression import StageRegression
from practica.models.evaluation.transitions import Targets, Transitions
from practica.models.learners.parallel import each_here


class CrossFittedQ:
    """Q for any target policies, every row's from models that never saw its fold.

    Given the `propensity` of each action taken, a stage learns from doubly robust targets: the next
    stage's value plus its later errors, so that those are not handed back. Their ratios are capped
    at 1, as in Retrace (Munos and others, 2016), which keeps the targets from growing noisy.
    """

    def __init__(
        self, data: Transitions, fold: Ints, provide: Provide, propensity: Floats | None = None
    ) -> None:
        self.data, self.held_out = data, [fold == k for k in np.unique(fold)]
        self.propensity = propensity
        self.provider = provide(data, [~rows & data.follow_up.observed for rows in self.held_out])

    def residuals(self, targets: Targets) -> list[Residuals]:
        return self.evaluate(targets, np.zeros(0, int))[0]

    def evaluate(self, targets: Targets, shown: Ints) -> tuple[list[Residuals], Floats]:
        """Each policy's residuals, and the first policy's Q as the `shown` rows x actions."""
        data, provider = self.data, self.provider
        layout = data.follow_up.layout
        place = np.full(layout.n_rows, -1)
        place[shown] = np.arange(len(shown))
        v, now, after, unseen = (np.zeros((len(targets), layout.n_rows)) for _ in range(4))
        found = _Found(v, now, after, unseen, np.zeros((len(shown), data.n_actions)), place)
        per_fold = zip(self.held_out, provider.features, provider.offsets(targets), strict=True)
        models = [
            _FoldModel(data, targets, provider.regression, ~rows, x, offset, self.propensity)
            for rows, x, offset in per_fold
        ]
        each_here(lambda model: model.backward(found), models)
        residuals = [
            Residuals(
                v[k, layout.first], now[k], after[k], v[k], unseen[k] if data.blanks else None
            )
            for k in range(len(targets))
        ]
        return residuals, found.first


class _Found(NamedTuple):
    """The parts of `Residuals` as policies x rows. Each fold fills in its own rows.

    `first` is the first policy's Q, for each row that has a `place` there.
    """

    v: Floats
    now: Floats
    after: Floats
    unseen: Floats
    first: Floats
    place: Ints


@dataclass(frozen=True)
class _FoldModel:
    """Learns from the `training` rows, and predicts for all."""

    data: Transitions
    targets: Targets
    regression: StageRegression
    training: Bools
    features: Columns
    offset: Offset
    propensity: Floats | None

    def backward(self, found: _Found) -> None:
        data, blanks = self.data, self.data.blanks
        follow_up, layout = data.follow_up, data.follow_up.layout
        drift = blanks.drift(follow_up) if blanks else np.zeros(0)
        # Both have a row for each row of the stage after.
        v: Floats = np.zeros((0, len(self.targets)))
        corrections = v
        for rows in layout.by_stage[::-1]:
            followed, features = ~layout.is_last[rows], self.features.read(rows, "C")
            next_v, handed_back = np.zeros((2, len(rows), len(self.targets)))
            next_v[followed], handed_back[followed] = v, corrections
            expected_next, seen, own = next_v, follow_up.observed[rows], ~self.training[rows]
            if follow_up.lost[rows].any():
                due, expected_next = follow_up.continues[rows], next_v.copy()
                expected_next[due] = self._expected_next(rows[due], features[due], next_v[due])
                found.after[:, rows[own & followed]] = (next_v - expected_next)[own & followed].T
            outcome = expected_next + follow_up.reward[rows, None]
            goal, stage = outcome + handed_back, _Stage(self, rows, features, found)
            taken, v = stage.fit(seen, goal)
            if blanks is not None:
                # Those who were seen hold too many deaths. So Q is fitted again, on everyone,
                # to outcomes completed in a way that keeps their mean.
                survivors, survivor = blanks.survivors[rows, None], taken
                if survivors.any():
                    survivor = stage.fit(seen & follow_up.could_miss[rows], goal)[0]
                expected = drift[rows, None]
                if blanks.swings is not None:
                    weight = blanks.seen[rows] * self.training[rows]
                    expected = expected + blanks.swings.drift(rows, weight, goal - taken)
                unseen = survivors * (survivor - taken) + expected
                goal = taken + blanks.seen[rows, None] * (goal - taken) + unseen
                taken, v = stage.fit(np.ones(len(rows), bool), goal)
                found.unseen[:, rows[own]] = (survivors * (survivor - taken) + expected)[own].T
            found.v[:, rows[own]] = v[own].T
            found.now[:, rows[own]] = ((outcome - taken) * seen[:, None])[own].T
            corrections = np.zeros(goal.shape)
            if self.propensity is not None:
                ratio = self.targets.ratios(rows, data.action[rows], self.propensity[rows])
                errors = goal - taken if blanks else (goal - taken) * seen[:, None]
                corrections = ratio.clip(max=1) * errors

    def _expected_next(self, due: Ints, features: Floats, next_v: Floats) -> Floats:
        """A lost patient is not finished: predict what followed for those like them."""
        follow_up, action = self.data.follow_up, self.data.action[due]
        known = np.hstack([standardised(follow_up.reward[due])[:], features])
        kept = self.training[due] & ~follow_up.lost[due]
        guess = self.regression(known[kept], action[kept], next_v[kept], self.data.n_actions)
        return by_blocks(lambda block: _at(guess(known[block]), action[block]), len(due))


class _Stage:
    """One fold's rows and features at one stage."""

    def __init__(self, model: _FoldModel, rows: Ints, features: Floats, found: _Found) -> None:
        self.model, self.rows, self.features, self.found = model, rows, features, found
        self.action, self.offset = model.data.action[rows], model.offset(rows)

    def fit(self, usable: Bools, goal: Floats) -> tuple[Floats, Floats]:
        """Q at the action taken, and V, each as rows x policies."""
        model, rows, action = self.model, self.rows, self.action
        usable, rest = usable & model.training[rows], goal - _at(self.offset, action)
        predict = model.regression(
            self.features[usable], action[usable], rest[usable], model.data.n_actions
        )
        taken, v = np.empty((2, *goal.shape))
        place = np.where(model.training[rows], -1, self.found.place[rows])
        for block in blocks(len(rows)):
            q, shown = predict(self.features[block]), place[block] >= 0
            q += self.offset[block]
            taken[block] = _at(q, action[block])
            v[block] = model.targets.value(rows[block], q, taken[block])
            self.found.first[place[block][shown]] = q[shown, :, 0]
        return taken, v


def _at(q: Floats, action: Ints) -> Floats:
    return q[np.arange(len(action)), action]
