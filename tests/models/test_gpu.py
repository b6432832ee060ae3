"""The torch models give on a GPU what they give on the CPU."""

import numpy as np
import pytest
import torch

from practica.models import DeepQ, evaluate, from_json, to_json
from practica.models.behavior.catalogue import behavior_model
from practica.models.simulators.rheumatoid_arthritis import RheumatoidArthritis
from practica.models.simulators.tabular import small_process

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("kind", ["mlp", "rnn", "prototypes", "soft_tree", "recurrent_tree"])
def test_behavior_models(kind):
    data = RheumatoidArthritis().episodes(300, 0)
    cpu, gpu = (
        behavior_model(kind, size=3, max_epochs=5, device=device).fit(data.states, data.action)
        for device in ("cpu", "cuda")
    )
    expected = gpu.predict_proba(data.states)
    assert np.abs(cpu.predict_proba(data.states) - expected).mean() < 0.005
    np.testing.assert_allclose(from_json(to_json(gpu)).predict_proba(data.states), expected)


@pytest.mark.parametrize("method", ["dqn", "bcq", "cql"])
def test_batched_policies(method):
    process = small_process()
    data, states = [process.episodes(n, n) for n in (200, 500)], process.features.assign(stage=1)
    together = DeepQ(method, 200, device="cuda").fit_together(data, [4, 5])
    for member, one, seed in zip(together, data, [4, 5], strict=True):
        alone = DeepQ(method, 200, device="cpu", random_state=seed).fit(one)
        np.testing.assert_allclose(member.preferences(states), alone.preferences(states), atol=0.02)


def test_neural_fitted_q_evaluation(monkeypatch):
    process = small_process()
    episodes, policy = process.episodes(500, 0), lambda states: np.eye(3)[states["stage"] % 3]

    def values():
        return evaluate(episodes, {"p": policy}, q_regressor="network").values["value"]

    on_gpu = values()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    np.testing.assert_allclose(on_gpu, values(), atol=0.05)
