"""Some of the tables that dbt built, for a step that has declared them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from duckdb import DuckDBPyConnection

from practica.transforms.borrowed import attached
from practica.transforms.database import identifier


@dataclass(frozen=True)
class Tables:
    """A query that names any other table fails."""

    database: Path
    names: tuple[str, ...]

    @contextmanager
    def reading(self) -> Iterator[DuckDBPyConnection]:
        with attached(self.database) as db:
            for name in map(identifier, self.names):
                db.execute(f"create temporary view {name} as from warehouse.{name}")
            yield db

    def query(self, sql: str) -> pd.DataFrame:
        return self.queries(only=sql)["only"]

    def queries(self, **named: str) -> dict[str, pd.DataFrame]:
        with self.reading() as db:
            return {name: db.execute(sql).df() for name, sql in named.items()}
