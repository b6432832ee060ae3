"""`demo` and `simulate`, as a new user meets them."""

import re

import pandas as pd
import pytest
from report_pages import check_in_browser

from practica.errors import InputError
from practica.orchestration.cli.simulate import load_simulator, write_simulation
from practica.orchestration.serving.recommend import recommend
from practica.study.file import load_study
from practica.transforms.transformation import Transformation
from support import ROOT, open_data, practica, practica_here

pytestmark = pytest.mark.slow


def blocks(page, language):
    (file,) = (ROOT / "docs").glob(f"*/{page}.md")
    return re.findall(f"```{language}\n(.*?)```", file.read_text(), re.S)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, practica("demo", cwd=folder)


def test_the_demo_ends_with_its_result_and_its_intervals_hold_the_truth(demo):
    folder, result = demo
    assert result.returncode == 0, result.stderr
    assert "Warning" not in result.stderr
    assert "does better than current practice" in result.stdout
    assert result.stdout.endswith(f"Report: {folder / 'practica-demo' / 'report.html'}\n")
    assert "This data is simulated" in (folder / "practica-demo" / "report.html").read_text()
    rows = re.findall(r"\((\S+) to (\S+)\) +[\d,]+ +(\S+)\n", result.stdout)
    assert len(rows) >= 4 and "The policy amended_practice" in result.stdout
    assert all(float(low) <= float(truth) <= float(high) for low, high, truth in rows)


def test_the_report_can_be_read_on_a_phone_on_paper_and_offline(demo):
    out = demo[0] / "practica-demo"
    first_screen = check_in_browser(out)
    assert all(text in first_screen for text in ("CDAI", "24 months", "points lower", "assumes"))
    assert len(list(out.glob("exports/*.svg"))) >= 15
    for file in [out / "report.html", *out.glob("exports/*"), *out.glob("monitors/*/snapshots/*")]:
        assert not re.search(r"P00\d{4}", file.read_text(encoding="utf-8"))


def test_the_queries_in_the_docs_run(demo):
    queries = [*blocks("warehouse", "sql"), *blocks("features", "sql")]
    assert len(queries) >= 3
    for sql in queries:
        result = practica_here("query", demo[0] / "practica-demo", sql)
        assert (result.returncode, result.stdout.count("\n") > 2) == (0, True), result.stderr


def episodes_of(study_file):
    transformation = Transformation(load_study(study_file).extraction, study_file.parent / "work")
    transformation.build(["trajectories"])
    return len(transformation.query("from cohort"))


@pytest.mark.parametrize("name", ["icu", "gumbel-sepsis"])
def test_a_simulation_comes_with_a_study_that_reads_it(name, tmp_path):
    simulator = load_simulator(name, None if name == "icu" else open_data(name))
    assert episodes_of(write_simulation(name, simulator, tmp_path, 50, 0)) == 50
    with pytest.raises(InputError, match="not empty"):
        write_simulation(name, simulator, tmp_path / "work", 50, 0)


SHOWN = {"methods": "better", "missingness": "reliance", "features": "P000001"}
SHOWN |= {"behavior-models": "switch", "policies": "otherwise"}


@pytest.mark.parametrize("page", SHOWN)
def test_the_python_examples_in_the_docs_run(page, demo, capsys, monkeypatch):
    monkeypatch.chdir(demo[0])
    (code,) = blocks(page, "python")
    exec(code, {})
    assert SHOWN[page] in capsys.readouterr().out


@pytest.mark.parametrize(
    "page", ["your-data", "sources", "mimic", "features", "policies", "operations"]
)
def test_the_studies_in_the_docs_are_valid(page, tmp_path):
    studies = blocks(page, "yaml")
    assert studies
    for text in studies:
        (tmp_path / "study.yaml").write_text("name: example\n" * text.startswith("source") + text)
        assert load_study(tmp_path / "study.yaml").source.path.is_relative_to(tmp_path)


def test_recommend_never_answers_for_an_older_visit(demo, tmp_path):
    (tmp_path / "patients.csv").write_text(
        "patient_id,birth_year,sex,seropositive,liver_disease\nnew,1960,F,1,0\nlapsed,1960,F,1,0\n"
    )
    (tmp_path / "drugs.csv").write_text(
        "patient_id,drug,start_date,stop_date\nnew,Humira,2024-01-02,\nlapsed,Humira,2020-01-02,\n"
    )
    visits = pd.DataFrame(
        {
            "patient_id": ["new", "lapsed", "lapsed"],
            "visit_date": ["2024-01-01", "2020-01-01", "2024-01-01"],
        }
    )
    parts = ["tender_joints", "swollen_joints", "patient_global", "evaluator_global", "crp"]
    visits.assign(**dict.fromkeys(parts, 7)).to_csv(tmp_path / "visits.csv", index=False)
    advice = recommend(demo[0] / "practica-demo", tmp_path, "jak_if_severe")
    assert advice.iloc[:, :3].values.tolist() == [["new", "JAK combo", 1], ["lapsed", "", 1]]
