"""A policy offered again, with the groups that never get its treatment left to usual care."""

from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np

from practica.models.data.arrays import Bools, Floats
from practica.models.data.columns import Columns
from practica.models.evaluation.untreated import Group
from practica.models.policies.moves import Moves
from practica.models.policies.shares import Shares


def sparing[Answer: Floats | Shares | Moves](
    answer: Answer, groups: Sequence[Group], inside: Iterable[Bools]
) -> Answer:
    """`inside` holds each group's rows."""
    allowed = np.ones((answer.to if isinstance(answer, Moves) else answer).shape, bool)
    for group, rows in zip(groups, inside, strict=True):
        allowed[rows, group.action] = False
    return cast(
        Answer, answer * allowed if isinstance(answer, np.ndarray) else answer.within(allowed)
    )


def rows_in(group: Group, matrix: Columns, names: list[str]) -> Bools:
    """As `Group.contains`, on states that are encoded already."""
    within = [
        limit.holds(matrix[:, [names.index(name) for name in limit.encoder.names]])
        for limit in group.limits
    ]
    return np.asarray(np.all(within, axis=0))
