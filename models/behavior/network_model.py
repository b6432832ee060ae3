"""What the behavior models in torch share: scaling, batches, search and calibration."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.special import softmax
from torch import Tensor, nn

from practica.errors import InputError
from practica.models.behavior.calibration import calibrate, split_patients
from practica.models.behavior.model import BehaviorModel
from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.encoding import Scaling, one_hot
from practica.models.data.layout import Layout
from practica.models.learners.neural.sequences import Sequences
from practica.models.learners.neural.training import device_for, seeded, train
from practica.setting import Setting

BATCH_ROWS = 512
MIN_STEPS = 20  # Per epoch, so that little data is not also few steps.
# Epochs without progress, so that one unlucky epoch does not end the fit.
PATIENCE_EPOCHS = 5
Size = Annotated[
    int | None,
    Setting(
        "A network's width, a soft tree's depth, or the number of prototypes. Searched by default.",
        ge=1,
        le=512,
    ),
]


class Network(nn.Module):
    """Maps episodes x stages x features to each action's score."""

    epochs_per_round = 1
    learning_rate = 0.005

    def loss(self, features: Tensor, cells: Tensor, action: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self(features).flatten(0, 1)[cells], action)

    def start(self, data: Sequences, episodes: Ints, action: Tensor) -> None:
        """Called before training, with the training episodes and every row's action."""

    def settle(self, data: Sequences, episodes: Ints, action: Tensor) -> None:
        """Called likewise after each round, before the network is assessed."""


class NetworkModel(BehaviorModel):
    """A missing number counts as its training mean, with a flag beside it.

    Without a `size`, the model's usual ones are tried. A fifth of the patients choose among them,
    stop the training and calibrate. `device` is a torch device; by default, the quicker one.
    """

    sizes: ClassVar[tuple[int, ...]]
    uses_gpu = True
    sequential = False
    """Such a model needs whole episodes, each in order, with the column `stage` counting from 1."""

    def __init__(
        self,
        size: Size = None,
        max_epochs: int = 100,
        device: str | None = None,
        random_state: int = 0,
    ) -> None:
        self.size = size
        self.max_epochs = max_epochs
        self.device = device
        self.random_state = random_state

    @abstractmethod
    def _build(self, n_features: int, size: int) -> Network: ...

    def _patients(self, states: pd.DataFrame, groups: ArrayLike | None) -> Ints:
        return self._layout(states).episode if groups is None else super()._patients(states, groups)

    def _layout(self, states: pd.DataFrame) -> Layout:
        if not self.sequential:
            return Layout(np.ones(len(states), int))
        stage = states["stage"].to_numpy() if "stage" in states else np.zeros(len(states))
        layout = Layout(np.diff(np.append(np.flatnonzero(stage == 1), len(stage))))
        if not np.array_equal(layout.stage + 1, stage):
            raise InputError(
                f"A {type(self).__name__} reads whole episodes. Give each one's rows together and "
                "in order, with a column `stage` that counts from 1."
            )
        return layout

    def _fit(self, states: pd.DataFrame, action: Ints, patient: Ints) -> None:
        self.scaling_ = Scaling(states)
        features, sizes = self.scaling_(states), [self.size] if self.size else self.sizes
        largest = seeded(partial(self._build, features.shape[1], max(sizes)), 0)
        products = BATCH_ROWS * sum(weights.numel() for weights in largest.parameters())
        data = Sequences(features, self._layout(states), device_for(self.device, products))
        del features
        sides = split_patients(patient[data.layout.first], self.random_state)
        training, held_out = map(np.flatnonzero, sides)
        counts = one_hot(action[sides[1][data.layout.episode]], len(self.classes_))
        trials = []
        for size in sizes:
            network = self._train(size, data, action, training, held_out)
            scores = data.apply(network, held_out).cpu().numpy().astype(float)
            trials.append((*calibrate(scores, counts), size, network))
        self.power_, self.held_out_loss_, self.size_, best = min(trials, key=lambda t: t[1])
        self.width_ = data.features.shape[1]
        self.weights_ = {name: value.cpu().numpy() for name, value in best.state_dict().items()}
        self._describe(states, patient)

    def _train(
        self, size: int, data: Sequences, action: Ints, training: Ints, held_out: Ints
    ) -> Network:
        device, rng = data.features.device, np.random.default_rng(self.random_state)
        build = partial(self._build, data.features.shape[1], size)
        network, taken = (
            seeded(build, self.random_state).to(device),
            torch.tensor(action).to(device),
        )
        expected = taken[torch.tensor(np.isin(data.layout.episode, held_out)).to(device)]
        rows = int(np.clip(data.layout.lengths[training].sum() // MIN_STEPS, 8, BATCH_ROWS))

        def losses() -> Iterator[Tensor]:
            for _ in range(network.epochs_per_round):
                for features, cells, index in data.batches(training, rows, rng):
                    yield network.loss(features, cells, taken[index])

        def assess() -> Tensor:
            network.settle(data, training, taken)
            return nn.functional.cross_entropy(data.apply(network, held_out), expected)

        with torch.no_grad():
            network.start(data, training, taken)
        train(
            network,
            losses,
            assess,
            rounds=-(-self.max_epochs // network.epochs_per_round),
            patience=max(PATIENCE_EPOCHS // network.epochs_per_round, 2),
            learning_rate=network.learning_rate,
            weight_decay=0.01,
        )
        return network

    def _describe(self, states: pd.DataFrame, patient: Ints) -> None:
        """Record what `explain` needs of the training data."""

    def _network(self) -> Network:
        network = seeded(partial(self._build, self.width_, self.size_), 0)
        network.load_state_dict({name: torch.tensor(v) for name, v in self.weights_.items()})
        return network.double().eval()

    def _output(self, states: pd.DataFrame, method: str = "forward") -> Floats:
        """In double precision, so that a row's answer does not depend on the rows beside it."""
        function = getattr(self._network(), method)
        data = Sequences(self.scaling_(states), self._layout(states), torch.device("cpu"))
        return data.apply(lambda features: function(features.double())).numpy()

    def _probabilities(self, states: pd.DataFrame) -> Floats:
        return np.asarray(softmax(self.power_ * self._output(states), axis=1))

    def _relies(self, states: pd.DataFrame) -> Bools:
        lacking = np.isnan(self.scaling_.encoder.transform(states)).sum(axis=1, dtype=float)
        return self._layout(states).accumulate(lacking) > 0
