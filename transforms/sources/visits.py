"""A table with one row per patient and visit."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from practica.errors import InputError
from practica.study import Study
from practica.table_sources import VisitsSource
from practica.transforms.files.headers import loosely
from practica.transforms.files.locate import table_files
from practica.transforms.files.source_table import SourceTable
from practica.transforms.sources.plan import (
    SourcePlan,
    Sql,
    StagedFields,
    StagedTable,
    check_sql,
    mentioned,
    other_fields,
    refuse_hindsight,
    struct,
)

END_WORDS = {
    "death": ("death", "dead", "died", "deceased"),
    "discharge": ("discharge", "discharged"),
    "horizon": ("horizon",),
    "completed": ("completed", "complete"),
    "dropout": ("dropout", "drop_out", "dropped_out", "lost", "lost_to_follow_up", "withdrew"),
    "end_of_data": ("end_of_data",),
    "censored": ("censored",),
}


def plan(source: VisitsSource, study: Study) -> SourcePlan:
    files = table_files(source.path)
    # Only a rule that needs a further column has the file read again. A comparison is no name.
    named = {
        name for name in mentioned(rule.sql for rule in study.cohort) if not {*"<>='"} & {*name}
    }
    for_rules = sorted(named - {*source.covariates})
    advice = study.policy_columns
    outcomes = {loosely(name) for name in (source.reward, source.end_reason) if name}
    refuse_hindsight(study, outcomes - set(map(loosely, source.covariates)))

    def write(target: Path) -> None:
        roles = source.patient, source.time, source.action, source.episode, source.end_reason
        extra = [*mentioned([source.reward]), *for_rules]
        wanted = [*filter(None, [*roles, source.propensity]), *source.covariates, *extra, *advice]
        table = SourceTable(files, wanted, source)
        nothing = pd.Series(None, table.frame.index, dtype="str")
        patient = table.ids(source.patient)
        episode = patient + ":" + table.ids(source.episode) if source.episode else patient
        columns = {
            "patient_id": patient,
            "episode_id": episode,
            "decision_time": table.times(source.time),
            "action": table.actions(source.action)[0],
            "end_reason": _end_reasons(table, source) if source.end_reason else nothing,
            "propensity": table.numbers(source.propensity)
            if source.propensity
            else nothing.astype(float),
            "position": table.frame.index.to_series(),
        }
        fields = {name: table.covariate(name) for name in source.covariates}
        if table.find(source.patient) not in map(table.find, fields):
            fields[source.patient] = patient
        fields |= {f"policy {c}": table.labels(c).replace(source.relabel) for c in advice}
        check_sql(table, {"source.reward": source.reward}, reward=True)
        check_sql(table, {f"cohort rule '{r.name}'": r.sql for r in study.cohort}, reward=False)
        arrays = {name: pa.array(values) for name, values in columns.items()}
        arrays["fields"] = struct(other_fields(table, extra, fields))
        parquet.write_table(pa.table(arrays), target)

    fields = StagedFields("visits")
    return SourcePlan(
        folders=("visits",),
        tables=[StagedTable("visits", files, (source.without_path(), for_rules, advice), write)],
        covariates=source.covariates,
        reward=Sql(source.reward, "source.reward", fields, True) if source.reward else None,
        cohort_columns=fields,
        variables={"duplicates": {"keep": source.duplicates}},
    )


def _end_reasons(table: SourceTable, source: VisitsSource) -> pd.Series:
    labels = table.labels(str(source.end_reason))
    standard = {word: reason for reason, words in END_WORDS.items() for word in words}
    words = labels.str.lower().str.replace(r"[\s-]+", "_", regex=True)
    reasons = labels.map(source.end_reasons).astype("str").fillna(words.map(standard).astype("str"))
    unknown = sorted(labels[reasons.isna()].dropna().unique())
    if unknown:
        raise InputError(
            f"In {table.name}, column '{source.end_reason}' has {unknown[:10]}. Say what each "
            f"means under source.end_reasons, as one of: {', '.join(END_WORDS)}."
        )
    return reasons
