"""Writes a warehouse: dbt's tables, the steps' tables and the history, with their comments."""

from pathlib import Path
from typing import Any

import yaml
from duckdb import DuckDBPyConnection

from practica.features.point_in_time import MACRO
from practica.orchestration.registry.history import HISTORIES
from practica.study.study import Study
from practica.transforms.database import connect, identifier, literal, streaming
from practica.transforms.dbt_project import DbtProject
from practica.workspace import FORMAT_VERSION

HERE = Path(__file__).parent
# dbt leaves these sorted, and sorting rows this wide again would take gigabytes.
IN_STAGE_ORDER = ("trajectories", "history_features")
# Each comment copies its table's list of columns, and DuckDB holds the copies until the commit.
# So many columns take about 50 MB. Those of 5,000 features would take 8 GB.
MOST_HELD = 150_000
Comments = dict[str, dict[str, Any]]


def write_warehouse(
    file: Path,
    project: DbtProject,
    models: list[str],
    tables: dict[str, list[Path]],
    study: Study,
    key: str,
    zone: str | None,
) -> None:
    """`tables` gives the Parquet files that each of the other tables stacks."""
    comments: Comments = yaml.safe_load((HERE / "result_tables.yaml").read_bytes())
    with connect(file) as db:
        db.execute(f"attach {literal(project.database)} as built (read_only)")
        for name in models:
            copy = f"create table {name} as from built.{name}"
            if name in IN_STAGE_ORDER:
                with streaming(db, len(db.sql(f"from built.{name}").columns)):
                    db.execute(copy)
            else:
                db.execute(f"{copy} order by all")
            node = project.nodes[name]
            comments[name] = {"about": node.description, **node.columns}
        db.execute("detach built")
        for name, paths in tables.items():
            source = f"read_parquet([{', '.join(map(literal, paths))}], union_by_name = true)"
            if name in models:  # A step may add rows to one of dbt's tables.
                db.execute(f"insert into {name} from {source}")
            else:
                db.execute(f"create table {identifier(name)} as from {source}")
        db.execute(
            "create table study as select ? as name, ? as settings, ? as fingerprint, ? as format, "
            "?::varchar as zone",
            [study.name, study.model_dump_json(exclude={"webhook"}), key, FORMAT_VERSION, zone],
        )
        if "feature_catalogue" in tables:
            meanings = dict(db.execute("select feature, meaning from feature_catalogue").fetchall())
            for name in ("trajectories", "history_features"):
                comments[name] = meanings | comments[name]
            db.execute(MACRO)
        if {"behavior_models_history", "behavior_scores_history"} <= set(tables):
            db.execute((HERE / "model_versions.sql").read_text(encoding="utf-8"))
        if {"policies_history", "policy_values_history"} <= set(tables):
            db.execute((HERE / "policy_versions.sql").read_text(encoding="utf-8"))
        for name in HISTORIES:
            about = f"The table {name} of every run."
            comments[f"{name}_history"] = comments[name] | {"about": about, "run_id": "The run."}
        _comment(db, comments)
        db.execute("checkpoint")


def _comment(db: DuckDBPyConnection, comments: Comments) -> None:
    listed = db.execute(
        "select table_name, list(column_name) from duckdb_columns() where not internal group by all"
    ).fetchall()
    held = 0
    db.begin()
    for table, columns in listed:
        own = comments.setdefault(table, {"about": "The explanation of a model of your own."})
        db.execute(f"comment on table {identifier(table)} is {literal(own['about'])}")
        for column in columns:
            text = (
                own.get(column) if column != "about" else None
            ) or "See the comment on the table."
            place = f"{identifier(table)}.{identifier(column)}"
            db.execute(f"comment on column {place} is {literal(text)}")
            held += len(columns)
            if held > MOST_HELD:
                db.commit().begin()
                held = 0
    db.commit()
