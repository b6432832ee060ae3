"""Every example study, from raw open data to its report. Two are read in Chromium."""

import pandas as pd
import pytest
from report_pages import check_in_browser

from practica.orchestration.cli.summary import summarise
from practica.orchestration.run import run_study
from practica.orchestration.serving.query import query
from support import ROOT, open_data

pytestmark = pytest.mark.slow

# The data, and the episodes that its documentation or mimic-code leads one to expect.
EXAMPLES = {
    "mimic-iv-sepsis": ("mimic-iv-demo", range(55, 70)),
    "mimic-iv-copd": ("mimic-iv-demo", range(1, 31)),
    "mimic-iii-sepsis": ("mimic-iii-demo", range(40, 100)),
    "mimic-iii-copd": ("mimic-iii-demo", range(1, 19)),
    "ctn0027": ("ctn0094", [529]),
    "ctn0030": ("ctn0094", [653]),
    "actg175": ("actg175/ACTG175.csv", [2139]),
    "smart-codiacs": ("smart-codiacs/codiacs.csv", [108]),
    "smart-bmi": ("smart-bmi/bmiData.csv", [210]),
    "nhefs": ("nhefs/nhefs.csv", [1629]),
    "calgb8923": ("calgb8923/calgb8923.csv", [388]),
    "haartdat": ("haartdat/haartdat.csv.gz", [1191]),  # Nine end on the day that they start.
    "eicu": ("eicu-demo", [2520]),
    "omop-synthea": ("omop-synthea", [7]),
    "omop-mimic": ("omop-mimic-demo", [92]),
}


def test_no_example_is_left_out():
    assert {file.stem for file in (ROOT / "examples").glob("*.yaml")} == set(EXAMPLES)


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, tmp_path):
    data, episodes = EXAMPLES[name]
    pipeline = run_study(ROOT / "examples" / f"{name}.yaml", tmp_path, data=open_data(data))

    def values(sql):
        return [value for (value,) in query(tmp_path, sql)[1]]

    assert values("select count(*) from cohort")[0] in episodes
    verdicts = values(
        "select verdict from policy_values where is_primary and not ends_with(policy, '_sparing')"
    )
    assert len(verdicts) == len(pipeline.study.policies) + 1
    if name.startswith("mimic"):
        assert set(verdicts) == {"unsupported"}
        assert "too thin" in summarise(pipeline)
        assert "too thin" in pipeline.workspace.report.read_text()
        assert values("select count(*) from monitoring where year(period_start) > 2030") == [0]
    if name == "mimic-iv-sepsis":
        assert "too thin" in check_in_browser(tmp_path)
        headings = pd.read_csv(tmp_path / "exports/policies.csv").columns
        assert not any(heading.startswith("Gain") for heading in headings)
        assert "2014–2016" in (tmp_path / "exports" / "treatment_mix.svg").read_text()  # noqa: RUF001
    if name in ("ctn0030", "actg175", "smart-bmi"):
        assert values("select count(*) from policy_lines where policy = 'learned list'")[0] > 0
        assert values("select verdict from policy_diagnostics where policy = 'learned list'") != [
            "unsupported"
        ]
    if name == "ctn0030":
        assert values(
            "select count(*) from trajectories group by stage, action order by stage, action"
        ) == [329, 324, 180, 180]
    if name == "actg175":
        assert (verdicts[1], verdicts[2]) == ("worse", "better")  # The trial's own finding.
    if name == "nhefs":  # Hernán and Robins find 3.5 kg, and an interval 2.1 wide.
        assert values("select difference from policy_contrasts") == [pytest.approx(3.5, abs=0.3)]
        width = values("select difference_high - difference_low from policy_contrasts")
        assert width == [pytest.approx(2.1, rel=0.15)]
    if name == "calgb8923":  # By weighted Kaplan-Meier.
        survival = values("select 1 - value from policy_values where is_primary")[1:]
        assert survival == pytest.approx([0.422, 0.453, 0.451, 0.501], abs=0.02)
        assert "unsupported" not in verdicts
        assert (tmp_path / "exports" / "risk_curves.svg").exists()
        answer = check_in_browser(tmp_path)
        assert all(text in answer for text in ("risk of death", "percentage points", "randomised"))
    if name == "haartdat":
        risks = values("select [value, value_low, value_high] from policy_values where is_primary")
        assert risks[0][0] == pytest.approx(0.027, abs=0.002) and risks[1][1] < 0.039 < risks[1][2]
        assert verdicts[1] != "unsupported" and verdicts[2] == "unsupported"
        assert values("select count(*) from policy_thresholds") == [3]
    if name.startswith("omop"):
        assert "matched on their exact ids" in summarise(pipeline)
        assert "matched on their exact ids" in pipeline.workspace.report.read_text()
    if name == "eicu":  # 212 stays ended in death, a few of them after 30 days.
        risks = values("select value from policy_values where is_primary")
        assert risks[0] == pytest.approx(212 / 2492, abs=0.004)
