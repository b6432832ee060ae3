"""Puts a run's results in place at once, so that readers never see half of them."""

import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from duckdb import DuckDBPyConnection

from practica.features.point_in_time import MACRO
from practica.fingerprint import fingerprint
from practica.orchestration.pipeline import Pipeline
from practica.orchestration.steps.reporting import MONITORING, REPORT
from practica.orchestration.steps.step import CATALOGUE
from practica.transforms.database import connect, identifier, literal
from practica.workspace import FORMAT_VERSION, write_atomically

KEPT_IN_HISTORY = ("behavior_models", "behavior_scores", "policies", "policy_values", "monitoring")
RESTRICTED = ("influential_patients.csv", "prototype_courses.csv", "prototype_map.csv")


def _contents(pipeline: Pipeline) -> tuple[list[str], list[str], str]:
    """The up-to-date tables to publish and steps, and a fingerprint of them all."""
    transformation = pipeline.transformation
    nodes = transformation.project.nodes
    models = sorted(
        name for name in transformation.current_models() if nodes[name].meta.get("publish")
    )
    steps = pipeline.current_steps()
    parts = [*map(transformation.model_fingerprint, models), *map(pipeline.fingerprint, steps)]
    return models, steps, fingerprint(parts, pipeline.study)


def is_published(pipeline: Pipeline) -> bool:
    workspace, (_, steps, key) = pipeline.workspace, _contents(pipeline)
    marker = workspace.work / "published"
    files = [workspace.warehouse, marker, *[workspace.report] * (REPORT in steps)]
    return all(file.exists() for file in files) and marker.read_text() == key


def publish(pipeline: Pipeline) -> None:
    """Publish what is up to date and withdraw what is not, if the data passed its checks."""
    pipeline.require_checks()
    if is_published(pipeline):
        return
    workspace, (models, steps, key) = pipeline.workspace, _contents(pipeline)
    (workspace.work / "published").unlink(missing_ok=True)
    scratch = workspace.work / "publishing"
    shutil.rmtree(scratch, ignore_errors=True)
    record = _record_run(pipeline, steps, key, scratch)
    files = pipeline.table_files(steps)
    runs = [*sorted(workspace.history.glob("*")), record]
    for name in ("runs", *KEPT_IN_HISTORY):
        past = [run / f"{name}.parquet" for run in runs if (run / f"{name}.parquet").exists()]
        if past:
            files[name if name == "runs" else f"{name}_history"] = past
    built = scratch / workspace.warehouse.name
    with connect(built) as db:
        _fill(db, pipeline, models, files, key)

    workspace.history.mkdir(exist_ok=True)
    record.rename(workspace.history / record.name)
    built.replace(workspace.warehouse)
    _mirror(pipeline.folder(REPORT) / "report.html", workspace.report)
    private = {f.name: f for step in steps for f in pipeline.folder(step).glob("restricted/*")}
    for name in RESTRICTED:
        _mirror(private.get(name), workspace.restricted / name)
    shutil.rmtree(workspace.monitors, ignore_errors=True)
    if (pipeline.folder(MONITORING) / "evidently").exists():
        shutil.copytree(pipeline.folder(MONITORING) / "evidently", workspace.monitors)
    write_atomically(workspace.work / "published", key.encode())


def _mirror(result: Path | None, published: Path) -> None:
    """Put a step's file in place, or withdraw the published one if the step is out of date."""
    if result and result.exists():
        write_atomically(published, result.read_bytes())
    else:
        published.unlink(missing_ok=True)


def _record_run(pipeline: Pipeline, steps: list[str], key: str, scratch: Path) -> Path:
    now = datetime.now(UTC).replace(tzinfo=None)
    folder = scratch / f"{now:%Y%m%dT%H%M%S%f}"
    folder.mkdir(parents=True)
    tables = {k: v for k, v in pipeline.tables(steps).items() if k in KEPT_IN_HISTORY}
    run = {"published_at": now, "fingerprint": key, "computed": ", ".join(pipeline.computed)}
    for name, table in (tables | {"runs": pd.DataFrame([run])}).items():
        table.insert(0, "run_id", pd.Series(folder.name, table.index, dtype="str"))
        table.to_parquet(folder / f"{name}.parquet", index=False)
    return folder


def _fill(
    db: DuckDBPyConnection,
    pipeline: Pipeline,
    models: list[str],
    files: dict[str, list[Path]],
    key: str,
) -> None:
    project = pipeline.transformation.project
    comments: dict[str, Any] = yaml.safe_load(
        Path(__file__).with_name("result_tables.yaml").read_bytes()
    )
    db.execute(f"attach {literal(project.database)} as built (read_only)")
    for name in models:
        order = "order by episode_id, stage" if name in ("trajectories", "history_features") else ""
        db.execute(f"create table {name} as from built.{name} {order or 'order by all'}")
        comments[name] = {"about": project.nodes[name].description, **project.nodes[name].columns}
    db.execute("detach built")
    for name, paths in files.items():
        source = f"read_parquet([{', '.join(map(literal, paths))}], union_by_name = true)"
        db.execute(f"create table {name} as from {source}")
    db.execute(
        "create table study as select ? as name, ? as settings, ? as fingerprint, ? as format",
        [pipeline.study.name, pipeline.study.model_dump_json(), key, FORMAT_VERSION],
    )
    if CATALOGUE in files:
        meanings = dict(db.execute(f"select feature, meaning from {CATALOGUE}").fetchall())
        for name in ("trajectories", "history_features"):
            comments[name] = meanings | comments[name]
        db.execute(MACRO)
    for name in KEPT_IN_HISTORY:
        about = f"The table {name} of every run."
        comments[f"{name}_history"] = comments[name] | {"about": about, "run_id": "The run."}
    columns = db.execute("select table_name, column_name from duckdb_columns() where not internal")
    for table, column in columns.fetchall():
        described = comments[table]
        db.execute(f"comment on table {table} is {literal(described['about'])}")
        text = described.get(column) if column != "about" else None
        text = text or "See the comment on the table."
        db.execute(f"comment on column {table}.{identifier(column)} is {literal(text)}")
    db.execute("checkpoint")
