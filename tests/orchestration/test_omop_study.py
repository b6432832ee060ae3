"""The simulator's OMOP study, from its tables to verdicts and advice."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml

from practica.models.simulators.mean_activity import true_mean_cdai
from practica.models.simulators.rheumatoid_arthritis import RheumatoidArthritis
from practica.orchestration.cli.simulate import write_simulation
from practica.orchestration.run import run_study
from practica.orchestration.serving.query import query
from practica.orchestration.serving.recommend import recommend

pytestmark = pytest.mark.slow
SIMULATOR = RheumatoidArthritis()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("omop")
    file = write_simulation("ra-omop", SIMULATOR, folder / "cdm", 3000, 0)
    study = yaml.safe_load(file.read_text())
    study["policies"] = [policy for policy in study["policies"] if policy["kind"] == "rule"]
    file.write_text(yaml.safe_dump(study | {"behavior_models": ["tree"]}, sort_keys=False))
    run_study(file, folder / "out", "evaluation")
    return folder


def jak_if_severe(visits):
    latest = visits[visits["stage"] == visits["stage"].max()]
    severe = (latest["stage"] == 1) & (latest["cdai"] > 22)
    return np.outer(severe, np.array(SIMULATOR.actions) == "JAK combo").astype(float)


def test_the_intervals_hold_the_truth(folder):
    sql = "select policy, value_low, value_high, gain_low, gain_high, verdict from policy_values"
    found = {name: row for name, *row in query(folder / "out", f"{sql} where is_primary")[1]}
    usual = json.loads((folder / "cdm/truth.json").read_text())["current_practice"]
    gain = usual - true_mean_cdai(SIMULATOR, 730.5, 50_000, jak_if_severe)
    assert found["current_practice"][0] < usual < found["current_practice"][1]
    *_, low, high, verdict = found["jak_if_severe"]
    assert low < gain < high and verdict != "unsupported"


def test_advice_is_for_each_patients_latest_visit(folder):
    advice = recommend(folder / "out", folder / "cdm", "jak_if_severe")
    severe = (
        "select patient_id from trajectories group by all having count(*) = 1 and max(cdai) > 22"
    )
    advised = set(advice["patient_id"][advice["action"] == "JAK combo"])
    assert advised == {who for (who,) in query(folder / "out", severe)[1]} != set()
    frames = {file.stem: pd.read_csv(file) for file in (folder / "cdm").glob("*.csv")}
    pd.testing.assert_frame_equal(recommend(folder / "out", frames, "jak_if_severe"), advice)
