"""What a source wants of one table in a database."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

HEAD_BYTES = 16


@dataclass(frozen=True)
class Database:
    """A file, or a server's URL with its environment variables still unexpanded."""

    place: Path | str

    def __str__(self) -> str:
        return str(self.place) if isinstance(self.place, Path) else "source.database"


@dataclass(frozen=True)
class Codes:
    """The rows whose `column` is empty or holds one of `codes`."""

    column: str
    codes: Collection[int]
    also: tuple[Extract, str] | None = None
    """An earlier extract and its column, whose values are wanted as well."""


@dataclass(frozen=True)
class Copy:
    """An extract as Parquet. `header` and `rows` describe the whole table that it came from."""

    file: Path
    table: str
    header: list[str]
    rows: int
    fingerprint: str


@dataclass(eq=False)
class Extract:
    """It stands where a source's file would. `take_snapshot` gives it its `copy`."""

    database: Database
    schema: str | None
    table: str | None
    """None for the database's only table."""
    wanted: Collection[str]
    """The columns, or nothing for all. Those that the table lacks are left out."""
    rows: Codes | None = None
    optional: bool = False
    """If so and the database lacks the table, `copy` stays None."""
    copy: Copy | None = None
    beside: list[str] = field(default_factory=list)
    """The columns of every table in its snapshot."""

    @property
    def name(self) -> str:
        return self.table or "table"

    @property
    def copied(self) -> Copy:
        assert self.copy, f"{self} is read before its snapshot was taken"
        return self.copy

    def __str__(self) -> str:
        return f"the table {self.copy.table if self.copy else self.name} of {self.database}"


TableFile = Path | Extract


def database_kind(path: Path) -> str | None:
    """By its first bytes, since files of either kind may end in .db."""
    try:
        with path.open("rb") as stream:
            head = stream.read(HEAD_BYTES)
    except OSError:  # A folder or a pattern, or a fault that the reader of files will word.
        return None
    if head == b"SQLite format 3\0":
        return "sqlite"
    return "duckdb" if head[8:12] == b"DUCK" and b"\0" in head[12:] else None
