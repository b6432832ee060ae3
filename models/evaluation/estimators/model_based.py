"""The model-based direct method: counted transitions between clusters of states."""

import numpy as np

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.blocks import blocks
from practica.models.evaluation.estimators.estimator import Evidence
from practica.models.evaluation.practice import Practice
from practica.models.evaluation.transitions import Targets, Transitions
from practica.models.learners.clusters import MAX_CLUSTERS, clustered_like
from practica.models.learners.parallel import each_here

ROWS_PER_CLUSTER = 100  # Leaves each cluster rows to count for several stages and actions.


class ModelBased:
    def fit(self, practice: Practice, targets: Targets) -> Floats:
        """Rows x policies: V, in a model counted on the other folds."""
        data, fold = practice.data, practice.fold
        wanted = min(MAX_CLUSTERS, len(fold) // ROWS_PER_CLUSTER + 1)
        cluster = clustered_like(data.matrix, data.learning, wanted)
        result = np.zeros((len(fold), len(targets)))
        complete = data.follow_up.observed & ~data.follow_up.lost
        each_here(
            lambda k: _solve(result, fold == k, data, targets, cluster, (fold != k) & complete),
            np.unique(fold).tolist(),
        )
        return result

    def estimate(self, evidence: Evidence) -> float:
        assert evidence.fitted is not None
        return float(
            (evidence.fitted[evidence.weights.layout.first] * evidence.weights.size).mean()
        )


def _solve(
    result: Floats, own: Bools, data: Transitions, targets: Targets, cluster: Ints, training: Bools
) -> None:
    """Fills the `own` rows by backward induction.

    Counts are kept per stage, since rewards and policies vary with it.
    """
    follow_up, layout = data.follow_up, data.follow_up.layout
    # For each row of the stage after, its cluster's mean V.
    pooled: Floats = np.zeros((0, len(targets)))
    for rows in layout.by_stage[::-1]:
        present, member = np.unique(cluster[rows], return_inverse=True)
        action, seen = data.action[rows], training[rows]
        goal = np.repeat(follow_up.reward[rows, None], len(targets), axis=1)
        goal[~layout.is_last[rows]] += pooled
        # An unseen pair takes its cluster's mean, and an unseen cluster the stage's.
        overall = np.tile(goal[seen].sum(axis=0) / max(int(seen.sum()), 1), (len(present), 1))
        by_cluster = _means(member[seen], goal[seen], overall)
        pair = member * data.n_actions + action
        q = _means(pair[seen], goal[seen], np.repeat(by_cluster, data.n_actions, axis=0))
        by_action = q.reshape(len(present), data.n_actions, -1)
        values = np.vstack(
            [targets.value(rows[b], by_action[member[b]], q[pair[b]]) for b in blocks(len(rows))]
        )
        pooled = _means(member[seen], values[seen], by_cluster)[member]
        result[rows[own[rows]]] = values[own[rows]]


def _means(group: Ints, values: Floats, otherwise: Floats) -> Floats:
    """Each group's mean row of `values`, or its row of `otherwise` if it has no members."""
    seen, index, counts = np.unique(group, return_inverse=True, return_counts=True)
    result = otherwise.copy()
    result[seen] = np.column_stack([np.bincount(index, column) / counts for column in values.T])
    return result
