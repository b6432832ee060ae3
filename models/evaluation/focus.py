"""Which decisions the results rest on, so that a large study's models learn from enough of them.

A policy that changes few decisions has a narrow interval, and only those few can bias it. They are
told by the state alone and never by the action taken, so that choosing them biases no model.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from practica.models.data.arrays import Bools, Floats, Ints
from practica.models.data.blocks import learning_share
from practica.models.policies.moves import Moves
from practica.models.policies.shares import Shares

# Changes that are rarer than this among like decisions may all lie in one corner of them.
RARE_CHANGE = 0.05
Answer = Shares | Moves


def focus(
    policies: Iterable[Answer],
    pairs: Iterable[tuple[Answer, Answer]],
    subgroups: Sequence[Bools],
    action: Ints,
    previous: Ints,
) -> Floats:
    """Per row, the least chance of being learned from. The `pairs` are set against each other."""
    wanted = np.zeros(len(action), np.float32)
    if learning_share(len(action)) == 1:
        return wanted

    def changes() -> Iterator[Floats]:
        for policy in policies:
            changed = _changed(policy, action, previous)
            yield from (changed, *(changed * rows for rows in subgroups))
        for one, other in pairs:
            yield (_choice(one) != _choice(other)) * 1.0

    for changed in changes():
        if total := float(changed.sum()):
            typical = float(changed @ changed) / total
            share = learning_share(total / max(typical, RARE_CHANGE))
            np.maximum(wanted, share * np.minimum(changed / typical, 1), out=wanted)
    return wanted


def _choice(policy: Answer) -> Ints:
    """Its likeliest action or, for a shift, the first choice that it moves; or -1."""
    if isinstance(policy, Moves):
        moved = policy.to != np.arange(policy.to.shape[1])
        return np.where(moved.any(axis=1), moved.argmax(axis=1), -1)
    likeliest = np.where(policy.table.any(axis=1), policy.table.argmax(axis=1), -1)
    return np.asarray(likeliest[policy.index])


def _changed(policy: Answer, action: Ints, previous: Ints) -> Floats:
    """How often it overrides clinicians at decisions with the same choice and previous action."""
    choice, taken = _choice(policy), action.clip(0)
    if isinstance(policy, Moves):
        overridden = (policy.to[np.arange(len(taken)), taken] != taken) * 1.0
    else:
        # Following it less often shrinks its bias and its gain alike, so it is judged in full.
        overridden = (policy.total() - policy.at(taken)) / (policy.total().max() or 1)
    like = (choice + 1) * (previous.max() + 2) + previous + 1
    return np.asarray((np.bincount(like, overridden) / np.bincount(like).clip(1))[like])
