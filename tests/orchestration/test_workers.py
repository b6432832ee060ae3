"""A real Dask scheduler with two worker processes, on loopback."""

import operator
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from distributed import Client, Security

from practica.errors import InputError
from practica.orchestration.engine.step import Job
from practica.orchestration.engine.workers import Workers
from practica.orchestration.run import run_study
from practica.orchestration.serving.query import query
from practica.study.file import load_study
from practica.study.operations import Workers as Settings
from servers import free_port, wait_for
from support import VISITS, clinic_visits, write_study

pytestmark = pytest.mark.slow

SETTINGS = {
    "behavior_models": ["tree", {"kind": "mlp", "size": 8}],
    "policies": [{"kind": "amended_practice"}, {"kind": "cql", "steps": 100}],
    "repeats": 2,
}


@pytest.fixture
def cluster(tmp_path):
    """With TLS. Gives the study's settings, a client, and the workers' processes by name."""
    secrets, address = Security.temporary(), f"tls://127.0.0.1:{free_port()}"
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    certificate.write_text(secrets.tls_ca_file)
    key.write_text(secrets.tls_client_key)
    shared = ["--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key]
    shared += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *shared]
        return subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)

    worker = ["worker", address, "--host", "127.0.0.1", "--no-nanny", "--nthreads", "1", "--name"]
    processes = {"scheduler": start("scheduler", "--host", address), "cpu": start(*worker, "cpu")}
    processes["gpu"] = start(*worker, "gpu", "--resources", "GPU=1")
    tls = {"ca_file": str(certificate), "certificate": str(certificate), "key": str(key)}
    try:
        with Client(address, security=secrets, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, 120)
            yield {"scheduler": address, "tls": tls}, client, processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


def test_gpu_work_finds_its_worker_and_a_killed_worker_changes_nothing(tmp_path, cluster, capsys):
    settings, client, processes = cluster
    with closing(Workers(Settings.model_validate(settings))) as workers:
        assert set(workers.map(operator.call, [os.getpid] * 6, gpu=True)) == {processes["gpu"].pid}
        assert "No worker" not in capsys.readouterr().err

    def kill_while_busy():
        (address,) = (
            a for a, w in client.scheduler_info()["workers"].items() if w["name"] == "gpu"
        )
        wait_for(lambda: client.processing()[address])
        processes["gpu"].kill()

    clinic_visits(500).to_csv(tmp_path / "visits.csv", index=False)
    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill_while_busy)
        run_study(
            write_study(tmp_path, VISITS, **SETTINGS, workers=settings),
            tmp_path / "far",
            "evaluation",
        )
        killing.result()
    assert "No worker has the resource GPU" in capsys.readouterr().err
    run_study(
        write_study(tmp_path, VISITS, **SETTINGS, workers={"threads": 3}),
        tmp_path / "near",
        "evaluation",
    )
    for table in ("policy_values", "behavior_scores", "repeat_values"):
        far, near = (
            query(tmp_path / out, f"select columns(*)::varchar from {table} order by all")
            for out in ("far", "near")
        )
        assert far == near


def test_a_private_cluster_starts_with_no_set_up():
    with closing(Workers(Settings(processes=1))) as workers:
        assert list(workers.map(abs, [-1, -2])) == [1, 2]
        assert workers.submit(Job(os.getpid)).result() != os.getpid()


def test_patient_data_does_not_leave_the_machine_unencrypted(tmp_path):
    with pytest.raises(InputError, match="only by tls"):
        load_study(
            write_study(tmp_path, VISITS, workers={"scheduler": "tcp://cluster.invalid:8786"})
        )
