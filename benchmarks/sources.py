"""The same visits in each form that they may come in, at a small size and a large one.

    python benchmarks/sources.py [PATIENTS ...]

A patient has five visits with ten covariates. The times are wall seconds.
"""

import sqlite3
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyreadstat
import yaml
from calibration import markdown
from timing import PRACTICA, timed

SEED, VISITS, NAMES = 2027, 5, [f"lab{j}" for j in range(10)]
SOURCE = {"kind": "visits", "patient": "patient_id", "time": "visit_date", "action": "therapy"}
SOURCE |= {"covariates": NAMES, "reward": "score"}


def visits(patients: int) -> pd.DataFrame:
    rng, rows = np.random.default_rng(SEED), np.arange(patients * VISITS)
    patient, labs = rows // VISITS, rng.normal(20, 5, (len(rows), len(NAMES))).round(1)
    days = rng.integers(0, 2000, patients)[patient] + rows % VISITS * 90
    given = labs[:, 0] + rng.normal(0, 8, len(rows)) > 20
    table = pd.DataFrame(labs, columns=NAMES).mask(rng.random(labs.shape) < np.arange(10) / 30)
    return table.assign(
        patient_id=patient,
        visit_date=pd.Timestamp("2015-01-01") + pd.to_timedelta(days, unit="D"),
        therapy=np.where(given, "B", "A"),
        score=(given * (labs[:, 1] - 20) / 5 + rng.normal(size=len(rows))).round(2),
        site=patient % 40,
        sampling=1 + patient % 3,
    )


def in_duckdb(table: pd.DataFrame, path: Path) -> None:
    with duckdb.connect(path) as db:
        db.from_df(table).create("visits")


def in_sqlite(table: pd.DataFrame, path: Path) -> None:
    with closing(sqlite3.connect(path)) as db:
        table.to_sql("visits", db, index=False)


FORMS: dict[str, tuple[str, Callable[[pd.DataFrame, Path], None]]] = {
    "CSV": ("v.csv", lambda table, path: table.to_csv(path, index=False)),
    "CSV with decimal commas and days first": (
        "european.csv",
        lambda table, path: table.to_csv(
            path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y"
        ),
    ),
    "Parquet": ("v.parquet", lambda table, path: table.to_parquet(path)),
    "Excel": ("v.xlsx", lambda table, path: table.to_excel(path, index=False)),
    "Stata": ("v.dta", lambda table, path: table.to_stata(path, write_index=False)),
    "SPSS": ("v.sav", pyreadstat.write_sav),
    "DuckDB": ("clinic.duckdb", in_duckdb),
    "SQLite": ("clinic.sqlite", in_sqlite),
}


def study_of(folder: Path, source: dict[str, object]) -> Path:
    (folder / "study.yaml").write_text(yaml.safe_dump({"name": "forms", "source": source}))
    return folder / "study.yaml"


def jobs(patients: int, folder: Path) -> Iterator[tuple[str, float]]:
    table = visits(patients)
    for form, (file, write) in FORMS.items():
        write(table, folder / file)
        named = {"table": "visits"} if file.startswith("clinic") else {}
        asked = "init", "visits", "--data", folder / file, *(["--table", "visits"] * len(named))
        yield f"`init`, {form}", timed(PRACTICA, *asked).wall
        study = study_of(folder, SOURCE | {"path": file} | named)
        yield f"`check`, {form}", timed(PRACTICA, "check", study).wall
    study = study_of(folder, SOURCE | {"path": "v.csv", "cluster": "site", "weight": "sampling"})
    yield "`run` with sites and weights", timed(PRACTICA, "run", study, "--out", folder / "o").wall


if __name__ == "__main__":
    found = {}
    for patients in map(int, sys.argv[1:] or (500, 50_000)):
        with tempfile.TemporaryDirectory() as scratch:
            found[f"{patients:,} patients, s"] = dict(jobs(patients, Path(scratch)))
    print(markdown(pd.DataFrame(found).rename_axis("job")))
