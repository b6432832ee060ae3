"""Treatment patterns: lines, sequences and persistence."""

import numpy as np
import pandas as pd

from practica.reports.figures import patterns as figures
from practica.reports.page import Page
from practica.reports.periods import year_label

FLOW_LINES, SHOWN_SEQUENCES, SHOWN_CYCLING = 4, 15, 10
MIN_SHOWN = 0.5  # A figure in which most patients are hidden would mislead.
DAYS_SHOWN_AS_HOURS = 10  # An ICU's lines last hours.


def add_patterns(page: Page) -> None:
    _flow(page)
    _sequences(page)
    _first_lines(page)
    _persistence(page)
    cycling = _therapies(page, "treatment_cycling").nlargest(SHOWN_CYCLING, "patients_left")
    page.table(
        "cycling",
        "Going back to an earlier treatment",
        ["Treatment", "Patients who left it", "Went back to it"],
        (
            (
                r.treatment,
                page.count(r.patients_left),
                page.part(r.patients_returned, r.patients_left),
            )
            for r in cycling.itertuples()
        ),
    )


def _therapies(page: Page, name: str) -> pd.DataFrame:
    return page.get(name).query("level == 'therapy'")


def _time_unit(page: Page, longest: float) -> tuple[str, int]:
    """With the number of them in one of the source's."""
    if not page.dated:
        return "in the source's unit", 1
    return ("hours", 24) if longest < DAYS_SHOWN_AS_HOURS else ("days", 1)


def _flow(page: Page) -> None:
    sizes, flows = (
        table[table["line"] <= FLOW_LINES]
        for table in (page.get("line_sizes"), _therapies(page, "treatment_transitions"))
    )
    later = sizes["patients"][sizes["line"] > 1].sum()
    if later and flows["patients"].sum() > MIN_SHOWN * later:
        page.figure(
            "treatment_flow",
            "From one line of treatment to the next",
            figures.line_flow(sizes, flows, page.colours),
            "A line is an unbroken run of one treatment. Heights are numbers of patients.",
        )


def _sequences(page: Page) -> None:
    patterns = _therapies(page, "treatment_sequences")
    k = min(3, patterns["k"].max()) if len(patterns) else 0
    patterns = patterns[patterns["k"] == k].nlargest(SHOWN_SEQUENCES, "patients")
    title = f"The commonest sequences of {k} treatments" if k > 1 else "First treatments"
    rows = ((" → ".join(row.treatments), page.count(row.patients)) for row in patterns.itertuples())
    page.table("sequences", title, ["Sequence", "Patients"], rows)
    if k > 1:
        unit, scale = _time_unit(page, max(map(np.nansum, patterns["mean_durations"])))
        scaled = [np.array(own) * scale for own in patterns["mean_durations"]]
        drawing = figures.sequences(patterns.assign(mean_durations=scaled), unit, page.colours)
        page.figure("sequences", title, drawing, "The number of patients is in brackets.")


def _first_lines(page: Page) -> None:
    first = _therapies(page, "first_line_by_year").dropna(subset="year")
    shares = first.pivot(index="year", columns="treatment", values="share").dropna(how="all")
    if len(shares) > 1 and shares.sum(axis=1).mean() > MIN_SHOWN:
        years = [year_label(int(year), page.study.traits.calendar_years) for year in shares.index]
        page.figure(
            "first_line",
            "The first treatment, by year",
            figures.shares_over_time(shares, years, "Share of first treatments", page.colours),
            "Any gap at the top of a bar is hidden small counts.",
        )


def _persistence(page: Page) -> None:
    table, counts = page.get("persistence"), _therapies(page, "pattern_counts")
    if len(counts) < 2 or table.empty:
        return
    unit, scale = _time_unit(page, table["time"].max())
    curves = table.pivot(index="time", columns="treatment", values="still_on")
    page.figure(
        "persistence",
        "Time on treatment",
        figures.persistence(curves.set_axis(curves.index * scale), counts, unit, page.colours),
        "Kaplan-Meier estimates over all lines, which allow for follow-up that ends early.",
    )
