"""Partial adoption, odds, shifts and starting rules, from a study file to `recommend`."""

import numpy as np
import pytest

from practica.errors import InputError
from practica.features.store import FeatureStore
from practica.models import from_json
from practica.orchestration.run import run_study
from practica.orchestration.serving.query import query
from practica.orchestration.serving.recommend import recommend
from practica.study.file import load_study
from support import VISITS, clinic_visits, table, write_study

pytestmark = pytest.mark.slow

START = {"kind": "start_when", "sql": "cdai > $limit", "action": "B", "before": "A", "grace": 1}
POLICIES = [
    {"name": "nudge", "kind": "incremental", "toward": "rule", "odds": 2},
    {"kind": "rule", "sql": "if(cdai > 15, 'B', null)", "adoption": 0.4},
    {"name": "more", "kind": "shift", "by": 1, "levels": ["A", "B"], "adoption": 0.5},
    {"name": "half", "kind": "constant", "action": "B", "adoption": 0.5},
    START | {"name": "start", "vary": {"limit": [20, 12.5]}},
]
SETTINGS = {"behavior_models": ["tree"], "policies": POLICIES, "evaluation": {"min_ess": 30}}
SETTINGS |= {"contraindications": {"B": "age > 75"}, "contrasts": [["start_20", "start_12.5"]]}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strategies")
    clinic_visits(800).to_csv(folder / "visits.csv", index=False)
    run_study(write_study(folder, VISITS, repeats=1, **SETTINGS), folder / "out")
    return folder / "out"


def test_the_tables_hold_each_share_and_threshold(out):
    primary = table(out, "from policy_values where is_primary").set_index("policy")
    assert set(primary["verdict"][["nudge", "rule", "more", "half"]]) == {"better"}
    # With two actions, one level more is always B, by other weights and another Q.
    assert primary.loc["more", "gain"] == pytest.approx(primary.loc["half", "gain"], rel=0.05)
    shares = table(out, "from policy_adoption").set_index(["policy", "share"])["gain"]
    assert shares["rule", 0.4] == primary.loc["rule", "gain"]
    assert shares["half", 1.0] == pytest.approx(2 * shares["half", 0.5], rel=0.15)
    varied = table(out, "from policy_thresholds").set_index("policy")
    assert varied[["family", "parameter", "threshold"]].to_numpy().tolist() == [
        ["start", "limit", 12.5],
        ["start", "limit", 20],
    ]
    assert (varied["value"] == primary["value"][varied.index]).all()
    assert (varied["value_low"] < primary["value_low"][varied.index]).all()
    repeated = table(out, "from repeat_values").set_index("policy")["gain"]
    for name in ("nudge", "rule", "more"):
        assert repeated[name] == pytest.approx(primary.loc[name, "gain"], rel=0.25)


def test_recommend_gives_what_was_evaluated(out, tmp_path):
    visits = clinic_visits(800)[:120]
    visits = visits[visits.index % 3 < 2].reset_index(drop=True)
    visits.loc[1::2, "therapy"] = None
    visits.to_csv(tmp_path / "new.csv", index=False)
    states = FeatureStore.open(out).history[1:120:3].reset_index(drop=True)
    young = (states["age"] <= 75).to_numpy()

    def advice(policy, action):
        found = recommend(out, tmp_path / "new.csv", policy)
        return found.pivot(index="patient_id", columns="action")["probability"].fillna(0)[action]

    chosen = young & (states["cdai"] > 15)
    ((saved,),) = query(out, "select saved from behavior_models")[1]
    usual = from_json(saved).probabilities(states, ["A", "B"])[:, 1]
    np.testing.assert_allclose(advice("rule", "B"), 0.4 * chosen, atol=1e-6)
    np.testing.assert_allclose(advice("nudge", "B"), chosen * usual / (1 + usual), atol=1e-5)
    more = advice("more", "1 level more than the clinician chooses")
    np.testing.assert_allclose(more, 0.5 * young)
    due = (states["cdai__lag1"] > 20) | (states["previous_action"] == "B")
    np.testing.assert_allclose(advice("start_20", "B"), young & due)


def test_a_frozen_run_evaluates_the_stored_policies_and_not_the_study_files(out):
    values = "select policy, round(gain, 4) from policy_values where is_primary"
    before = query(out, values)
    changed = [policy | {"adoption": 0.9} for policy in POLICIES]
    run_study(write_study(out.parent, VISITS, **SETTINGS | {"policies": changed}), out, frozen=True)
    assert query(out, values) == before


def test_a_policy_is_offered_again_without_those_who_never_get_its_treatment(tmp_path):
    visits = clinic_visits(800)
    visits.loc[visits["age"] > 72, "therapy"] = "A"
    visits.to_csv(tmp_path / "visits.csv", index=False)
    policies = [{"name": "all B", "kind": "constant", "action": "B", "stages": 1}]
    out = tmp_path / "out"
    run_study(write_study(tmp_path, VISITS, behavior_models=["tree"], policies=policies), out)
    verdicts = "select policy, verdict from policy_diagnostics join policies using (policy)"
    assert dict(query(out, verdicts)[1]) == {"all B": "unsupported", "all B_sparing": "better"}
    new = visits[:300:3].assign(therapy=None)
    new.to_csv(tmp_path / "new.csv", index=False)
    advice = recommend(out, tmp_path / "new.csv", "all B_sparing").sort_values("patient_id")
    assert list(advice["action"]) == list(np.where(new["age"] > 72, "", "B"))
    assert advice["reason"].str.contains("B is never given where age > 72").any()


def test_a_value_is_filled_in_outside_quotes_and_stays_a_value(tmp_path):
    sql = "case when cdai -$low > 1 and sex <> '$low' then $drug end"
    policy = {"kind": "rule", "sql": sql, "vary": {"low": [-2], "drug": ["A", "B' || 'x"]}}
    study = load_study(write_study(tmp_path, VISITS, policies=[policy]))
    assert [one.name for one in study.policies] == ["rule_-2_A", "rule_-2_B_ __ _x"]
    assert study.policies[1].rule_sql == (
        "case when cdai -(-2) > 1 and sex <> '$low' then 'B'' || ''x' end"
    )
    assert study.policies[0].place_in_family == ("rule_A", "low", -2)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (START, r"its SQL has \$limit"),
        (START | {"vary": {"limit": [1], "other": [2]}}, "vary names 'other'"),
        (START | {"vary": {"limit": [1, 1]}}, "appears twice"),
        (START | {"sql": "true", "before": "B"}, "must differ"),
        ({"kind": "random", "adoption": 30}, "adoption"),
        ({"kind": "incremental", "odds": 2}, "either action or toward"),
        ({"kind": "incremental", "odds": 2, "toward": "incremental"}, "choices of its own"),
        ({"kind": "shift", "by": 0}, "other than 0"),
        ({"kind": "shift", "by": 1, "soften": 0.1}, "cannot be softened"),
    ],
)
def test_a_policy_that_cannot_be_meant_is_refused(tmp_path, policy, message):
    with pytest.raises(InputError, match=message):
        load_study(write_study(tmp_path, VISITS, policies=[policy]))
