"""OMOP tables to trajectories, beside the time that DuckDB takes to copy those tables.

    python benchmarks/omop.py [csv | parquet] [ROWS ...]

The data is made up, with 100 rows a person and the model's usual columns. A third of the people
take the study's drugs, and it uses a sixth of the rows. Start-up is the same run on 20,000 rows.
"""

import sys
import tempfile
from pathlib import Path

import duckdb
import pandas as pd
from calibration import markdown
from timing import PRACTICA, timed

START_UP_ROWS = 20_000
STUDY = """\
name: benchmark
source:
  kind: omop
  path: cdm
  treatments: {metformin: [100], sulfonylurea: [200]}
  washout: 365 days
  every: 90 days
  stages: 8
  covariates:
    a1c: {measurement: [3000]}
    weight: {measurement: [3001], carry: 1 year}
    pressure: {measurement: [3002], summary: mean, carry: 1 year}
    heart_failure: {condition: [4000]}
endpoint: {kind: risk, of: death, at: 2 years}
"""
MACROS = """
create macro draw(i, salt, size) as (hash(i * 31 + salt) % size)::integer;
create macro person(i) as (hash(i) >> 1)::bigint;
create macro day_of(i, salt) as date '2012-01-01' + draw(i, salt, 3650);
create macro moment(i, salt) as day_of(i, salt) + to_minutes(draw(i, salt + 1, 1440));
"""
# Each table's rows for a person `p`, and its columns for the row `i`.
TABLES = {
    "person": (
        1,
        """8507 + 25 * draw(i, 1, 2) as gender_concept_id, 1940 + draw(i, 2, 50) as year_of_birth,
        0 as race_concept_id, 0 as ethnicity_concept_id, md5(i::varchar) as person_source_value""",
    ),
    "observation_period": (
        1,
        """i as observation_period_id, date '2011-01-01' as observation_period_start_date,
        date '2022-01-01' + draw(p, 3, 700) as observation_period_end_date""",
    ),
    "death": (0.1, "date '2022-01-01' + draw(p, 3, 700) as death_date"),
    "drug_exposure": (
        24,
        """i as drug_exposure_id,
        if(p % 3 = 0 and i % 24 < 16, 101 + 100 * draw(i // 8, 4, 2), 1000 + draw(i, 4, 900))
            + draw(i, 5, 5) as drug_concept_id,
        day_of(p, 6) + (i % 24)::integer * 30 + draw(i, 7, 10) as drug_exposure_start_date,
        drug_exposure_start_date::timestamp as drug_exposure_start_datetime,
        drug_exposure_start_date + 29 as drug_exposure_end_date,
        drug_exposure_end_date::timestamp as drug_exposure_end_datetime,
        32817 as drug_type_concept_id, 0 as refills, 30 as quantity, 30 as days_supply,
        i // 3 as visit_occurrence_id, 'NDC' || drug_concept_id as drug_source_value""",
    ),
    "measurement": (
        60,
        """i as measurement_id, 3000 + draw(i, 8, 20) as measurement_concept_id,
        day_of(i, 9) as measurement_date, moment(i, 9) as measurement_datetime,
        32817 as measurement_type_concept_id, 0 as operator_concept_id,
        (40 + draw(i, 11, 300) + draw(i, 12, 300)) / 10 as value_as_number, 8554 as unit_concept_id,
        4.0 as range_low, 60.0 as range_high, i // 7 as visit_occurrence_id,
        'LAB' || measurement_concept_id as measurement_source_value, '%' as unit_source_value""",
    ),
    "condition_occurrence": (
        13.9,
        """i as condition_occurrence_id, 4001 + draw(i, 13, 60) as condition_concept_id,
        day_of(i, 14) as condition_start_date, moment(i, 14) as condition_start_datetime,
        32817 as condition_type_concept_id, i // 2 as visit_occurrence_id,
        'ICD' || condition_concept_id as condition_source_value""",
    ),
}
COPY = """
import duckdb, pathlib, sys
with duckdb.connect(f"{sys.argv[1]}/copy.duckdb") as db:
    for file in pathlib.Path(sys.argv[1], "cdm").iterdir():
        db.execute(f"create table {file.stem} as from '{file}'")
"""
VOCABULARY = """select ancestor as ancestor_concept_id, ancestor + step as descendant_concept_id
    from unnest([100, 200, 3000, 3001, 3002, 4000]) as named (ancestor), range(6) as steps (step)
    where step = 0 or ancestor not between 3000 and 3002"""


def write_cdm(folder: Path, rows: int, ending: str) -> None:
    folder.mkdir(parents=True)
    with duckdb.connect() as db:
        db.execute(f"set enable_progress_bar = false; {MACROS}")
        db.execute(f"copy ({VOCABULARY}) to '{folder}/concept_ancestor.{ending}'")
        for name, (each, columns) in TABLES.items():
            size = round(rows / 100 * each)
            numbered = f"select i, floor(i / {each})::bigint as p from range({size}) as rows (i)"
            table = f"select person(p) as person_id, {columns} from ({numbered})"
            db.execute(f"copy ({table}) to '{folder}/{name}.{ending}'")


def measure(rows: int, ending: str) -> list[tuple[str, float, float, float]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_cdm(folder / "cdm", rows, ending)
        (folder / "study.yaml").write_text(STUDY)
        run = ("run", folder / "study.yaml", "--out", folder / "out", "--until", "trajectories")
        jobs = {
            "practica": timed(PRACTICA, *run),
            "DuckDB's copy": timed(sys.executable, "-c", COPY, folder),
        }
        return [(f"{name}, {rows:,} rows", t.wall, t.cpu, t.peak) for name, t in jobs.items()]


if __name__ == "__main__":
    ending, *sizes = sys.argv[1:] or ["csv"]
    measure(START_UP_ROWS, ending)  # The first run also parses the dbt project.
    found = [
        row
        for rows in (START_UP_ROWS, *map(int, sizes or (5_000_000, 50_000_000)))
        for row in measure(rows, ending)
    ]
    columns = ["job", "wall time, s", "CPU time, s", "peak memory, GB"]
    print(markdown(pd.DataFrame(found, columns=columns).set_index("job")))
