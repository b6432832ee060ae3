"""The report, its exports, and the restricted page on prototypes."""

from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from practica.code import code_version, place_of
from practica.features.store import FeatureStore
from practica.orchestration.engine.inputs import Built, Observed, Output, table_of
from practica.orchestration.engine.step import PUBLISHED, Result, Step
from practica.orchestration.steps.behavior import COURSES
from practica.orchestration.steps.evaluation import EPISODES, ESTIMATES, MAP
from practica.orchestration.steps.experience import experience_of
from practica.orchestration.steps.labels import named
from practica.orchestration.steps.shared import CATALOGUE, Shared
from practica.reports.reported import Reported
from practica.transforms.tables import Tables

if TYPE_CHECKING:
    from practica.models.policies.experience import Experience

REPORT = "report"
DESCRIPTIONS = ("participant_flow", "baseline", "baseline_balance")
REPORTED_TABLES = (
    *("attrition", "data_quality", "treatment_lines", "treatment_sequences", "pattern_counts"),
    *("treatment_transitions", "treatment_cycling", "first_line_by_year", "time_on_treatment"),
)


def report_step(shared: Shared, earlier: list[Step]) -> Step:
    transformation = shared.transformation
    results: dict[str, list[Output]] = {}
    for step in earlier:
        for table in step.tables:
            results.setdefault(table, []).append(table_of(step.name, table))
    noticed = (notice.table for notice in shared.traits.notices)
    return Step(
        REPORT,
        "report",
        "Writing the report",
        write_report,
        {
            "study": Reported.of(shared.study, shared.traits, shared.evaluates_everyone),
            "results": results,
            "built": Built((*REPORTED_TABLES, *noticed)),
            "store": shared.store,
            "data": experience_of(shared) if shared.has_outcome else None,
            "episodes": Output(ESTIMATES, EPISODES),
            "courses": [Output(step.name, COURSES) for step in earlier if COURSES in step.files],
            "places": [Output(step.name, MAP) for step in earlier if MAP in step.files],
            "delivery": Observed(lambda: transformation.delivery),
            "code": code_version(),
        },
        tables=DESCRIPTIONS,
        files=tuple(PUBLISHED + name for name in ("report.html", "exports/*", "restricted/*.html")),
        code=(place_of("practica.reports.templates"),),
    )


def write_report(
    study: Reported,
    results: dict[str, list[pd.DataFrame | None]],
    built: Tables,
    store: FeatureStore,
    data: Experience | None,
    episodes: pd.DataFrame | None,
    courses: list[pd.DataFrame | None],
    places: list[pd.DataFrame | None],
    delivery: str,
    code: str,
) -> Result:
    from practica.orchestration.steps.description import describe_cohort, describe_evaluated
    from practica.reports.disclosure.rare_names import RareNames
    from practica.reports.disclosure.tables import disclosed
    from practica.reports.page import Page
    from practica.reports.prototype_page import render_prototypes
    from practica.reports.study_report import report_files

    tables = built.queries(**{name: f"from {name} order by all" for name in built.names})
    for name, parts in results.items():
        if present := [part for part in (tables.get(name), *parts) if part is not None]:
            tables[name] = pd.concat(present, ignore_index=True)
    store, least = replace(store, catalogue=tables[CATALOGUE]), study.min_cell_size
    tables |= describe_cohort(store, tables, least)
    if data is not None and episodes is not None:
        episodes = named(episodes, policy=[policy.name for policy in study.policies])
        tables |= describe_evaluated(store, data, episodes, study.evaluates_everyone)
    dated = tables.pop("treatment_lines")["start_time"].dtype.kind == "M"
    shown = disclosed(tables, least, RareNames.of(store, store.names, least))
    page = Page(study, shown, store.names, store.actions, dated)
    files = report_files(page, {"Data": delivery, "Features": store.version, "practica": code})
    for found in (course for course in courses if course is not None):
        files["restricted/prototypes.html"] = render_prototypes(
            page, store, tables.get("policy_case_actions"), found, places[0]
        ).encode()
    return Result(
        {name: tables[name] for name in DESCRIPTIONS if name in tables},
        {PUBLISHED + name: content for name, content in files.items()},
        {"figures": len(page.figures)},
    )
