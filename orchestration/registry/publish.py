"""A run's last step: its results replace the published ones, or else become a draft."""

import json
import os
import shutil
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from practica.code import code_version
from practica.console import announce
from practica.fingerprint import fingerprint
from practica.orchestration.engine.step import KEPT, PUBLISHED
from practica.orchestration.pipeline import Pipeline
from practica.orchestration.registry.history import DRAFTS, HISTORIES, History, extent_of, stamp
from practica.orchestration.registry.placement import RECORD, new_folder, put_in_place, tidy
from practica.orchestration.registry.warehouse import write_warehouse
from practica.orchestration.steps.monitoring import MONITORING
from practica.orchestration.watch.alerts import new_alerts, shown_readings
from practica.orchestration.watch.deliveries import Newest
from practica.orchestration.watch.failures import note_success
from practica.orchestration.watch.lookout import NEWEST, look_out
from practica.orchestration.watch.notices import IN_RECORD
from practica.workspace import Workspace, write_atomically

RESULTS, DRAFT = "results.json", "draft.json"


@dataclass(frozen=True)
class Contents:
    """The dbt tables and the steps that are up to date, and a fingerprint of them all."""

    models: list[str]
    steps: list[str]
    whole: bool
    key: str

    @classmethod
    def of(cls, pipeline: Pipeline) -> Contents:
        transformation, steps = pipeline.transformation, pipeline.current_steps()
        nodes, built = transformation.project.nodes, transformation.current_models()
        due = sorted(name for name, node in nodes.items() if node.meta.get("publish"))
        models = [name for name in due if name in built]
        # Where the files lie is left out, so that a project that was moved is still up to date.
        study = pipeline.study.model_dump(exclude={"source": {"path"}, "workers": {"tls"}})
        parts = [*map(transformation.model_fingerprint, models), *map(pipeline.key, steps)]
        whole = (models, steps) == (due, list(pipeline.steps))
        return cls(models, steps, whole, fingerprint(parts, study))


def _listing(workspace: Workspace, name: str) -> dict[str, Any]:
    file = workspace.published / name
    return dict(json.loads(file.read_bytes())) if file.exists() else {}


def _is_in_place(workspace: Workspace, key: str) -> bool:
    listing = _listing(workspace, RESULTS)
    files = (workspace.root / name for name in listing.get("files", ()))
    return listing.get("key") == key and all(map(Path.exists, files))


def is_draft(pipeline: Pipeline) -> bool:
    """Whether the run's results are partial, and whole ones stand in their way."""
    workspace, contents = pipeline.workspace, Contents.of(pipeline)
    standing = workspace.report.exists() or _listing(workspace, RESULTS).get("whole", False)
    return bool(standing) and not contents.whole


def is_published(pipeline: Pipeline) -> bool:
    workspace, key = pipeline.workspace, Contents.of(pipeline).key
    if is_draft(pipeline):
        return workspace.draft.exists() and _listing(workspace, DRAFT).get("key") == key
    return _is_in_place(workspace, key)


def publish(pipeline: Pipeline) -> None:
    """Publish what is up to date, if the data passed its checks."""
    pipeline.require_checks()
    workspace, contents, draft = pipeline.workspace, Contents.of(pipeline), is_draft(pipeline)
    tidy(workspace)
    if not is_published(pipeline):
        _replace(pipeline, contents, draft)
    elif not draft:  # Any draft is of settings or data that have been taken back.
        workspace.draft.unlink(missing_ok=True)
    if contents.whole:
        note_success(pipeline.study, workspace)
    if problem := look_out(pipeline.study, workspace):
        announce(problem)


def _replace(pipeline: Pipeline, contents: Contents, draft: bool) -> None:
    workspace = pipeline.workspace
    # Everything is written before anything is replaced, so a full disk changes nothing.
    results, keys = new_folder(workspace), list(map(pipeline.key, contents.steps))
    try:
        record = _write_results(pipeline, contents, results)
        if draft:
            _put_draft(workspace, results, record, contents.key)
            keys += _listing(workspace, RESULTS).get("steps", ())
        else:
            _add_files(pipeline, contents, results)
            _add_news(pipeline, contents, record)
            put_in_place(workspace, results)
    finally:
        tidy(workspace)
    pipeline.cache.keep_only(keys)


def _write_results(pipeline: Pipeline, contents: Contents, results: Path) -> Path:
    """The warehouse, and the run's record, which is returned."""
    record, tables = _record_run(pipeline, contents, results), pipeline.table_files(contents.steps)
    runs = [*History(pipeline.workspace).runs, record]
    for name in ("runs", *HISTORIES):
        past = [run / f"{name}.parquet" for run in runs if (run / f"{name}.parquet").exists()]
        if past:
            tables[name if name == "runs" else f"{name}_history"] = past
    file, project = results / pipeline.workspace.warehouse.name, pipeline.transformation.project
    write_warehouse(
        file,
        project,
        contents.models,
        tables,
        pipeline.study,
        contents.key,
        pipeline.transformation.zone,
    )
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())
    return record


def _record_run(pipeline: Pipeline, contents: Contents, results: Path) -> Path:
    now, transformation = datetime.now(UTC).replace(tzinfo=None), pipeline.transformation
    folder = results / RECORD / stamp(now)
    run = {
        "published_at": now,
        "fingerprint": contents.key,
        "computed": ", ".join(pipeline.computed),
        "delivery": transformation.delivery,
        **extent_of(transformation.built_tables("decisions")),
        **pipeline.look,
        "frozen": pipeline.frozen,
        "code_version": code_version(),
    }
    tables = pipeline.tables(contents.steps, only=(*HISTORIES, "source_rows"))
    for step in contents.steps:
        for name, file in pipeline.run(step).under(KEPT).items():
            write_atomically(folder / name, file.read_bytes())
    for name, table in (tables | {"runs": pd.DataFrame([run])}).items():
        table.insert(0, "run_id", pd.Series(folder.name, table.index, dtype="str"))
        write_atomically(folder / f"{name}.parquet", table.to_parquet(index=False))
    return folder


def _add_files(pipeline: Pipeline, contents: Contents, results: Path) -> None:
    names = [pipeline.workspace.warehouse.name]
    for step in contents.steps:
        for name, file in pipeline.run(step).under(PUBLISHED).items():
            write_atomically(results / name, file.read_bytes())
            names.append(name)
    listing = {"key": contents.key, "whole": contents.whole, "files": names}
    listing["steps"] = list(map(pipeline.key, contents.steps))
    write_atomically(results / RESULTS, json.dumps(listing).encode())


def _add_news(pipeline: Pipeline, contents: Contents, record: Path) -> None:
    newest = Newest.of(pipeline.study, pipeline.transformation)
    write_atomically(record / NEWEST, json.dumps(asdict(newest)).encode())
    if MONITORING in contents.steps:
        monitoring = shown_readings(pipeline)
        if notice := new_alerts(pipeline.study, monitoring, History(pipeline.workspace)):
            notice.write(record / IN_RECORD)


def _put_draft(workspace: Workspace, results: Path, record: Path, key: str) -> None:
    if (record / "policy_values.parquet").exists():
        # A verdict that was read in a draft is a look like any other.
        (workspace.history / DRAFTS).mkdir(parents=True, exist_ok=True)
        shutil.move(record, workspace.history / DRAFTS)
    workspace.published.mkdir(exist_ok=True)
    (workspace.published / DRAFT).unlink(missing_ok=True)
    (results / workspace.warehouse.name).replace(workspace.draft)
    write_atomically(workspace.published / DRAFT, json.dumps({"key": key}).encode())
