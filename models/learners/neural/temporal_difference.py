"""Q networks side by side, each fitted to targets that its own recent past supplies."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from practica.models.behavior.calibration import split_patients
from practica.models.data.arrays import Floats, Ints
from practica.models.learners.neural.training import descent, device_for, train

# How often the held-out loss is taken, to choose the weights that are kept.
CHECKPOINTS = 20
# Targets stay fixed so long, so that the network does not chase itself.
STEPS_PER_TARGET = 50
TARGET_CELLS = 2**17  # Rows of all members in one forward pass.
# Bounds the time of each checkpoint.
HELD_OUT_ROWS = 2048
# An input is dropped if its gradient over all rows stays within so many standard errors of zero.
SIGNIFICANCE = 0.5
# Bounds that pull on little data. At 0.2, small simulated processes began to lose real effects.
MAX_PULL = 0.08


class Stack(nn.Module):
    """Perceptrons side by side. Inputs and outputs are members x rows x columns."""

    def __init__(self, weights: Sequence[Floats], device: torch.device | None = None) -> None:
        super().__init__()
        self.weights = [nn.Parameter(torch.tensor(values, device=device)) for values in weights]
        self.registered = nn.ParameterList(self.weights)

    def forward(self, values: Tensor) -> Tensor:
        for k in range(0, len(self.weights), 2):
            values = torch.baddbmm(
                self.weights[k + 1], values.relu() if k else values, self.weights[k]
            )
        return values


def stack_device(
    name: str | None, rows: int, inputs: int, width: int, outputs: int
) -> torch.device:
    """For networks of two hidden layers that take so many `rows` between them in a step."""
    return device_for(name, rows * width * (inputs + width + outputs))


class TemporalDifference(ABC):
    """`features` lie on the device, and each member samples its own `rows` of them."""

    network: Stack

    def __init__(
        self, features: Tensor, action: Tensor, rows: Sequence[Ints], seeds: list[int]
    ) -> None:
        self.features, self.action, self.rows = features, action, rows
        self.rngs = [np.random.default_rng(seed) for seed in seeds]

    @abstractmethod
    def target(self, rows: Tensor, following: Tensor) -> Tensor:
        """What Q should be at the action taken in `rows` (members x rows)."""

    @abstractmethod
    def losses(self, output: Tensor, action: Tensor, target: Tensor) -> Tensor:
        """Members x rows."""

    def first_weights(self, inputs: list[int], width: int, outputs: int) -> list[Floats]:
        """For two hidden layers, as torch would draw them but from each member's own seed."""
        weights: list[Floats] = []
        for layer, (before, after) in enumerate(pairwise([max(inputs), width, width, outputs])):
            both = np.zeros((len(inputs), 1 + before, after), np.float32)
            for own, used, rng in zip(both, inputs, self.rngs, strict=True):
                count = before if layer else used
                own[: 1 + count] = rng.uniform(-1, 1, (1 + count, after)) / count**0.5
            weights += [both[:, 1:], both[:, :1]]
        return weights

    def output(self, rows: Tensor) -> Tensor:
        states = self.features.index_select(0, rows.flatten()).view(*rows.shape, -1)
        output: Tensor = self.network(states)
        return output

    def parts(self, rows: Tensor) -> tuple[Tensor, ...]:
        return torch.split(rows, max(TARGET_CELLS // len(rows), 1), dim=1)

    @torch.no_grad()
    def _block(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        last = len(self.features) - 1
        targets = [self.target(part, (part + 1).clamp(max=last)) for part in self.parts(rows)]
        return rows, self.action[rows, None], torch.cat(targets, 1)

    def _losses(self, rows: Tensor, action: Tensor, target: Tensor) -> Tensor:
        return self.losses(self.output(rows), action, target)

    def _batches(self, size: int) -> Iterator[Tensor]:
        """The losses of a block of steps. Its targets are fixed, so no second network is needed."""
        pairs = zip(self.rngs, self.rows, strict=True)
        drawn = [rng.choice(own, STEPS_PER_TARGET * size) for rng, own in pairs]
        block = self._block(torch.tensor(np.array(drawn), device=self.features.device))
        for batch in zip(*(part.split(size, dim=1) for part in block), strict=True):
            yield self._losses(*batch).sum() / size


def _blocks(steps: int) -> int:
    return max(round(steps / STEPS_PER_TARGET), 1)


class Averaged(TemporalDifference):
    """For choosing actions, where noise in Q's small differences does the harm.

    Each input's weights are drawn towards zero, so that an input which does not matter is dropped.
    A member ends with its mean weights over the second half of training.
    """

    def run(self, steps: int, size: int, learning_rate: float) -> None:
        device, blocks = self.features.device, _blocks(steps)
        descend, weights = descent(self.network, learning_rate), self.network.weights
        pulls = [min(SIGNIFICANCE * (size / len(own)) ** 0.5, MAX_PULL) for own in self.rows]
        # Adam moves a weight by about the learning rate times its gradient's mean over its spread.
        pull = torch.tensor(pulls, device=device)[:, None, None] * learning_rate * STEPS_PER_TARGET
        sums = [torch.zeros_like(own) for own in weights]
        with torch.no_grad():
            for block in range(blocks):
                descend(self._batches(size))
                strength = weights[0].square().mean(2, keepdim=True).sqrt()
                weights[0].mul_(1 - pull / strength.maximum(pull))
                if block >= blocks // 2:
                    sums = [total + own for total, own in zip(sums, weights, strict=True)]
            for total, own in zip(sums, weights, strict=True):
                own.copy_(total / (blocks - blocks // 2))


class Checkpointed(TemporalDifference):
    """For estimating values, where shrinking would bias them.

    A fifth of a member's patients are held out. Of the checkpoints in the second half of training,
    it keeps the one with the lowest loss on those.
    """

    def __init__(
        self,
        features: Tensor,
        action: Tensor,
        patient: Ints,
        rows: Sequence[Ints],
        seeds: list[int],
    ) -> None:
        sides = [split_patients(patient[own], seed) for own, seed in zip(rows, seeds, strict=True)]
        training = [own[side[0]] for own, side in zip(rows, sides, strict=True)]
        super().__init__(features, action, training, seeds)
        held_out = [
            rng.choice(own[side[1]], HELD_OUT_ROWS)
            for own, side, rng in zip(rows, sides, self.rngs, strict=True)
        ]
        self.held_out = torch.tensor(np.array(held_out), device=features.device)

    def run(self, steps: int, size: int, learning_rate: float) -> None:
        blocks, rounds = _blocks(steps), 0
        checkpoints = min(CHECKPOINTS, blocks)

        def losses() -> Iterator[Tensor]:
            for _ in range(rounds, blocks, checkpoints):
                yield from self._batches(size)

        def assess() -> Tensor:
            nonlocal rounds
            rounds += 1
            if 2 * rounds <= checkpoints:
                return torch.full((len(self.rngs),), torch.inf, device=self.features.device)
            return self._losses(*self._block(self.held_out)).mean(1)

        train(
            self.network,
            losses,
            assess,
            rounds=checkpoints,
            patience=checkpoints,
            learning_rate=learning_rate,
        )
