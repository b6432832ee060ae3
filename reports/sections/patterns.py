"""Treatment patterns, from the dbt models of that name."""

import numpy as np
import pandas as pd

from practica.reports.figures import patterns as figures
from practica.reports.page import Page

FLOW_LINES, SHOWN_SEQUENCES, CURVE_POINTS, MAX_CURVES = 4, 15, 40, 10
MIN_SHOWN = 0.5  # A figure in which most patients are hidden would mislead.


def add_patterns(page: Page) -> None:
    def therapies(name: str) -> pd.DataFrame:
        return page.get(name).query("level == 'therapy'")

    lines, colours = therapies("treatment_lines"), page.colours
    # An ICU's lines last hours.
    hours = page.dated and lines["duration"].max() < 10
    unit, scale = ("hours", 24) if hours else ("days" if page.dated else "in the source's unit", 1)
    early = (
        lines[lines["line"] <= FLOW_LINES].groupby(["line", "treatment"])["patient_id"].nunique()
    )
    sizes = page.enough(early.rename("patients").reset_index())
    flows = page.enough(therapies("treatment_transitions"))
    if flows["patients"].sum() > MIN_SHOWN * therapies("treatment_transitions")["patients"].sum():
        page.figures["treatment_flow"] = figures.line_flow(sizes, flows, colours)

    patterns = page.enough(therapies("treatment_sequences"))
    k = min(3, patterns["k"].max()) if len(patterns) else 0
    patterns = patterns[patterns["k"] == k].nlargest(SHOWN_SEQUENCES, "patients")
    rows = ((" → ".join(row.treatments), page.count(row.patients)) for row in patterns.itertuples())
    page.table("sequences", ["Sequence", "Patients"], rows)
    page.facts["sequence_length"] = k
    if k > 1:
        scaled = patterns.assign(
            mean_durations=[np.array(d) * scale for d in patterns["mean_durations"]]
        )
        page.figures["sequences"] = figures.sequences(scaled, unit, colours)

    first = therapies("first_line_by_year").dropna(subset="year")
    shares = page.parts(first, "year").pivot(index="year", columns="treatment", values="share")
    if len(shares) > 1 and shares.sum(axis=1).mean() > MIN_SHOWN:
        page.figures["first_line"] = figures.shares_over_time(
            shares, "Share of first treatments", colours
        )

    curves, counts = (
        _curves(page, therapies("time_on_treatment"), lines),
        page.enough(therapies("pattern_counts")),
    )
    if len(counts) > 1 and not curves.empty:
        page.figures["persistence"] = figures.persistence(
            curves.set_axis(curves.index * scale), counts, unit, colours
        )
    cycling = page.enough(therapies("treatment_cycling"), "patients_left").nlargest(
        MAX_CURVES, "patients_left"
    )
    rows_ = (
        (
            row.treatment,
            page.count(row.patients_left),
            page.part(row.patients_returned, row.patients_left),
        )
        for row in cycling.itertuples()
    )
    page.table("cycling", ["Treatment", "Patients who left it", "Went back to it"], rows_)


def _curves(page: Page, table: pd.DataFrame, lines: pd.DataFrame) -> pd.DataFrame:
    """On a coarse grid, stepping only every few events, and only while enough patients remain."""
    least = 2 * page.study.min_cell_size
    longest = lines.groupby(["treatment", "patient_id"])["duration"].max().groupby("treatment")
    ends = longest.apply(lambda times: times.nlargest(least).iloc[-1] if len(times) >= least else 0)
    ends = ends[longest.size().nlargest(MAX_CURVES).index]
    grid, curves = np.linspace(0, ends.max() if len(ends) else 0, CURVE_POINTS), {}
    for label, end in ends[ends > 0].items():
        own = table[table["treatment"] == label].sort_values("duration")
        own = own[
            (own["stopped"].cumsum() // page.study.min_cell_size)
            .diff()
            .fillna(own["stopped"] // page.study.min_cell_size)
            > 0
        ]
        steps = np.r_[1, own["still_on"]][np.searchsorted(own["duration"], grid, side="right")]
        curves[label] = np.where(grid <= end, steps, np.nan)
    return pd.DataFrame(curves, grid)
