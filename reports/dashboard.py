"""The Evidently workspace: a report for each period and each run, and a dashboard of them.

It is given only disclosed readings and rounded counts, so it holds nothing of a single patient.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5

import pandas as pd

from practica.reports.monitor_words import TITLES

READING = ["metric", "name", "value", "status", "note"]
COLOURS = 4  # Evidently's palette has six, of which the last three are hard to tell apart.
# Evidently's pages read some text as Markdown or HTML, so labels lose the signs of either.
AS_TEXT = str.maketrans("<>[]{}", "‹›()()")  # noqa: RUF001


def has_panels(monitoring: pd.DataFrame, runs: pd.DataFrame) -> bool:
    return bool(monitoring["period_start"].notna().any() or runs["run_time"].nunique() > 1)


def dashboard_files(
    monitoring: pd.DataFrame, counts: pd.DataFrame, runs: pd.DataFrame, study: str, scratch: Path
) -> dict[str, bytes]:
    """By path. `counts` are the distributions, and `runs` each run's readings with its `run_time`.

    Ids come from the study's name and the period or the run's number, so that links last.
    """
    from evidently.sdk.models import ProjectModel
    from evidently.ui.storage.local.base import LocalState

    from practica.reports.monitor_report import monitor_report

    dated = monitoring.dropna(subset="period_start")
    shutil.rmtree(scratch, ignore_errors=True)
    state, project = LocalState(str(scratch)), uuid5(NAMESPACE_URL, f"practica:{study}")
    state.write_project(ProjectModel(id=project, name=study))
    readings, runs, counts = _labelled(_with_alert_counts(dated)), _labelled(runs), _columns(counts)
    for start, rows in readings.groupby("period_start"):
        shown = _worth_showing(counts, rows, start == readings["period_start"].max())
        now, before = shown[shown["period_start"] == start], shown[shown["period_start"] < start]
        name = f"The period from {start:%Y-%m-%d}"
        report = monitor_report(name, start.to_pydatetime(), rows[READING], now, before)
        state.write_snapshot(project, uuid5(project, name), report)
    for number, (time, rows) in enumerate(runs.groupby("run_time"), 1):
        name = f"The run on delivery {number}"
        report = monitor_report(name, time.to_pydatetime(), rows[READING], counts[:0], counts[:0])
        state.write_snapshot(project, uuid5(project, name), report)
    state.write_dashboard(project, _dashboard(readings, counts, runs))
    files = filter(Path.is_file, scratch.rglob("*"))
    return {file.relative_to(scratch).as_posix(): file.read_bytes() for file in files}


def _with_alert_counts(dated: pd.DataFrame) -> pd.DataFrame:
    """And without the shares of treatments, which Evidently finds from the counts."""
    alerts = (dated["status"] == "alert").groupby(dated["period_start"]).sum()
    counts = alerts.rename("value").reset_index().assign(metric="alerts", status="ok", note="")
    return pd.concat([counts, dated[dated["metric"] != "treatment_share"]], ignore_index=True)


def _labelled(readings: pd.DataFrame) -> pd.DataFrame:
    from practica.reports.monitor_metrics import WHOLE

    names = readings["policy"].fillna(readings["subject"]).fillna(WHOLE).astype("str")
    notes = readings["note"].astype("str").fillna("")
    labelled = readings.assign(name=names.str.translate(AS_TEXT), note=notes.str.translate(AS_TEXT))
    keys = labelled.columns.intersection(["period_start", "run_time", "metric", "name"])
    return labelled.dropna(subset="value").drop_duplicates(list(keys))


def _columns(counts: pd.DataFrame) -> pd.DataFrame:
    """Rounding leaves a period's columns with different totals. The largest level evens them."""
    from practica.reports.monitor_report import TREATMENT

    names = ("Covariate " + counts["covariate"]).fillna(TREATMENT).str.translate(AS_TEXT)
    counts = counts.assign(column=names, level=counts["level"].str.translate(AS_TEXT))
    groups = counts.groupby(["period_start", "column"])["decisions"]
    totals, decisions = groups.transform("sum"), counts["decisions"].copy()
    lacking = totals.groupby(counts["period_start"]).transform("max") - totals
    decisions[groups.idxmax()] += lacking[groups.idxmax()]
    return counts.assign(decisions=decisions.astype(int))


def _worth_showing(counts: pd.DataFrame, readings: pd.DataFrame, latest: bool) -> pd.DataFrame:
    """Treatment and the covariates that alerted, and in the latest period all the others too."""
    alerts = readings["subject"][readings["status"] == "alert"].dropna()
    covariates = {*alerts, *alerts.str.partition(" = ", expand=False).str[0]}
    first = counts["covariate"].isna() | counts["covariate"].isin(covariates)
    return pd.concat([counts[first], counts[~first & latest]])


def _dashboard(readings: pd.DataFrame, counts: pd.DataFrame, runs: pd.DataFrame) -> Any:
    from evidently.sdk.models import DashboardModel
    from evidently.sdk.panels import text_panel

    by_period = [*_panels("alerts", readings), *_mix_panels(counts)]
    by_period += [panel for metric in TITLES for panel in _panels(metric, readings)]
    by_run = [panel for metric in TITLES for panel in _panels(metric, runs)]
    panels, hint = [], "Click a point for its report, which starts with the tests that failed."
    for title, own in (("By period", by_period), ("By run", by_run)):
        panels += [text_panel(title, hint), *own] if own else []
    return DashboardModel(tabs=[], panels=panels)


def _panels(metric: str, readings: pd.DataFrame) -> Iterator[Any]:
    names = readings["name"][readings["metric"] == metric].unique()
    lines = {name: {"monitor": metric, "subject": name} for name in names}
    return _split(TITLES.get(metric, "Alerts"), "Monitor", lines, bars=metric == "alerts")


def _mix_panels(counts: pd.DataFrame) -> Iterator[Any]:
    given = counts[counts["covariate"].isna()].groupby(["column", "level"])["decisions"].sum()
    lines = {
        level: {"column": column, "label": level, "value_type": "share"}
        for column, level in given.sort_values(ascending=False, kind="stable").index
    }
    return _split("Treatment mix", "LevelCount", lines)


def _split(
    title: str, metric: str, lines: dict[str, dict[str, str]], bars: bool = False
) -> Iterator[Any]:
    """Panels for these lines, by their legends and labels, with a colour for each line."""
    from evidently.sdk.models import PanelMetric
    from evidently.sdk.panels import bar_plot_panel, line_plot_panel

    shown = [
        PanelMetric(metric=metric, metric_labels=own, legend=name) for name, own in lines.items()
    ]
    parts = [shown[first : first + COLOURS] for first in range(0, len(shown), COLOURS)]
    for number, part in enumerate(parts, 1):
        heading = f"{title}, {number} of {len(parts)}" if len(parts) > 1 else title
        yield (bar_plot_panel if bars else line_plot_panel)(heading, part, size="half")
