"""Finds the rows of a matrix that repeat. Discrete states and simple policies shrink a lot."""

import numpy as np

from practica.models.data.arrays import Floats, Ints
from practica.models.data.compiled import compiled


def distinct_rows(matrix: Floats | Ints) -> tuple[Ints, Ints]:
    """The first row of each kind, and each row's kind. Entries take four or eight bytes."""
    words = np.ascontiguousarray(matrix).view(np.uint32)
    words.flags.writeable = False  # So that it is compiled for one kind of array.
    first, kind = compiled(_kinds)(words)
    return first, kind


def _kinds(words: Ints) -> tuple[Ints, Ints]:
    size = np.uint64(2 * len(words) + 1)
    slots = np.full(size, -1, np.int32)
    first, kind = np.empty(len(words), np.intp), np.empty(len(words), np.int32)
    factors = np.arange(1, words.shape[1] + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    factors = (factors ^ (factors >> np.uint64(29))) ** np.uint64(2) | np.uint64(1)
    count = 0
    for i in range(len(words)):
        total = np.uint64(0)
        for j in range(words.shape[1]):
            total += words[i, j] * factors[j]
        slot = total % size
        while slots[slot] >= 0 and not np.array_equal(words[first[slots[slot]]], words[i]):
            slot = (slot + np.uint64(1)) % size
        if slots[slot] < 0:
            slots[slot], first[count] = count, i
            count += 1
        kind[i] = slots[slot]
    return first[:count].copy(), kind
