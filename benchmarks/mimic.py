"""Raw MIMIC-IV to trajectories, beside mimic-code's load and Sepsis-3, both on every core.

    python benchmarks/mimic.py MIMIC_FOLDER

MIMIC_CODE names a checkout of MIT-LCP/mimic-code; without it, only we are timed. The peer loads
only the tables, and builds only the concepts, that its Sepsis-3 needs.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

import duckdb
import pandas as pd
from calibration import markdown
from timing import PRACTICA, timed

STUDY = "name: sepsis\nsource: {{kind: mimic-iv, path: '{data}', task: {task}}}\n{more}"
RUNS = {
    "Cold": ("sepsis", ""),
    "After changing the bin width": ("{base: sepsis, bin_hours: 6}", ""),
    "After adding a cohort rule": (
        "{base: sepsis, bin_hours: 6}",
        "cohort: [{name: Older, sql: age > 50}]",
    ),
}


def mimic_code(code: Path, data: Path, database: str) -> None:
    concepts = {
        file.stem: file.read_text() for file in code.glob("mimic-iv/concepts_duckdb/*/*.sql")
    }
    order: list[str] = []

    def need(name: str) -> None:
        for parent in re.findall(r"mimiciv_derived\.(\w+)", concepts[name]):
            if parent != name and parent not in order:
                need(parent)
        order.append(name)

    need("sepsis3")
    with duckdb.connect(database) as db:
        db.execute("set enable_progress_bar = false")
        schema = (code / "mimic-iv/buildmimic/postgres/create.sql").read_text()
        # Copies of the demo have ids too large for the schema's own type.
        schema = re.sub(r"(?i)((?:specimen_|order)id\s+)int(eger)?\b", r"\1bigint", schema)
        db.execute(re.sub(r"NOT NULL|(?<=TIMESTAMP)\(\d\)", "", schema))
        needed = re.findall(
            r"mimiciv_(hosp|icu)\.(\w+)", " ".join(concepts[name] for name in order)
        )
        for module, table in sorted(set(needed)):
            file = data / module / f"{table}.csv.gz"
            db.execute(
                f"""copy mimiciv_{module}.{table} from '{file}' (header, quote '"', escape '"')"""
            )
        for name in order:
            db.execute(concepts[name])


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    if sys.argv[2:]:
        sys.exit(mimic_code(Path(os.environ["MIMIC_CODE"]), data, sys.argv[2]))
    with tempfile.TemporaryDirectory() as folder:
        rows, study = {}, Path(folder, "study.yaml")
        for job, (task, more) in RUNS.items():
            study.write_text(STUDY.format(data=data, task=task, more=more))
            rows[job] = timed(
                PRACTICA, "run", study, "--out", f"{folder}/out", "--until", "trajectories"
            )
        if "MIMIC_CODE" in os.environ:
            rows["mimic-code"] = timed(sys.executable, __file__, data, f"{folder}/peer.duckdb")
        else:
            print("MIMIC_CODE is not set, so the peer is not timed.")
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="job"))[["wall", "cpu", "peak"]]
    print(markdown(table.set_axis(["wall time, s", "CPU, s", "peak memory, GB"], axis=1)))
