"""Steps that fit know policies and subgroups by number, so that renaming one refits nothing."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from practica.names import SPARING


def numbered[Item](items: Iterable[Item]) -> dict[str, Item]:
    return {f"#{number}": item for number, item in enumerate(items, 1)}


def named(table: pd.DataFrame, **columns: Sequence[str]) -> pd.DataFrame:
    """With the names in place of the numbers, in those of these columns that the table has."""
    names = {
        column: {n + end: name + end for n, name in numbered(own).items() for end in ("", SPARING)}
        for column, own in columns.items()
    }
    return table.assign(**{c: table[c].replace(names[c]) for c in names if c in table})


def slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def step_names(prefix: str, names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """A distinct one for each of a user's names."""
    found, reserved = list[str](), set(taken)
    for number, name in enumerate(names, 1):
        step = f"{prefix}_{slug(name).replace('-', '_').lower()}"
        while step in found or step in reserved:
            step += f"_{number}"
        found.append(step)
    return found
