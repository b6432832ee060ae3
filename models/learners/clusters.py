"""States grouped by k-means."""

import numpy as np
import pandas as pd

from practica.models.data.arrays import Floats, Ints
from practica.models.data.blocks import by_blocks
from practica.models.data.columns import Columns
from practica.models.data.distinct import distinct_rows
from practica.models.data.encoding import Scaling, Standardiser, standardised

# The number of states in Komorowski's AI Clinician.
MAX_CLUSTERS = 750
ROWS_AT_ONCE = 2048  # Bounds the table of distances.
ROWS_TO_SEE = 300_000  # Centres hardly move after so many.


def clustered(
    matrix: Floats, n_clusters: int, seed: int = 0, seen: int = ROWS_TO_SEE
) -> tuple[Ints, int]:
    """Each row's cluster, and their number. States are their own clusters when few enough."""
    first, index = distinct_rows(matrix)
    if len(first) <= n_clusters:
        return index.astype(np.intp), len(first)
    # Advice only looks clusters up, and should not wait for scikit-learn or scipy.
    from sklearn.cluster import MiniBatchKMeans

    passes = int(np.clip(seen // len(first), 1, 5))
    kmeans = MiniBatchKMeans(
        n_clusters, init="random", n_init=1, max_iter=passes, random_state=seed
    )
    states = standardised(Columns.beside(matrix).of_rows(first)).read(slice(None), "C")
    return np.asarray(kmeans.fit_predict(states)[index], np.intp), n_clusters


def clustered_like(matrix: Columns, rows: Ints, n_clusters: int) -> Ints:
    """These `rows` are `clustered`, and every other joins the cluster whose mean is nearest."""
    result, others = (
        np.empty(len(matrix), np.intp),
        np.setdiff1d(np.arange(len(matrix)), rows, True),
    )
    result[rows] = clustered(matrix.read(rows, "C"), n_clusters, seen=ROWS_TO_SEE // 3)[0]
    if len(others):
        from scipy.sparse import csr_array

        scaled = Standardiser(matrix.of_rows(rows)).reading(matrix)
        names, member = np.unique(result[rows], return_inverse=True)
        share = csr_array((1 / np.bincount(member)[member], (member, np.arange(len(rows)))))
        centres = np.hstack([share @ x for x in scaled.of_rows(rows).strips()], dtype=np.float32)
        half = (centres**2).sum(axis=1) / 2
        nearest = by_blocks(
            lambda own: (scaled[others[own]] @ centres.T - half).argmax(1), len(others)
        )
        result[others] = names[nearest]
    return result


class Clusters:
    """Assigns any state to the nearest centre of the training states' clusters."""

    def __init__(self, states: pd.DataFrame, n_clusters: int, seed: int = 0) -> None:
        self.scaling = Scaling(states)
        seen = np.sort(np.random.default_rng(seed).permutation(len(states))[:ROWS_TO_SEE])
        features = self.scaling(states.iloc[seen])
        means = pd.DataFrame(features).groupby(clustered(features, n_clusters, seed)[0]).mean()
        self.centres = means.to_numpy(float)

    def nearest(self, states: pd.DataFrame) -> tuple[Ints, Floats]:
        """Each row's cluster, and its distance from the centre."""
        features, lengths = self.scaling(states), (self.centres**2).sum(axis=1)
        cluster, distance = np.empty(len(features), np.intp), np.empty(len(features))
        for start in range(0, len(features), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            cluster[rows] = (lengths - 2 * features[rows] @ self.centres.T).argmin(axis=1)
            distance[rows] = np.linalg.norm(features[rows] - self.centres[cluster[rows]], axis=1)
        return cluster, distance
