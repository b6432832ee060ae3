"""Numbers written with either decimal mark, with or without thousands separators."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def _pattern(mark: str, group: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"


_TYPOGRAPHY = {"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2019": "'"}


class NumberReadings:
    """What some distinct texts would mean under each decimal mark."""

    def __init__(self, texts: pd.Series) -> None:
        cells = pa.array(texts.array, pa.large_string(), from_pandas=True)
        for odd, plain in _TYPOGRAPHY.items():
            cells = pc.replace_substring(cells, odd, plain)
        point, comma = _read(cells, ".", ","), _read(cells, ",", ".")
        unread = np.isnan(point), np.isnan(comma)
        self.point, self.comma = pd.Series(point, texts.index), pd.Series(comma, texts.index)
        self.readable = pd.Series(~(unread[0] & unread[1]), texts.index)
        self.ambiguous = pd.Series(~(unread[0] | unread[1]) & (point != comma), texts.index)

    @property
    def marks(self) -> set[str]:
        """The marks that some text can only be read with."""
        only = {".": self.comma.isna(), ",": self.point.isna()}
        return {mark for mark, other_fails in only.items() if (other_fails & self.readable).any()}

    def values(self, mark: str) -> pd.Series:
        return self.point.fillna(self.comma) if mark == "." else self.comma.fillna(self.point)


def _read(cells: pa.Array, mark: str, group: str) -> np.typing.NDArray[np.float64]:
    fits = pc.match_substring_regex(cells, f"^(?:{_pattern(mark, group)})$")
    if not pc.any(fits).as_py():
        return np.full(len(cells), np.nan)
    digits = pc.replace_substring_regex(pc.if_else(fits, cells, None), f"[{group} '+]", "")
    return np.array(pc.replace_substring(digits, mark, ".").cast(pa.float64()))


def numbers_among(texts: list[str]) -> list[float]:
    """Those of a setting's texts that are numbers."""
    if not texts:
        return []
    return list(NumberReadings(pd.Series(texts, dtype="str")).values(".").dropna())


def as_text(value: object) -> str | None:
    """A typed cell as a text file would have it. A whole number has no fraction."""
    if pd.isna(value):
        return None
    if isinstance(value, float | Decimal | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def distinct_texts(cells: pd.Series) -> tuple[np.typing.NDArray[np.intp], pd.Series]:
    """Each row's index among the distinct values, and those as text."""
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    if values.dtype == np.float32:  # As a Python float, its 2.6 would be 2.5999999.
        values = values.to_numpy()
    return codes, pd.Series(values if values.dtype == "str" else map(as_text, values), dtype="str")
