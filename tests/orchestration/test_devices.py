"""The setting `workers.device`, and a GPU that lets a job down."""

from contextlib import closing

import pytest
import torch

from practica.models.learners.neural.training import device_for
from practica.models.learners.parallel import each
from practica.orchestration.engine.step import Job
from practica.orchestration.engine.workers import Workers
from practica.orchestration.pipeline import Pipeline
from practica.study.file import load_study
from practica.study.operations import Workers as Settings
from practica.workspace import Workspace
from support import VISITS, clinic_visits, computed, write_study

pytestmark = pytest.mark.slow
LARGE = 10**9


def result(work, **settings):
    with closing(Workers(Settings(**settings))) as workers:
        return workers.submit(Job(work, gpu=True)).result()


@pytest.mark.parametrize(("device", "used"), [("auto", "cuda"), ("cpu", "cpu"), ("cuda:1",) * 2])
def test_a_job_and_its_pieces_use_the_chosen_device(monkeypatch, device, used):
    def work():
        return [str(device_for(None, LARGE)), *each(lambda _: str(device_for(None, LARGE)), [0])]

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert result(work, device=device) == [used, used]


def test_a_gpu_that_is_too_small_gives_way_to_the_cpu_and_a_bug_does_not_hide(capsys):
    def large():
        if device_for(None, LARGE).type == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 GiB")
        return "fitted"

    assert result(large, device="cuda") == "fitted"
    assert "cuda has too little memory, so the work was done on the CPU" in capsys.readouterr().err
    with pytest.raises(RuntimeError, match="must match"):
        result(lambda: device_for(None, LARGE) and torch.ones(2) + torch.ones(3), device="cuda")


def test_a_study_on_a_gpu_that_is_not_there_gives_the_cpus_results(tmp_path, capsys):
    def scores(device):
        models = [{"kind": "mlp", "size": 4}]
        study = write_study(
            tmp_path, VISITS, behavior_models=models, policies=[], workers={"device": device}
        )
        pipeline = Pipeline(load_study(study), Workspace.create(tmp_path / device[:3]))
        return computed(pipeline, ["behavior_mlp"]).tables(["behavior_mlp"])["behavior_scores"]

    clinic_visits(100).to_csv(tmp_path / "visits.csv", index=False)
    assert scores("cuda:99").equals(scores("cpu"))
    assert capsys.readouterr().err.count("The device cuda:99 failed") == 1
