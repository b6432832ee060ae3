import gc
import resource
import subprocess
import sys
import weakref
from types import SimpleNamespace

import duckdb
import numpy as np
import pandas as pd
import pytest

from practica.errors import InputError
from practica.features import rows
from practica.features.checks import run_checks
from practica.features.expectations import Expectation
from practica.features.rules import holds
from practica.orchestration.engine import memory
from practica.orchestration.engine.memory import Size, require_room
from practica.orchestration.run import run_study
from practica.orchestration.steps.incumbents import row_keys
from support import VISITS, clinic_visits, write_study

SEPSIS = Size(decisions=2_600_000, features=256, actions=25, policies=7, threads=2)


def test_a_refusal_gives_the_estimate_the_limit_and_what_to_change():
    with pytest.raises(InputError, match=r"2,600,000 .* need about 1\d\.\d GB .* 8\.0 GB.*cohort"):
        require_room(SEPSIS, 8)
    require_room(SEPSIS, 16)


def test_fewer_threads_are_suggested_only_where_they_would_do():
    many = Size(**vars(SEPSIS) | {"threads": 64})
    with pytest.raises(InputError, match=r"fewer workers\.threads"):
        require_room(many, SEPSIS.needs / 2**30)
    with pytest.raises(InputError) as refusal:
        require_room(many, 4)
    assert "threads" not in str(refusal.value)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap")
def test_a_cap_on_the_process_counts_as_the_machines_memory():
    code = f"from practica.orchestration.engine.memory import *; require_room({SEPSIS}, None)"
    done = subprocess.run(
        [sys.executable, "-c", code],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (6 * 2**30, 6 * 2**30)),
        capture_output=True,
        text=True,
    )
    assert "this machine allows 6.0 GB" in done.stderr


@pytest.mark.slow
def test_a_study_that_cannot_fit_stops_before_anything_is_fitted(tmp_path, capsys):
    clinic_visits().to_csv(tmp_path / "visits.csv", index=False)
    study = write_study(tmp_path, VISITS, horizon=2, workers={"memory_gb": 0.5})
    with pytest.raises(InputError, match=r"1,200 decisions .* workers\.memory_gb allows 0\.5 GB"):
        run_study(study, tmp_path / "out")
    assert "Fitting" not in capsys.readouterr().err
    assert not (tmp_path / "out" / "warehouse.duckdb").exists()


def test_packing_a_large_study_changes_no_value_and_no_rule(monkeypatch):
    monkeypatch.setattr(rows, "MANY_ROWS", 0)
    table = duckdb.sql(
        "select 'a' as episode_id, n as stage, n::double as x__since, n / 10 as y__since "
        "from range(3, 0, -1) as t(n)"
    )
    states = rows.in_stage_order(table)
    assert states.dtypes[["x__since", "y__since"]].tolist() == ["float32", "float64"]
    assert states["y__since"].tolist() == [0.1, 0.2, 0.3]
    # In single precision, these two thirds would be the same number.
    assert holds("x__since / 3 > 0.33333333", "", states).all()
    decisions = pd.DataFrame({"episode_id": "a", "action": list("ABA")})
    packed, plain = (
        row_keys(SimpleNamespace(decisions=decisions, history=history))
        for history in (states, states.astype({"x__since": float}))
    )
    assert packed.tolist() == plain.tolist()


def test_a_crowded_process_looks_for_cycles_again_only_once_it_has_grown(monkeypatch):
    searched = []
    monkeypatch.setattr(memory, "_least_held", 0)
    for gigabytes in (1, 3, 3, 3.05, 3.2, 2, 2.05, 2.2):
        with monkeypatch.context() as patch:
            patch.setattr(memory, "_held", lambda held=gigabytes: held * memory.GB)
            patch.setattr(gc, "collect", lambda held=gigabytes: searched.append(held))
            memory.give_back(cycles=memory.has_grown())
    assert searched == [3, 3.2, 2.2]


@pytest.mark.slow
def test_the_data_checks_keep_none_of_the_frames():
    values = np.arange(100.0)
    frames, still = {"v": pd.DataFrame({"x": values}, copy=False)}, weakref.ref(values)
    present = Expectation("s", "r", "x", "v", "ExpectColumnValuesToNotBeNull", {"column": "x"}, "")
    assert run_checks([present], frames)["passed"].all()
    del values, frames
    gc.collect()
    assert still() is None
