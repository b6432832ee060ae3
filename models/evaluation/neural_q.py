"""Neural fitted Q-evaluation: a network for each fold, with outputs for every policy."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from practica.models.data.arrays import Bools, Floats
from practica.models.data.columns import Columns
from practica.models.data.encoding import standardised
from practica.models.evaluation.transitions import Targets, Transitions
from practica.models.learners.neural.temporal_difference import (
    STEPS_PER_TARGET,
    Checkpointed,
    Stack,
    stack_device,
)

# Small enough to train on a CPU in seconds.
WIDTH, BATCH_SIZE, LEARNING_RATE = 64, 256, 0.001
# A short horizon still needs steps to converge, and a long one must finish.
MIN_STEPS, MAX_STEPS = 1500, 10_000


def neural_q(data: Transitions, targets: Targets, training: list[Bools]) -> list[Floats]:
    """For each set of training rows, Q as rows x actions x policies."""
    follow_up = data.follow_up
    training = [rows & ~follow_up.lost for rows in training]
    if not all(rows.any() for rows in training):
        return [np.zeros_like(targets.chosen)] * len(training)
    evaluation = _Evaluation(data, targets, training)
    # A reward travels back by one stage each time that the targets are renewed.
    steps = int(np.clip(STEPS_PER_TARGET * follow_up.layout.n_stages, MIN_STEPS, MAX_STEPS))
    evaluation.run(steps, BATCH_SIZE, LEARNING_RATE)
    return list(evaluation.everywhere())


class _Evaluation(Checkpointed):
    def __init__(self, data: Transitions, targets: Targets, training: list[Bools]) -> None:
        layout, reward = data.follow_up.layout, data.follow_up.reward
        stage = layout.stage[:, None] * 1.0
        features = Columns.beside(standardised(stage), data.standardised).read(slice(None), "C")
        rows, seeds = list(map(np.flatnonzero, training)), list(range(len(training)))
        sizes = features.shape[1], WIDTH, data.n_actions * len(targets)
        tensor = partial(torch.tensor, device=stack_device(None, len(rows) * BATCH_SIZE, *sizes))
        super().__init__(tensor(features), tensor(data.action), data.patient, rows, seeds)
        self.scale = float(np.sqrt((layout.total(reward) ** 2).mean())) or 1.0
        self.reward = tensor(reward / self.scale, dtype=torch.float32)
        self.goes_on, self.chosen = tensor(~layout.is_last), tensor(targets.chosen)
        weights = self.first_weights([features.shape[1]] * len(rows), WIDTH, data.n_actions)
        # Policies start alike, so that their Q differs only as far as they do.
        weights[-2:] = [last.repeat(len(targets), axis=2) for last in weights[-2:]]
        self.network = Stack(weights, self.features.device)

    def _taken(self, output: Tensor, action: Tensor) -> Tensor:
        count = self.chosen.shape[2]
        return output.gather(2, action * count + torch.arange(count, device=output.device))

    def target(self, rows: Tensor, following: Tensor) -> Tensor:
        output, chosen = self.output(following), self.chosen[following]
        usual = self._taken(output, self.action[following, None])
        value = usual + (chosen * (output.view_as(chosen) - usual[:, :, None])).sum(2)
        return self.reward[rows, None] + self.goes_on[rows, None] * value

    def losses(self, output: Tensor, action: Tensor, target: Tensor) -> Tensor:
        return (self._taken(output, action) - target).square().sum(-1)

    @torch.no_grad()
    def everywhere(self) -> Floats:
        rows = torch.arange(len(self.features), device=self.features.device)
        parts = [self.output(part).cpu() for part in self.parts(rows.expand(len(self.rngs), -1))]
        return (self.scale * torch.cat(parts, 1)).view(-1, *self.chosen.shape).numpy()
