"""Checks what a caller passes to `evaluate`, and lines it up with the episodes."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from practica.errors import InputError, suggest
from practica.models.data.arrays import Bools, Floats
from practica.models.data.episodes import Episodes
from practica.models.evaluation.targets import Target
from practica.models.policies.adopted import Adopted
from practica.models.policies.moves import Moves
from practica.models.policies.shares import Shares
from practica.models.policies.shift import Shift
from practica.models.policies.start_when import StartWhen

ROUNDING = 1e-3  # Probabilities that sum to within this of 1 are taken to sum to 1.


def contrast_pairs(
    contrasts: Sequence[Sequence[str]], names: Collection[str]
) -> list[tuple[str, str]]:
    for pair in contrasts:
        if isinstance(pair, str) or len(pair) != 2 or pair[0] == pair[1]:
            raise InputError(f"A contrast names a policy and another as its reference, not {pair}.")
        for name in set(pair) - set(names):
            raise InputError(f"There is no policy '{name}' to contrast. {suggest(name, names)}")
    return list(dict.fromkeys((policy, reference) for policy, reference in contrasts))


def episode_mask(mask: Bools | None, episodes: Episodes) -> Bools:
    if mask is not None:
        episodes.require_given_order("a mask on the episodes")
    result = np.ones(episodes.layout.n_episodes, bool) if mask is None else np.asarray(mask, bool)
    if result.shape != (episodes.layout.n_episodes,):
        raise InputError("A mask needs one entry per episode.")
    return result


def known_propensities(propensity: ArrayLike | None, episodes: Episodes) -> Floats:
    """From one number, one for each decision, or the name of the frame's column."""
    if isinstance(propensity, str):
        if propensity not in episodes.numbers:
            known_names = suggest(propensity, episodes.numbers.columns)
            raise InputError(f"There is no column of numbers '{propensity}'. {known_names}")
        propensity = episodes.numbers[propensity].to_numpy(float, na_value=np.nan)
    elif propensity is not None and np.ndim(propensity):
        episodes.require_given_order("the propensities")
    known = np.asarray(np.nan if propensity is None else propensity, float)
    if known.shape not in ((), (episodes.layout.n_rows,)) or ((known <= 0) | (known > 1)).any():
        raise InputError("Give one propensity per decision, each above 0 and at most 1, or NaN.")
    return np.broadcast_to(known, episodes.layout.n_rows)


def require_known(families: Mapping[str, Collection[str]], names: Collection[str]) -> None:
    for name in sorted({name for own in families.values() for name in own} - set(names)):
        raise InputError(f"There is no policy '{name}' for a family. {suggest(name, names)}")


def target_of(name: str, policy: Any, episodes: Episodes) -> Target:
    if isinstance(policy, Adopted):
        inner = target_of(name, policy.policy, episodes)
        return Target(inner.full, inner.share * policy.adoption)
    states = (
        episodes.states
        if "stage" in episodes.states
        else episodes.states.assign(stage=episodes.layout.stage + 1)
    )
    if isinstance(policy, Shift | StartWhen) and tuple(policy.actions) != episodes.actions:
        raise InputError(f"Policy '{name}' must list the actions as {episodes.actions}.")
    if not callable(policy):
        episodes.require_given_order(f"the rows of the policy '{name}'")
    table = policy(states) if callable(policy) else policy
    if not isinstance(table, Moves):
        return Target(_probabilities(name, table, episodes))
    if table.to.shape != (episodes.layout.n_rows, len(episodes.actions)):
        raise InputError(f"Policy '{name}' must be made for the actions {episodes.actions}.")
    return Target(Moves(table.to), table.share)


def _probabilities(name: str, table: Any, episodes: Episodes) -> Shares:
    if isinstance(table, pd.DataFrame) and set(table.columns) <= set(episodes.actions):
        table = table.reindex(columns=list(episodes.actions), fill_value=0)
    given = table if isinstance(table, Shares) else np.asarray(table, float)
    if given.shape != (shape := (episodes.layout.n_rows, len(episodes.actions))):
        raise InputError(
            f"Policy '{name}' must give decisions x actions, {shape}, not {given.shape}."
        )
    shares = Shares.of(given)
    total = shares.table.sum(axis=1)
    invalid = ~((shares.table >= 0).all(axis=1) & (total <= 1 + ROUNDING))[shares.index]
    if invalid.any():
        raise InputError(
            f"Policy '{name}' has {invalid.sum():,} rows whose probabilities are missing, negative "
            "or add up to more than 1."
        )
    whole = np.where(np.abs(total - 1) <= ROUNDING, total, 1)
    return Shares(shares.table / whole[:, None], shares.index)
