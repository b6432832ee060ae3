"""Codes that pose as values, such as 999 for an unknown weight or 1900-01-01 for an unknown day.

A number is a code only if it is spelt like one and also does not belong with the rest of its
column. So a CRP of 450 never is, and an age of 99 is not where others are 97.
"""

import re

import numpy as np
import pandas as pd

# Three or more digits, or two and a minus, seldom come by chance. Shorter ones need more evidence.
LONG_CODE = re.compile(r"-?(9{2,}[5-9]|8{3,}|7{3,}|6{4,})(\.9+)?|-(9[5-9]|88|77|66)(\.9+)?|99\.9+")
SHORT_CODE = re.compile(r"9[7-9]|88|77|[7-9]|-[1-9]")
# The limits below were set on simulated normal, skewed, rounded and top-coded columns, so that
# those pass and a code in 3% of their rows is found. tests/transforms/test_codes.py has them.
ENOUGH_ROWS = 20  # Among fewer, a pulse of 99 may well stand alone.
EDGE = 10  # The outermost distinct values, whose spacing says how large a gap is ordinary.
WIDE_GAP, CLEAR_GAP = 8, 3  # In such spacings.
SOME, MANY = 3, 10  # Rows.
HEAP = 8  # Times the count of any value nearby.

# Where databases, spreadsheets and statistical packages start or end their calendars.
PLACEHOLDERS = ["1800-01-01", "1840-12-31", "1899-12-30", "1899-12-31", "1900-01-01"]
# These can be real days, so they count only if far from the column's other dates.
EPOCHS = ["1901-01-01", "1904-01-01", "1911-11-11", "1960-01-01", "1970-01-01"]
EPOCHS += ["2049-12-31", "2079-06-06", "2099-01-01", "2099-12-31", "2100-01-01", "2100-12-31"]
FIRST_YEAR, LAST_YEAR = 1800, 2300  # MIMIC shifts real dates as far as 2214.


def looks_like_code(number: float) -> bool:
    return _spelt(LONG_CODE, number) or _spelt(SHORT_CODE, number)


def _spelt(pattern: re.Pattern[str], number: float) -> bool:
    return bool(pattern.fullmatch(f"{number:.15g}"))


def _spelt_like_codes(distinct: np.typing.NDArray[np.float64]) -> list[float]:
    whole_or_nines = np.isin((np.abs(distinct) % 1).round(6), (0, 0.9, 0.99, 0.999, 0.9999))
    return list(filter(looks_like_code, distinct[whole_or_nines]))


def may_hold_codes(values: pd.Series) -> bool:
    distinct = values.unique()
    return bool(_spelt_like_codes(distinct[np.isfinite(distinct)]))


def coded_numbers(values: pd.Series, short: bool = True) -> list[float]:
    """The values that are codes. Without `short`, only those like 999 and -99 are considered."""
    counts = values[np.isfinite(values)].value_counts().sort_index()
    distinct = counts.index.to_numpy(float)
    candidates = [n for n in _spelt_like_codes(distinct) if short or _spelt(LONG_CODE, n)]
    if 9 not in candidates or (distinct % 1 != 0).any():  # They code answers, and only beside 9.
        candidates = [number for number in candidates if number not in (7, 8, 9)]
    rest, codes = counts.drop(candidates), []
    # From the smallest outwards, so that a run of 97, 98 and 99 can lead up to each next one.
    for number in sorted(candidates, key=abs):
        if _is_code(number, counts, rest):
            codes.append(float(number))
        else:
            rest = counts[counts.index.isin([*rest.index, number])]
    return codes


def _is_code(number: float, counts: pd.Series, rest: pd.Series) -> bool:
    """`rest` counts the values that are taken to be true, and `counts` all."""
    rows, long = int(counts[number]), _spelt(LONG_CODE, number)
    others = rest.index.to_numpy(float)
    if not long and (len(others) < 2 or rest.sum() < ENOUGH_ROWS):
        return False
    if not len(others):
        return number < 0 or number > 990
    if others[0] < number < others[-1]:
        return abs(number) > 9 and _is_heap(number, rows, rest)
    if number < 0 <= others[0]:
        return long or _is_negative_code(number, counts, rest)
    if abs(number) <= 9 and rows < SOME:
        return False
    edge = others[::-1][:EDGE] if number > others[-1] else others[:EDGE]
    gap = abs(number - edge[0])
    # If the rows were a real tail, cut off here, about so many others would lie in the gap.
    expected = rows * gap / max(np.ptp(others), abs(edge[0]), 1e-9)
    if not long and rows < SOME:  # A skewed column may throw a stray 88, or less often a 99.
        expected /= 2 if number == 99 else 4
    clear, wide = (gap >= spacings * _spacing(edge) for spacings in (CLEAR_GAP, WIDE_GAP))
    return bool((clear and expected >= 4) or (wide and expected >= 1) or (long and expected >= 9))


def _is_heap(number: float, rows: int, rest: pd.Series) -> bool:
    # Whole numbers heap anyway where some measurements are rounded and others are not.
    nearby = [*_nearby(rest, number), *_nearby(rest[rest.index % 1 == 0], number)]
    return rows >= MANY and len(rest) >= EDGE and rows > HEAP * max(nearby)


def _is_negative_code(number: float, counts: pd.Series, rest: pd.Series) -> bool:
    """For -1 to -9 among values that are not negative. A scale that runs below zero tapers off."""
    rows, others, below = counts[number], rest.index.to_numpy(float), counts[counts.index < 0]
    gap, spacing = others[0] - number, _spacing(others[:EDGE])
    if rows < SOME:
        tail = others[np.searchsorted(rest.cumsum(), ENOUGH_ROWS)] - others[0]
        return number in (-1, -9) and gap >= max(WIDE_GAP * spacing, CLEAR_GAP * tail)
    if rows >= MANY and len(others) >= EDGE and number - 1 not in counts.index:
        return True
    tapers = len(below) >= SOME and below.min() == 1
    spacings = CLEAR_GAP if number in (-1, -9) else WIDE_GAP
    return bool(gap >= spacings * spacing and not tapers)


def _spacing(edge: np.typing.NDArray[np.float64]) -> float:
    return float(np.ptp(edge) / max(len(edge) - 1, 1))


def _nearby(counts: pd.Series, number: float) -> pd.Series:
    place = int(counts.index.searchsorted(number))
    return counts.iloc[max(place - EDGE, 0) : place + EDGE]


def never(times: pd.Series) -> pd.Series:
    """Which stand for what has not happened, such as 9999-12-31."""
    return times.dt.year > LAST_YEAR


def placeholders(times: pd.Series) -> pd.Series:
    """Which stand for a day that is unknown or has not come."""
    days = times.to_numpy("datetime64[us]").astype("datetime64[D]")
    found = np.isin(days, np.array(PLACEHOLDERS, days.dtype)) | never(times).to_numpy()
    found |= days < np.datetime64(f"{FIRST_YEAR}-01-01")
    doubtful = np.isin(days, np.array(EPOCHS, days.dtype))
    others = days[~found & ~doubtful & ~np.isnat(days)]
    for day in np.unique(days[doubtful]):
        if len(others) and np.abs(others - day).min() > np.timedelta64(10 * 365, "D"):
            found |= days == day
    return pd.Series(found, times.index)
