"""Dates in the common spellings. One order of day and month must fit a whole column."""

import pandas as pd

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_CLOCK = (
    r"(?:(?:[t :]|,? +(?:at )?)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_PART = r"\d{1,4}|[a-z]{3,9}"
_BREAK = r"(?:[-/., ]+|(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d))"
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    rf"(?P<a>{_PART}){_BREAK}(?P<b>{_PART}){_BREAK}(?P<c>\d{{2,4}}|\d)\.?{_CLOCK}$"
)
ORDERS = {"dmy": ("c", "b", "a"), "mdy": ("c", "a", "b"), "ymd": ("a", "b", "c")}


def date_readings(texts: pd.Series) -> dict[str, pd.Series]:
    """For each order, the timestamps that it gives, with NaT where it gives none.

    A date that shows its own order, by a leading four-digit year or a month's name, reads the
    same under all three. Times with an offset become UTC.
    """
    plain = texts.str.fullmatch(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?")
    quick = pd.to_datetime(texts.where(plain), format="ISO8601", errors="coerce").dt.as_unit("us")
    others = texts[~plain & ~texts.str.fullmatch(r"\d*[.,]?\d*")].str.lower()
    others = others.str.replace(r"(\d)(?:st|nd|rd|th)\b", r"\1", regex=True)
    parts = others.str.extract(_DATE).dropna(subset="a")
    if parts.empty:
        return dict.fromkeys(ORDERS, quick)
    shown = pd.Series(None, parts.index, dtype="str")
    for part, order in (("b", "dmy"), ("a", "mdy")):
        month = parts[part].str[:3].map({name: str(i) for i, name in enumerate(_MONTHS, 1)})
        shown, parts[part] = shown.mask(month.notna(), order), month.fillna(parts[part])
    shown = shown.mask(parts["a"].str.fullmatch(r"\d{4}"), "ymd")
    under = {order: _assemble(parts, *fields) for order, fields in ORDERS.items()}
    for order in ORDERS:
        quick = quick.fillna(under[order][shown == order])
    return {order: quick.fillna(under[order][shown.isna()]) for order in ORDERS}


def _assemble(parts: pd.DataFrame, year: str, month: str, day: str) -> pd.Series:
    def number(name: str) -> pd.Series:
        return pd.to_numeric(parts[name], errors="coerce")

    # Records lie in the past, so 68 is 1968 until 2068 comes.
    short = number(year) + 2000 - 100 * (number(year) + 2000 > pd.Timestamp.now().year + 1)
    digits = parts[year].str.len()
    years = number(year).where(digits == 4, short.where(digits == 2))
    fields = {"year": years, "month": number(month), "day": number(day)}
    valid = pd.DataFrame(fields).where(lambda f: (f["month"] <= 12) & (f["day"] <= 31), axis=0)
    date = pd.to_datetime(valid, errors="coerce")
    hour = number("hour").fillna(0)
    hour = hour.where(parts["half"].isna(), hour % 12 + 12 * (parts["half"] == "pm"))
    zone = number("zone_hour").fillna(0) * 60 + number("zone_minute").fillna(0)
    minutes = hour * 60 + number("minute").fillna(0) - zone.where(parts["sign"] != "-", -zone)
    clock = pd.to_timedelta(minutes * 60 + number("second").fillna(0), unit="s")
    return (date + clock).where((hour <= 24) & ~(number("minute") > 59)).dt.as_unit("us")
