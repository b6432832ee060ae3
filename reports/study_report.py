"""report.html: one offline page of aggregates."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from practica.reports import figures
from practica.reports.headline import headline, interval, policy_results, with_interval
from practica.study import CURRENT_PRACTICE, Study


def render_report(study: Study, tables: Mapping[str, pd.DataFrame], fingerprint: str) -> str:
    """`tables` are the warehouse's result tables, with `attrition` and `data_quality`."""
    least = study.min_cell_size

    def count(value: float) -> str:
        return f"<{least}" if 0 < value < least else f"{value:,.0f}"

    def number(value: float, decimals: int = 2) -> str:
        return "n/a" if pd.isna(value) else f"{value:z,.{decimals}f}"

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": count, "number": number}
    environment.globals |= {"interval": interval, "with_interval": with_interval}
    results, values = policy_results(tables), tables["policy_values"]
    supported = results[results["verdict"] != "unsupported"]
    scores = tables["behavior_scores"].merge(tables["behavior_models"][["model", "state"]])
    scores = scores[scores["stratum"].isin(["all", "stage 1", "switches"])].pivot(
        index=["model", "stratum"], columns="metric", values="value"
    )
    rules = tables.get("behavior_rules", pd.DataFrame({"patients": []}))

    def rows(name: str) -> list[dict[str, Any]]:
        return _records(tables.get(name, pd.DataFrame()))

    return environment.get_template("report.html").render(
        study=study,
        task=getattr(study.source, "task", None),
        version=version("practica"),
        fingerprint=fingerprint,
        headline=headline(tables),
        results=_records(results),
        supported=list(supported["policy"]),
        practice=_records(values[values["is_primary"] & (values["policy"] == CURRENT_PRACTICE)]),
        forest=figures.forest_plot(results) if len(supported) else None,
        attrition=_attrition(tables["attrition"], least),
        scores=_records(scores.reset_index()),
        rules=_records(rules[rules["patients"] >= least]),
        hidden_rules=int((rules["patients"] < least).sum()),
        **{name: rows(name) for name in ("data_quality", "data_checks", "evaluation_summary")},
        **{
            name: rows(name)
            for name in ("policy_sensitivity", "policy_subgroups", "unmapped_drugs")
        },
        **_monitoring(tables["monitoring"]),
    )


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return list(frame.to_dict("records"))


def _attrition(attrition: pd.DataFrame, least: int) -> list[dict[str, Any]]:
    """A rule that removes only a few is merged with the next, or subtraction would show them."""
    steps: list[dict[str, Any]] = []

    def reveals(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
        return any(0 < first[unit] - second[unit] < least for unit in ("patients", "episodes"))

    for step in reversed(_records(attrition)):
        if steps and reveals(step, steps[0]):
            steps[0]["rule"] = f"{step['rule']}; {steps[0]['rule']}"
        else:
            steps.insert(0, step)
    return steps


def _monitoring(monitoring: pd.DataFrame) -> dict[str, Any]:
    def wide(metric: str, column: str) -> pd.DataFrame:
        rows = monitoring[monitoring["metric"] == metric].dropna(subset="period_start")
        return rows.pivot(index="period_start", columns=column, values="value")

    alerts = monitoring[monitoring["status"] == "alert"].dropna(subset="period_start")
    drift = monitoring[monitoring["metric"] == "treatment_drift"]
    shares, ess = wide("treatment_share", "subject"), wide("ess", "policy").dropna(how="all")
    flagged = list(drift["period_start"][drift["status"] == "alert"])
    return {
        "alerts": _records(alerts),
        "drift": _records(drift),
        "mix": figures.treatment_mix(shares, flagged) if shares.notna().any(axis=None) else None,
        "support": figures.support_over_time(ess) if len(ess) else None,
    }
