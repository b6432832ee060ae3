"""What only large studies do, brought about in small ones by lowering the limits."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from threadpoolctl import threadpool_info, threadpool_limits

from practica.models import Episodes, evaluate
from practica.models.data import blocks, columns, encoding
from practica.models.endpoints.question import check_question
from practica.models.evaluation.focus import focus
from practica.models.evaluation.practice import fit_practice
from practica.models.policies.shares import Shares

pytestmark = pytest.mark.slow


def world(n, seed, barred=lambda x, z: x > np.inf):
    """Two stages. The drug adds 1 at each, and the sick, who do worse, get it more often."""
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, 2 * n))
    chance = expit(0.8 * x) * ~barred(x, z)
    given = rng.random(2 * n) < chance
    frame = pd.DataFrame({"episode_id": np.arange(2 * n) // 2, "x": x, "z": z, "chance": chance})
    frame["site"] = np.repeat(rng.choice(list("abc"), n), 2)
    frame["action"], frame["reward"] = np.where(given, "drug", "none"), given - 2 * x + noise
    return frame, Episodes.from_frame(frame, ["x", "z", "site"])


def always(states):
    return np.tile([1.0, 0], (len(states), 1))


@pytest.fixture
def sampled(monkeypatch):
    monkeypatch.setattr(blocks, "WHOLE_ROWS", 1000)
    monkeypatch.setattr(blocks, "LEAST_PATIENTS", 100)


def test_working_in_small_pieces_changes_nothing(monkeypatch):
    _, episodes = world(1500, 1)
    whole = evaluate(episodes, {"always": always})
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 333)
    monkeypatch.setattr(columns, "STRIP_CELLS", 4000)
    monkeypatch.setattr(encoding, "PACKED_CELLS", 0)
    pieces = evaluate(episodes, {"always": always})
    for table in ("values", "adoption"):
        ours, theirs = (getattr(r, table)[["gain", "gain_low", "verdict"]] for r in (pieces, whole))
        pd.testing.assert_frame_equal(ours, theirs, atol=0.005)


def test_models_that_learn_from_a_quarter_of_the_patients_still_find_the_truth(sampled):
    frame, episodes = world(8000, 2)
    result = evaluate(episodes, {"always": always}, shares=())
    found, truth = result.primary.loc["always"], 2 * (1 - frame["chance"]).mean()
    assert found["gain_low"] < truth < found["gain_high"] < truth + 0.15
    assert (found["verdict"], found["episodes"]) == ("better", 8000)


@pytest.mark.parametrize(
    "barred",
    [lambda x, z: z > 1.03, lambda x, z: abs(z) < 0.31, lambda x, z: (x > 0.2) & (z > 0.4)],
)
def test_a_group_found_in_the_sample_holds_no_treated_patient_outside_it(sampled, barred):
    frame, episodes = world(8000, 3, barred)
    practice = fit_practice(episodes, check_question(episodes, None), None)
    named, truly = practice.barred[:, 0] >= 0, frame["chance"] == 0
    assert not (named & (frame["action"] == "drug")).any()
    assert named[truly].mean() > 0.95


def test_a_policy_for_a_few_patients_is_judged_as_if_nothing_were_sampled(sampled):
    """Of the 300 whom it treats, 60 never get the drug. A sample alone would hold 9 of those."""
    rng, n = np.random.default_rng(4), 40_000
    severe, allergic = np.arange(n) < 300, np.arange(n) < 60
    given = (rng.random(n) < 0.5) & ~allergic
    frame = pd.DataFrame({"episode_id": range(n), "severe": severe, "allergic": allergic})
    frame["action"], frame["reward"] = np.where(given, "drug", "none"), given + rng.normal(size=n)
    episodes, policy = Episodes.from_frame(frame, ["severe", "allergic"]), np.outer(severe, [1, 0])
    result = evaluate(episodes, {"few": policy}, shares=(), n_boot=200)
    assert result.diagnostics.set_index("policy")["gate"]["few"] == "never_treated"
    assert "allergic" in str(result.spared["few"][0])


def test_the_focus_is_on_what_changes_even_where_a_policy_always_answers(sampled):
    rng, n = np.random.default_rng(5), 100_000
    previous, flagged = rng.integers(2, size=n), np.arange(n) < 800
    action = np.where(rng.random(n) < np.where(flagged, 0.5, 0.002), 1 - previous, previous)
    switch = Shares.giving(np.where(flagged, 1 - previous, previous), 2)
    wanted = focus([switch], [], [], action, previous)
    assert wanted[flagged].min() > 0.75
    assert wanted[~flagged].max() < 0.01

    drug, but_few = (Shares.giving(a, 2) for a in (np.zeros(n, int), flagged * 1))
    assert focus([drug], [], [], action, previous).max() < 0.15
    assert focus([], [(drug, but_few)], [], action, previous)[flagged].min() == 1
    assert focus([drug], [], [flagged], action, 0 * previous)[flagged].min() == 1


def test_a_few_heavily_weighted_patients_are_all_learned_from(sampled):
    frame, _ = world(4000, 6)
    frame["weight"] = np.where(frame["episode_id"] < 50, 100, 1)
    episodes = Episodes.from_frame(frame, ["x"], weight="weight")
    assert len(fit_practice(episodes, check_question(episodes, None), None).data.learning) == 8000


def test_evaluating_takes_one_blas_thread_and_gives_the_others_back():
    def threads():
        return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}

    seen = []
    with threadpool_limits(2, "blas"):
        before = threads()
        policies = {"always": lambda states: seen.append(threads()) or always(states)}
        evaluate(world(200, 7)[1], policies, shares=(), n_boot=200)
        assert (seen, threads()) == ([{1}], before)
