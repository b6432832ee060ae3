"""How a missing value is spelt."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Rows = np.typing.NDArray[np.bool_]
MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n", "."}
# These can be real categories, so they are missing only among numbers and dates.
UNKNOWN = {"na", "-", "--", "\u2013", "\u2014", "?", "missing", "unknown", "nd", "n.d."}
NO_VALUE = UNKNOWN | {"none"}
PADDING = " \t\r\n\0\u00a0\u200b"


def without_blanks(texts: pd.Series) -> pd.Series:
    """The texts without padding, and missing where they say so."""
    texts = texts.str.strip(PADDING).str.normalize("NFC")
    return without(texts, spelt_as(texts, MISSING) & (texts != "Na").to_numpy())  # Na is sodium.


def spelt_as(texts: pd.Series, words: Collection[str]) -> Rows:
    """Which are among the words, in whatever case."""
    lower = pc.utf8_lower(pa.array(texts.array, pa.large_string()))
    return np.asarray(pc.is_in(lower, pa.array(list(words), pa.large_string())))


def without(values: pd.Series, rows: Rows) -> pd.Series:
    """pandas' `mask`, which is slow to find that it has nothing to do."""
    return values.mask(rows) if rows.any() else values
