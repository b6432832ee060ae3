"""Boosting's short cuts, beside the plain ways to the same numbers."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.special import expit, softmax

from practica.models import MABoostingClassifier, MABoostingRegressor
from practica.models.learners.trees.binning import BinnedFeatures
from practica.models.learners.trees.boosting import BoostedTrees, CrossEntropy
from practica.models.learners.trees.grower import grow_tree


def sample(classes, n=1500):
    """Smooth, tied and constant columns with gaps, some of which tell the class."""
    rng = np.random.default_rng(classes)
    x = rng.normal(size=(n, 19)).astype(np.float32)
    y = (x[:, :4] @ rng.normal(size=(4, classes)) + rng.gumbel(size=(n, classes))).argmax(axis=1)
    x[:, 1], x[:, 5] = x[:, 1].round(), 1
    x[rng.random(x.shape) < 0.2] = np.nan
    x[(y == 0) & (rng.random(n) < 0.6), 5] = np.nan
    return x, y


@pytest.mark.parametrize("n_bins", [1, 16, 63, 64, 254])
@pytest.mark.parametrize("order", "CF")
def test_a_bin_counts_the_edges_below_its_value(n_bins, order):
    x = np.asarray(sample(2)[0], order=order)
    binned = BinnedFeatures(x, n_bins, threads=2)
    for column, edges, bins in zip(x.T, binned.edges, binned.bins, strict=True):
        assert (bins == np.where(np.isnan(column), n_bins, np.searchsorted(edges, column))).all()


@pytest.mark.parametrize("classes", [2, 5, 12])
def test_bins_and_values_lead_to_the_same_leaves(classes):
    x, y = sample(classes)
    binned, seen = BinnedFeatures(x), np.arange(len(x)) % 3 > 0
    tree, leaves = grow_tree(binned, np.eye(classes)[y] * seen[:, None], seen * 1.0, 7, 3)
    assert np.isinf(tree.threshold).any()
    assert (binned.leaves(tree) == tree.leaves(x)).all()
    assert (leaves == tree.leaves(x))[seen].all()


@pytest.mark.parametrize("classes", [2, 11])
def test_multiplying_shares_gives_the_fit_that_scores_give(classes):
    x, y = sample(classes)
    rng = np.random.default_rng(0)
    counts = np.eye(classes)[y] + (rng.random((len(y), classes)) < 0.02)
    held_out = rng.random((len(y), 1)) < 0.2
    loss, start = CrossEntropy(counts * ~held_out, counts * held_out), rng.random(counts.shape)

    class Plain:
        weight = loss.weight

        def assess(self, scores):
            shares = softmax(scores, axis=1)
            expected = shares * self.weight[:, None]
            return loss.seen - expected, expected * (1 - shares), loss.of(shares)

    trees = BoostedTrees()
    scores = trees.fit(BinnedFeatures(x), loss, start, 0)
    assert len(trees.steps) > 5
    assert scores == pytest.approx(BoostedTrees().fit(BinnedFeatures(x), Plain(), start, 0))
    assert (scores == trees.correct(x, start)).all()


@pytest.mark.parametrize("classes", [1, 2, 4])
def test_each_leaf_takes_newtons_step(classes):
    x, y = sample(max(classes, 2))
    kind = MABoostingClassifier if classes > 1 else MABoostingRegressor
    model = kind(8, alpha=1e-3, learning_rate=0.5).fit(x, y if classes > 1 else 70.0 * y)
    target = {1: 70.0 * y[:, None], 2: y[:, None], 4: np.eye(4)[y]}[classes]
    scores = np.tile(model.start_, (len(x), 1))
    for tree, step in model.trees_:
        mean = {1: scores, 2: expit(scores), 4: softmax(scores, axis=1)}[classes]
        curvature, leaves = mean * (1 - mean) if classes > 1 else mean**0, tree.leaves(x)
        for leaf in np.unique(leaves):
            own = leaves == leaf
            newton = (target - mean)[own].sum(axis=0) / (curvature[own].sum(axis=0) + 1)
            assert step[leaf] == pytest.approx(0.5 * newton)
        scores += step[leaves]


@pytest.mark.parametrize("classes", [2, 3])
def test_huge_steps_leave_probabilities(classes):
    x, y = sample(classes)
    shares = MABoostingClassifier(20, learning_rate=1e4).fit(x, y).predict_proba(x)
    assert shares.sum(axis=1) == pytest.approx(1)


@pytest.mark.slow
def test_growing_a_tree_leaves_torch_on_one_thread():
    """In a new process, since numba starts its threads only once."""
    program = """
import numpy, torch
from practica.models import MATreeClassifier
torch.set_num_threads(1)
torch.get_num_threads()
MATreeClassifier(n_jobs=2).fit(numpy.eye(4), [0, 0, 1, 1])
print(torch.get_num_threads())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "1"


@pytest.mark.parametrize("threads", [2, 3, 7])
def test_threads_that_share_out_many_rows_grow_the_same_tree(threads):
    x, y = sample(2, 60_001)
    data = BinnedFeatures(x), y[:, None] * np.pi, np.ones(len(y))
    for depth in (1, 4):
        one, leaves = grow_tree(*data, depth, 5)
        many, same = grow_tree(*data, depth, 5, threads=threads)
        assert (one.gain == many.gain).all()
        assert (leaves == same).all()
        assert (leaves == one.leaves(x)).all()
