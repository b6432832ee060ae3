"""The monitors' periods by name, and what changed in them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import pandas as pd

from practica.reports.words import listed, plural

NOTABLE_SHARE = 0.05  # A smaller move in a treatment's share is not worth a sentence.
MAX_CHANGES = 6  # The table of alerts has the rest.


def year_label(year: int, span: int) -> str:
    return str(year) if span == 1 else f"{year}–{year + span - 1}"  # noqa: RUF001


@dataclass(frozen=True)
class Periods:
    months: int
    """Their length."""

    @classmethod
    def of(cls, starts: pd.Series, stated: str | None, calendar_years: int = 1) -> Periods:
        """`calendar_years` is how many years a date stands for, from its own on."""
        if calendar_years > 1:
            return cls(12 * calendar_years)
        found = "year" if (starts.dropna().dt.month == 1).all() else "quarter"
        return cls({"year": 12, "quarter": 3, "month": 1}[stated or found])

    def label(self, start: pd.Timestamp) -> str:
        if self.months >= 12:
            return year_label(start.year, self.months // 12)
        return f"{start.year} Q{start.quarter}" if self.months == 3 else f"{start:%b %Y}"


def drift_in_words(monitoring: pd.DataFrame, periods: Periods) -> str:
    """What changed in prescribing, and when, over all periods."""
    drift = monitoring[monitoring["metric"] == "treatment_drift"].sort_values("period_start")
    assessed = drift[drift["status"] != "cannot_assess"]
    if assessed.empty:
        return f"Change in prescribing cannot be assessed: {drift['note'].iloc[-1]}."
    alerts, count = (assessed["status"] == "alert").sum(), plural(len(assessed), "period")
    changes = list(_changes(assessed, periods))
    if len(changes) > MAX_CHANGES:
        half = MAX_CHANGES // 2
        changes = [*changes[:half], f"{len(changes) - 2 * half} more", *changes[-half:]]
    text = (
        f"Prescribing differed from earlier periods, by more than chance allows, in "
        f"{alerts or 'none'} of the {count} that could be assessed"
        f"{': ' if changes else ''}{'; '.join(changes)}."
    )
    return " ".join([text, *_overall(monitoring, periods)])


def _changes(assessed: pd.DataFrame, periods: Periods) -> Iterator[str]:
    """Periods in a row with the same change are told together."""
    for (status, note), run in groupby(assessed.itertuples(), lambda row: (row.status, row.note)):
        if status == "alert":
            first, *rest = (periods.label(row.period_start) for row in run)
            yield f"{note} from {first} to {rest[-1]}" if rest else f"{note} in {first}"


def _overall(monitoring: pd.DataFrame, periods: Periods) -> Iterator[str]:
    """The largest rise and fall, each from the first period that shows its share to the last."""
    shares = monitoring[monitoring["metric"] == "treatment_share"].dropna(subset="value")
    by_treatment = shares.sort_values("period_start").groupby("subject")[["period_start", "value"]]
    first, last = by_treatment.first(), by_treatment.last()
    moves, told = (last["value"] - first["value"]).sort_values(), []
    for way, sign, names in (("rose", 1, moves.index[-1:]), ("fell", -1, moves.index[:1])):
        for name in names[sign * moves[names] >= NOTABLE_SHARE - 1e-9]:
            then, now = (
                f"{end.value:.0%} in {periods.label(end.period_start)}"
                for end in (first.loc[name], last.loc[name])
            )
            told.append(f"{name} {way} from {then} to {now}")
    if told:
        yield f"As a share of all decisions, {listed(told)}."
