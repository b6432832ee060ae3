"""The torch models give on a GPU what they give on the CPU."""

import gc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch

from practica.models import DeepQ, evaluate, from_json, to_json
from practica.models.behavior.catalogue import behavior_model
from practica.models.learners.devices import run_on
from practica.models.simulators.rheumatoid_arthritis import RheumatoidArthritis
from practica.models.simulators.tabular import small_process

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
KINDS = ["mlp", "rnn", "prototypes", "soft_tree", "recurrent_tree"]


@pytest.mark.parametrize("kind", KINDS)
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


def test_neural_fitted_q_evaluation():
    process = small_process()
    episodes, policy = process.episodes(500, 0), lambda states: np.eye(3)[states["stage"] % 3]

    def values():
        return evaluate(episodes, {"p": policy}, q_regressor="network").values["value"]

    (on_gpu, fallback), (on_cpu, _) = (run_on(device, values) for device in ("cuda", "cpu"))
    assert fallback is None
    np.testing.assert_allclose(on_gpu, on_cpu, atol=0.05)


def fitted(kind, seed=0, device=None):
    data = RheumatoidArthritis().episodes(300, 0)
    if kind == "cql":
        return to_json(DeepQ(kind, 200, device=device, random_state=seed).fit(data))
    model = behavior_model(kind, size=3, max_epochs=3, device=device, random_state=seed)
    return to_json(model.fit(data.states, data.action))


def test_a_seed_gives_the_same_model_alone_and_beside_other_threads():
    kinds, on_gpu = [*KINDS, "cql", "cql"], partial(fitted, device="cuda")
    with ThreadPoolExecutor(len(kinds)) as pool:
        together = list(pool.map(on_gpu, kinds, range(len(kinds))))
    for seed, (kind, model) in enumerate(zip(kinds, together, strict=True)):
        same = model == on_gpu(kind, seed)
        assert same, kind


def test_a_full_or_absent_gpu_gives_way_to_the_cpu_and_is_of_use_afterwards():
    work = partial(fitted, "cql")
    on_cpu, on_gpu = (run_on(device, work)[0] for device in ("cpu", "cuda"))
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        found, message = run_on("cuda", work)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert (found == on_cpu, "too little memory" in message) == (True, True)
    found, message = run_on("cuda:99", work)
    assert (found == on_cpu, "cuda:99 failed" in message) == (True, True)
    found, message = run_on("cuda", work)
    assert (found == on_gpu, message) == (True, None)
