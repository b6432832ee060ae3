"""DQN, discrete BCQ and CQL (Matsson's equations 5.8 to 5.10), alone or many at once."""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from practica.errors import InputError
from practica.models.arrays import Bools, Floats, Ints
from practica.models.behavior.calibration import split_patients
from practica.models.encoding import Scaling
from practica.models.episodes import Episodes
from practica.models.neural.training import device_for, train
from practica.models.policies.experience import Experience
from practica.models.policies.greedy import Greedy, greedy

CHECKPOINTS = 20
STEPS_PER_TARGET = 50
TARGET_CELLS = 2**17  # Rows of all members in one forward pass.
HELD_OUT_ROWS = 2048
# Rewards are already discounted. This only keeps errors from circling in very long episodes.
CONTRACTION = 0.995


class _Stack(nn.Module):
    """Perceptrons side by side. Inputs and outputs are members x rows x columns."""

    def __init__(self, weights: Sequence[Floats]) -> None:
        super().__init__()
        self.weights = [nn.Parameter(torch.tensor(values)) for values in weights]
        self.registered = nn.ParameterList(self.weights)

    def forward(self, values: Tensor) -> Tensor:
        for k in range(0, len(self.weights), 2):
            values = torch.baddbmm(
                self.weights[k + 1], values.relu() if k else values, self.weights[k]
            )
        return values


class DeepQ(Greedy):
    """`method` is `dqn`, `bcq` or `cql`, with two hidden layers of `width`.

    BCQ takes only actions at least `threshold` times as likely as the likeliest. CQL's penalty
    `conservatism` is on the scale of the return's standard deviation. A transition into censoring
    is left out, since it is no ending. Of the second half's checkpoints, the one kept has the
    lowest loss on a fifth of the patients given.
    """

    def __init__(
        self,
        method: str = "cql",
        steps: int = 4000,
        width: int = 64,
        batch_size: int = 256,
        learning_rate: float = 0.001,
        threshold: float = 0.3,
        conservatism: float = 0.1,
        device: str | None = None,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.steps = steps
        self.width = width
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.threshold = threshold
        self.conservatism = conservatism
        self.device = device
        self.random_state = random_state

    def fit(self, data: Experience | Episodes) -> Self:
        vars(self).update(vars(self.fit_together([data], [self.random_state])[0]))
        return self

    def fit_together(
        self, data: Sequence[Experience | Episodes], seeds: Sequence[int]
    ) -> list[Self]:
        """A fitted copy for each data set and seed, trained as one batched model."""
        if self.method not in ("dqn", "bcq", "cql"):
            raise InputError("method is dqn, bcq or cql.")
        experiences = [Experience.of(one) for one in data]
        members = [copy(self) for _ in experiences]
        for member, one, seed in zip(members, experiences, seeds, strict=True):
            member.random_state, member.scaling_ = seed, Scaling(one.states)
            member.known_ = np.isin(range(len(one.episodes.actions)), one.in_use(one.complete))
            member.stages_ = one.acting_stages
        _Training(members, experiences).run()
        return members

    def _choices(self, output: Tensor, allowed: Tensor) -> Tensor:
        """Q, with minus infinity for each action that may not be taken."""
        m = allowed.shape[-1]
        if self.method == "bcq":
            logits = output[..., m:].masked_fill(~allowed, -torch.inf)
            allowed = allowed & (logits - logits.amax(-1, keepdim=True) >= np.log(self.threshold))
        return output[..., :m].masked_fill(~allowed, -torch.inf)

    def within(self, states: pd.DataFrame, allowed: Bools) -> Floats:
        return greedy(self.preferences(states, allowed))

    def preferences(self, states: pd.DataFrame, among: Bools | bool = True) -> Floats:
        features = torch.tensor(self.scaling_(states), dtype=torch.double)
        allowed = torch.tensor(
            self.known_ & among & (states["stage"].to_numpy()[:, None] <= self.stages_)
        )
        with torch.no_grad():
            output = _Stack([w[None] for w in self.weights_]).double()(features[None])[0]
            return self._choices(output, allowed).nan_to_num(neginf=np.nan).numpy() * self.scale_

    scaling_: Scaling
    known_: Bools
    stages_: int
    scale_: float
    weights_: list[Floats]


class _Training:
    """Every member's transitions lie end to end on the device, and each samples its own."""

    def __init__(self, members: Sequence[DeepQ], data: Sequence[Experience]) -> None:
        self.members, self.settings = members, members[0]
        self.device = device_for(self.settings.device)
        self.rngs = [np.random.default_rng(member.random_state) for member in members]
        features = [m.scaling_(one.states) for m, one in zip(members, data, strict=True)]
        self.widths = [own.shape[1] for own in features]
        self.training: list[Ints] = []
        held_out, columns, start = [], [], 0
        for member, one, own, rng in zip(members, data, features, self.rngs, strict=True):
            outcomes, layout = one.outcomes, one.outcomes.layout
            member.scale_ = float(layout.total(outcomes.reward).std()) or 1.0
            rows = np.flatnonzero(one.complete)
            if not len(rows):
                raise InputError(
                    "No decision has both an outcome and a known sequel to learn from."
                )
            training, others = split_patients(one.patient[rows], member.random_state)
            self.training.append(start + rows[training])
            held_out.append(start + rng.choice(rows[others], HELD_OUT_ROWS))
            start += layout.n_rows
            columns.append(
                (
                    np.pad(own, ((0, 0), (0, max(self.widths) - own.shape[1]))).astype(np.float32),
                    one.action,
                    (outcomes.reward / member.scale_).astype(np.float32),
                    (~layout.is_last * CONTRACTION).astype(np.float32),
                    one.allowed & member.known_,
                )
            )
        self.features, self.action, self.reward, self.goes_on, self.allowed = (
            torch.tensor(np.concatenate(parts), device=self.device)
            for parts in zip(*columns, strict=True)
        )
        self.held_out = torch.tensor(np.array(held_out), device=self.device)
        self.network = _Stack(self._first_weights()).to(self.device)

    def _first_weights(self) -> list[Floats]:
        """As torch would draw them, but from each member's own seed."""
        outputs = self.allowed.shape[1] * (1 + (self.settings.method == "bcq"))
        sizes = [max(self.widths), self.settings.width, self.settings.width, outputs]
        weights: list[Floats] = []
        for layer, (before, after) in enumerate(pairwise(sizes)):
            both = np.zeros((len(self.members), 1 + before, after), np.float32)
            for own, width, rng in zip(both, self.widths, self.rngs, strict=True):
                inputs = before if layer else width
                own[: 1 + inputs] = rng.uniform(-1, 1, (1 + inputs, after)) / inputs**0.5
            weights += [both[:, 1:], both[:, :1]]
        return weights

    def _states(self, rows: Tensor) -> Tensor:
        return self.features.index_select(0, rows.flatten()).view(*rows.shape, -1)

    @torch.no_grad()
    def _targets(self, rows: Tensor) -> Tensor:
        parts = []
        for part in rows.split(max(TARGET_CELLS // len(rows), 1), dim=1):
            following = (part + 1).clamp(max=len(self.features) - 1)
            output, allowed = self.network(self._states(following)), self.allowed[following]
            usual = output.gather(2, self.action[following, None])[..., 0]
            best = self.settings._choices(output, allowed).amax(-1)
            parts.append(
                self.reward[part] + self.goes_on[part] * best.where(allowed.any(-1), usual)
            )
        return torch.cat(parts, 1)

    def _losses(self, rows: Tensor, action: Tensor, target: Tensor) -> Tensor:
        """Members x rows."""
        output, method, m = (
            self.network(self._states(rows)),
            self.settings.method,
            self.allowed.shape[1],
        )
        loss: Tensor = (output.gather(2, action)[..., 0] - target).square()
        if method == "dqn":
            return loss
        # Both penalties are a cross-entropy: CQL's on Q itself, BCQ's on a second set of outputs.
        logits = output if method == "cql" else output[..., m:]
        surprise = logits.logsumexp(-1) - logits.gather(2, action)[..., 0]
        return loss.add(surprise, alpha=self.settings.conservatism if method == "cql" else 1)

    def run(self) -> None:
        size, rounds = self.settings.batch_size, 0
        blocks = max(round(self.settings.steps / STEPS_PER_TARGET), 1)
        checkpoints = min(CHECKPOINTS, blocks)

        def losses() -> Iterator[Tensor]:
            for _ in range(rounds, blocks, checkpoints):
                # Targets are fixed for a block of steps, so no second network is needed.
                pairs = zip(self.rngs, self.training, strict=True)
                drawn = [rng.choice(own, STEPS_PER_TARGET * size) for rng, own in pairs]
                rows = torch.tensor(np.array(drawn), device=self.device)
                block = rows, self.action[rows, None], self._targets(rows)
                for batch in zip(*(part.split(size, dim=1) for part in block), strict=True):
                    yield self._losses(*batch).sum() / size

        def assess() -> Tensor:
            nonlocal rounds
            rounds += 1
            if 2 * rounds <= checkpoints:
                return torch.full((len(self.members),), torch.inf, device=self.device)
            rows = self.held_out
            return self._losses(rows, self.action[rows, None], self._targets(rows)).mean(1)

        rate = self.settings.learning_rate
        train(
            self.network,
            losses,
            assess,
            rounds=checkpoints,
            patience=checkpoints,
            learning_rate=rate,
        )
        for k, (member, width) in enumerate(zip(self.members, self.widths, strict=True)):
            first, *rest = (w[k].detach().cpu().numpy().copy() for w in self.network.weights)
            member.weights_ = [first[:width], *rest]
