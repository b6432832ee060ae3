import numpy as np
import pandas as pd
import pytest

from practica.reports.drift import support, treatment_drift
from practica.reports.monitors import monitor, period_starts


def visits(seed, n=600, share=0.3, stratum=0):
    rng = np.random.default_rng(seed)
    # Each patient's three visits repeat one action, so rows are far from independent.
    action = np.repeat(np.where(rng.random(n // 3) < share, "B", "A"), 3)
    return pd.DataFrame(
        {"patient": seed * n + np.arange(n) // 3, "stratum": stratum, "action": action}
    )


def test_drift_is_flagged_and_its_absence_rarely_is():
    reading = treatment_drift(visits(1, share=0.55), visits(2), 1)
    assert (reading.status, reading.value) == ("alert", pytest.approx(0.25, abs=0.08))
    alerts = [treatment_drift(visits(s), visits(s + 500), 1).status == "alert" for s in range(100)]
    assert sum(alerts) <= 5


def test_another_mix_of_stages_is_no_drift():
    earlier = pd.concat([visits(1, 3000, 0.1, stratum=0), visits(2, 600, 0.9, stratum=1)])
    assert treatment_drift(visits(3, 600, 0.9, stratum=1), earlier, 1).status == "ok"


@pytest.mark.parametrize(
    ("current", "earlier"), [(visits(1, share=0), visits(2, share=0)), (visits(1, 30), visits(2))]
)
def test_one_category_or_a_thin_period_cannot_be_assessed(current, earlier):
    assert treatment_drift(current, earlier, 1).status == "cannot_assess"


def test_a_fall_in_support_is_flagged():
    def starts(matching):
        return pd.DataFrame(
            {"patient": range(200), "period": 0, "weight": 1.0 * (np.arange(200) < matching)}
        )

    assert [support(starts(n), starts(100)).status for n in (50, 49)] == ["ok", "alert"]


def test_shifted_dates_are_no_calendar(tmp_path):
    periods = period_starts(pd.Series(pd.to_datetime(["2110-01-01", "2180-01-01"])), None)
    table = monitor(visits(0, 6).assign(period=periods), ["p"], "study", 5, tmp_path)
    assert table[["metric", "status"]].values.tolist() == [
        ["treatment_drift", "cannot_assess"],
        ["ess", "cannot_assess"],
    ]


def test_evidently_fills_the_table_and_hides_small_counts(tmp_path):
    years = [
        visits(year, share=0.3 + 0.4 * (year == 2022)).assign(period=pd.Timestamp(str(year)))
        for year in (2020, 2021, 2022)
    ]
    decisions = pd.concat(years, ignore_index=True)
    decisions.loc[:3, "action"] = "rare"
    decisions["weight p"] = np.where(decisions.index % 3 == 0, 1.0, np.nan)
    table = monitor(decisions, ["p"], "study", 5, tmp_path)
    assert list(table.query("metric == 'treatment_drift'")["status"]) == [
        "cannot_assess",
        "ok",
        "alert",
    ]
    assert list(table.query("metric == 'ess'")["value"]) == [200] * 3
    assert table.query("action == 'rare'")["value"].isna().tolist() == [True, False, False]
    assert len(list(tmp_path.glob("*/snapshots/*.json"))) == 3
