"""History features by dbt's compiled SQL beside pandas, at 260,000 decisions and 45 covariates.

    python benchmarks/history.py

Both go from a frame to a frame. Each time is the best of three.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from practica.features.history import history_features
from practica.study.study import Study
from practica.transforms.transformation import Transformation

SEED, STAGES, NAMES = 2027, 13, [f"x{j}" for j in range(45)]


def visits(stays: int) -> pd.DataFrame:
    rng, rows = np.random.default_rng(SEED), np.arange(stays * STAGES)
    known = pd.DataFrame(rng.normal(size=(len(rows), len(NAMES))).round(2), columns=NAMES)
    known = known.assign(episode_id=rows // STAGES, stage=rows % STAGES + 1, calendar_time=pd.NaT)
    action = rng.choice(list("abcde"), len(rows))
    return known.assign(decision_time=known["stage"] * 1.0, action=action)


def with_pandas(table: pd.DataFrame) -> pd.DataFrame:
    episode, given = table["episode_id"], pd.get_dummies(table["action"], dtype=int)
    by, values = table.groupby(episode), table[NAMES]
    counts = values.notna().groupby(episode).cumsum()
    seen = values.notna().mul(table["decision_time"], axis=0).where(values.notna())
    parts = {
        "{}": values,
        "{}__max": by[NAMES].cummax(),
        "{}__mean": (by[NAMES].cumsum() / counts).round(9),
        "{}__since": seen.groupby(episode).ffill().rsub(table["decision_time"], axis=0),
        "{}__lag1": by[NAMES].shift(),
        "previous_{}": by[["action"]].shift(),
        "{}__lag2": by[["action"]].shift(2),
        "given__{}": given.groupby(episode).cumsum() - given,
    }
    return pd.concat([part.rename(columns=name.format) for name, part in parts.items()], axis=1)


def seconds(job: Callable[[], object]) -> tuple[float, float]:
    """Wall and CPU."""
    times = []
    for _ in range(3):
        wall, cpu = time.perf_counter(), time.process_time()
        job()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(wall for wall, _ in times), min(cpu for _, cpu in times)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        visits(10).to_csv(Path(folder, "v.csv"), index=False)
        source = {"kind": "visits", "path": f"{folder}/v.csv", "covariates": NAMES}
        source |= {"patient": "episode_id", "time": "stage", "action": "action"}
        study = Study.model_validate({"name": "b", "source": source})
        built = Transformation(study.extraction, Path(folder, "work"))
        built.build(["history_features"])
        table = visits(20_000)
        theirs = with_pandas(table[:2600])
        ours = history_features(table[:2600], built.project)[theirs.columns]
        pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, atol=2e-9, rtol=0)
        print(
            "| History features, 260,000 x 45 | Wall time, s | CPU time, s |\n| --- | --- | --- |"
        )
        for side, job in (
            ("practica", lambda: history_features(table, built.project)),
            ("pandas", lambda: with_pandas(table)),
        ):
            print("| {} | {:.2f} | {:.2f} |".format(side, *seconds(job)))
