"""How many rows each source table has, and how many of them lack an id or a time."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection
from pyarrow import parquet

from practica.transforms.database import connect
from practica.transforms.sources.plan import StagedTable

# A source whose ids and times have other names counts them itself, in `SourceTraits.picked_rows`.
KEYS = ("patient_id", "decision_time", "exam_date")
# Where only some rows are staged, this entry of the file's metadata has each whole table's count.
WHOLE_TABLES = "whole_tables"


def count_rows(
    table: StagedTable, staged: Path, db: DuckDBPyConnection | None = None
) -> list[dict[str, Any]]:
    """For each source table: `source_table`, a `name` that lasts, its `rows`, and the `unplaced`.

    Where several are staged as one, each row says in `source_table` and `source_name` which it
    came from. A table may then be staged more than once, in different `source_part`s.
    """
    columns = ("source_table", "name", "rows", "unplaced")
    if whole := (parquet.read_metadata(staged).metadata or {}).get(WHOLE_TABLES.encode()):
        found = [(name, f"{table.name}/{name}", n, 0) for name, n in json.loads(whole).items()]
        return [dict(zip(columns, row, strict=True)) for row in sorted(found)]
    with nullcontext(db) if db else connect() as reader:
        rows = reader.read_parquet(str(staged))
        lacking = " or ".join(f"{key} is null" for key in KEYS if key in rows.columns) or "false"
        counts = f"count(*) as rows, count(*) filter ({lacking}) as unplaced"
        if "source_table" in rows.columns:
            parts = rows.aggregate(f"source_table, source_name, source_part, {counts}")
            each = parts.aggregate("min(source_table), source_name, max(rows), max(unplaced)")
            found = [
                (file, f"{table.name}/{name}", n, lost) for file, name, n, lost in each.fetchall()
            ]
        else:
            ((n, lost),) = rows.aggregate(counts).fetchall()
            found = [(table.files[0].name, table.name, n, lost)]
    return [dict(zip(columns, row, strict=True)) for row in sorted(found)]
