"""MIMIC's tables to Parquet, streamed once, with the same columns for both versions."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from isal.igzip_lib import IsalError
from pyarrow import parquet

from practica.console import announce
from practica.errors import InputError
from practica.transforms.database import connect, identifier, literal
from practica.transforms.databases.extract import TableFile
from practica.transforms.files.formats import UNREADABLE

PROGRESS_SECONDS = 10
DAMAGE: Any = (
    duckdb.InvalidInputException,
    duckdb.IOException,
    UnicodeError,
    IsalError,
    *UNREADABLE,
)
TYPES = {
    "BIGINT": "subject_id hadm_id stay_id specimen_id",
    "INTEGER": "itemid anchor_age anchor_year icd_version error",
    "DOUBLE": "valuenum amount rate patientweight",
    "TIMESTAMP": "intime outtime admittime dischtime deathtime dob dod charttime storetime "
    "chartdate starttime endtime",
}
# MIMIC's shifted dates lie between 2100 and 2215. These limits leave out 1900-01-01, 1970-01-01,
# 2999-12-31 and 9999-12-31, which stand for "unknown" or "not yet", and admit unshifted dates.
REAL_TIMES = "timestamp '1971-01-01' and timestamp '2250-01-01'"
TYPE_OF = {name: kind for kind, names in TYPES.items() for name in names.split()}


@dataclass(frozen=True)
class RawTable:
    """`raw` gives a column's name in the file where it differs, or None if it has none there."""

    file: str
    columns: str
    raw: Mapping[str, str | None]

    @property
    def needed(self) -> list[str]:
        """The columns to read, by their names in the file."""
        return list(filter(None, (self.raw.get(name, name) for name in self.columns.split())))


def raw_tables(kind: str) -> dict[str, RawTable]:
    older = kind == "mimic-iii"
    stay: dict[str, str | None] = {"stay_id": "icustay_id"} if older else {"error": None}
    inputs = "stay_id itemid amount amountuom rate rateuom"

    def table(file: str, columns: str, **in_mimic_iii: str | None) -> RawTable:
        return RawTable(file, columns, stay | in_mimic_iii if older else stay)

    tables = {
        "icustays": table(
            "icustays", "subject_id hadm_id stay_id intime outtime" + (" dbsource" if older else "")
        ),
        "patients": table(
            "patients",
            "subject_id gender dod "
            + ("dob" if older else "anchor_age anchor_year anchor_year_group"),
        ),
        "admissions": table("admissions", "subject_id hadm_id admittime dischtime deathtime"),
        "diagnoses": table(
            "diagnoses_icd",
            "subject_id hadm_id icd_code icd_version",
            icd_code="icd9_code",
            icd_version=None,
        ),
        "prescriptions": table(
            "prescriptions",
            "subject_id hadm_id starttime drug_type drug route",
            starttime="startdate",
        ),
        "cultures": table("microbiologyevents", "subject_id chartdate charttime"),
        "chartevents": table(
            "chartevents", "stay_id itemid charttime value valuenum valueuom error"
        ),
        "labevents": table(
            "labevents",
            "subject_id specimen_id itemid charttime storetime value valuenum valueuom",
            specimen_id=None,
            storetime=None,
        ),
        "outputevents": table(
            "outputevents", "stay_id itemid charttime value valueuom error", error="iserror"
        ),
        "inputevents": table(
            "inputevents_mv" if older else "inputevents",
            f"{inputs} starttime endtime patientweight statusdescription",
        ),
        "procedureevents": table(
            "procedureevents_mv" if older else "procedureevents",
            "stay_id itemid starttime endtime statusdescription",
        ),
    }
    if older:
        tables["inputevents_cv"] = table("inputevents_cv", f"{inputs} charttime stopped")
    return tables


def stage_table(parts: list[TableFile], table: RawTable, items: list[int], target: Path) -> None:
    """Keep the table's columns and, if it has item ids, the rows of `items`.

    Everything is read as text and cast explicitly. A cell that cannot be cast becomes NULL, and
    dbt counts its row as set aside. So does a placeholder for a time; `time_fault` marks both.
    """
    # Numba is imported only when there is something to read.
    from practica.transforms.sources.mimic_text import header_of, text_batches

    raw = {name: table.raw.get(name, name) for name in table.columns.split()}
    files = [part if isinstance(part, Path) else part.copied.file for part in parts]
    needed, is_text = table.needed, files[0].suffix.lower() != ".parquet"
    cells = {name: identifier(cell) if cell else "null" for name, cell in raw.items()}
    rows = (
        f"try_cast(itemid as integer) in ({', '.join(map(str, items))})"
        if "itemid" in raw
        else "true"
    )
    try:
        for part, file in zip(parts, files, strict=True):
            header = header_of(file) if is_text else map(str.lower, parquet.read_schema(file).names)
            for name in sorted(set(needed) - set(header)):
                raise InputError(f"{part} has no column '{name}'. Is source.kind right?")
        with connect() as db:
            db.execute("set preserve_insertion_order = false")
            db.execute(f"set temp_directory = {literal(target.parent / 'spill')}")
            if is_text:
                schema = pa.schema(dict.fromkeys(needed, pa.string()))
                batches = (batch for file in files for batch in text_batches(file, needed, items))
                db.register("raw", pa.RecordBatchReader.from_batches(schema, batches))
            else:
                db.read_parquet(list(map(str, files))).create_view("raw")
            query = _typed(cells, f"raw where {rows}")
            _with_progress(db, f"copy ({query}) to {literal(target)} (format parquet)", table.file)
    except DAMAGE as error:
        reason = str(error).split("\n")[0].split("failed: ")[-1].split(". Detail: ")[0]
        raise InputError(
            f"Cannot convert {parts[0]}; it may be damaged or cut short: {reason}"
        ) from error


def _typed(cells: Mapping[str, str], rows: str) -> str:
    """Times are cast in an inner query, since each mention of a cast in a CASE would repeat it."""
    cast, checked, faults = [], [], []
    for name, cell in cells.items():
        cast.append(f"try_cast({cell} as {TYPE_OF.get(name, 'text')}) as {name}")
        value = name
        if TYPE_OF.get(name) == "TIMESTAMP":
            cast.append(f"{cell}::text as {name}_text")
            # A cell with no digit, such as NA, is merely empty.
            faults.append(
                f"when if({name} is null, {name}_text ~ '.*[0-9].*', false) then 'unreadable'"
            )
            if name != "dob":  # Those over 89 are born in the 1800s.
                faults.append(f"when {name} not between {REAL_TIMES} then 'placeholder'")
                value = f"case when {name} between {REAL_TIMES} then {name} end"
        checked.append(f"{value} as {name}")
    fault = f"case {' '.join(faults)} end" if faults else "null::text"
    inner = f"select {', '.join(cast)} from {rows}"
    return f"select {', '.join(checked)}, {fault} as time_fault from ({inner})"


def _with_progress(db: duckdb.DuckDBPyConnection, statement: str, name: str) -> None:
    """A stream has no known length, so this gives the time taken."""
    done, start = threading.Event(), time.monotonic()

    def report() -> None:
        while not done.wait(PROGRESS_SECONDS):
            announce(f"  still reading {name}, {time.monotonic() - start:.0f} s")

    reporter = threading.Thread(target=report)
    reporter.start()
    try:
        db.execute(statement)
    finally:
        done.set()
        reporter.join()
