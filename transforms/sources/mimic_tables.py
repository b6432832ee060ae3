"""MIMIC's tables to Parquet, streamed once, with the same columns for both versions."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb

from practica.console import announce
from practica.errors import InputError
from practica.transforms.database import connect, identifier, literal

PROGRESS_SECONDS = 10
TYPES = {
    "BIGINT": "subject_id hadm_id stay_id specimen_id",
    "INTEGER": "itemid anchor_age anchor_year icd_version error",
    "DOUBLE": "valuenum amount rate patientweight",
    "TIMESTAMP": "intime outtime admittime dischtime deathtime dob dod charttime storetime "
    "chartdate starttime endtime",
}
TYPE_OF = {name: kind for kind, names in TYPES.items() for name in names.split()}


@dataclass(frozen=True)
class RawTable:
    """`raw` gives a column's name in the file where it differs, or None if it has none there."""

    file: str
    columns: str
    raw: Mapping[str, str | None]


def raw_tables(kind: str) -> dict[str, RawTable]:
    older = kind == "mimic-iii"
    stay: dict[str, str | None] = {"stay_id": "icustay_id"} if older else {"error": None}
    inputs = "stay_id itemid amount amountuom rate rateuom"

    def table(file: str, columns: str, **in_mimic_iii: str | None) -> RawTable:
        return RawTable(file, columns, stay | in_mimic_iii if older else stay)

    tables = {
        "icustays": table(
            "icustays", "subject_id hadm_id stay_id intime outtime" + " dbsource" * older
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
            "inputevents" + "_mv" * older,
            f"{inputs} starttime endtime patientweight statusdescription",
        ),
        "procedureevents": table(
            "procedureevents" + "_mv" * older, "stay_id itemid starttime endtime statusdescription"
        ),
    }
    if older:
        tables["inputevents_cv"] = table("inputevents_cv", f"{inputs} charttime stopped")
    return tables


def stage_table(files: list[Path], table: RawTable, items: list[int], target: Path) -> None:
    """Keep the table's columns and, if it has item ids, the rows of `items`.

    Everything is read as text and cast explicitly. A cell that cannot be cast becomes NULL, and
    dbt counts its row as set aside.
    """
    paths = f"[{', '.join(map(literal, files))}]"
    dialect = """header = true, delim = ',', quote = '"', escape = '"'"""
    reader = f"read_csv({paths}, all_varchar = true, {dialect})"
    if files[0].suffix == ".parquet":
        reader = f"read_parquet({paths})"
    try:
        with connect() as db:
            db.execute("set preserve_insertion_order = false")
            db.execute(f"set temp_directory = {literal(target.parent / 'spill')}")
            header = {row[0].lower() for row in db.execute(f"describe from {reader}").fetchall()}
            columns = []
            for name in table.columns.split():
                raw = table.raw.get(name, name)
                if raw and raw not in header:
                    raise InputError(f"{files[0]} has no column '{raw}'. Is source.kind right?")
                cell = identifier(raw) if raw else "null"
                columns.append(f"try_cast({cell} as {TYPE_OF.get(name, 'VARCHAR')}) as {name}")
            wanted = ", ".join(map(str, items))
            rows = (
                f"where try_cast(itemid as integer) in ({wanted})"
                if "itemid" in table.columns
                else ""
            )
            query = f"select {', '.join(columns)} from {reader} {rows}"
            _with_progress(db, f"copy ({query}) to {literal(target)} (format parquet)")
    except (duckdb.InvalidInputException, duckdb.IOException) as error:
        reason = str(error).split("\n")[0]
        raise InputError(
            f"Cannot convert {files[0]}; it may be damaged or cut short: {reason}"
        ) from error


def _with_progress(db: duckdb.DuckDBPyConnection, statement: str) -> None:
    """DuckDB's own percentage is far off for compressed files, so this gives the time taken."""
    done, start = threading.Event(), time.monotonic()

    def report() -> None:
        while not done.wait(PROGRESS_SECONDS):
            announce(f"  still reading, {time.monotonic() - start:.0f} s")

    reporter = threading.Thread(target=report)
    reporter.start()
    try:
        db.execute(statement)
    finally:
        done.set()
        reporter.join()
