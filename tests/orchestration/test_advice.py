import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from practica.errors import DataCheckError, InputError
from practica.features.store import FeatureStore
from practica.orchestration.run import run_study
from practica.orchestration.serving.recommend import Advisor, recommend
from support import PRACTICA, VISITS, clinic_visits, write_study

pytestmark = pytest.mark.slow

NEW = """id,date,therapy,age,cdai,pregnant,smoker
fit,2024-01-01,,30,20,No,1
pregnant,2024-01-01,,30,20,Yes,1
spelling,2024-01-01,,30,20,Y,1
code,2024-01-01,,30,20,No,3
unknown,2024-01-01,,30,20,,
"""


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("advice")
    visits = clinic_visits(120)
    visits["pregnant"] = (visits["age"] < 35).map({True: "Yes", False: "No"})
    visits["smoker"] = 1 + (visits["age"] > 75)
    visits["status"], visits["site"] = "censored", visits["age"] % 20
    visits.to_csv(folder / "visits.csv", index=False)
    source = VISITS | {"covariates": ["age", "cdai", "pregnant", "smoker"], "cluster": "site"}
    source |= {"end_time": "date", "end_reason": "status", "missing": {"status": ["?"]}}
    study = write_study(
        folder,
        source,
        horizon=2,
        behavior_models=["tree"],
        contraindications={"B": "pregnant = 'Yes' or smoker = 2"},
        policies=[
            {"name": "r", "kind": "rule", "sql": "'B'"},
            {"name": "by_score", "kind": "rule", "sql": "if(cdai__max > 22, 'B', 'A')"},
        ],
    )
    run_study(study, folder / "out", "evaluation")
    return folder


def test_an_unseen_value_of_a_contraindication_gives_usual_care(published):
    (published / "new.csv").write_text(NEW)
    advice = recommend(published / "out", published / "new.csv", "r").set_index("patient_id")
    assert advice["action"].to_dict() == {
        **{"fit": "B", "unknown": "B"},
        **{"pregnant": "", "spelling": "", "code": ""},
    }
    assert advice["reason"]["spelling"].startswith("pregnant has a value")
    assert advice["reason"]["code"].startswith("smoker has a value")


def test_one_new_patient_need_not_show_every_value(published):
    (published / "one.csv").write_text("\n".join(NEW.split("\n")[:2]))
    assert list(recommend(published / "out", published / "one.csv", "r")["action"]) == ["B"]


@pytest.fixture(scope="module")
def advisor(published):
    with Advisor(published / "out", "by_score") as opened:
        yield opened


@pytest.fixture
def visits(published):
    return pd.read_csv(published / "visits.csv", dtype={"id": str})


def test_its_features_are_those_of_training(published, advisor, visits):
    store = FeatureStore.open(published / "out")
    # In training each patient's last row only ended follow-up.
    found = advisor.features(visits).query("stage < 3").reset_index(drop=True)
    assert found.pop("patient_id").tolist() == store.decisions["patient_id"].tolist()
    pd.testing.assert_frame_equal(found, store.history, check_exact=True)


def test_advice_follows_each_patients_own_history_whatever_was_asked_before(advisor, visits):
    together = advisor.recommend(visits).set_index("patient_id")
    may = visits.groupby("id").last().eval("pregnant == 'No' and smoker == 1")
    high = visits.groupby("id")["cdai"].max() > 22
    assert (together["action"] == "B").tolist() == (may & high).tolist()
    assert 10 < (may & high).sum() < 100
    for patient in together.index[:6]:
        # Under one id, so that any row that stayed behind would count.
        alone = advisor.recommend(visits[visits["id"] == patient].assign(id="same"))
        assert alone.iloc[0, 1:].tolist() == together.loc[patient].tolist()
        with pytest.raises(InputError, match="has the action 'C'"):
            advisor.recommend(visits[:3].assign(id="same", therapy="C", cdai=70))


def test_thousands_of_rows_get_the_advice_of_a_few(advisor, visits):
    many = pd.concat(visits.assign(id=visits["id"] + copy) for copy in "abcdefg")
    found = advisor.recommend(many).query("patient_id.str.endswith('g')").reset_index(drop=True)
    pd.testing.assert_frame_equal(found.iloc[:, 1:], advisor.recommend(visits).iloc[:, 1:])


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.sample(frac=1, random_state=0),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype("category"),
        lambda frame: frame.astype({"cdai": "float32", "date": "datetime64[ns]"}),
        lambda frame: frame.assign(date=pd.to_datetime(frame["date"]).dt.date),
        lambda frame: frame.set_index(["id", "date"]).assign(notes=[[1, 2]] * len(frame)),
        lambda frame: frame.rename(columns=str.upper).drop(columns=["STATUS", "SITE"]),
        lambda frame: {"visits": frame},
    ],
)
def test_a_frame_gets_the_advice_of_its_file(advisor, visits, tmp_path, change):
    new = visits[:30].astype({"age": float})
    new.loc[[1, 5], "cdai"], new.loc[8, "age"], new.loc[11, "pregnant"] = None, None, None
    new.loc[14, "pregnant"], new.loc[2::3, "therapy"] = "Perhaps", None
    new.to_csv(tmp_path / "new.csv", index=False)
    for ask in (advisor.recommend, advisor.features):
        pd.testing.assert_frame_equal(ask(change(new)), ask(tmp_path / "new.csv"), check_exact=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="cdai"), "^the frame has no column 'cdai'"),
        (lambda frame: frame[:0], "no rows"),
        (lambda frame: frame.assign(cdai=[1, "x", 3]), "In the frame, column 'cdai', row 2"),
        (lambda frame: frame.assign(cdai="high"), "held numbers in training"),
        (lambda frame: frame.assign(date="2020-01-01"), "the time of another row"),
        (lambda frame: frame.assign(therapy=None), "no action, before the latest visit"),
        (lambda frame: frame.assign(id=["a", "a", None]), "no (patient )?id"),
        (lambda frame: frame.rename(columns={"age": "cdai"}), "two columns"),
        (lambda frame: {"../visits": frame}, "no name of a table"),
        (lambda frame: frame.iloc[0], "Give a path"),
    ],
)
def test_a_frame_gets_the_checks_of_a_file(advisor, visits, change, message):
    with pytest.raises((InputError, DataCheckError), match=message):
        advisor.recommend(change(visits[:3]))


def test_threads_may_share_it(advisor, visits):
    parts = [visits[start : start + 9] for start in range(0, 36, 9)]
    with ThreadPoolExecutor(4) as pool:
        found = pd.concat(pool.map(advisor.recommend, parts), ignore_index=True)
    pd.testing.assert_frame_equal(found, advisor.recommend(visits[:36]))


def test_it_keeps_its_policy_when_another_is_published(published, visits, tmp_path, capsys):
    copy = shutil.copytree(published, tmp_path / "copy", symlinks=True)
    with Advisor(copy / "out", "r") as before:
        study = (copy / "study.yaml").read_text()
        (copy / "study.yaml").write_text(study.replace("sql: '''B'''", "sql: '''A'''"))
        assert before.is_current
        run_study(copy / "study.yaml", copy / "out", "evaluation")
        assert not before.is_current
        assert set(before.recommend(visits)["action"]) == {"B", ""}
        assert "The published run has changed" in capsys.readouterr().err
    assert set(recommend(copy / "out", visits, "r")["action"]) == {"A"}
    with pytest.raises(InputError, match="closed"):
        before.recommend(visits)


def test_the_command_starts_no_dbt(published):
    (published / "new.csv").write_text(NEW)
    asked = ["recommend", published / "out", published / "new.csv", "--policy", "r"]
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", PRACTICA, *asked], capture_output=True
    )
    assert b"fit,B,1" in ran.stdout
    imported = {line.split("|")[-1].strip() for line in ran.stderr.decode().split("\n")}
    assert "duckdb" in imported
    assert not imported & {"dbt", "dagster", "great_expectations", "evidently", "torch"}
