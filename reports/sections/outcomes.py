"""The outcome under each policy, with deaths beside it; contrasts; and risk over time."""

from typing import Any

import pandas as pd

from practica.names import CURRENT_PRACTICE
from practica.reports import cells
from practica.reports.cells import Cell
from practica.reports.figures.policies import risk_curves
from practica.reports.numbers import RISK, Scale, estimate
from practica.reports.page import Page
from practica.reports.results import (
    UNSUPPORTED,
    deaths,
    is_observational,
    limits,
    primary_values,
    supported,
    verdict_of,
)
from practica.reports.words import capitalised, name_of

MAX_CURVES = 6  # More cannot be told apart.


def add_outcomes(page: Page) -> None:
    values = supported(primary_values(page.results))
    _contrasts(page)
    _values(page, values)
    _deaths(page)
    _curves(page, values)


def _values(page: Page, values: pd.DataFrame) -> None:
    outcome, ends = page.outcome, page.get("policy_curves").groupby("policy").last()
    decimals = outcome.scale.decimals(values["value_low"], values["value_high"])
    rows = (
        (
            name_of(row.policy),
            page.verdicts.get(row.policy, ""),
            outcome.scale.value(*limits(row, "value"), decimals),
            estimate(*limits(ends.loc[row.policy], "restricted_mean"))
            if row.policy in ends.index
            else Cell(),
        )
        for row in values.itertuples()
    )
    header = ["Policy", "Verdict", outcome.scale.value_heading(capitalised(outcome.outcome))]
    header.append(Scale(outcome.time_unit).heading("Mean time without it"))
    note = f"With 95% intervals. {outcome.sentence}"
    page.table("outcomes", "The outcome under each supported policy", header, rows, note)


def _deaths(page: Page) -> None:
    table = deaths(page.results)
    if table.empty:
        return
    decimals = RISK.decimals(table["mortality_low"], table["mortality_high"])
    rows = (
        (
            name_of(policy),
            page.verdicts.get(policy, ""),
            RISK.value(*limits(row, "mortality"), decimals),
            Cell() if policy == CURRENT_PRACTICE else RISK.difference(*limits(row, "difference")),
            cells.significant(row.turning_worth),
        )
        for policy, row in table.iterrows()
    )
    header = ["Policy", "Verdict", RISK.value_heading(page.outcome.deaths)]
    header += [RISK.heading("Against current practice"), "The verdict turns if death counts as"]
    note = (
        f"With 95% intervals. In the outcome, death counts as {table['death_worth'].iloc[0]:.3g}."
    )
    page.table("mortality", "Deaths under each supported policy", header, rows, note)


def _contrasts(page: Page) -> None:
    observational, scale = is_observational(page.results), page.outcome.scale

    def cells_of(row: Any) -> tuple[Cell | str, ...]:
        if row.verdict == UNSUPPORTED:
            return Cell(), Cell(), Cell(), row.reason
        falls = cells.number(row.breakdown_gamma) if observational else Cell()
        return (
            scale.difference(*limits(row, "difference")),
            estimate(*limits(row, "ratio")),
            falls,
            "",
        )

    header = ["Policy", "Against", "Verdict", scale.heading("Difference"), "Ratio", "Falls at Γ"]
    rows = (
        (name_of(r.policy), name_of(r.reference), verdict_of(r), *cells_of(r))
        for r in page.get("policy_contrasts").itertuples()
    )
    note = "The first policy's outcome less the second's, and divided by it, with 95% intervals."
    if observational:
        note += (
            " Γ is the factor by which hidden confounding would have to multiply the odds of each "
            "treatment to undo the verdict."
        )
    page.table("contrasts", "One policy against another", [*header, "Why"], rows, note)


def _curves(page: Page, values: pd.DataFrame) -> None:
    """Those that the study contrasts come first."""
    curves, pairs = page.get("policy_curves"), page.get("policy_contrasts")
    order = dict.fromkeys([*pairs[["policy", "reference"]].to_numpy().flat, *values.index])
    own = {name: curves[curves["policy"] == name] for name in order if name in values.index}
    drawn = [(page.label(name), curve) for name, curve in own.items() if len(curve) > 1]
    if not drawn:
        return
    since = f"{capitalised(page.outcome.time_unit) or 'Time'} since the first decision"
    note = (
        "With pointwise 95% intervals. Each line joins points that lie several events apart. "
        "Verdicts are against current practice."
    )
    if len(drawn) > MAX_CURVES:
        note += f" {MAX_CURVES} of {len(drawn)} are drawn; the table policy_curves has them all."
    drawing = risk_curves(dict(drawn[:MAX_CURVES]), since, "Cumulative risk")
    page.figure("risk_curves", "Risk over time", drawing, note)
