"""report.html, one offline page of aggregates, and its figures and tables as files."""

from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from practica import side_process
from practica.reports.answer import answer
from practica.reports.cells import Cell, as_numbers
from practica.reports.page import Page
from practica.reports.sections.behavior import add_behavior
from practica.reports.sections.change import add_change
from practica.reports.sections.cohort import add_cohort
from practica.reports.sections.lists import add_lists
from practica.reports.sections.methods import add_methods
from practica.reports.sections.outcomes import add_outcomes
from practica.reports.sections.patterns import add_patterns
from practica.reports.sections.policies import add_policies
from practica.reports.sections.protocol import add_protocol
from practica.reports.sections.support import add_support
from practica.reports.spreadsheet import frame_to_csv

OF_POLICIES = (add_policies, add_outcomes, add_lists, add_support, add_protocol)
OF_EVERY_STUDY = (add_cohort, add_patterns, add_behavior, add_change, add_methods)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["numeric"] = _numeric
    return environment


def _numeric(column: pd.Series) -> bool:
    return any(isinstance(cell, Cell) for cell in column)


def report_files(page: Page, versions: dict[str, str]) -> dict[str, bytes]:
    """By path in the output folder. `versions` names the data, features and code."""
    for add in (*(OF_POLICIES if len(page.policies) else ()), *OF_EVERY_STUDY):
        add(page)
    works = [figure.content.svg for figure in page.figures.values()]
    svgs = dict(zip(page.figures, side_process.shared(side_process.DRAWING, works), strict=True))
    values = {"page": page, "study": page.study, "facts": page.facts, "versions": versions}
    values |= {"svgs": svgs, "answer": answer(page.results, page.study.min_cell_size)}
    texts = {
        "report.html": render("report.html", **values),
        "exports/manuscript.html": render("manuscript.html", **values),
        **{f"exports/{name}.svg": svg for name, svg in svgs.items()},
    }
    files = {path: text.encode() for path, text in texts.items()}
    for name, table in page.tables.items():
        # The mark at the start makes Excel read the file as UTF-8.
        files[f"exports/{name}.csv"] = frame_to_csv(as_numbers(table.content)).encode("utf-8-sig")
    return files
