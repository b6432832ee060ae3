"""Finding the header row of a table, and a column in it."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from practica.errors import InputError

HEADER_SEARCH_ROWS = 200


@lru_cache(maxsize=2**16)  # Each column is looked for among all the others.
def loosely(name: str) -> str:
    """`Visit Date`, `visit_date` and `VisitDate` are one name."""
    return re.sub(r"[\s_.\-\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(name: str, columns: Iterable[str], exact: bool = False) -> str | None:
    """The column with that name, else the one that differs only in case or separators."""
    known = list(columns)
    for spell in (str, str.casefold) if exact else (str, str.casefold, loosely):
        matches = [column for column in known if spell(column) == spell(name)]
        if len(matches) > 1:
            raise InputError(f"More than one column could be '{name}': {matches}. Rename one.")
        if matches:
            return matches[0]
    return None


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> tuple[int, int, int]:
    """The header's count of `wanted` names, its count of filled cells, and its index.

    Among rows that hold equally many wanted names, it is the first that is nearly full, which
    passes over titles and notes.
    """
    names = {loosely(name) for name in wanted}
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    full = min(max(max(filled, default=0) - 1, 2), max(filled, default=0))
    ranks = [
        (len(names & set(map(loosely, row))), count >= full, -index)
        for index, (row, count) in enumerate(zip(rows, filled, strict=True))
    ]
    if not ranks:
        return 0, 0, 0
    matches, _, position = max(ranks)
    return matches, filled[-position], -position
