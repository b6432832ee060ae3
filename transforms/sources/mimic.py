"""MIMIC-IV and MIMIC-III with an ICU task."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from practica.durations import YEAR, amount_of
from practica.errors import InputError, suggest
from practica.study.source import Extraction
from practica.transforms.databases.extract import Codes
from practica.transforms.files.finding import find_table
from practica.transforms.sources.dictionary import Dictionary
from practica.transforms.sources.icu_task import (
    DEFAULT_REWARD,
    TASKS,
    Concept,
    ConceptName,
    DoseAxis,
    IcuTask,
)
from practica.transforms.sources.mimic_tables import raw_tables, stage_table
from practica.transforms.sources.plan import Labels, SourcePlan, Sql, StagedTable
from practica.transforms.sources.source import Source
from practica.transforms.sources.traits import SourceCheck, SourceTraits

PATIENT_COVARIATES = ["age", "sex", "earlier_icu_stays", "earlier_diagnoses", "ventilated", "sofa"]
YEARS_FOLLOWED = {"mimic-iv": 1, "mimic-iii": 4}
# With fewer stays than 20, a charting system may lack a concept by chance. RASS is excused:
# CareVue has no item for it, and MetaVision took it up late.
COVERAGE = SourceCheck(
    suite="cohort_rules",
    table="concept_coverage",
    sql="""select
        'charting system ' || charting_system || ' must have every concept' as rule,
        'stays_measured' as column_name,
        stays_measured > 0 as met,
        'No stay has ' || string_agg(concept, ', ' order by concept) filter (stays_measured = 0)
            over (partition by charting_system)
            || '. Add item ids under source.dictionary, or set task.concepts.' as advice
    from concept_coverage where stays >= 20 and concept <> 'rass' order by all""",
)
TIMES = SourceCheck(
    suite="missingness",
    table="row_faults",
    sql="""select
        'the times in ' || source_table || ' must be as PhysioNet writes them' as rule,
        source_table as column_name,
        unreadable = 0 and not lacks_clock as met,
        source_table
            || if(unreadable > 0, ' has times that cannot be read', ' has no times of day')
            || '. Export it again, with times such as 2150-03-01 08:00:00.' as advice
    from row_faults order by all""",
)


class MimicSource(Source):
    """MIMIC's tables as PhysioNet ships them."""

    task: Annotated[IcuTask, BeforeValidator(lambda t: {"base": t} if isinstance(t, str) else t)]
    """`sepsis`, `sepsis-summed`, `copd`, or a task of your own."""
    dictionary: dict[ConceptName, Concept] = Field(default_factory=dict)

    def plan(self, request: Extraction) -> SourcePlan:
        return _plan(self, request)


def _plan(source: MimicSource, request: Extraction) -> SourcePlan:
    task, dictionary = source.task, Dictionary(source.dictionary)
    _require_answerable(source, request)
    tables = []
    for name, table in raw_tables(source.kind).items():
        items = dictionary.item_ids(name.removesuffix("_cv"))
        picked = Codes("itemid", items) if "itemid" in table.needed else None
        files = find_table(source, table.file, table.needed, picked)
        write = partial(stage_table, files, table, items)
        tables.append(StagedTable(name, files, (table, items), write, streamed=True))

    measured = dictionary.of_kind("last", "sum")
    concepts = list(dict.fromkeys(measured if task.concepts is None else task.concepts))
    for name in sorted(set(concepts) - set(measured)):
        raise InputError(
            f"task.concepts: '{name}' is not in the dictionary. {suggest(name, measured)}"
        )
    covariates = [*PATIENT_COVARIATES, *concepts, *(f"{axis.name}_before" for axis in task.axes)]
    rows = [dictionary.concepts[name] for name in concepts]
    return SourcePlan(
        folders=("icu", source.kind.replace("-", "_"), f"entry_{task.entry}"),
        tables=tables,
        covariates=covariates,
        reward=Sql(task.reward, "source.task.reward", [*covariates, "days_to_death"], True),
        cohort_columns=covariates,
        actions=[
            ", ".join(f"{axis.name} {level}" for axis, level in zip(task.axes, levels, strict=True))
            for levels in product(*map(range, task.levels))
        ],
        ranges={"age": (18, 90), "sofa": (0, 24)}
        | {r["concept"]: (float(r["low"]), float(r["high"])) for r in rows if r["kind"] == "last"},
        described={name: (name.replace("_", " "), "") for name in covariates}
        | {row["concept"]: (row["concept"].replace("_", " "), row["unit"]) for row in rows}
        | {"age": ("age", "years"), "sofa": ("SOFA", "points")},
        traits=SourceTraits(
            shifted_dates=True,
            calendar_years=3 if source.kind == "mimic-iv" else 1,
            optional_covariates=True,
            vital_signs=True,
            retrospective=task.retrospective,
            actions_follow_data=task.quartile_cuts,
            dose_levels=dict(zip((axis.name for axis in task.axes), task.levels, strict=True)),
            death_reward="recorded" if task.reward == DEFAULT_REWARD else None,
            picked_rows="row_faults",
            checks=(COVERAGE, TIMES),
        ),
        measured_columns=["sofa", *dictionary.of_kind("last")],
        named=[*_named_codes(source)],
        carried=[row["concept"] for row in rows if row["kind"] == "last"],
        variables={
            "extra_concepts": dictionary.extra_concepts,
            "extra_items": dictionary.extra_items,
            "entry": task.model_dump(include={"start_hours", "icd9", "icd10", "retrospective"}),
            "follow_up": {"outlasts": request.timed_endpoint is not None},
            "prescriptions": {"dates_only": source.kind == "mimic-iii"},
            "window": {"hours": task.hours, "bin_hours": task.bin_hours},
            "state_concepts": [{"name": row["concept"], "kind": row["kind"]} for row in rows],
            "axes": [
                _axis(axis, dictionary) | {"quartiles": task.quartile_cuts} for axis in task.axes
            ],
        },
    )


def _require_answerable(source: MimicSource, request: Extraction) -> None:
    if request.counts_events:
        raise InputError(
            "MIMIC has no events to count but death. Ask for endpoint: {kind: risk, of: death, "
            "at: 90 days}, or for a value or an average of a measurement."
        )
    endpoint, years = request.timed_endpoint, YEARS_FOLLOWED[source.kind]
    if endpoint and isinstance(endpoint.at, str) and amount_of(endpoint.at) > years * YEAR:
        raise InputError(
            f"{source.kind} records deaths for {12 * years} months after discharge at most, so "
            f"endpoint.at cannot be {endpoint.at}."
        )


def _named_codes(source: MimicSource) -> Iterator[Labels]:
    """The study's own item ids and diagnosis codes. A built-in list need not occur in full."""

    def among(kind: str) -> str:
        return f"case when kind = '{kind}' then code end"

    for name, concept in source.dictionary.items():
        items = [str(item) for item in concept.items]
        setting = f"source.dictionary.{name}.items, in the table {concept.table}"
        yield Labels(setting, items, among(concept.table), "named_codes")
    for kind, codes in (("icd9", source.task.icd9), ("icd10", source.task.icd10)):
        built_in = {code for task in TASKS.values() for code in task.get(kind, [])}
        own = [code for code in codes if code not in built_in]
        yield Labels(f"source.task.{kind}", own, among(kind), "named_codes")


def _axis(axis: DoseAxis, dictionary: Dictionary) -> dict[str, Any]:
    doses = dictionary.of_kind("volume", "rate")
    for drug in sorted(set(axis.drugs) - set(doses)):
        raise InputError(
            f"Axis '{axis.name}': '{drug}' is not a dose concept. {suggest(drug, doses)}"
        )
    kinds = {dictionary.concepts[drug]["kind"] for drug in axis.drugs}
    if len(kinds) > 1:
        raise InputError(f"Axis '{axis.name}' mixes volumes and rates.")
    return axis.model_dump() | {"kind": kinds.pop()}
