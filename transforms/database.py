"""DuckDB connections that download nothing, and quoting for the little SQL built in Python."""

import os
from pathlib import Path

import duckdb

from practica.errors import InputError
from practica.workspace import Workspace


def configuration() -> dict[str, str | bool | int | float | list[str]]:
    """Beyond its memory limit DuckDB spills to disk, so the limit bounds memory and not size."""
    return {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "memory_limit": os.environ.get("PRACTICA_MEMORY", "2GB"),
    }


def connect(path: Path | None = None, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(path or ":memory:", read_only, configuration())
    connection.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
    return connection


def open_warehouse(folder: Path, table: str | None = None) -> duckdb.DuckDBPyConnection:
    """The warehouse published in `folder`, read-only. It must hold `table`."""
    warehouse = Workspace.open(folder).warehouse
    if not warehouse.exists():
        raise InputError(f"No run in {folder} has finished yet.")
    db = connect(warehouse, read_only=True)
    if table and not db.execute("from duckdb_tables() where table_name = ?", [table]).fetchall():
        db.close()
        raise InputError(f"The last run in {folder} stopped before {table}. Run the whole study.")
    return db


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
