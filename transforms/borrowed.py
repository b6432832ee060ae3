"""DuckDB connections for short work. Starting a database takes longer than most queries do."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from duckdb import DuckDBPyConnection

from practica.transforms.database import connect, literal, memory_limit

SMALL_BYTES = 2**25  # A database that has read more is closed, which gives its memory back.

_idle: dict[tuple[bool, str], list[DuckDBPyConnection]] = defaultdict(list)


@contextmanager
def sealed() -> Iterator[DuckDBPyConnection]:
    """It can reach no file, and holds only the frames that are registered on it."""
    with _borrowed(reaches_files=False, kept=True) as db:
        yield db


@contextmanager
def attached(file: Path) -> Iterator[DuckDBPyConnection]:
    """With a database file as `warehouse`, read-only. Any view made on it must be temporary."""
    with _borrowed(reaches_files=True, kept=file.stat().st_size < SMALL_BYTES) as db:
        db.execute(f"attach {literal(file)} as warehouse (read_only)")
        yield db
        db.execute("use memory; detach warehouse")


@contextmanager
def _borrowed(reaches_files: bool, kept: bool) -> Iterator[DuckDBPyConnection]:
    """A new connection to a database that nobody else is using. After an error that is closed."""
    idle = _idle[reaches_files, memory_limit()]
    try:
        database = idle.pop()
    except IndexError:
        database = connect()
        if not reaches_files:
            database.execute("set enable_external_access = false")
    try:
        with database.cursor() as db:
            db.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
            yield db
    except BaseException:
        kept = False
        raise
    finally:
        if kept:
            idle.append(database)
        else:
            database.close()
