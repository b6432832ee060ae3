"""Every torch model trains on a pretended GPU, and ends with the numbers that the CPU gives."""

import numpy as np
import pytest
import torch
from pretend_gpu import PretendGPU

from practica.models import DeepQ, evaluate, from_json, to_json
from practica.models.behavior.catalogue import behavior_model
from practica.models.evaluation import neural_q
from practica.models.learners.devices import run_on
from practica.models.simulators.rheumatoid_arthritis import RheumatoidArthritis
from practica.models.simulators.tabular import small_process


def on_both(work):
    with PretendGPU() as gpu:
        found, fallback = run_on("cuda", work)
    assert fallback is None
    assert gpu.steps
    return found, run_on("cpu", work)[0]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there + torch.ones(3),
        lambda there: torch.cat([there[1:].exp(), torch.ones(1)]),
        lambda there: torch.ones(3)[there.long()],
        lambda there: torch.nn.Linear(3, 1)(there),
        lambda there: torch.nn.Linear(3, 1).to(there.device)(there.cpu()),
        lambda there: there.double().numpy(),
        np.asarray,
    ],
)
def test_the_pretence_refuses_what_a_gpu_refuses(mistake):
    mistake(torch.ones(3))
    with PretendGPU(), pytest.raises((RuntimeError, TypeError), match=r"two devices|an array"):
        mistake(torch.ones(3, device="cuda"))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        *((kind, {}) for kind in ("mlp", "rnn", "prototypes", "soft_tree", "recurrent_tree")),
        ("prototypes", {"sequential": True, "nearest": 2}),
    ],
)
def test_behavior_models(kind, settings):
    data = RheumatoidArthritis().episodes(4, 0)

    def work():
        model = behavior_model(kind, size=3, max_epochs=2, **settings).fit(data.states, data.action)
        return from_json(to_json(model)).predict_proba(data.states)

    np.testing.assert_array_equal(*on_both(work))


@pytest.mark.parametrize("method", ["dqn", "bcq", "cql"])
def test_batched_policies(method):
    process = small_process()
    data, states = [process.episodes(n, n) for n in (20, 50)], process.features.assign(stage=1)

    def work():
        members = DeepQ(method, 100, width=4, batch_size=8).fit_together(data, [4, 5])
        return [from_json(to_json(member)).preferences(states) for member in members]

    np.testing.assert_array_equal(*on_both(work))


def test_by_default_only_large_or_many_networks_go_to_the_gpu(monkeypatch):
    data = RheumatoidArthritis().episodes(4, 0)

    def on_gpu(work):
        with PretendGPU() as gpu:
            work()
        return bool(gpu.steps)

    def network(size):
        return lambda: behavior_model("mlp", size=size, max_epochs=1).fit(data.states, data.action)

    def policies(count):
        return lambda: DeepQ("dqn", 50).fit_together([data] * count, range(count))

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    assert list(map(on_gpu, [network(None), policies(1)])) == [False, False]
    assert list(map(on_gpu, [network(512), policies(12)])) == [True, True]


def test_neural_fitted_q_evaluation(monkeypatch):
    monkeypatch.setattr(neural_q, "MAX_STEPS", 100)
    episodes = small_process().episodes(100, 0)
    policies = {"p": lambda states: np.eye(3)[states["stage"] % 3]}

    def work():
        return evaluate(episodes, policies, q_regressor="network").values["value"]

    np.testing.assert_array_equal(*on_both(work))
