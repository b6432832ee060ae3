"""What a policy gives at every decision when followed in full, as the files of its step."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from practica.features.store import FeatureStore
from practica.orchestration.engine.inputs import Output

if TYPE_CHECKING:
    from practica.models.policies.moves import Moves
    from practica.models.policies.shares import Shares

# The distinct probabilities, and versions x decisions that point into them; or else a shift.
ANSWER_FILES = TABLE, INDEX, MOVES = "probabilities.npy", "index.npy", "moves.npy"


def answers_of(step: str) -> dict[str, Output]:
    return {file: Output(step, file) for file in ANSWER_FILES}


def answer_files(
    answer: Callable[[Any, slice], Any], versions: list[Any], store: FeatureStore
) -> dict[str, Any]:
    """`answer` takes a version of the policy, and the rows of some whole episodes."""
    from practica.models.data.blocks import whole_episodes
    from practica.models.policies.moves import Moves
    from practica.models.policies.shares import Shares

    blocks = whole_episodes(np.flatnonzero(store.history["stage"] == 1), len(store.history))
    tables, indices, moves, count = [], [], [], 0
    for version in versions:
        for rows in blocks:
            if isinstance(given := answer(version, rows), Moves):
                moves.append(given.to.astype(np.uint8))
                continue
            shares = Shares.of(np.asarray(given, np.float32))
            tables.append(shares.table.astype(np.float32))
            indices.append(shares.index + count)
            count += len(shares.table)
    if moves:
        return {MOVES: np.vstack(moves)}
    return {TABLE: np.vstack(tables), INDEX: np.hstack(indices).reshape(len(versions), -1)}


def answers_in(files: dict[str, Any]) -> list[Shares | Moves]:
    """One for each version."""
    from practica.models.policies.moves import Moves
    from practica.models.policies.shares import Shares

    if files[MOVES] is not None:
        return [Moves(files[MOVES].astype(np.int16))]
    table = files[TABLE].astype(float)
    return [Shares(table, index) for index in files[INDEX]]
