"""Whatever stops a run, the last results stay whole and the next run carries on."""

import os
import resource
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path

import pytest

from forked import exit_code, run_until_killed
from practica.errors import DataCheckError
from practica.orchestration.run import run_study
from practica.orchestration.serving.query import query
from support import PRACTICA, VISITS, clinic_visits, write_study

pytestmark = pytest.mark.slow

# As sitecustomize, it records where each process of a command connected and what it wrote.
WATCHER = """
import os, sys
seen = os.open(os.path.join(os.path.dirname(__file__), "seen"), os.O_WRONLY | os.O_APPEND)

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        os.write(seen, f"{os.getpid()} socket {arguments!r}\\n".encode())
    elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        if not isinstance(arguments[0], int):
            os.write(seen, f"{os.getpid()} file {os.path.abspath(arguments[0])}\\n".encode())

sys.addaudithook(watch)
"""
POLICIES = [{"kind": "most_common", "k": 2}, {"kind": "dqn", "steps": 50}]


def published(folder):
    return [(folder / "out" / name).read_bytes() for name in ("warehouse.duckdb", "report.html")]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    clinic_visits(200)[:450].to_csv(folder / "visits.csv", index=False)
    write_study(folder, VISITS, policies=POLICIES)
    places = {name: str(tmp_path_factory.mktemp(name)) for name in ("HOME", "TMPDIR", "PYTHONPATH")}
    Path(places["PYTHONPATH"], "sitecustomize.py").write_text(WATCHER)
    Path(places["PYTHONPATH"], "seen").touch()
    unset = {k: v for k, v in os.environ.items() if k != "MPLCONFIGDIR" and not k.startswith("XDG")}
    command = [PRACTICA, "run", "study.yaml", "--out", "out"]
    options = {"cwd": folder, "env": unset | places, "capture_output": True, "text": True}
    return folder, places, subprocess.run(command, timeout=600, **options)


@pytest.fixture
def grown(first, tmp_path):
    folder = shutil.copytree(first[0], tmp_path / "grown")
    clinic_visits(200).to_csv(folder / "visits.csv", index=False)
    write_study(folder, VISITS, policies=POLICIES[:1])
    return folder


def test_a_run_connects_nowhere_and_writes_only_to_its_folder(first):
    folder, places, result = first
    assert result.returncode == 0, result.stderr
    lines = Path(places["PYTHONPATH"], "seen").read_text().splitlines()
    processes, kinds, files = zip(*(line.split(" ", 2) for line in lines), strict=True)
    assert len(set(processes)) >= 2  # And dbt's, unless the command has had to parse the project.
    assert set(kinds) == {"file"}, lines
    allowed = (str(folder / "out"), places["TMPDIR"], "/dev/")
    assert [f for f in files if not f.startswith(allowed) and "__pycache__" not in f] == []
    assert os.listdir(places["HOME"]) == []  # noqa: PTH208


def test_a_full_disk_a_cut_file_and_kill_9_in_each_layer_leave_the_last_results(grown):
    before, whole = published(grown), (grown / "visits.csv").read_text()

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before[0]) // 2, -1))

    (grown / "visits.csv").write_text("\n".join(whole.split("\n")[:301]))
    with pytest.raises(DataCheckError, match="it has 300 rows, and had 450"):
        run_study(grown / "study.yaml", grown / "out")
    assert published(grown) == before

    (grown / "visits.csv").write_text(whole)
    steps = (f"work/steps/{name}" for name in ("fit_model", "estimate", "write_report"))
    for fatal in ("work/staged", "work/dbt/compiled", *steps, "published/run-"):
        assert exit_code(run_until_killed, grown, f"out/{fatal}") == -9, fatal
        assert published(grown) == before

    command = [PRACTICA, "run", "study.yaml", "--out", "out"]
    result = subprocess.run(
        command, cwd=grown, capture_output=True, text=True, preexec_fn=small_disk
    )
    assert (result.returncode, "Traceback" in result.stderr) == (2, False), result.stderr
    assert published(grown) == before

    run_study(grown / "study.yaml", grown / "out")
    assert query(grown / "out", "select count(*) from cohort")[1] == [(200,)]
    assert "200 patients" in (grown / "out" / "report.html").read_text()


def test_ctrl_c_exits_with_130_and_leaves_the_last_results(grown):
    before, command = published(grown), [PRACTICA, "run", "study.yaml", "--out", "out"]
    heeded = partial(signal.signal, signal.SIGINT, signal.default_int_handler)
    run = subprocess.Popen(command, cwd=grown, stderr=subprocess.PIPE, text=True, preexec_fn=heeded)
    next(line for line in run.stderr if line.startswith("Checking the data"))
    run.send_signal(signal.SIGINT)
    assert "Error" not in run.communicate()[1]
    assert run.returncode == 130 and published(grown) == before
