"""Every estimator against a naive loop, hand-worked cases and the identities it must keep."""

import numpy as np
import pandas as pd
import pytest

from practica.errors import InputError
from practica.models import importance_sampling
from practica.models.data.layout import Layout
from practica.models.evaluation.bootstrap import Bootstrap
from practica.models.evaluation.estimators.catalogue import ESTIMATORS
from practica.models.evaluation.estimators.estimator import Evidence
from practica.models.evaluation.residuals import Residuals
from practica.models.evaluation.weights import Weights


def naive(episodes):
    """Each episode is a list of (ratio, stay_ratio, reward, q, v, expected next v)."""
    n, stages = len(episodes), max(map(len, episodes))
    now, after = np.ones((2, n, stages))
    reward, first, second = np.zeros((3, n, stages))
    for i, episode in enumerate(episodes):
        weight = 1.0
        for t in range(stages):
            ratio, stay = episode[t][:2] if t < len(episode) else (1, 1)
            now[i, t] = weight * ratio
            after[i, t] = weight = now[i, t] * stay
            if t < len(episode):
                _, _, reward[i, t], q, _, expected = episode[t]
                first[i, t] = reward[i, t] + expected - q
                second[i, t] = episode[t + 1][4] - expected if t + 1 < len(episode) else 0
    final, returns = after[:, -1], reward.sum(axis=1)
    capped = np.minimum(final, final.mean() * n**0.5)
    start = np.mean([episode[0][4] for episode in episodes])
    with np.errstate(invalid="ignore"):
        normalised = [
            (w * d).sum(axis=0) / w.sum(axis=0) for w, d in ((now, first), (after, second))
        ]
        return {
            "is": np.mean(final * returns),
            "wis": final @ returns / final.sum(),
            "truncated_wis": capped @ returns / capped.sum(),
            "pdis": (now * reward).sum() / n,
            "wpdis": ((now * reward).sum(axis=0) / now.sum(axis=0)).sum(),
            "dr": start + (now * first + after * second).sum() / n,
            "wdr": start + np.nansum(normalised),
        }


@pytest.mark.parametrize("seed", range(30))
def test_estimators_and_their_resamples_equal_a_naive_loop(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, rng.integers(2, 7), rng.integers(2, 25))
    lengths[0] *= 1 + 30 * (seed % 5 == 0)
    layout = Layout(lengths)
    ratio = rng.lognormal(0, 0.7, layout.n_rows) * (rng.random(layout.n_rows) > 0.12)
    stay = rng.uniform(1, 1.5, layout.n_rows) * (
        ~layout.is_last | (rng.random(layout.n_rows) > 0.2)
    )
    reward, q, v, expected = rng.normal(size=(4, layout.n_rows))
    rows = np.column_stack([ratio, stay, reward, q, v, expected])
    episodes = np.split(rows, layout.first[1:])

    weights = Weights.from_ratios(layout, ratio, stay)
    residuals = Residuals(
        v[layout.first], reward + expected - q, (np.roll(v, -1) - expected) * ~layout.is_last
    )
    boot = Bootstrap(rng.integers(0, 12, len(lengths)), 3, seed)
    evidence = Evidence(weights, reward, residuals, boot)
    ours = {name: ESTIMATORS[name].estimate(evidence) for name in naive(episodes)}
    for b, counts in enumerate(boot.counts):
        resample = [
            e
            for e, patient in zip(episodes, boot.patient, strict=True)
            for _ in range(counts[patient])
        ]
        for name, value in naive(resample).items():
            # Resamples keep the sample's cap, and its longest episode's stages.
            if b == 0 or (name != "truncated_wis" and not np.isnan(ours[name][b])):
                assert ours[name][b] == pytest.approx(value, nan_ok=True), name


def test_a_hand_worked_case():
    # Weights: episode a has 2 then 1; episode b has 0.5, and keeps it at stage 2.
    result = importance_sampling(["a", "b", "a"], [1, 4, 2], [1, 0.25, 0.25], [0.5, 0.5, 0.5])
    assert list(result.index) == ["is", "wis", "pdis", "wpdis"]
    assert list(result["value"]) == pytest.approx([2.5, 5 / 1.5, 3, 4 / 2.5 + 2 / 1.5])
    assert result["ess"].iloc[0] == pytest.approx(1.5**2 / 1.25)
    halved = importance_sampling(
        ["a", "b", "a"], [1, 4, 2], [1, 0.25, 0.25], [0.5] * 3, discount=0.5
    )
    assert halved.loc["pdis", "value"] == pytest.approx(2.5)


def ragged(seed, n=200):
    rng = np.random.default_rng(seed)
    layout = Layout(rng.integers(1, 6, n))
    return layout, rng, rng.uniform(0.2, 0.8, layout.n_rows)


def test_a_constant_return_comes_back_with_no_width():
    layout, rng, behavior = ragged(0)
    target = rng.random(layout.n_rows) < 0.5
    wis = importance_sampling(layout.episode, 7.3 * layout.is_last, target, behavior).loc["wis"]
    assert list(wis[["value", "low", "high"]]) == [7.3] * 3


def test_on_policy_every_estimator_is_the_mean_return():
    layout, rng, behavior = ragged(1)
    reward = rng.normal(size=layout.n_rows)
    result = importance_sampling(layout.episode, reward, behavior, behavior)
    assert list(result["value"]) == pytest.approx([reward.sum() / 200] * 4)
    assert list(result["ess"]) == pytest.approx([200] * 4)
    width = 2 * 1.96 * layout.total(reward).std() / 200**0.5
    assert list(result["high"] - result["low"]) == pytest.approx([width] * 4, rel=0.1)


def test_resamples_without_weight_are_counted():
    result = importance_sampling(range(50), range(50), [1] + [0] * 49, [0.5] * 50)
    assert result.loc["wis", "empty_resamples"] == pytest.approx(1000 * 0.98**50, abs=50)


@pytest.mark.parametrize(("target", "behavior"), [(1, 0.01), (0.01, 1)])
def test_500_stages_neither_overflow_nor_vanish(target, behavior):
    episode = np.repeat(range(20), 500)
    wobble = np.random.default_rng(0).uniform(0.9, 1, 10_000)
    with np.errstate(over="raise", invalid="raise"):
        result = importance_sampling(
            episode, np.ones(10_000), target * wobble, behavior * np.ones(10_000)
        )
    assert np.isfinite(result.to_numpy()).all()
    assert list(result["value"][["wis", "wpdis"]]) == pytest.approx([500, 500])


@pytest.mark.parametrize(
    "bad", [{"reward": [np.nan]}, {"behavior_prob": [0]}, {"target_prob": [1, 1]}]
)
def test_bad_arrays_are_refused(bad):
    with pytest.raises(InputError):
        importance_sampling(
            **{"episode": [1], "reward": [1], "target_prob": [1], "behavior_prob": [1]} | bad
        )


def test_several_policies_and_doubly_robust_by_hand():
    """One episode: ratios 2 and 1 for the first policy, and 0 for the second."""
    target = pd.DataFrame({"one": [1, 0.5], "two": [0, 0.5]})
    q, v = [[3, 3], [1, 1]], [[4, 7], [2, 2]]
    found = importance_sampling([0, 0], [1, 5], target, [0.5, 0.5], q=q, v=v, discount=0.5)["value"]
    assert found["one", "dr"] == pytest.approx(4 + 2 * (1 + 0.5 * 2 - 3) + 2 * 0.5 * (5 - 1))
    assert (found["two", "dr"], found["one", "pdis"]) == (7, pytest.approx(2 + 5))


@pytest.mark.parametrize("patients", [1, 255, 256, 257, 1030])
def test_resampled_sums_are_the_counts_times_the_table(patients):
    rng = np.random.default_rng(patients)
    boot = Bootstrap(np.arange(2 * patients) // 2, 9)
    episode, column = rng.integers(0, [[2 * patients], [4]], (2, 3 * patients))
    value, table = rng.normal(size=len(column)) * (column != 2), np.zeros((patients, 5))
    np.add.at(table, (episode // 2, column), value)
    some, none = boot.sums((episode, column, 5, value), (episode[:0], column[:0], 2, value[:0]))
    np.testing.assert_allclose(some, boot.counts @ table, atol=1e-12)
    np.testing.assert_array_equal(none, np.zeros((10, 2)))
    np.testing.assert_array_equal(boot.totals(np.ones(2 * patients)), [[2 * patients] * 10])
