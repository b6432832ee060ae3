"""One period's or one run's Evidently report: failed tests first, then before and after."""

from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.core.report import metric_tests_widget
from evidently.legacy.renderers.html_widgets import WidgetSize, header_text, plotly_data, table_data

from practica.reports.monitor_metrics import READINGS, WHOLE, LevelCount, Monitor, NoAlert
from practica.reports.monitor_words import finding, title_of

TREATMENT = "Treatment"
UNTESTED = ("alerts", "ess_share", "run_gain")
SIDES = {"Earlier periods": "#8c8c8c", "This period": "#0072b2"}


def monitor_report(
    name: str, time: datetime, readings: pd.DataFrame, now: pd.DataFrame, before: pd.DataFrame
) -> Any:
    """A snapshot. `now` and `before` have `column`, `level` and rounded counts of `decisions`."""
    readings = readings.sort_values("status", key=lambda status: status != "alert", kind="stable")
    metrics: list[Any] = [
        Monitor(
            monitor=row.metric,
            subject=row.name,
            tests=[] if row.status == "cannot_assess" or row.metric in UNTESTED else [NoAlert()],
        )
        for row in readings.itertuples()
    ]
    counted = [LevelCount(column=column) for column in now["column"].unique()]
    table = Dataset.from_pandas(readings, DataDefinition(numerical_columns=["value"]))
    alerted, compared = (readings["status"] == "alert").any(), bool(len(now) and len(before))
    snapshot = Report([*metrics, *counted]).run(
        _decisions(now) if len(now) else table,
        _decisions(before) if compared else None,
        {READINGS: table},
        timestamp=time,
        tags=["alert"] if alerted else [],
        name=name,
    )
    model, context = snapshot.to_snapshot_model(), snapshot.context
    model.widgets = _failures(name, snapshot.tests_results)
    every = pd.concat([before, now]).groupby("column")["level"].unique()
    for metric in counted:
        results = {"This period": context.get_metric_result(metric)}
        if compared:
            results["Earlier periods"] = context.get_reference_metric_result(metric.metric_id)
        levels = every[metric.column]
        model.widgets.append(
            _chart(metric.column, sorted(levels, key=lambda level: level.startswith("(")), results)
        )
    model.widgets.append(_table(readings[readings["metric"] != "alerts"]))
    return model


def _decisions(counts: pd.DataFrame) -> Dataset:
    """Rows with these counts, each column on its own, so that none is a patient's."""
    columns = {
        column: np.repeat(own["level"].to_numpy(object), own["decisions"])
        for column, own in counts.groupby("column", sort=False)
    }
    definition = DataDefinition(categorical_columns=list(columns))
    return Dataset.from_pandas(pd.DataFrame(columns, dtype=object), definition)


def _failures(name: str, tests: list[Any]) -> list[Any]:
    if not (failed := [test for test in tests if test.status.value == "FAIL"]):
        return [header_text(label=f"{name}: {'no test failed' if tests else 'nothing to test'}")]
    listing = metric_tests_widget(failed)
    del listing.params["v2_test"]  # With it, they would lie behind a tab.
    return [header_text(label=f"{name}: {len(failed)} of {len(tests)} tests failed"), listing]


def _chart(column: str, levels: list[str], results: dict[str, Any]) -> Any:
    bars = [
        {
            "type": "bar",
            "name": side,
            "x": levels,
            "y": [_share(results[side], level) for level in levels],
            "marker": {"color": colour},
        }
        for side, colour in SIDES.items()
        if side in results
    ]
    layout = {
        "xaxis": {"type": "category"},
        "yaxis": {"title": {"text": "Share of decisions"}, "tickformat": ".0%"},
        "showlegend": True,
    }
    size = WidgetSize.FULL if column == TREATMENT else WidgetSize.HALF
    return plotly_data(title=column, data=bars, layout=layout, size=size)


def _share(counted: Any, level: str) -> float | None:
    return round(counted.shares[level].value, 3) if level in counted.shares else None


def _table(readings: pd.DataFrame) -> Any:
    rows = [
        (
            title_of(row.metric, None if row.name == WHOLE else row.name),
            finding(row.metric, row.value, row.note),
            row.status.replace("_", " "),
        )
        for row in readings.itertuples()
    ]
    return table_data(title="Readings", column_names=["Monitor", "Reading", "Status"], data=rows)
