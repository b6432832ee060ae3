"""What the report's sections share: the disclosed results, and the tables and figures so far."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from practica.models.data.conditions import Names
from practica.reports import cells
from practica.reports.cells import Cell
from practica.reports.disclosure.rounding import Rounding
from practica.reports.figures.style import Drawing, treatment_colours
from practica.reports.outcome import Outcome
from practica.reports.reported import Reported
from practica.reports.results import Tables, policy_results, verdict_of
from practica.reports.words import name_of


@dataclass(frozen=True)
class Exhibit[Content]:
    content: Content
    title: str
    note: str


@dataclass
class Page:
    """`results` have been disclosed, and no patient's row is within reach.

    All in `tables` and `figures` is shown and exported.
    """

    study: Reported
    results: Tables
    names: Names
    actions: Sequence[str]
    dated: bool
    tables: dict[str, Exhibit[pd.DataFrame]] = field(default_factory=dict)
    figures: dict[str, Exhibit[Drawing]] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def rounding(self) -> Rounding:
        return Rounding(self.study.min_cell_size)

    @cached_property
    def colours(self) -> dict[str, str]:
        return treatment_colours(self.actions)

    @cached_property
    def policies(self) -> pd.DataFrame:
        return policy_results(self.results)

    @cached_property
    def outcome(self) -> Outcome:
        return Outcome.from_table(self.results["question"])

    @cached_property
    def verdicts(self) -> dict[str, str]:
        return {row.policy: verdict_of(row) for row in self.policies.itertuples()}

    def label(self, policy: str) -> str:
        """A policy's name in a figure, which may be read without the report around it."""
        return f"{policy}: {self.verdicts[policy]}" if policy in self.verdicts else name_of(policy)

    def feature_name(self, feature: str) -> str:
        return self.names.get(feature, (feature, ""))[0]

    def get(self, name: str) -> pd.DataFrame:
        """A result table, which is empty if this study has none."""
        return self.results.get(name, pd.DataFrame())

    def count(self, value: float) -> Cell:
        return cells.count(value, self.rounding)

    def size(self, value: float) -> Cell:
        return cells.size(value, self.rounding)

    def part(self, value: float, whole: float) -> Cell:
        return cells.part(value, whole, self.rounding)

    def share(self, value: float, whole: float) -> Cell:
        return cells.share(value, whole, self.rounding)

    def table(
        self,
        name: str,
        title: str,
        header: Sequence[str],
        rows: Iterable[Sequence[Cell | str]],
        note: str = "",
    ) -> None:
        """Columns that are empty throughout are left out, and so is a table without rows."""
        table = pd.DataFrame(list(rows), columns=list(header), dtype=object).fillna("")
        if len(table):
            self.tables[name] = Exhibit(table.loc[:, (table.map(str) != "").any()], title, note)

    def figure(self, name: str, title: str, drawing: Drawing, note: str = "") -> None:
        self.figures[name] = Exhibit(drawing, title, note)
