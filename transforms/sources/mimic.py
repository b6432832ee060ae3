"""MIMIC-IV and MIMIC-III with an ICU task."""

from functools import partial
from itertools import product
from typing import Any

from practica.errors import InputError, suggest
from practica.icu_sources import DoseAxis, MimicSource
from practica.study import Study
from practica.transforms.files.locate import named_table
from practica.transforms.sources.dictionary import Dictionary
from practica.transforms.sources.mimic_tables import raw_tables, stage_table
from practica.transforms.sources.plan import SourcePlan, Sql, StagedTable

PATIENT_COVARIATES = ["age", "sex", "earlier_icu_stays", "earlier_diagnoses", "ventilated", "sofa"]


def plan(source: MimicSource, study: Study) -> SourcePlan:
    task, dictionary = source.task, Dictionary(source)
    tables = []
    for name, table in raw_tables(source.kind).items():
        files = named_table(source.path, table.file)
        items = dictionary.item_ids(name.removesuffix("_cv"))
        tables.append(
            StagedTable(name, files, (table, items), partial(stage_table, files, table, items))
        )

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
        carried=[row["concept"] for row in rows if row["kind"] == "last"],
        variables={
            "extra_concepts": dictionary.extra_concepts,
            "extra_items": dictionary.extra_items,
            "entry": task.model_dump(include={"start_hours", "icd9", "icd10", "retrospective"}),
            "prescriptions": {"dates_only": source.kind == "mimic-iii"},
            "window": {"hours": task.hours, "bin_hours": task.bin_hours},
            "state_concepts": [{"name": row["concept"], "kind": row["kind"]} for row in rows],
            "axes": [
                _axis(axis, dictionary) | {"quartiles": task.quartile_cuts} for axis in task.axes
            ],
        },
    )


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
