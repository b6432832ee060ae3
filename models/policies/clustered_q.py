"""Policy iteration and Q-learning on clustered states, as in Komorowski's AI Clinician."""

from typing import Annotated, Self

import numpy as np
import pandas as pd
from scipy import sparse

from practica.errors import InputError
from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.conditions import Names
from practica.models.data.episodes import Episodes
from practica.models.endpoints.follow_up import FollowUp
from practica.models.endpoints.summed import Return
from practica.models.learners.clusters import MAX_CLUSTERS, Clusters
from practica.models.policies.complete_cases import complete_case_shift
from practica.models.policies.experience import MIN_ROWS_PER_ACTION, Experience
from practica.models.policies.greedy import Greedy
from practica.setting import Setting

# Leaves a cluster rows to count for several actions.
ROWS_PER_CLUSTER = 50
# By then the step size has fallen to 1%.
SWEEPS = 2000
# Under 1, so that circling between clusters for ever cannot look safe.
TERMINAL_DISCOUNT = 0.99


def policy_iteration(
    transitions: Floats, rewards: Floats, usable: Bools, discount: float
) -> Floats:
    """The optimal Q (equations 5.2 and 5.3), NaN where not `usable`.

    `transitions` is (states x actions) x next states, dense or sparse. What a row leaves short of
    1 ends the episode. `rewards` and `usable` are states x actions.
    """
    moves, (n, m) = sparse.csr_array(transitions), rewards.shape
    states, chosen = np.arange(n), usable.argmax(axis=1)
    while True:
        followed = np.eye(n) - discount * moves[states * m + chosen].toarray()
        values = np.linalg.solve(followed, rewards[states, chosen])
        q = np.where(usable, rewards + discount * (moves @ values).reshape(n, m), -np.inf)
        better = q.max(axis=1) > q[states, chosen] + 1e-9 * np.abs(values).max()
        if not better.any():
            return np.where(usable, q, np.nan)
        chosen = np.where(better, q.argmax(axis=1), chosen)


def q_learning(
    pair: Ints, reward: Floats, following: Ints, usable: Bools, discount: float, seed: int
) -> Floats:
    """Equation 5.5, each sweep replaying one observed transition of every usable pair.

    `following` is the next state, or the number of states at an episode's end.
    """
    order, rng = np.argsort(pair, kind="stable"), np.random.default_rng(seed)
    cells = np.flatnonzero(usable)
    starts, stops = np.searchsorted(pair[order], [cells, cells + 1])
    q = np.where(usable, 0.0, -np.inf)
    for sweep in range(SWEEPS):
        drawn = order[rng.integers(starts, stops)]
        values = np.append(np.where(usable.any(axis=1), q.max(axis=1), 0), 0)
        target = reward[drawn] + discount * values[following[drawn]]
        q.flat[cells] += (target - q.flat[cells]) * 20 / (20 + sweep)
    return np.where(usable, q, np.nan)


class ClusteredQ(Greedy):
    """Reinforcement learning on clustered states, with counted transitions.

    `method` is `policy_iteration` or `q_learning`.
    An action seen fewer than `min_count` times in a cluster is ignored there, and a cluster with
    no action left gets usual care. Clusters know no stage, so by default the `discount` stands in
    for the horizon: 1 - 1 / horizon, or 0.99 for a final outcome.
    """

    default_state = "truncated_0"

    def __init__(
        self,
        method: str = "policy_iteration",
        clusters: Annotated[
            int | None, Setting("By default one per 50 decisions, up to 750.", ge=1, le=5000)
        ] = None,
        min_count: Annotated[
            int, Setting("An action seen fewer times in a cluster is ignored there.", ge=1)
        ] = MIN_ROWS_PER_ACTION,
        discount: float | None = None,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.clusters = clusters
        self.min_count = min_count
        self.discount = discount
        self.random_state = random_state

    def fit(self, data: Experience | Episodes) -> Self:
        if self.method not in ("policy_iteration", "q_learning"):
            raise InputError("method is policy_iteration or q_learning.")
        if self.discount is not None and not 0 < self.discount < 1:
            raise InputError("discount must lie between 0 and 1.")
        data = Experience.of(data)
        episodes, m = data.episodes, len(data.episodes.actions)
        follow_up, reward, discount = self._rewards(data)
        layout, rows = follow_up.layout, follow_up.rows
        states, action = episodes.states.iloc[rows], data.taken[rows]
        reward = reward + complete_case_shift(follow_up, action, episodes.row_patient[rows])

        wanted = self.clusters or min(MAX_CLUSTERS, len(rows) // ROWS_PER_CLUSTER + 1)
        self.clusters_ = Clusters(states, wanted, self.random_state)
        n, cluster = len(self.clusters_.centres), self.clusters_.nearest(states)[0]
        following = np.where(layout.is_last, n, np.roll(cluster, -1))
        known = follow_up.observed & ~follow_up.lost
        # A cluster that nobody was seen to leave must not pass for an ending.
        while (dangling := known & ~np.isin(following, np.append(cluster[known], n))).any():
            known &= ~dangling
        cluster, reward, following = cluster[known], reward[known], following[known]
        # Every transition also counts toward one more action, usual care.
        pair = np.r_[cluster * (m + 1) + action[known], cluster * (m + 1) + m]
        reward, following = np.tile(reward, 2), np.tile(following, 2)
        counts = np.bincount(pair, minlength=n * (m + 1)).reshape(n, m + 1)
        usable = counts >= self.min_count
        if data.forbidden is not None:
            # The plan must not count on an action that most of the cluster may not have.
            barred = np.zeros((n, m))
            np.add.at(barred, cluster, data.forbidden[rows[known]])
            usable[:, :m] &= 2 * barred <= counts[:, m:]
        usable[:, m] = ~usable[:, :m].any(axis=1) & (counts[:, m] > 0)
        if self.method == "q_learning":
            q = q_learning(pair, reward, following, usable, discount, self.random_state)
        else:
            share = 1 / counts.ravel()[pair]
            moves = sparse.csr_array((share, (pair, following)), (counts.size, n + 1))[:, :n]
            rewards = np.bincount(pair, reward * share, counts.size).astype(float)
            q = policy_iteration(moves, rewards.reshape(counts.shape), usable, discount)
        self.q_ = q[:, :m]
        return self

    def _rewards(self, data: Experience) -> tuple[FollowUp, Floats, float]:
        """The rows to count, their rewards, and the discount."""
        follow_up, definition = data.follow_up, data.definition
        if not isinstance(definition, Return):
            # Centred, so that discounting makes a later end look neither better nor worse.
            layout, returns = follow_up.layout, follow_up.returns
            seen = follow_up.observed[layout.last]
            centred = returns - returns[seen].sum() / max(int(seen.sum()), 1)
            reward = np.where(layout.is_last, centred[layout.episode], 0)
            return follow_up, reward, self.discount or TERMINAL_DISCOUNT
        discount = TERMINAL_DISCOUNT if follow_up.terminal else 1 - 1 / follow_up.horizon
        discount = self.discount or discount * definition.discount
        # Every stage counts here, and a death is priced below, whenever it comes.
        whole = Return(
            data.episodes.layout.n_stages + 1,
            death_reward=definition.death_reward,
            dropouts_alive=definition.dropouts_alive,
        )
        follow_up = whole.follow_up(data.episodes)
        reward, dead = follow_up.reward.copy(), follow_up.fatal
        if not follow_up.terminal:
            counted = follow_up.horizon - 1 - follow_up.layout.stage[dead]
            worth = np.nan_to_num(follow_up.scale.death)
            reward[dead] += worth * (discount / (1 - discount) - counted)
        return follow_up, reward, discount

    def preferences(self, states: pd.DataFrame) -> Floats:
        return np.asarray(self.q_[self.clusters_.nearest(states)[0]])

    def text(self, names: Names | None = None) -> str:
        method = "Q-learning" if self.method == "q_learning" else "policy iteration"
        return f"Give what {method} on clustered states rates highest."
