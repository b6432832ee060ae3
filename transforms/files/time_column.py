"""A column of dates or clock times, however they are written."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from practica.transforms.files.blanks import without
from practica.transforms.files.clock import on_clock
from practica.transforms.files.codes import never, placeholders
from practica.transforms.files.column import Column
from practica.transforms.files.dates import DateReadings, with_separators
from practica.transforms.files.inspection import remark

NAMED_A_DATE = re.compile(r"(?i)date|datum|fecha|(^|[\W_])(dt|dob|dod)($|[\W_])")
SERIAL_DAYS = (30_000, 55_000)  # 1982 to 2050
YEAR_AND_MONTH = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])"
# By chance about one number in eight has a month where a date has it, so ten rule chance out.
CONVINCING = 10


@dataclass(frozen=True)
class Times:
    values: pd.Series
    untimed: pd.Series
    """The rows that are known only to the day."""
    offset: bool = False


def read_times(column: Column, as_time: bool) -> Times | None:
    """Timestamps if most cells are, in which case all must be.

    With `as_time` the column is known to hold times, so digits need less to pass for dates.
    """
    cells = column.cells
    if cells.dtype.kind == "M":
        written = cells.dt.tz_localize(None).dt.as_unit("us")
        utc = cells.dt.tz_convert(None).dt.as_unit("us") if cells.dt.tz else pd.NaT
        return _settle(column, written, written - utc, False, as_time)
    named = bool(NAMED_A_DATE.search(column.name))
    if cells.dtype.kind in "biuf" and not (named or as_time or (cells.array > 1e6).any()):
        return None
    texts = column.filled
    if texts.isna().all():
        return None
    if column.mostly(column.readings.readable):
        if column.settings.lists("numeric", column.name):
            return None
        if named and (serial := _spreadsheet_days(column)) is not None:
            return _settle(column, serial, serial - pd.NaT, False, as_time)
        if (texts := _digits_as_dates(column, as_time, named)) is None:
            return None
    readings = DateReadings(texts.fillna(""))
    if not as_time and not any(column.mostly(dates.notna()) for dates in readings.under.values()):
        return None
    written = column.expand(_in_one_order(column, readings))
    offsets, untimed = column.expand(readings.offsets), column.expand(~readings.timed)
    return _settle(column, written, offsets, untimed, as_time)


def _spreadsheet_days(column: Column) -> pd.Series | None:
    """A spreadsheet's dates, saved without their format."""
    if not column.mostly(column.readings.values(".").between(*SERIAL_DAYS)):
        return None
    days = column.numbers()
    if days is None or not days.dropna().between(0, 2_958_466).all():  # To the year 9999.
        return None
    seconds = pd.to_timedelta((days * 86_400).round().astype("Int64"), unit="s")
    return (pd.Timestamp("1899-12-30").as_unit("s") + seconds).dt.as_unit("us")


def _digits_as_dates(column: Column, as_time: bool, named: bool) -> pd.Series | None:
    """The texts with separators put in, if they are dates."""
    if not column.mostly(column.readings.point >= 10_000):
        return None
    digits = column.filled.str.replace(r"\.0+$", "", regex=True)
    known, short = digits.dropna(), digits.str.len().max() <= 6
    many = len(known) >= CONVINCING
    if as_time and (named or many) and known.str.fullmatch(YEAR_AND_MONTH).all():
        problem = "looks like a year and month. Write it as 2024-03-01, or, if it is a plain "
        problem += "number, list the column under source.numeric."
        raise column.refuse(column.expand(digits.notna()), problem)
    if not column.mostly(digits.str.fullmatch(r"\d{5,14}")):
        return None
    texts = with_separators(digits)
    readings = [dates.notna() for dates in DateReadings(texts.fillna("")).under.values()]
    all_fit = any(fits[digits.notna()].all() for fits in readings)
    if short:
        likely = named or (as_time and (many or column.settings.date_order is not None))
        dated = likely and all_fit and (digits.str.len() == 6).any()
    else:
        dated = any(map(column.mostly, readings)) if as_time or named else all_fit and many
    return texts if dated else None


def _in_one_order(column: Column, readings: DateReadings) -> pd.Series:
    present, stated = column.filled.notna(), column.settings.date_order
    under = {stated: readings.under[stated]} if stated else readings.under
    best = max(under.values(), key=lambda dates: dates.count())
    if (unreadable := present & best.isna()).any():
        problem = "is not a date, or has another order of day and month than the rest. "
        fix = "Write it as 2024-03-31, or list it under source.missing."
        raise column.refuse(column.expand(unreadable), problem + fix)
    if all(dates is best for dates in under.values()):
        return best
    fitting = {order: dates for order, dates in under.items() if dates[present].notna().all()}
    for dates in fitting.values():
        if (differs := present & (dates != best)).any():
            orders = " or ".join(fitting)
            problem = f"can be read in more than one order. Set source.date_order to {orders}."
            raise column.refuse(column.expand(differs), problem)
    return best


def _settle(
    column: Column, written: pd.Series, offsets: pd.Series, untimed: pd.Series | bool, as_time: bool
) -> Times:
    written = _without_placeholders(column, written, as_time)
    zone, carried = column.settings.timezone, offsets.notna() & written.notna()
    only_days = _all_midnight(written)
    untimed = written.notna() & (untimed | only_days)
    if not carried.any():
        return Times(written, untimed)
    if only_days and (zone or (offsets[carried] != pd.Timedelta(0)).any()):
        # Exports give plain dates a midnight and an offset. Moving them would change the day.
        return Times(written, untimed)
    if not zone and not only_days and (bare := ~carried & written.notna()).any():
        problem = "has no offset, as others have. Say which zone it is in with source.timezone."
        raise column.refuse(bare, problem)
    times = written.mask(carried, on_clock(written - offsets, zone))
    # Local midnights were dates before their export. Midnight in UTC is just 09:00 in Tokyo.
    return Times(times, times.notna() if zone and _all_midnight(times) else untimed, offset=True)


def _all_midnight(times: pd.Series) -> bool:
    moments = times.to_numpy()
    return bool(((moments == moments.astype("datetime64[D]")) | np.isnat(moments)).all())


def _without_placeholders(column: Column, times: pd.Series, as_time: bool) -> pd.Series:
    times = without(times, _among(times, column, "missing").to_numpy())
    if not (found := placeholders(times)).any():
        return times
    found &= ~_among(times, column, "real")
    # As the time of a death or of a drug's end, 9999-12-31 can only mean that it has not come.
    if as_time and (open_ended := found & never(times)).any():
        file, _ = column.place(int(open_ended.argmax()))
        remark(
            f"In {file}, column '{column.name}', {times[open_ended].iloc[0].date()} is taken for "
            f"no date, in {open_ended.sum():,} of {len(times):,} rows."
        )
        times, found = times.mask(open_ended), found & ~open_ended
    if found.any():
        days = [str(day.date()) for day in times[found].dt.normalize().unique()[:5]]
        raise column.refuse_as_codes(found, days, "looks like a placeholder for no date.")
    return times


def _among(times: pd.Series, column: Column, setting: str) -> pd.Series:
    """Which fall on a day that the setting lists, in whatever spelling."""
    if not (texts := column.declared(setting)):
        return pd.Series(False, times.index)
    spelt = pd.Series(texts, dtype="str")
    readings = DateReadings(spelt.mask(spelt.str.fullmatch(r"\d{8}"), with_separators(spelt)))
    order = column.settings.date_order or "dmy"
    days = readings.under[order].fillna(readings.under["mdy"]).dropna()
    return times.dt.normalize().isin(days.dt.normalize())
