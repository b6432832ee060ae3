"""What several test files share."""

import os
import subprocess
import sys
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

from practica.orchestration.cli.main import app
from practica.orchestration.serving.query import query
from practica.study.file import load_study
from practica.transforms.transformation import Transformation

ROOT = Path(__file__).parents[1]
PRACTICA = Path(sys.executable).with_name("practica")
VISITS = {"kind": "visits", "path": "visits.csv", "patient": "id", "time": "date"}
VISITS |= {"action": "therapy", "covariates": ["age", "cdai"], "reward": "10 - next_cdai"}


def open_data(name):
    path = Path(os.environ.get("PRACTICA_TEST_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        report = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        report(f"{path} is absent; set PRACTICA_TEST_DATA to the folder of open data sets")
    return path


def write_study(folder, source, **settings):
    folder.mkdir(parents=True, exist_ok=True)
    study = {"name": "test", "source": source} | settings
    (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    return folder / "study.yaml"


def transform(folder, source, **settings):
    """Stage and build everything. Calling it again in one folder rebuilds only what changed."""
    study = load_study(write_study(folder, source, **settings))
    transformation = Transformation(study.extraction, folder / "work")
    nodes = transformation.project.nodes
    transformation.build(name for name in nodes if nodes[name].meta.get("layer") != "patterns")
    return transformation


def computed(pipeline, steps=None):
    """The pipeline with these steps, or everything, up to date. Dagster is left out."""
    with closing(pipeline.workers):
        if steps is None:
            pipeline.build_tables(pipeline.transformation.project.nodes)
        for name in steps or pipeline.steps:
            pipeline.run(name)
    return pipeline


def column(transformation, sql):
    values = transformation.query(sql).iloc[:, 0]
    return [None if pd.isna(value) else value for value in values]


def table(out, sql):
    header, rows = query(out, sql)
    return pd.DataFrame(rows, columns=header)


def practica_here(*arguments, cwd="."):
    """As `practica`, in this process, which has the libraries loaded. Errors are raised."""
    with chdir(cwd):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return subprocess.CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)


def practica(*arguments, cwd=None):
    command = [PRACTICA, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=600)


def clinic_visits(patients=400, seed=0, gives_b=None):
    """Three visits each. B lowers the next CDAI by 4, and goes more often to the sicker."""
    rng = np.random.default_rng(seed)
    cdai, age = rng.normal(20, 5, patients).round(1), rng.integers(30, 80, patients)
    date = pd.Timestamp("2018-01-01") + pd.to_timedelta(rng.integers(0, 700, patients), unit="D")
    visits = []
    for stage in range(3):
        given = rng.random(patients) < np.where(cdai > 20, 0.7, 0.5)
        given |= gives_b(cdai) if gives_b else False
        visit = {"id": [f"{i:05d}" for i in range(patients)], "age": age, "cdai": cdai}
        visit |= {
            "date": date + pd.Timedelta(days=90 * stage),
            "therapy": np.where(given, "B", "A"),
        }
        visits.append(pd.DataFrame(visit))
        cdai = (10 + 0.5 * cdai - 4 * given + rng.normal(0, 2, patients)).round(1)
    return pd.concat(visits).sort_values(["id", "date"], ignore_index=True)


def assert_same_past(before, after, cutoff, least):
    """The states at or before `cutoff` are the same, there are some, and later ones differ."""

    def states(transformation, comparison):
        return transformation.query(
            "select history_features.* from history_features join trajectories using "
            f"(episode_id, stage) where decision_time {comparison} {cutoff} order by 1, 2"
        )

    past = states(before, "<=")
    assert len(past) >= least
    pd.testing.assert_frame_equal(past, states(after, "<="), check_exact=True)
    assert not states(before, ">").equals(states(after, ">"))


def monthly_visits(seed, shift_from=13, sicker_from=13, per_month=240):
    """A year's visits. Patients join until October and come three months running.

    From the month `shift_from` few get B at their first visit; from `sicker_from` they are sicker.
    """
    rng, n, visits = np.random.default_rng(seed), 10 * per_month, []
    start, age = np.arange(n) // per_month + 1, rng.integers(30, 80, n)
    cdai, given = rng.normal(22 + 6 * (start >= sicker_from), 5).round(1), np.zeros(n, bool)
    for stage in range(3):
        chance = np.where(cdai > 22, 0.75, 0.35) * np.where(start >= shift_from, 0.15, 1)
        given = (
            given ^ (rng.random(n) < np.where(cdai > 20, 0.4, 0.1))
            if stage
            else rng.random(n) < chance
        )
        date = pd.to_datetime({"year": 2023, "month": start + stage, "day": 15})
        visit = {"id": np.arange(n), "stage": stage + 1, "date": date, "age": age, "cdai": cdai}
        cdai = (9 + 0.5 * cdai - 4 * given + rng.normal(0, 2, n)).round(1)
        visits.append(pd.DataFrame(visit | {"therapy": np.where(given, "B", "A"), "relief": -cdai}))
    return pd.concat(visits).sort_values(["id", "date"], ignore_index=True)
