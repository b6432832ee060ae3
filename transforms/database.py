"""DuckDB connections that download nothing, and quoting for the little SQL built in Python."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from practica.errors import InputError
from practica.workspace import Workspace

LEAST_MEGABYTES = 32  # With less, DuckDB fails on its first table.
# One thread holds up to four blocks of each column: values and gaps, being read and being written.
STREAM_BYTES, COLUMN_BYTES = 2**26, 2**20
MEGABYTES_IN = {"m": 1, "g": 1e3, "t": 1e6}


def memory_limit() -> str:
    limit = os.environ.get("PRACTICA_MEMORY", "").strip() or "2GB"
    if size := re.fullmatch(r"(?i)(\d{1,7}(?:\.\d+)?) ?([mgt])(?:i?b)?", limit):
        if LEAST_MEGABYTES <= float(size[1]) * MEGABYTES_IN[size[2].lower()] < 1e9:
            return limit
    elif re.fullmatch(r"([1-9]\d?|100)%", limit):
        return limit
    raise InputError(
        f"PRACTICA_MEMORY is '{limit}'. Give it a size with a unit, such as 8GB or 500MB, and at "
        f"least {LEAST_MEGABYTES}MB."
    )


def configuration() -> dict[str, str | bool | int | float | list[str]]:
    """Beyond its memory limit DuckDB spills to disk, so the limit bounds memory and not size."""
    return {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "memory_limit": memory_limit(),
        # By default five groups of rows wait to be written, which is over 1 GB of history features.
        "write_buffer_row_group_count": 1,
    }


def connect(path: Path | None = None, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(path or ":memory:", read_only, configuration())
    connection.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
    return connection


@contextmanager
def streaming(db: duckdb.DuckDBPyConnection, columns: int) -> Iterator[None]:
    """For one pass over a table of so many columns, of which DuckDB would keep all that it may."""
    threads, limit = db.execute(
        "select current_setting('threads'), parse_formatted_bytes(current_setting('memory_limit'))"
    ).fetchall()[0]
    needed = STREAM_BYTES + COLUMN_BYTES * columns
    db.execute(f"set threads = 1; set memory_limit = '{min(limit, needed)}B'")
    try:
        yield
    finally:
        db.execute(f"set memory_limit = {literal(memory_limit())}; set threads = {threads}")


def open_warehouse(folder: Path, table: str | None = None) -> duckdb.DuckDBPyConnection:
    """The warehouse published in `folder`, read-only. It must hold `table`."""
    warehouse = Workspace.open(folder).warehouse
    if not warehouse.exists():
        raise InputError(f"No run in {folder} has finished yet.")
    db = _read_whoever_has_it(warehouse)
    if table and not db.execute("from duckdb_tables() where table_name = ?", [table]).fetchall():
        db.close()
        raise InputError(f"The last run in {folder} stopped before {table}. Run the whole study.")
    return db


def _read_whoever_has_it(warehouse: Path) -> duckdb.DuckDBPyConnection:
    try:
        return connect(warehouse, read_only=True)
    except duckdb.ConnectionException, duckdb.ResourceInUseException, duckdb.IOException:
        # A notebook or DuckDB's shell has it open with settings or a lock of its own. Nothing
        # writes to a published warehouse, so a copy is as good, and it is unlinked once open.
        with tempfile.TemporaryDirectory() as private:
            copy = shutil.copyfile(warehouse, Path(private) / warehouse.name)
            return connect(copy, read_only=True)


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
