"""DQN, discrete BCQ and CQL (Matsson's equations 5.8 to 5.10), alone or many at once."""

from collections.abc import Sequence
from copy import copy
from typing import Annotated, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from practica.errors import InputError
from practica.models.data.arrays import Bools, Floats
from practica.models.data.conditions import Names
from practica.models.data.encoding import Scaling
from practica.models.data.episodes import Episodes
from practica.models.learners.neural.temporal_difference import Averaged, Stack, stack_device
from practica.models.policies.experience import Experience
from practica.models.policies.greedy import Greedy, greedy
from practica.setting import Setting

# Rewards are already discounted. This only keeps errors from circling in very long episodes.
CONTRACTION = 0.995
DESCRIPTIONS = {
    "dqn": "Give what a deep Q-network rates highest.",
    "bcq": "Of the treatments that such patients often get, give what a Q-network rates highest.",
    "cql": "Give what a conservative Q-network rates highest.",
}


class DeepQ(Greedy):
    """Offline reinforcement learning with a neural network.

    `method` is `dqn`, `bcq` or `cql`, with two hidden layers of `width`.
    BCQ takes only actions at least `threshold` times as likely as the likeliest. CQL's penalty
    `conservatism` is on the scale of the return's standard deviation. A transition into censoring
    is left out, since it is no ending. Inputs that do not matter are dropped, and the weights are
    the mean of those in the second half of training.
    """

    default_state = "history"
    uses_gpu = True

    def __init__(
        self,
        method: str = "cql",
        steps: Annotated[int, Setting(ge=50, le=10_000_000)] = 4000,
        width: Annotated[int, Setting(ge=1, le=4096)] = 64,
        batch_size: int = 256,
        learning_rate: float = 0.001,
        threshold: Annotated[
            float,
            Setting(
                "For bcq: how likely an action must be, relative to the likeliest.", gt=0, le=1
            ),
        ] = 0.3,
        conservatism: Annotated[float, Setting("For cql: the weight of its penalty.", ge=0)] = 0.1,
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
        if self.method not in DESCRIPTIONS:
            raise InputError("method is dqn, bcq or cql.")
        experiences = [Experience.of(one) for one in data]
        members = [copy(self) for _ in experiences]
        for member, one, seed in zip(members, experiences, seeds, strict=True):
            member.random_state, member.scaling_ = seed, Scaling(one.states)
            member.known_ = np.isin(range(len(one.episodes.actions)), one.in_use(one.complete))
            member.stages_ = one.acting_stages
        training = _Training(members, experiences)
        training.run(self.steps, self.batch_size, self.learning_rate)
        first, *rest = (weights.detach().cpu().numpy() for weights in training.network.weights)
        for k, (member, width) in enumerate(zip(members, training.widths, strict=True)):
            member.weights_ = [first[k, :width].copy(), *(weights[k].copy() for weights in rest)]
        return members

    def _choices(self, output: Tensor, allowed: Tensor) -> Tensor:
        """Q, with minus infinity for each action that may not be taken."""
        m = allowed.shape[-1]
        if self.method == "bcq":
            logits = output[..., m:].masked_fill(~allowed, -torch.inf)
            allowed = allowed & (logits - logits.amax(-1, keepdim=True) >= np.log(self.threshold))
        return output[..., :m].masked_fill(~allowed, -torch.inf)

    def text(self, names: Names | None = None) -> str:
        return DESCRIPTIONS[self.method]

    def within(self, states: pd.DataFrame, allowed: Bools) -> Floats:
        return greedy(self.preferences(states, allowed))

    def preferences(self, states: pd.DataFrame, among: Bools | bool = True) -> Floats:
        features = torch.tensor(self.scaling_(states), dtype=torch.double)
        allowed = torch.tensor(
            self.known_ & among & (states["stage"].to_numpy()[:, None] <= self.stages_)
        )
        with torch.no_grad():
            output = Stack([w[None] for w in self.weights_]).double()(features[None])[0]
        choices = self._choices(output, allowed).nan_to_num(neginf=np.nan)
        return np.asarray(choices.numpy() * self.scale_)

    scaling_: Scaling
    known_: Bools
    stages_: int
    scale_: float
    weights_: list[Floats]


class _Training(Averaged):
    """Every member's transitions lie end to end."""

    def __init__(self, members: Sequence[DeepQ], data: Sequence[Experience]) -> None:
        self.settings = settings = members[0]
        features = [m.scaling_(one.states) for m, one in zip(members, data, strict=True)]
        self.widths = [own.shape[1] for own in features]
        rows, columns, start = [], [], 0
        for member, one, own in zip(members, data, features, strict=True):
            follow_up, layout = one.follow_up, one.follow_up.layout
            member.scale_ = float(layout.total(follow_up.reward).std()) or 1.0
            if not one.complete.any():
                raise InputError(
                    "No decision has both an outcome and a known sequel to learn from."
                )
            rows.append(start + np.flatnonzero(one.complete))
            start += layout.n_rows
            columns.append(
                (
                    np.pad(own, ((0, 0), (0, max(self.widths) - own.shape[1]))).astype(np.float32),
                    one.action,
                    (one.reward / member.scale_).astype(np.float32),
                    (~layout.is_last * CONTRACTION).astype(np.float32),
                    one.allowed & member.known_,
                )
            )
        outputs = len(settings.known_) * (2 if settings.method == "bcq" else 1)
        sizes = max(self.widths), settings.width, outputs
        device = stack_device(settings.device, len(members) * settings.batch_size, *sizes)
        states, action, self.reward, self.goes_on, self.allowed = (
            torch.tensor(np.concatenate(parts), device=device)
            for parts in zip(*columns, strict=True)
        )
        super().__init__(states, action, rows, [m.random_state for m in members])
        self.network = Stack(self.first_weights(self.widths, settings.width, outputs), device)

    def target(self, rows: Tensor, following: Tensor) -> Tensor:
        output, allowed = self.output(following), self.allowed[following]
        usual = output.gather(2, self.action[following, None])[..., 0]
        best = self.settings._choices(output, allowed).amax(-1)
        return self.reward[rows] + self.goes_on[rows] * best.where(allowed.any(-1), usual)

    def losses(self, output: Tensor, action: Tensor, target: Tensor) -> Tensor:
        method, loss = self.settings.method, (output.gather(2, action)[..., 0] - target).square()
        if method == "dqn":
            return loss
        # Both penalties are a cross-entropy: CQL's on Q itself, BCQ's on a second set of outputs.
        logits = output if method == "cql" else output[..., self.allowed.shape[1] :]
        surprise = logits.logsumexp(-1) - logits.gather(2, action)[..., 0]
        return loss.add(surprise, alpha=self.settings.conservatism if method == "cql" else 1)
