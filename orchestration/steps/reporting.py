"""The report."""

from pathlib import Path
from typing import TYPE_CHECKING

from practica.orchestration.steps.step import Metadata, Step
from practica.study import Study
from practica.workspace import write_atomically

if TYPE_CHECKING:
    from practica.orchestration.pipeline import Pipeline

REPORT = "report"
REPORTED_TABLES = ("attrition", "data_quality", "unmapped_drugs")


def report_step(study: Study, earlier: list[Step]) -> Step:
    return Step(
        REPORT,
        "report",
        "Writing the report",
        _report,
        tables=REPORTED_TABLES[: 3 if study.source.kind == "ra-registry" else 2],
        after=tuple(step.name for step in earlier),
        settings=study.model_dump(exclude={"source", "workers", "schedule", "webhook"}),
        code=("practica.reports", "matplotlib"),
    )


def _report(pipeline: "Pipeline", folder: Path) -> Metadata:
    from practica.reports.study_report import render_report

    step = pipeline.steps[REPORT]
    tables = pipeline.tables(step.after)
    tables |= {
        name: pipeline.transformation.query(f"from {name} order by all") for name in step.tables
    }
    page = render_report(pipeline.study, tables, pipeline.fingerprint(REPORT))
    write_atomically(folder / "published" / "report.html", page.encode())
    return {"path": str(pipeline.workspace.report)}
