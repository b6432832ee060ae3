"""Dates in the common spellings. One order of day and month must fit a whole column."""

import pandas as pd

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_CLOCK = (
    r"(?:(?:[t :]|,? +(?:at )?)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?"
    r"(?P<zone>z|utc|gmt|(?:utc|gmt)?(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_PART = r"\d{1,4}|[a-z]{3,9}"
_BREAK = r"(?:[-/., ]+|(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d))"
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    rf"(?P<a>{_PART}){_BREAK}(?P<b>{_PART}){_BREAK}(?P<c>\d{{2,4}}|\d)\.?{_CLOCK}$"
)
ORDERS = {"dmy": ("c", "b", "a"), "mdy": ("c", "a", "b"), "ymd": ("a", "b", "c")}


class DateReadings:
    """What some distinct texts would mean under each order of day, month and year.

    A date that shows its own order, by a leading four-digit year or a month's name, reads the
    same under all three.
    """

    under: dict[str, pd.Series]
    """For each order the times as written, before any offset, with NaT where it gives none."""
    offsets: pd.Series
    """How far each is ahead of UTC, where it says."""
    timed: pd.Series
    """Whether each has a time of day."""

    def __init__(self, texts: pd.Series) -> None:
        plain = texts.str.fullmatch(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?")
        iso = pd.to_datetime(texts.where(plain), format="ISO8601", errors="coerce").dt.as_unit("us")
        self.timed = texts.str.contains(r"\d:\d\d")
        if (plain | (texts == "")).all():
            self.under = dict.fromkeys(ORDERS, iso)
            self.offsets = pd.Series(pd.NaT, texts.index, dtype="timedelta64[us]")
            return
        others = texts[~plain & ~texts.str.fullmatch(r"\d*[.,]?\d*")].str.lower()
        others = others.str.replace(r"(\d)(?:st|nd|rd|th)\b", r"\1", regex=True)
        parts = others.str.extract(_DATE).dropna(subset="a")
        self.under = dict.fromkeys(ORDERS, iso) if parts.empty else _under_each(parts, iso)
        self.offsets = _offsets(parts).reindex(texts.index)


def _under_each(parts: pd.DataFrame, known: pd.Series) -> dict[str, pd.Series]:
    shown = pd.Series(None, parts.index, dtype="str")
    for part, order in (("b", "dmy"), ("a", "mdy")):
        month = parts[part].str[:3].map({name: str(i) for i, name in enumerate(_MONTHS, 1)})
        shown, parts[part] = shown.mask(month.notna(), order), month.fillna(parts[part])
    shown = shown.mask(parts["a"].str.fullmatch(r"\d{4}"), "ymd")
    under = {order: _assemble(parts, *fields) for order, fields in ORDERS.items()}
    for order in ORDERS:
        known = known.fillna(under[order][shown == order])
    return {order: known.fillna(under[order][shown.isna()]) for order in ORDERS}


def _offsets(parts: pd.DataFrame) -> pd.Series:
    hours, minutes = (parts[name].astype(float).fillna(0) for name in ("zone_hour", "zone_minute"))
    ahead = (hours * 60 + minutes) * parts["sign"].map({"-": -1}).astype(float).fillna(1)
    return pd.to_timedelta(ahead.where(parts["zone"].notna()), unit="min").dt.as_unit("us")


def _assemble(parts: pd.DataFrame, year: str, month: str, day: str) -> pd.Series:
    def number(name: str) -> pd.Series:
        return pd.to_numeric(parts[name], errors="coerce")

    # Records lie in the past, so 68 is 1968 until 2068 comes.
    short = number(year) + 2000
    short = short.mask(short > pd.Timestamp.now().year + 1, short - 100)
    digits = parts[year].str.len()
    years = number(year).where(digits == 4, short.where(digits == 2))
    fields = {"year": years, "month": number(month), "day": number(day)}
    valid = pd.DataFrame(fields).where(lambda f: (f["month"] <= 12) & (f["day"] <= 31), axis=0)
    date = pd.to_datetime(valid, errors="coerce")
    hour = number("hour").fillna(0)
    hour = hour.where(parts["half"].isna(), hour % 12)
    hour = hour.mask(parts["half"] == "pm", hour + 12)
    minutes = hour * 60 + number("minute").fillna(0)
    clock = pd.to_timedelta(minutes * 60 + number("second").fillna(0), unit="s")
    return (date + clock).where((hour <= 24) & ~(number("minute") > 59)).dt.as_unit("us")


def with_separators(digits: pd.Series) -> pd.Series:
    """Dates written as digits alone, such as 20240225, 25022024 or 250224, with dashes put in."""
    # As a number, 03022021 has lost its zero.
    texts = digits.mask(digits.str.len() % 2 == 1, "0" + digits)
    year, month, pair = r"(19\d\d|2[0-2]\d\d|9999)", r"(0[1-9]|1[0-2])", r"(\d\d)"
    for spelling in (year + month + pair, pair + pair + year):
        for clock, written in (("", ""), (pair * 2, r" \4:\5"), (pair * 3, r" \4:\5:\6")):
            texts = texts.str.replace(f"^{spelling}{clock}$", rf"\1-\2-\3{written}", regex=True)
    short = digits.str.len().max() <= 6
    return texts.str.replace(f"^{pair * 3}$", r"\1-\2-\3", regex=True) if short else texts
