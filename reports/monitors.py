"""One Evidently report per calendar period, kept in a workspace and listed as `monitoring`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from practica.reports.drift import CANNOT_ASSESS

DECISIONS_PER_QUARTER = 2000
COLUMNS = ["period_start", "metric", "policy", "action", "value", "status", "note"]


def period_starts(times: pd.Series, period: str | None) -> pd.Series:
    """Each decision's period, or NaT throughout if the dates are unknown or shifted."""
    if times.isna().all() or times.max() > pd.Timestamp.now() + pd.DateOffset(years=2):
        return pd.Series(pd.NaT, times.index, dtype="datetime64[us]")
    quarters = times.dt.to_period("Q")
    if period == "quarter" or (
        not period and len(times) >= DECISIONS_PER_QUARTER * quarters.nunique()
    ):
        return quarters.dt.start_time
    return times.dt.to_period("Y").dt.start_time


def monitor(
    decisions: pd.DataFrame, policies: Sequence[str], name: str, min_cell_size: int, folder: Path
) -> pd.DataFrame:
    """`decisions` has `period`, `patient`, `stratum` and `action`.

    For each policy, its column `weight POLICY` holds the episode's weight on the first row of
    each evaluated episode.
    """
    periods = decisions["period"].dropna().drop_duplicates().sort_values()
    if periods.empty:
        note = "the source has no real calendar dates"
        subjects = [("treatment_drift", None), *(("ess", policy) for policy in policies)]
        return _table(
            [[pd.NaT, *subject, None, np.nan, CANNOT_ASSESS, note] for subject in subjects]
        )

    from evidently import DataDefinition, Dataset, Report
    from evidently.ui.workspace import Workspace

    from practica.reports.monitor_metrics import EffectiveSampleSize, TreatmentDrift, TreatmentShare

    metrics: dict[tuple[str, str | None, str | None], Any] = {
        ("treatment_drift", None, None): TreatmentDrift(looks=max(len(periods) - 1, 1)),
        **{("ess", policy, None): EffectiveSampleSize(policy=policy) for policy in policies},
        **{
            ("treatment_share", None, action): TreatmentShare(
                action=action, min_cell_size=min_cell_size
            )
            for action in sorted(decisions["action"].dropna().unique())
        },
    }
    workspace = Workspace.create(str(folder))
    project = workspace.create_project(name)
    _add_panels(project, bool(policies))

    def dataset(rows: pd.Series) -> Any:
        # Evidently summarises every column, and divides by zero for an empty one.
        with np.errstate(invalid="ignore"):
            return Dataset.from_pandas(
                decisions[rows], DataDefinition(categorical_columns=["action"])
            )

    table = []
    for start in periods:
        current, earlier = (
            dataset(decisions["period"] == start),
            dataset(decisions["period"] < start),
        )
        snapshot = Report(list(metrics.values())).run(
            current, earlier, timestamp=start.to_pydatetime()
        )
        workspace.add_run(project.id, snapshot, include_data=False)
        for subject, metric in metrics.items():
            reading = snapshot.context.get_metric_result(metric)
            table.append([start, *subject, reading.value, reading.status, reading.note])
    return _table(table)


def _table(rows: list[list[Any]]) -> pd.DataFrame:
    text = dict.fromkeys(("policy", "action", "note"), "str")
    return pd.DataFrame(rows, columns=COLUMNS).astype(text | {"period_start": "datetime64[us]"})


def _add_panels(project: Any, has_policies: bool) -> None:
    from evidently.sdk.models import PanelMetric
    from evidently.sdk.panels import line_plot_panel

    panels = [
        ("Treatment drift", "TreatmentDrift", "drift"),
        ("Treatment mix", "TreatmentShare", "{{action}}"),
        *[("Effective sample size", "EffectiveSampleSize", "{{policy}}")] * has_policies,
    ]
    for title, metric, legend in panels:
        project.dashboard.add_panel(
            line_plot_panel(title, [PanelMetric(metric=metric, legend=legend)])
        )
