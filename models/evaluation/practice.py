"""How patients came to be treated and followed: the cross-fitted models behind the weights."""

from dataclasses import dataclass, replace

import numpy as np

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.blocks import learning_share
from practica.models.data.columns import Columns
from practica.models.data.encoding import Encoder
from practica.models.data.episodes import Episodes
from practica.models.data.folds import patient_folds
from practica.models.endpoints.follow_up import FollowUp
from practica.models.evaluation.calendar_time import calendar_columns, time_columns
from practica.models.evaluation.censoring import fit_censoring
from practica.models.evaluation.departure import Departure
from practica.models.evaluation.hazards import Histories
from practica.models.evaluation.pooled_q import ROUNDING
from practica.models.evaluation.propensity import cross_fitted_behavior
from practica.models.evaluation.transitions import Transitions
from practica.models.evaluation.untreated import Group
from practica.models.evaluation.untreated_groups import untreated_groups
from practica.models.evaluation.weights import Weights
from practica.models.learners.progress import between
from practica.models.learners.smooth.search import Task, find_terms
from practica.models.policies.policy import draw, previous_actions
from practica.models.policies.shares import Shares

N_FOLDS = 3  # Each model sees two thirds of the patients; more folds cost time in proportion.
NARROW_FOCUS = 2.0  # Rows that are wanted so many times more than others are searched for terms.
TRACE = 0.01  # So few leavers at a decision cannot change what the others were given.


@dataclass(frozen=True)
class Practice:
    """How the rows of `data` came to be observed.

    `behavior` is the fitted rows x actions, and `propensity` is that of the action taken, which is
    the user's where `known`. `seen_ratio` and `stay_ratio` are the censoring weights of the row's
    outcome and of reaching the next decision. `size` and `cluster` have an entry per episode.
    `barred` is rows x actions: the index of an `untreated` group that the row is in, or -1.
    """

    data: Transitions
    feature_names: list[str]
    actions: tuple[str, ...]
    estimated: bool
    fold: Ints
    behavior: Floats
    propensity: Floats
    known: Bools
    seen_ratio: Floats
    stay_ratio: Floats
    size: Floats | None
    cluster: Ints | None
    untreated: list[Group]
    barred: Ints

    @property
    def units(self) -> Ints:
        """Per episode, the patient or site: what is independent of the others."""
        first = self.data.follow_up.layout.first
        return self.data.patient[first] if self.cluster is None else self.cluster

    def ratio(self, target: Shares) -> Floats:
        return target.ratio(self.data.action, self.propensity)

    def departure(self, target: Shares) -> Departure:
        return Departure.of(target, self.behavior)

    def weights(self, target: Shares) -> Weights:
        layout, ratio = self.data.follow_up.layout, self.ratio(target)
        return Weights.from_ratios(layout, ratio, self.stay_ratio, self.seen_ratio, self.size)

    def select(self, episodes: Bools) -> "Practice":
        if episodes.all():
            return self
        data, keep = self.data, episodes[self.data.follow_up.layout.episode]
        per_row = ("fold", "behavior", "propensity", "known", "seen_ratio", "stay_ratio", "barred")
        return replace(
            self,
            data=Transitions(
                data.follow_up.select(episodes),
                data.matrix.of_rows(keep),
                data.action[keep],
                data.n_actions,
                data.patient[keep],
            ),
            size=None if self.size is None else self.size[episodes],
            cluster=None if self.cluster is None else self.cluster[episodes],
            **{name: getattr(self, name)[keep] for name in per_row},
        )


def fit_practice(
    episodes: Episodes,
    follow_up: FollowUp,
    known: Floats | None,
    seed: int = 0,
    wanted: Floats | float = 0.0,
) -> Practice:
    """`known` gives the probability of each decision's action, with NaN where it is unknown.

    `wanted` is the `focus` on the rows of the follow-up.
    """
    rows, layout, n_actions = follow_up.rows, follow_up.layout, len(episodes.actions)
    (encoder, matrix), patient = _encoded(episodes, follow_up), episodes.row_patient[rows]
    fold, action = patient_folds(patient, N_FOLDS, seed), episodes.action[rows]
    size = None if episodes.weight is None else episodes.weight[follow_up.episodes]
    weight = np.ones(len(rows)) if size is None else size[layout.episode]
    # Unequal sampling weights make a study smaller than its rows.
    least = learning_share(float(weight.sum() ** 2 / (weight @ weight))) if size is not None else 0
    wanted = np.maximum(np.full(len(rows), least, np.float32), wanted)
    known = np.full(len(rows), np.nan) if known is None else known[rows]
    # Whoever left at a decision was never randomised there, whatever the row says.
    left = follow_up.cut & (layout.stage > 0) & (follow_up.spans is not None)
    action[left & ~np.isnan(known)] = -1
    recorded = action >= 0
    previous = previous_actions(episodes.states, episodes.actions)[rows]
    with between(0, 0.1):
        priority = wanted * (wanted > NARROW_FOCUS * max(least, learning_share(len(rows))))
        found = find_terms(
            matrix, patient, _tasks(follow_up, action, previous, n_actions), seed, priority
        )
        terms = Columns.beside(found.values(matrix))
    with between(0.1, 0.7):
        both, groups = Columns.beside(terms, matrix), found.groups
        behavior = cross_fitted_behavior(
            both, action, previous, n_actions, patient, fold, weight, groups, wanted
        )
    calendar = calendar_columns(episodes, follow_up, encoder, matrix)
    # Q would learn that on the last day of the data, only deaths are ever seen.
    shown = ~calendar | follow_up.dated
    with between(0.7, 0.95):
        untreated, barred = untreated_groups(
            matrix, shown, terms, found, encoder, action, n_actions, patient, wanted
        )
    # A last visit may lack its action. A draw from practice keeps it comparable with the rest.
    action[~recorded] = draw(behavior[~recorded], np.random.default_rng(seed))
    stated = recorded & ~np.isnan(known)
    # Who left may depend on what they were offered, so those who stayed show other probabilities.
    leaving = layout.stage_total(left * 1.0) > TRACE * layout.stage_total(np.ones(len(rows)))
    given = stated & ~(leaving[layout.stage] & (known < 1))

    undated = np.array([not calendar[list(term.columns)].any() for term in found.terms], bool)
    history = Columns.beside(
        terms.of_columns(undated),
        matrix.of_columns(~calendar),
        action[:, None] == np.arange(n_actions),
    )
    with between(0.95, 1):
        seen, stay, blanks = fit_censoring(
            follow_up, Histories(history, patient, fold, weight, wanted)
        )
    names = np.array(encoder.names, object)
    if not follow_up.dated:
        matrix, names = matrix.of_columns(shown), names[shown]
        terms, groups = terms.of_columns(undated), groups[undated]
    return Practice(
        data=Transitions(
            follow_up, matrix, action, n_actions, patient, blanks, (terms, groups), wanted
        ),
        feature_names=list(names),
        actions=episodes.actions,
        estimated=bool((recorded & ~stated).any()),
        fold=fold,
        behavior=behavior,
        propensity=np.where(given, known, behavior[np.arange(len(rows)), action].astype(float)),
        known=given,
        seen_ratio=seen,
        stay_ratio=stay,
        size=size,
        cluster=None if episodes.cluster is None else episodes.cluster[follow_up.episodes],
        untreated=untreated,
        barred=barred,
    )


def _encoded(episodes: Episodes, follow_up: FollowUp) -> tuple[Encoder, Columns]:
    """The states of the follow-up's rows, and then their times."""
    times, states = time_columns(episodes, follow_up), episodes.states
    own = Encoder.fit(states.drop(columns=list(times), errors="ignore"), follow_up.rows)
    matrix = Columns.beside(own.reading(states).of_rows(follow_up.rows), *times.values())
    return Encoder(own.columns + [(name, None) for name in times]), matrix


def _tasks(follow_up: FollowUp, action: Ints, previous: Ints, n_actions: int) -> list[Task]:
    """What the fitted models must explain: the outcome, prescribing, and who is lost to view."""
    layout, recorded, reward = follow_up.layout, action >= 0, follow_up.reward
    seen = follow_up.observed & recorded
    count = layout.stage_total(seen * 1.0).clip(1)
    centred = (reward - (layout.stage_total(reward * seen) / count)[layout.stage]) * seen
    varies = layout.stage_total(centred**2) > ROUNDING * (reward @ reward)
    to_go, means = follow_up.returns_to_go(seen)
    gone = ~follow_up.observed | follow_up.lost
    return [
        Task(centred[:, None], seen & varies[layout.stage], action),
        Task(action[:, None] == np.arange(n_actions), recorded & (action != previous)),
        Task((action != previous)[:, None] * 1.0, recorded & (previous >= 0)),
        Task(
            (to_go - means[layout.stage])[:, None],
            seen & ~varies[layout.stage] & ~layout.is_last,
            action,
        ),
        Task(gone[:, None] * 1.0, recorded, action),
    ]
