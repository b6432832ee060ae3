"""Every kind of policy through a study: derivation, repeats and `recommend`."""

import numpy as np
import pytest

from practica.features.store import FeatureStore
from practica.models.policies.experiment import Experiment
from practica.orchestration.run import run_study
from practica.orchestration.serving.query import query
from practica.orchestration.serving.recommend import recommend
from practica.orchestration.serving.stored_policy import StoredPolicy
from support import VISITS, clinic_visits, table, write_study

pytestmark = pytest.mark.slow

PLAIN = ["amended_practice", "most_common_outcome", "policy_iteration", "q_learning", "set_valued"]
POLICIES = [
    *({"kind": kind} for kind in [*PLAIN, "q_forest", "q_lasso", "outcome_weighted"]),
    *({"kind": kind, "steps": 100} for kind in ("dqn", "bcq", "cql")),
    {"kind": "decision_list", "refits": 2, "weights": {"relief": 1, "ease": 0.1}},
    {"kind": "constant", "action": "B", "stages": 1, "soften": 0.05},
    {"name": "by prototypes", "kind": "most_common", "k": 2, "model": "prototypes"},
]
SETTINGS = {
    "behavior_models": ["tree", {"kind": "prototypes", "size": 3}],
    "policies": POLICIES,
    "contraindications": {"B": "age > 75"},
    "outcomes": {"relief": "if(next_cdai < 15, 1, 0)", "ease": "-(action = 'B')::integer"},
    "evaluation": {"min_ess": 30},
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    clinic_visits(700).to_csv(folder / "visits.csv", index=False)
    run_study(write_study(folder, VISITS, **SETTINGS), folder / "out")
    return folder / "out"


def test_every_stored_policy_keeps_to_the_limits_and_the_learners_find_b(out):
    history = FeatureStore.open(out).history
    old, first = (history["age"] > 75).to_numpy(), (history["stage"] == 1).to_numpy()
    for name, definition in query(out, "select policy, definition from policies")[1]:
        shares = StoredPolicy(definition)(history)
        assert not shares[old, 1].any(), name
        if name == "constant":
            np.testing.assert_allclose(shares[first & ~old], [[0.05, 0.95]] * (first & ~old).sum())
            assert not shares[~first].any()
        elif name not in ("set_valued", "by prototypes"):
            assert shares[first & ~old, 1].mean() > 0.8, name
    verdicts = table(out, "from policy_values where is_primary").set_index("policy")["verdict"]
    assert verdicts["amended_practice"] == verdicts["decision_list"] == "better"


def test_leaves_prototypes_and_clauses_add_up_to_the_gain(out):
    gains = table(out, "from policy_values where is_primary").set_index("policy")["gain"]
    parts = table(out, "from policy_cases").groupby(["grouping", "policy"])["gain"].sum()
    for grouping in ("tree", "prototypes"):
        np.testing.assert_allclose(parts[grouping][gains.index], gains, atol=1e-8)
    lines = table(out, "from policy_line_gains")
    assert lines["gain"].sum() == pytest.approx(gains["amended_practice"])


def test_no_policy_learns_from_the_evaluation_patients(out, tmp_path):
    visits = clinic_visits(700)
    held_out = visits["id"].isin(table(out, "from cohort where split = 'evaluation'")["patient_id"])
    visits.loc[held_out, "cdai"] = np.random.default_rng(0).uniform(0, 70, held_out.sum()).round(1)
    visits.to_csv(tmp_path / "visits.csv", index=False)
    run_study(write_study(tmp_path, VISITS, **SETTINGS), tmp_path / "out", "evaluation")
    saved = "select policy, md5(definition) from policies order by policy"
    assert query(tmp_path / "out", saved) == query(out, saved)


@pytest.mark.parametrize("name", ["by prototypes", "amended_practice", "cql"])
def test_recommend_agrees_with_training_explains_and_warns(out, tmp_path, name):
    visits = clinic_visits(700)[:60]
    visits = visits[visits.index % 3 < 2].reset_index(drop=True)
    visits.loc[1::2, "therapy"], visits.loc[1, "cdai"] = None, 300
    visits.to_csv(tmp_path / "new.csv", index=False)
    advice = recommend(out, tmp_path / "new.csv", name)
    ((definition,),) = query(out, "select definition from policies where policy = ?", [name])[1]
    trained = StoredPolicy(definition)(FeatureStore.open(out).history)[1:60:3]
    found = advice.pivot(index="patient_id", columns="action", values="probability")
    np.testing.assert_allclose(
        found.reindex(columns=["A", "B"]).fillna(0)[1:], trained[1:], atol=1e-6
    )
    warnings = advice.groupby("patient_id")["warning"].first()
    assert warnings.iloc[0] == "cdai is outside the range seen in training"
    assert (warnings[1:] == "").mean() > 0.9
    assert name != "amended_practice" or advice["reason"].str.contains(": B").any()


def test_repeats_resume_after_an_interruption(tmp_path, monkeypatch):
    clinic_visits(300).to_csv(tmp_path / "visits.csv", index=False)
    policies = [{"kind": "most_common", "k": 2}, {"kind": "dqn", "steps": 50}]
    study = write_study(tmp_path, VISITS, policies=policies, repeats=4, workers={"threads": 1})
    run, seen = Experiment.run, []

    def failing_once(self, repeat, ready):
        seen.append(repeat)
        if seen == [1, 2, 3]:
            raise OSError("interrupted")
        return run(self, repeat, ready)

    monkeypatch.setattr(Experiment, "run", failing_once)
    with pytest.raises(OSError, match="interrupted"):
        run_study(study, tmp_path / "out", "evaluation")
    monkeypatch.setattr(Experiment, "train_together", None)
    run_study(study, tmp_path / "out")
    assert (seen.count(1), seen.count(2), seen.count(3)) == (1, 1, 2)
    values = table(tmp_path / "out", "from repeat_values where policy = 'dqn'")
    summary = table(tmp_path / "out", "from repeat_summary").set_index("policy")
    assert values["wis"].nunique() == 4
    assert summary.loc["dqn", "wis"] == pytest.approx(values["wis"].median())
