"""What every kind of source tells the steps that follow."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from practica.errors import InputError
from practica.study.source import CohortRule
from practica.transforms.databases.extract import TableFile
from practica.transforms.files.headers import loosely
from practica.transforms.files.source_table import SourceTable
from practica.transforms.misses import miss, refuse_misses
from practica.transforms.sources.traits import SourceTraits
from practica.transforms.study_sql import StudySql


@dataclass(frozen=True)
class StagedTable:
    """One Parquet file. `write` makes it from `files`, and depends only on them and `settings`."""

    name: str
    files: list[TableFile]
    settings: Any
    write: Callable[[Path], None]
    streamed: bool = False
    """`write` needs little memory and shares nothing, so it can run beside another table's."""


@dataclass(frozen=True)
class StagedFields:
    """Stands for the field names of a staged table's struct column, until they are known.

    `alias` is the struct's name in the dbt model that runs the SQL, if it has another there.
    `model` holds the struct under that name.
    """

    table: str
    struct: str = "fields"
    alias: str | None = None
    model: str = "source_visits"


@dataclass(frozen=True)
class Sql:
    """Study SQL among dbt's variables. It is compiled once the staged columns are known."""

    text: str
    setting: str
    columns: list[str] | StagedFields
    reward: bool = False
    measurement: bool = False
    """It compiles to its `sql` and the `fields` that it reads."""
    picks: bool = False
    """It picks events, so any number that it looks for is a code which the data must have."""
    written: str = ""
    """What the study says, where the source made `text` from that."""

    @property
    def model(self) -> str:
        """The dbt model that holds what it reads, in the column `struct`."""
        return self.columns.model if isinstance(self.columns, StagedFields) else "source_visits"

    @property
    def struct(self) -> str:
        if isinstance(self.columns, StagedFields):
            return self.columns.alias or self.columns.struct
        return "fields"


@dataclass(frozen=True)
class Labels:
    """Labels that a setting names. `sql` gives those that the data has, on the dbt `model`."""

    setting: str
    named: list[str]
    sql: str
    model: str = "source_visits"


@dataclass(frozen=True)
class SourcePlan:
    """A source's dbt models end in `source_visits`, whose struct `fields` holds its columns.

    `models/core/_core.yml` lists the other columns of that model.
    """

    folders: tuple[str, ...]
    """The folders of dbt models to use, beside the core."""
    tables: list[StagedTable]
    covariates: list[str]
    reward: Sql | None
    cohort_columns: list[str] | StagedFields
    """The fields that cohort rules may read."""
    variables: dict[str, Any] = field(default_factory=dict)
    actions: list[str] | None = None
    """Every action, where that does not depend on the data."""
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    described: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Covariates' clinical names and units."""
    carried: Collection[str] = ()
    """Covariates that may be older than their decision. Each has a field X__measured, its time."""
    visits: tuple[str, str] = ("decisions", "decision_time")
    """The model that holds every visit, those that are no decision too, and its time column."""
    traits: SourceTraits = field(default_factory=SourceTraits)
    measured_columns: list[str] | StagedFields | None = None
    """The fields that a value or an average may be of. By default, the `cohort_columns`.

    They are measured in `source_visits`, a carried one at its X__measured. A source that knows of
    more measurements defines the dbt macro FOLDER_measurements(endpoint), named for its first
    folder, which selects episode_id, time and value. `endpoint.of.sql` is the value, on a struct
    `fields` that holds the names in `endpoint.of.fields`.
    """
    named: list[Sql | Labels] = field(default_factory=list)
    """What the study names in the data, besides the SQL among the variables."""

    @property
    def files(self) -> list[TableFile]:
        return list(dict.fromkeys(file for table in self.tables for file in table.files))


def mentioned(texts: Iterable[str | None]) -> list[str]:
    """The names that could be columns in these pieces of study SQL."""
    return [name for text in texts if text for name in StudySql(text, "").mentions()]


def refuse_hindsight(rules: Iterable[CohortRule], later: Collection[str]) -> None:
    """`later` holds the loose names of columns that come after the first decision."""
    for rule in rules:
        for name in mentioned([rule.sql]):
            if loosely(name) in later:
                raise InputError(
                    f"The cohort rule '{rule.name}' reads '{name}', which is not known at the "
                    "first decision. Selecting on it would bias every estimate. If it is known by "
                    "then, list it among the covariates."
                )


def require_relabelled(
    table: SourceTable, columns: Iterable[str], excused: Collection[str]
) -> None:
    """Every label that `relabel` renames must be in one of the columns."""
    if wanted := [label for label in table.settings.relabel if label not in excused]:
        seen = {label for column in columns for label in table.labels(column).dropna().unique()}
        refuse_misses(miss("source.relabel", x, seen) for x in wanted if x not in seen)


def struct(fields: Mapping[str, pd.Series]) -> pa.ChunkedArray:
    return pa.table({name: pa.array(values) for name, values in fields.items()}).to_struct_array()


def check_sql(table: SourceTable, texts: Mapping[str, str | None], reward: bool) -> None:
    """Compile SQL against the file's whole header, so that a typo gets the right suggestion."""
    for setting, text in texts.items():
        if text:
            StudySql(text, setting).compile(filter(None, table.header), reward=reward)
