"""The monitors and the report."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from practica.orchestration.steps.evaluation import EVALUATION
from practica.orchestration.steps.step import FEATURE_TABLES, Metadata, Step, write_tables
from practica.study import Study

if TYPE_CHECKING:
    from practica.orchestration.pipeline import Pipeline

MONITORING, REPORT = "monitoring", "report"
REPORTED_TABLES = ("attrition", "data_quality", "unmapped_drugs")


def monitoring_step(study: Study) -> Step:
    return Step(
        MONITORING,
        "report",
        "Monitoring drift and support",
        _monitor,
        tables=FEATURE_TABLES,
        after=(EVALUATION,),
        settings=(study.name, study.period, study.min_cell_size),
        code=("practica.reports", "evidently"),
    )


def report_step(study: Study, earlier: list[Step]) -> Step:
    return Step(
        REPORT,
        "report",
        "Writing the report",
        _report,
        tables=REPORTED_TABLES[: 3 if study.source.kind == "ra-registry" else 2],
        after=tuple(step.name for step in earlier),
        settings=study.model_dump(exclude={"source"}),
        code=("practica.reports", "matplotlib"),
    )


def _monitor(pipeline: "Pipeline", folder: Path) -> Metadata:
    from practica.reports.monitors import monitor, period_starts

    study, store = pipeline.study, pipeline.store
    decisions = pd.DataFrame(
        {
            "period": period_starts(store.decisions["calendar_time"], study.period),
            "patient": pd.factorize(store.decisions["patient_id"])[0],
            "stratum": pd.factorize(store.history["previous_action"])[0],
            "action": store.decisions["action"],
        }
    )
    policies, weights = [], pipeline.folder(EVALUATION) / "weights.parquet"
    if weights.exists():
        for policy, rows in pd.read_parquet(weights).groupby("policy", sort=False):
            logs = rows.set_index("row")["log_weight"]
            decisions[f"weight {policy}"] = np.exp(logs - max(logs.max(), -700))
            policies.append(policy)
    recorded = decisions.dropna(subset="action")
    table = monitor(recorded, policies, study.name, study.min_cell_size, folder / "evidently")
    write_tables(folder, monitoring=table)
    return {
        "periods": table["period_start"].nunique(),
        "alerts": int((table["status"] == "alert").sum()),
    }


def _report(pipeline: "Pipeline", folder: Path) -> Metadata:
    from practica.reports.study_report import render_report

    step = pipeline.steps[REPORT]
    tables = pipeline.tables(step.after)
    tables |= {
        name: pipeline.transformation.query(f"from {name} order by all") for name in step.tables
    }
    page = render_report(pipeline.study, tables, pipeline.fingerprint(REPORT))
    (folder / "report.html").write_text(page, encoding="utf-8")
    return {"path": str(pipeline.workspace.report)}
