"""Change over time, from the monitors."""

import pandas as pd

from practica.reports.figures.behavior import series
from practica.reports.figures.patterns import shares_over_time
from practica.reports.page import Page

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
    table = page.get("monitoring")
    table = table.assign(
        year=table["period_start"].dt.year + (table["period_start"].dt.month - 1) / 12
    )

    def wide(metric: str, column: str) -> pd.DataFrame:
        rows = table[table["metric"] == metric].dropna(subset=["year", "value"])
        return rows.pivot(index="year", columns=column, values="value")

    drift = page.facts["drift"] = table[table["metric"] == "treatment_drift"]
    shares, ess = wide("treatment_share", "subject"), wide("ess", "policy")
    if len(shares) > 1:
        flagged = drift["year"][drift["status"] == "alert"]
        page.figures["treatment_mix"] = shares_over_time(
            shares, "Share of decisions", page.colours, flagged
        )
    if len(ess) > 1:
        page.figures["ess_over_time"] = series(
            ess.reindex(columns=page.policies["policy"]), "", "Effective sample size"
        )
    alerts = table[table["status"] == "alert"].sort_values(
        "period_start", ascending=False, na_position="first", kind="stable"
    )
    rows = (
        (
            "this run" if pd.isna(r.period_start) else f"{r.period_start:%Y-%m-%d}",
            MEANINGS[r.metric],
            r.policy if pd.notna(r.policy) else page.store.names.get(r.subject, [r.subject])[0],
            f"{r.value:.3g}",
            r.note,
        )
        for r in alerts.itertuples()
    )
    page.table("alerts", ["Period from", "Monitor", "Of", "Reading", "What changed"], rows)
