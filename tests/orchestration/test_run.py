"""Whole runs on a small registry: the public tables, caching, failure and publishing."""

import io
import shutil
import subprocess
import sys

import duckdb
import pandas as pd
import pytest

from practica.errors import DataCheckError, InputError
from practica.orchestration.run import run_study
from practica.orchestration.serving.query import query
from practica.orchestration.serving.recommend import recommend
from practica.reports.spreadsheet import to_csv
from support import VISITS, clinic_visits, practica, table, write_study

pytestmark = pytest.mark.slow

LABEL = "<b>=B$1$"
POLICIES = [
    {"name": "common", "kind": "most_common", "k": 2},
    {"name": "B if active", "kind": "rule", "sql": f"case when cdai > 15 then '{LABEL}' end"},
    {
        "name": "by history",
        "kind": "rule",
        "sql": "case when cdai__mean > cdai then previous_action end",
    },
    {"name": "imported", "kind": "columns", "action": "advice"},
    {"name": "as shares", "kind": "columns", "probabilities": {LABEL: "share"}},
    {"kind": "random"},
]
PUBLIC = {
    "attrition": "step rule patients episodes",
    "cohort": "episode_id patient_id split end_reason",
    "trajectories": "episode_id patient_id stage decision_time action reward age cdai",
    "history_features": "episode_id stage",
    "behavior_scores": "model state stratum metric value",
    "policy_values": "policy estimator is_primary value value_low value_high "
    "gain gain_low gain_high ess episodes verdict",
    "monitoring": "period_start metric policy value status",
}


def registry():
    visits = clinic_visits(1500).replace({"therapy": {"B": LABEL}})
    active = visits["cdai"] > 15
    return visits.assign(advice=pd.Series(LABEL, visits.index).where(active), share=active * 1.0)


def clinic_return(gives_b):
    visits = clinic_visits(100_000, gives_b=gives_b)
    return (10 - visits["cdai"][visits.index % 3 > 0]).sum() / 100_000


def run(folder, until="report", **settings):
    return run_study(
        write_study(folder, VISITS, **{"policies": POLICIES} | settings), folder / "out", until
    )


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    registry().to_csv(folder / "visits.csv", index=False)
    run(folder)
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_the_warehouse_stands_alone_with_the_public_tables(finished, tmp_path):
    with duckdb.connect(shutil.copy(finished / "out" / "warehouse.duckdb", tmp_path)) as db:
        for name, columns in PUBLIC.items():
            assert set(columns.split()) <= set(db.table(name).columns)
            assert len(db.table(name)) > 0
        assert db.sql("from duckdb_views() where not internal").fetchall() == []
        assert db.sql("from duckdb_tables() where comment is null").fetchall() == []
        assert (
            db.sql("from duckdb_columns() where not internal and comment is null").fetchall() == []
        )


def test_each_policy_has_one_primary_row_near_its_true_gain(finished):
    rows = table(finished / "out", "from policy_values where is_primary").set_index("policy")
    assert len(rows) == len(POLICIES) + 1
    assert list(rows["gain"]) == pytest.approx(
        list(rows["value"] - rows["value"]["current_practice"])
    )
    assert rows["episodes"].iloc[0] == len(
        table(finished / "out", "from cohort where split = 'evaluation'")
    )
    truth = clinic_return(lambda cdai: cdai > 15) - clinic_return(None)
    assert rows.loc["B if active", "gain_low"] < truth < rows.loc["B if active", "gain_high"]
    assert rows.loc["B if active", "verdict"] == "better"
    assert list(rows["gain"][["imported", "as shares"]]) == pytest.approx(
        [rows["gain"]["B if active"]] * 2
    )


def test_the_report_shows_labels_as_text_and_no_patient(finished):
    page = (finished / "out" / "report.html").read_text()
    assert "&lt;b&gt;=B$1$" in page and LABEL not in page
    assert "<script" not in page and "src=" not in page
    influential = pd.read_csv(finished / "out/restricted/influential_patients.csv", dtype=str)
    assert len(influential) == 20 * len(POLICIES)
    assert not any(f">{patient}<" in page for patient in influential["patient_id"])


def test_only_what_depends_on_a_change_is_recomputed(copy):
    assert run(copy).computed == []
    (copy / "visits.csv").touch()
    assert run(copy).computed == []
    floor = {"evaluation": {"min_ess": 5000}}
    redone = {"estimates", "policy_values", "period_readings", "monitoring", "report"}
    assert set(run(copy, **floor).computed) == redone
    assert set(table(copy / "out", "from policy_values")["verdict"]) == {"unsupported"}
    assert len(table(copy / "out", "from runs")) == 2
    assert "better" in set(table(copy / "out", "from policy_values_history")["verdict"])

    computed = run(copy, "features", cohort=[{"name": "Older", "sql": "age > 40"}]).computed
    assert set(computed) == {
        "screened",
        "attrition",
        "cohort",
        "trajectories",
        "history_features",
        "data_checks",
        "feature_catalogue",
        "endpoint_measurements",
        "visit_end_checks",
    }
    registry().iloc[3:].to_csv(copy / "visits.csv", index=False)
    assert "visit_rows" in run(copy, "trajectories").computed
    assert query(copy / "out", "select patients from attrition", draft=True)[1] == [(1499,)]
    drafted = query(copy / "out", "select table_name from duckdb_tables()", draft=True)[1]
    assert not {name for (name,) in drafted} & {"history_features", "policy_values", "monitoring"}
    assert table(copy / "out", "from attrition")["patients"].tolist() == [1500]
    assert "1,500 patients" in (copy / "out" / "report.html").read_text()


def test_a_failed_check_exits_3_and_leaves_the_last_results(copy):
    kept = [copy / "out" / name for name in ("warehouse.duckdb", "report.html")]
    before = [file.read_bytes() for file in kept]
    write_study(copy, VISITS, policies=POLICIES, checks={"ranges": {"age": [0, 78]}})
    result = practica("run", "study.yaml", "--out", "out", cwd=copy)
    too_old = (registry()["age"] > 78).sum()
    assert (result.returncode, result.stdout) == (3, "")
    assert (
        f"column 'age': values must be from 0 to 78. Broken by {too_old} of 4,500 rows"
        in result.stderr
    )
    assert "Traceback" not in result.stderr
    with pytest.raises(DataCheckError):
        run_study(copy / "study.yaml", copy / "out")
    assert [file.read_bytes() for file in kept] == before


def test_a_reader_does_not_block_a_run_and_a_second_run_is_refused(copy):
    def holding(code):
        script = f"import duckdb, filelock; held = {code}; print(flush=True); input()"
        holder = subprocess.Popen(
            [sys.executable, "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=copy / "out",
        )
        holder.stdout.readline()
        return holder

    reader = holding("duckdb.connect('warehouse.duckdb')")
    run(copy, horizon=1)
    reader.communicate(b"\n")
    assert table(copy / "out", "from evaluation_summary")["horizon"].tolist() == [1]
    other = holding("filelock.FileLock('.lock'); held.acquire()")
    with pytest.raises(InputError, match="Another run"):
        run(copy)
    other.communicate(b"\n")


def test_recommend_uses_the_features_of_training(finished, tmp_path):
    visits = registry().iloc[:90].drop(columns=["advice", "share"])
    visits.loc[2::3, "therapy"] = None
    visits.sample(frac=1, random_state=0).to_csv(tmp_path / "new.csv", index=False)
    result = practica("recommend", finished / "out", tmp_path / "new.csv", "--policy", "by history")
    found = pd.read_csv(io.StringIO(result.stdout), dtype=str, keep_default_na=False)
    expected = table(
        finished / "out",
        "select episode_id, if(cdai__mean > cdai, previous_action, ''), '1.0' "
        "from history_features where stage = 3 order by 1 limit 30",
    )
    assert list(found.columns) == ["patient_id", "action", "probability"]
    assert found.values.tolist() == expected.values.tolist()
    shares = recommend(finished / "out", tmp_path / "new.csv", "common").groupby("patient_id")
    assert list(shares["probability"].sum()) == pytest.approx([1] * 30, abs=1e-5)
    with pytest.raises(InputError, match="Did you mean 'common'"):
        recommend(finished / "out", tmp_path / "new.csv", "comon")


def test_exit_codes_and_query(finished):
    assert (
        practica("query", finished / "out", "select count(*) as n from cohort", "--csv").stdout
        == "n\n1500\n"
    )
    for arguments in (
        ["query", finished / "out", "drop table cohort"],
        ["run", "absent.yaml"],
        ["ui", finished],
    ):
        result = practica(*arguments)
        assert (result.returncode, result.stderr[:6], result.stdout) == (2, "Error:", "")


def test_csv_cannot_start_a_formula():
    assert to_csv(["a"], [["=1+1"], ["@x"], ["-1"], [-2.5]]) == "a\n'=1+1\n'@x\n-1\n-2.5\n"
