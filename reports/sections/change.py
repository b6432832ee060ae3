"""Change over time, from the monitors."""

import pandas as pd

from practica.reports import cells
from practica.reports.figures.behavior import series
from practica.reports.figures.patterns import shares_over_time
from practica.reports.page import Page
from practica.reports.periods import Periods, drift_in_words

MEANINGS = {
    "treatment_drift": "Treatment mix",
    "calibration": "Practice, for like patients",
    "switch_rate": "Switch rate",
    "transition_drift": "Next treatment",
    "covariate_shift": "Patients",
    "missingness": "Missingness",
    "ess": "Effective sample size",
    "gain": "Gain",
    "run_ess": "Effective sample size, since the last run",
}


def add_change(page: Page) -> None:
    table, study = page.get("monitoring"), page.study
    starts = table["period_start"]
    periods = Periods.of(starts, study.period, study.traits.calendar_years)
    page.facts["drift"] = drift_in_words(table, periods)
    table = table.assign(year=starts.dt.year + (starts.dt.month - 1) / 12)
    dated = table.dropna(subset="year").drop_duplicates("year")
    labels = {row.year: periods.label(row.period_start) for row in dated.itertuples()}

    def wide(metric: str, column: str) -> tuple[pd.DataFrame, list[str]]:
        rows = table[table["metric"] == metric].dropna(subset=["year", "value"])
        values = rows.pivot(index="year", columns=column, values="value")
        return values, [labels[year] for year in values.index]

    shares, names = wide("treatment_share", "subject")
    if len(shares) > 1:
        shares = shares.div(shares.sum(axis=1).clip(lower=1), axis=0)  # They were rounded.
        flagged = table.query("metric == 'treatment_drift' and status == 'alert'")["year"]
        page.figure(
            "treatment_mix",
            "Treatments by period",
            shares_over_time(shares, names, "Share of decisions", page.colours, flagged),
            "▼ marks a period in which prescribing differs from earlier ones by more than chance "
            "allows. Any gap at the top of a bar is hidden small counts.",
        )
    sizes, names = wide("ess", "policy")
    if len(sizes) > 1:
        sizes = sizes.reindex(columns=list(page.verdicts)).rename(columns=page.label)
        drawing = series(sizes, "", "Effective sample size", names)
        page.figure("ess_over_time", "Support among each period's new patients", drawing)
    _alerts(page, table[table["status"] == "alert"], periods)


def _alerts(page: Page, alerts: pd.DataFrame, periods: Periods) -> None:
    alerts = alerts.sort_values("period_start", ascending=False, na_position="first", kind="stable")
    rows = (
        (
            "this run" if pd.isna(r.period_start) else periods.label(r.period_start),
            MEANINGS.get(r.metric, r.metric),
            page.label(r.policy) if pd.notna(r.policy) else page.feature_name(r.subject),
            page.size(r.value) if r.metric in ("ess", "run_ess") else cells.significant(r.value),
            r.note,
        )
        for r in alerts.itertuples()
    )
    header = ["Period", "Monitor", "Of", "Reading", "What changed"]
    page.table("alerts", "Every alert, latest first", header, rows)
