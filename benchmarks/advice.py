"""Advice from the command line and from an open `Advisor`, on an RA registry and on visits.

    python benchmarks/advice.py [FOLDER]

FOLDER keeps the studies for the next time. RELEASE names another `practica` command to time beside
ours, on a study that it has run itself.
"""

import contextlib
import io
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from practica.models.simulators.rheumatoid_arthritis import RheumatoidArthritis
from practica.orchestration.cli.simulate import write_simulation
from practica.orchestration.serving.recommend import Advisor

SEED, TRAINED, MANY, CALLS = 2027, 500, 10_000, 30
POLICY = "amended_practice"
Tables = dict[str, pd.DataFrame]


def registry(folder: Path, patients: int) -> tuple[dict[str, object], Tables]:
    study = write_simulation("ra", RheumatoidArthritis(), folder, patients, SEED)
    tables = {name: pd.read_csv(folder / f"{name}.csv") for name in ("patients", "visits", "drugs")}
    return yaml.safe_load(study.read_text())["source"], tables


def visits(folder: Path, patients: int) -> tuple[dict[str, object], Tables]:
    """Five visits each, with six covariates."""
    rng, rows, names = np.random.default_rng(SEED), np.arange(patients * 5), list("uvwxyz")
    table = pd.DataFrame(rng.normal(size=(len(rows), 6)).round(2), columns=names)
    table["patient_id"], table["drug"] = rows // 5, rng.choice(["A", "B"], len(rows))
    table["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows % 5 * 90, unit="D")
    table["score"] = table["u"] * (table["drug"] == "B") + rng.normal(size=len(rows))
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / "visits.csv", index=False)
    source = {"kind": "visits", "patient": "patient_id", "time": "date"}
    return source | {"action": "drug", "reward": "score", "covariates": names}, {"visits": table}


def of_patient(tables: Tables, number: int) -> Tables:
    patient = tables["visits"]["patient_id"].unique()[number]
    return {name: table[table["patient_id"] == patient] for name, table in tables.items()}


def seconds(job: Callable[..., object], *arguments: object) -> tuple[float, float]:
    """Wall and CPU, with that of child processes."""
    wall, cpu, children = time.perf_counter(), time.process_time(), sum(os.times()[2:4])
    with contextlib.redirect_stderr(io.StringIO()):
        job(*arguments)
    cpu = time.process_time() - cpu + sum(os.times()[2:4]) - children
    return time.perf_counter() - wall, cpu


def command(*arguments: object) -> None:
    subprocess.run(list(map(str, arguments)), check=True, capture_output=True)


def measure(
    folder: Path, make: Callable[[Path, int], tuple[dict[str, object], Tables]]
) -> Iterator[tuple[str, list[tuple[float, float]]]]:
    source, tables = make(folder / "data", TRAINED)
    source["path"] = "data"
    (folder / "study.yaml").write_text(yaml.safe_dump({"name": "advice", "source": source}))
    (folder / "one").mkdir(exist_ok=True)
    for name, table in of_patient(tables, 0).items():
        table.to_csv(folder / "one" / f"{name}.csv", index=False)
    commands = {"ours": Path(sys.executable).with_name("practica")}
    if "RELEASE" in os.environ:
        commands["release"] = Path(os.environ["RELEASE"])
    for side, practica in commands.items():
        if not (folder / side / "warehouse.duckdb").exists():
            command(practica, "run", folder / "study.yaml", "--out", folder / side)
        asked = practica, "recommend", folder / side, folder / "one", "--policy", POLICY
        yield f"`recommend`, one patient, {side}", [seconds(command, *asked) for _ in range(3)]
        asked = *asked[:-1], "most_common_1"
        yield f"The same from a tree, {side}", [seconds(command, *asked) for _ in range(3)]
    with Advisor(folder / "ours", POLICY) as advisor:
        each = [seconds(advisor.recommend, of_patient(tables, n)) for n in range(CALLS)]
        yield "`Advisor`, one patient", each[1:]
        many = make(folder / "many", MANY)[1]
        yield f"`Advisor`, {MANY:,} patients", [seconds(advisor.recommend, many)]


if __name__ == "__main__":
    print("| Source | Job | Median wall time, s | CPU time, s |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for make in (visits, registry):
            for job, times in measure(Path(*sys.argv[1:] or [scratch], make.__name__), make):
                wall, cpu = map(statistics.median, zip(*times, strict=True))
                print(f"| {make.__name__} | {job} | {wall:.3f} | {cpu:.3f} |", flush=True)
