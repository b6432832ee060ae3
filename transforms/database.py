"""DuckDB connections that download nothing, and quoting for the little SQL built in Python."""

import os
from pathlib import Path

import duckdb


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


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
