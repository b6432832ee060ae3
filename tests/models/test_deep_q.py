"""What keeps noise out of a Q-network's choices."""

import numpy as np
import pytest

from practica.models import DeepQ
from practica.models.simulators.tabular import small_process


@pytest.mark.slow
def test_the_actions_differences_are_near_the_exact_ones_though_the_stage_is_noise():
    """In this process the stage hardly matters, and the network must find that out."""
    process = small_process(1)
    exact = np.zeros((9, 3))
    for _ in range(process.max_stages):
        exact = process.mean_reward + process.transitions @ (exact.max(axis=1) * ~process.terminal)
    policy = DeepQ("dqn", steps=1500).fit(process.episodes(2000, 1))
    errors = [policy.preferences(process.features.assign(stage=t)) - exact for t in (1, 5, 10)]
    assert np.sqrt(np.var(errors, axis=2)[:, ~process.terminal].mean()) < 0.11
