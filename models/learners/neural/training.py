"""Trains a network, or many stacked as one, and keeps each at its best."""

from collections.abc import Callable, Iterable
from threading import Lock

import torch
from torch import Tensor, nn

from practica.models.learners.devices import chosen_device

_seeding = Lock()
# Weights times rows in one step. Below this, a GPU spends longer starting its kernels than one
# core takes to do the sums.
GPU_PRODUCTS = 10_000_000


def device_for(name: str | None, products: float) -> torch.device:
    """By default the GPU, if there is one and a step of so many `products` is quicker there."""
    return torch.device(
        name or chosen_device(lambda: products >= GPU_PRODUCTS and torch.cuda.is_available())
    )


def seeded[Network: nn.Module](build: Callable[[], Network], seed: int) -> Network:
    """A network whose first weights depend on `seed` alone, whatever other threads do."""
    with _seeding, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build()


def descent(
    network: nn.Module, learning_rate: float, weight_decay: float = 0.0
) -> Callable[[Iterable[Tensor]], None]:
    """A function that takes one step of Adam down each of the losses that it is given."""
    parameters = network.parameters()
    optimiser = torch.optim.AdamW(parameters, learning_rate, weight_decay=weight_decay, fused=True)

    @torch.enable_grad()
    def descend(losses: Iterable[Tensor]) -> None:
        for loss in losses:
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    return descend


def train(
    network: nn.Module,
    losses: Callable[[], Iterable[Tensor]],
    assess: Callable[[], Tensor],
    *,
    rounds: int,
    patience: int,
    learning_rate: float,
    weight_decay: float = 0.0,
) -> Tensor:
    """A round steps down each of `losses`, then calls `assess`, for which lower is better.

    `assess` gives one number, or one for each member if every parameter's first axis is a stack
    of members. A member stops after `patience` rounds without gain, and ends with the parameters
    of its best round, whose assessment is returned.
    """
    parameters, descend = list(network.parameters()), descent(network, learning_rate, weight_decay)
    kept = [parameter.detach().clone() for parameter in parameters]
    best = waited = torch.zeros(())
    for number in range(rounds):
        network.train()
        descend(losses())
        network.eval()
        with torch.no_grad():
            score = assess().nan_to_num(torch.inf)
            if not number:
                best, waited = torch.full_like(score, torch.inf), torch.zeros_like(score)
            # A member that has stopped keeps its result, however long the others go on.
            better = (score < best) & (waited < patience)
            clearly = better & ~(score > best - 1e-3 * best.abs())
            best, waited = torch.where(better, score, best), (waited + 1) * ~clearly
            for copy, parameter in zip(kept, parameters, strict=True):
                mask = better.reshape(*better.shape, *[1] * (parameter.ndim - better.ndim))
                copy.copy_(torch.where(mask, parameter, copy))
        if (waited >= patience).all():
            break
    with torch.no_grad():
        for copy, parameter in zip(kept, parameters, strict=True):
            parameter.copy_(copy)
    return best
