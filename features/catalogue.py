"""What each history feature means, where it comes from, and how often it is missing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from practica.errors import InputError, suggest
from practica.features.rows import Rows
from practica.fingerprint import fingerprint
from practica.study.features import Features
from practica.transforms.dbt_project import PROJECT
from practica.transforms.source_plans import column_name

SUMMARIES = {"mean": "mean", "max": "highest", "min": "lowest", "sum": "total"}
COLUMNS = ["feature", "name", "unit", "meaning", "source", "part", "window"]
NOW, SO_FAR, EARLIER = "this decision", "all decisions up to this one", "all earlier decisions"


@dataclass(frozen=True)
class Catalogued:
    """What the catalogue depends on besides the rows."""

    features: Features
    covariates: list[str]
    described: dict[str, tuple[str, str]]
    """The source's own names and units."""
    built_lags: int
    version: str


def build_catalogue(given: Catalogued, rows: Rows, dated: bool) -> pd.DataFrame:
    """A row per feature. Only development patients decide which features models are given."""
    features, covariates, history = given.features, given.covariates, rows.history
    for name in sorted(set(features.describe) - set(covariates)):
        raise InputError(f"features.describe: no covariate '{name}'. {suggest(name, covariates)}")
    described, lags = dict(given.described), given.built_lags
    for name, own in features.describe.items():
        label, unit = described.get(name, (name, ""))
        described[name] = own.name or label, own.unit or unit
    entries = [*_general(rows.actions, lags, "days" if dated else "")]
    for name in covariates:
        label, unit = described.get(name, (name, ""))
        entries += _of_covariate(column_name(name), label, unit, lags, "days" if dated else "")
    table = pd.DataFrame(entries, columns=COLUMNS).drop_duplicates("feature").set_index("feature")
    for column in history.columns.difference(table.index):
        raise InputError(f"Two features would be called '{column.removesuffix('_1')}'. Rename one.")
    table = table.loc[history.columns].rename_axis("feature").reset_index()

    # Column by column, since a copy of the development rows can take gigabytes.
    development = np.flatnonzero(rows.development)
    later = history["stage"].to_numpy()[development] > 1
    fixed, binary = [], []
    for column in map(column_name, covariates):
        known = history[column].take(development)
        if known[later].equals(known.shift()[later]):
            fixed.append(column)
        if known.dtype.kind in "biuf" and known.dropna().isin((0, 1)).all():
            binary.append(column)
    since = table["feature"][table["part"] == "since"]
    constant = [name for name in since if history[name].take(development).nunique() < 2]
    # Lags and summaries of what never changes would repeat it, and make rules harder to read.
    repeats = table["source"].isin(fixed) & (table["part"] != "context")
    repeats |= table["feature"].isin(constant)
    unasked = {*SUMMARIES} - {*features.aggregates}
    unasked |= {f"lag{lag}" for lag in range(features.lags + 1, lags + 1)}
    flags = table["source"].isin(binary) & table["part"].str.match("context|lag|m[ai]")
    return table.assign(
        unit=table["unit"].mask(flags & (table["unit"] == ""), "yes/no"),
        missing_rate=[values.isna().mean() for _, values in history.items()],
        redundant=repeats,
        by_default=~repeats & ~table["part"].isin(unasked),
        version=given.version,
    )


def feature_version(variables: Mapping[str, Any]) -> str:
    """Changes with the features' definitions, and not with the data."""
    definition = (PROJECT / "models/core/history_features.sql").read_text(encoding="utf-8")
    return fingerprint(definition, variables["covariates"], variables["history"])[:12]


def _general(actions: list[str], lags: int, days: str) -> Iterator[tuple[str, ...]]:
    clock, last = ("decision_time", "timing", NOW), "the decision before"
    yield ("stage", "stage", "", "The decision's number in its episode, from 1.", *clock)
    yield ("calendar_year", "year", "", "The real year, where it is known.", *clock)
    since = "The time since the decision before."
    yield ("time_since_previous", "time since the last decision", days, since, *clock)
    before = "The action before; NULL at stage 1."
    yield ("previous_action", "previous treatment", "", before, "action", "previous", last)
    run = "For how many decisions in a row the previous action had been chosen."
    yield (
        "stages_on_action",
        "time on the previous treatment",
        "decisions",
        run,
        "action",
        "timing",
        EARLIER,
    )
    for lag in range(1, lags + 1):
        name, window = f"treatment {lag + 1} decisions ago", f"{lag + 1} decisions before"
        yield f"action__lag{lag + 1}", name, "", f"The {name}.", "action", f"lag{lag}", window
    for action in actions:
        meaning = f"How many earlier decisions chose {action}."
        yield (
            f"given__{action}",
            f"earlier uses of {action}",
            "",
            meaning,
            "action",
            "given",
            EARLIER,
        )


def _of_covariate(column: str, name: str, unit: str, lags: int, days: str) -> list[tuple[str, ...]]:
    parts = {
        "context": (name, unit, NOW),
        "since": (f"time since {name} was measured", days, SO_FAR),
    }
    for lag in range(1, lags + 1):
        when = "at the last decision" if lag == 1 else f"{lag} decisions ago"
        parts[f"lag{lag}"] = f"{name} {when}", unit, when.removeprefix("at ")
    parts |= {part: (f"{word} {name} so far", unit, SO_FAR) for part, word in SUMMARIES.items()}
    return [
        (
            column if part == "context" else f"{column}__{part}",
            label,
            own_unit,
            f"The {label}{f', in {own_unit}' if own_unit else ''}, as known at the decision.",
            column,
            part,
            window,
        )
        for part, (label, own_unit, window) in parts.items()
    ]
