"""Wall time and peak memory of what users wait for, through the command line.

    python benchmarks/studies.py [small] [demo] [wide] [decisions] [ra] [stays] [workers]

RELEASE names another `practica` command to time beside ours. All the data is made up.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from calibration import markdown
from timing import PRACTICA, Timing, timed

from practica.models.simulators.rheumatoid_arthritis import RheumatoidArthritis
from practica.orchestration.cli.simulate import write_simulation

SEED, SHORT_RUNS = 2027, 3
OURS = {"ours": PRACTICA}
BOTH = OURS | ({"release": Path(os.environ["RELEASE"])} if os.environ.get("RELEASE") else {})
Rows = Iterator[dict[str, object]]


def row(
    job: str, arguments: Callable[[str], list[object]], sides: dict = BOTH, runs: int = 1
) -> dict:
    """The median run. `arguments` is given a name that no other run has."""
    found: dict[str, list[Timing]] = {side: [] for side in sides}
    for number in range(runs):
        for side, command in sides.items():
            found[side].append(timed(command, *arguments(f"{side}{number}")))
    cells: dict[str, object] = {"job": job}
    for side, timings in found.items():
        median = sorted(timings)[runs // 2]
        cells |= {f"{side}, s": median.wall, f"{side}, CPU s": median.cpu}
        cells |= {f"{side}, GB": median.peak, f"{side}, largest process": median.largest}
    print(cells, file=sys.stderr, flush=True)
    return cells


def run(study: Path) -> Callable[[str], list[object]]:
    return lambda name: ["run", study, "--out", study.with_suffix(f".{name}")]


def registry(folder: Path, patients: int, **changes: object) -> Path:
    study = write_simulation("ra", RheumatoidArthritis(), folder / f"ra{patients}", patients, SEED)
    settings = yaml.safe_load(study.read_text())
    study.write_text(yaml.safe_dump({key: settings[key] for key in ("name", "source")} | changes))
    return study


def icu_shaped(
    folder: Path, stays: int, stages: int = 13, covariates: int = 45, doses: int = 5
) -> Path:
    """Two drugs at so many `doses` each, and one outcome at the end: by default, sepsis."""
    rng, tables, middle = np.random.default_rng(SEED), [], (doses - 1) / 2
    state, dose = rng.normal(size=(stays, covariates)), np.zeros((stays, 2))
    for stage in range(1, stages + 1):
        wanted = (middle + state[:, :2] + rng.normal(0, 0.7, dose.shape)).round().clip(0, doses - 1)
        dose = np.where(rng.random(dose.shape) < 0.6 * (stage > 1), dose, wanted)
        seen = pd.DataFrame(state.round(2)).add_prefix("x")
        seen = seen.mask(rng.random(state.shape) < np.linspace(-0.5, 0.5, covariates))
        state = 0.9 * state + rng.normal(0, 0.4, state.shape)
        state[:, :2] -= 0.05 * (dose - middle)
        outcome = np.where(state[:, :3].sum(axis=1) < 1.5, 100, -100) * (stage == stages)
        action = "dose " + pd.Series(dose @ [doses, 1]).astype(int).astype(str)
        tables.append(
            seen.assign(stay=np.arange(stays), stage=stage, action=action, reward=outcome)
        )
    study = folder / f"stays{stays}.yaml"
    pd.concat(tables).to_parquet(study.with_suffix(".parquet"), index=False)
    source = {"kind": "visits", "path": f"{study.stem}.parquet", "patient": "stay", "time": "stage"}
    source |= {"action": "action", "reward": "reward", "covariates": list(seen.columns)}
    study.write_text(yaml.safe_dump({"name": "stays", "source": source}))
    return study


def small(folder: Path) -> Rows:
    study = registry(folder, 500)
    yield row("A default study, 500 patients", run(study), runs=SHORT_RUNS)
    yield row("`check`, 500 patients", lambda _: ["check", study], OURS, SHORT_RUNS)
    yield row("`run` with nothing changed", run(study), runs=SHORT_RUNS)


def demo(folder: Path) -> Rows:
    yield row("The demo, 8,000 patients", lambda name: ["demo", "--out", folder / name])


def wide(folder: Path) -> Rows:
    yield row("40 decisions, 1,000 covariates", run(icu_shaped(folder, 20, 2, 1000, 2)))


def decisions(folder: Path) -> Rows:
    study = icu_shaped(folder, 30_000, 10, 40, 4)
    yield row("300,000 decisions, 40 covariates, 16 actions", run(study))


def ra(folder: Path) -> Rows:
    for patients in (5000, 50_000):
        yield row(f"A default study, {patients:,} patients", run(registry(folder, patients)), OURS)


def stays(folder: Path) -> Rows:
    for count in (20_000, 200_000):
        yield row(f"{count:,} sepsis-shaped stays", run(icu_shaped(folder, count)), OURS)


def workers(folder: Path) -> Rows:
    for count in (1, 2):
        study = registry(folder / str(count), 5000, repeats=10, workers={"processes": count})
        yield row(f"5,000 patients, 10 repeats, {count} Dask worker(s)", run(study), OURS)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (small, demo, wide, decisions, ra, stays, workers)}
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        row("Filling the caches", run(registry(Path(scratch), 1000)))
    for name in sys.argv[1:] or jobs:
        with tempfile.TemporaryDirectory() as scratch:
            rows += jobs[name](Path(scratch))
    print(markdown(pd.DataFrame(rows).set_index("job")))
