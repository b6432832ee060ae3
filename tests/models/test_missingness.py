import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from practica import models
from practica.models.simulators.preventive_care import preventive_care

KINDS = ("Tree", "Forest", "Boosting", "Lasso")


def data(n, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 6)).astype(np.float32)
    signal = x[:, 0] + x[:, 1] * (x[:, 2] > 0) + 0.5 * x[:, 3] + rng.normal(0, 0.7, n)
    x[:, :4][rng.random((n, 4)) < missing] = np.nan
    return x, signal


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize("kind", KINDS)
def test_scikit_learns_estimator_checks(kind, task):
    model = getattr(models, f"MA{kind}{task}")()
    if "n_estimators" in model.get_params():
        model.set_params(n_estimators=20)
    statuses = {check["status"] for check in check_estimator(model, on_skip=None)}
    assert "passed" in statuses and "failed" not in statuses


@pytest.mark.parametrize("alpha", [0, 0.05, 0.5])
@pytest.mark.parametrize("classes", [2, 3])
def test_every_split_is_the_exhaustive_best_of_equation_3_10(alpha, classes):
    x, signal = data(150, classes, missing=0.2)
    y = np.digitize(signal, [0, 1][: classes - 1])

    def impurity(labels):
        return (
            len(labels) * (1 - ((np.bincount(labels) / len(labels)) ** 2).sum())
            if len(labels)
            else 0
        )

    def cost(rows, j, left):
        return (
            impurity(y[rows & left]) + impurity(y[rows & ~left])
        ) / rows.sum() + alpha * np.isnan(x[rows, j]).mean()

    nodes = models.MATreeClassifier(3, alpha).fit(x, y).nodes(x)
    reaching = {0: np.ones(150, bool)}
    for node in nodes.dropna(subset="feature").itertuples():
        rows, j = reaching[node.Index], int(node.feature[1:])
        left = (x[:, j] <= node.threshold) | np.isnan(x[:, j]) & node.missing_goes_left
        reaching |= {node.left: rows & left, node.left + 1: rows & ~left}
        best = min(
            cost(rows, k, (x[:, k] <= cut) | np.isnan(x[:, k]) & gaps)
            for k in range(6)
            for cut in x[rows, k]
            for gaps in (False, True)
        )
        assert cost(rows, j, left) == pytest.approx(best)
        assert (node.rows, node.reliance) == (rows.sum(), np.isnan(x[rows, j]).mean())
    assert len(reaching) > 2


def test_on_preventive_care_the_tree_needs_no_missing_value_and_loses_nothing():
    (x, y), (new, truth) = preventive_care(5000), preventive_care(20_000, seed=1)
    plain = DecisionTreeClassifier(max_depth=3).fit(x, y).predict_proba(new)[:, 1]
    avoiding = models.MATreeClassifier(max_depth=3, alpha=1).fit(x, y)
    assert avoiding.missingness_reliance(new) == 0
    assert models.MATreeClassifier(max_depth=3, alpha=0).fit(x, y).missingness_reliance(new) > 0.7
    assert (
        roc_auc_score(truth, avoiding.predict_proba(new)[:, 1])
        > roc_auc_score(truth, plain) - 0.005
    )
    assert list(avoiding.nodes(new)["feature"].dropna()[:1]) == ["age"]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (models.MATreeClassifier(5, 0), DecisionTreeClassifier(max_depth=5)),
        (
            models.MAForestClassifier(30, 6, 0, random_state=0),
            RandomForestClassifier(30, max_depth=6, random_state=0),
        ),
        (models.MABoostingClassifier(alpha=0), HistGradientBoostingClassifier(max_depth=3)),
    ],
    ids=KINDS[:3],
)
def test_at_alpha_0_accuracy_is_scikit_learns(ours, theirs):
    (x, signal), (new, truth) = data(4000, 0, 0.2), data(8000, 1, 0.2)
    found = [
        roc_auc_score(truth > 0, m.fit(x, signal > 0).predict_proba(new)[:, 1])
        for m in (ours, theirs)
    ]
    assert found[0] == pytest.approx(found[1], abs=0.006)


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_a_regression_tree_is_scikit_learns_at_any_scale(unit):
    x, signal = data(200)
    theirs = DecisionTreeRegressor(max_depth=4, min_samples_leaf=5).fit(x, signal).predict(x)
    ours = models.MATreeRegressor(4, 0, 5).fit(x, (signal + 1e6) * unit).predict(x)
    np.testing.assert_allclose(ours / unit - 1e6, theirs, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_threads_change_nothing(kind):
    x, signal = data(20_000, missing=0.2)
    model = getattr(models, f"MA{kind}Regressor")(max_depth=4)
    model.set_params(**{k: 5 for k in ("n_estimators", "random_state") if k in model.get_params()})
    one, two = (clone(model).set_params(n_jobs=n).fit(x, signal).predict(x) for n in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_boosting_stops_paying_for_a_value_that_it_has_relied_on():
    x, _ = data(3000, missing=0.1)
    x, y = x[:, :1], np.nan_to_num(x[:, 0])
    # The first split is worth its penalty of 0.4; once the residuals shrink, no other would be.
    model = models.MABoostingRegressor(max_depth=1, alpha=4, learning_rate=0.5).fit(x, y)
    assert model.score(x, y) > 0.95
    assert model.missingness_reliance(x) == np.isnan(x).mean()


def test_the_lasso_is_scikit_learns_with_rescaled_features_and_original_units():
    x, signal = data(800, missing=0.3)
    x = x * [100, 1, 1, 1, 1, 0.01] + 5
    filled = np.where(np.isnan(x), np.nanmean(x, axis=0), x)
    stretch = filled.std(axis=0) * (0.02 + 0.2 * np.isnan(x).mean(axis=0)) / 0.02
    design = (filled - filled.mean(axis=0)) / stretch
    ours, theirs = (
        models.MALassoRegressor(0.2, 0.02).fit(x, signal),
        Lasso(0.02, tol=1e-9).fit(design, signal),
    )
    np.testing.assert_allclose(ours.coef_[0], theirs.coef_ / stretch, rtol=1e-3, atol=1e-7)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(design), atol=1e-3)
    logistic = LogisticRegression(alpha=16, l1_ratio=1, solver="saga", tol=1e-7, max_iter=5000).fit(
        design, signal > 0
    )
    ours = models.MALassoClassifier(0.2, 0.02).fit(x, signal > 0)
    np.testing.assert_allclose(ours.predict_proba(x), logistic.predict_proba(design), atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_held_out_reliance_falls_as_alpha_grows(kind):
    x, signal = data(600, missing=0.3)
    x = np.column_stack(
        [x, np.full(600, np.nan), np.ones(600), signal + np.random.default_rng(5).normal(0, 2, 600)]
    )
    model = getattr(models, f"MA{kind}Classifier")()
    if kind == "Forest":
        # In so many tiny nodes, some feature has no gap by chance, as the manual says.
        model.set_params(min_samples_leaf=10)
    curve = models.reliance_curve(model, x, signal > 0, (0, 1000), np.arange(600) // 3, 3)
    assert curve["reliance"][0] > 0.3
    # A small node may see no gap in a feature that new rows lack, so it need not reach 0.
    assert curve["reliance"][1000] < curve["reliance"][0] / 3
    assert curve["score"][0] > curve["score"][1000] > 0.55
