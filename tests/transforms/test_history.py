"""History features against a plain loop, and their build in batches."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from practica.features.history import history_features
from practica.features.rows import in_stage_order
from practica.study.file import load_study
from practica.transforms.transformation import Transformation
from support import write_study

pytestmark = pytest.mark.slow
SOURCE = {"kind": "visits", "path": "visits.parquet", "patient": "id", "time": "day"}
SOURCE |= {"action": "drug", "covariates": ["x", "group"]}


def random_visits(patients):
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(patients), rng.integers(1, 8, patients))
    visits = pd.DataFrame({"id": patient, "day": rng.integers(1, 4, len(patient)).cumsum() + 0.5})
    visits["x"] = np.where(rng.random(len(visits)) < 0.4, np.nan, rng.normal(size=len(visits)))
    visits["group"] = pd.Series(rng.choice(["p", "q", None], len(visits)), dtype="str")
    return visits.assign(drug=rng.choice(["A", "it's B"], len(visits)))


def build(folder, visits, source=SOURCE, **settings):
    visits.sample(frac=1, random_state=0).to_parquet(folder / "visits.parquet")
    study = load_study(write_study(folder, source, **settings))
    built = Transformation(study.extraction, folder / "work")
    built.build(["history_features"])
    return built


def by_loop(visits):
    for _, episode in visits.groupby(visits["id"].astype(str)):
        for stage in range(1, len(episode) + 1):
            past = episode[:stage]
            x, drugs, day = past["x"], list(past["drug"][:-1]), past["day"].iloc[-1]
            run = next((n for n, d in enumerate(drugs[::-1]) if d != drugs[-1]), len(drugs))
            yield {
                "stage": stage,
                "stages_on_action": run,
                "time_since_previous": past["day"].diff().iloc[-1],
                "action__lag3": past["drug"].shift(3).iloc[-1],
                "given__it's B": drugs.count("it's B"),
                "group__lag2": past["group"].shift(2).iloc[-1],
                "group__since": day - past["day"][past["group"].notna()].max(),
                "x__lag2": x.shift(2).iloc[-1],
                "x__since": day - past["day"][x.notna()].max(),
                **{f"x__{how}": x.agg(how) for how in ("mean", "max", "min")},
                "x__sum": x.sum(min_count=1),
            }


def test_features_are_those_of_a_plain_loop(tmp_path):
    visits = random_visits(40)
    features = {"lags": 2, "aggregates": ["mean", "max", "min", "sum"]}
    built = build(tmp_path, visits, features=features)
    with built.reading() as db:
        found = in_stage_order(db.table("history_features"))
    expected = pd.DataFrame(by_loop(visits))
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False, atol=1e-9)
    shuffled = built.query("from trajectories").sample(frac=1, random_state=1)
    pd.testing.assert_frame_equal(history_features(shuffled, built.project), found)


def test_batches_hold_each_episode_once_and_whole_and_are_stored_in_order(tmp_path):
    visits = random_visits(110_000)  # Just over one batch.
    built = build(tmp_path, visits)
    assert len(visits) * len(built.query("from trajectories limit 0").columns) > 4_000_000
    with duckdb.connect(built.project.database, read_only=True) as db:
        found = db.sql("select episode_id, stage, x__max from history_features").df()
    visits = visits.assign(id=visits["id"].astype(str)).sort_values(["id", "day"])
    assert found["episode_id"].tolist() == visits["id"].tolist()
    assert found["stage"].tolist() == (visits.groupby("id").cumcount() + 1).tolist()
    highest = visits["x"].groupby(visits["id"]).cummax().groupby(visits["id"]).ffill()
    np.testing.assert_array_equal(found["x__max"], highest)
