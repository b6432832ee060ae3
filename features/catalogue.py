"""What each history feature means, where it comes from, and how often it is missing."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from practica.errors import InputError, suggest
from practica.features.rows import Rows
from practica.fingerprint import fingerprint
from practica.study import Study
from practica.transforms.dbt_project import PROJECT
from practica.transforms.source_plans import column_name
from practica.transforms.transformation import Transformation

SUMMARIES = {"mean": "mean", "max": "highest", "min": "lowest", "sum": "total"}
COLUMNS = ["feature", "name", "unit", "meaning", "source", "part", "window"]
NOW, SO_FAR, EARLIER = "this decision", "all decisions up to this one", "all earlier decisions"


def build_catalogue(study: Study, transformation: Transformation, rows: Rows) -> pd.DataFrame:
    """A row per feature. Only development patients decide which features models are given."""
    plan, history = transformation.plan, rows.history
    for name in sorted(set(study.features.describe) - set(plan.covariates)):
        raise InputError(
            f"features.describe: no covariate '{name}'. {suggest(name, plan.covariates)}"
        )
    described = dict(plan.described)
    for name, given in study.features.describe.items():
        label, unit = described.get(name, (name, ""))
        described[name] = given.name or label, given.unit or unit
    dated = transformation.query("from trajectories limit 0")["decision_time"].dtype.kind == "M"
    lags = study.built_features.lags
    entries = [*_general(rows.actions, lags, "days" if dated else "")]
    for name in plan.covariates:
        label, unit = described.get(name, (name, ""))
        entries += _of_covariate(column_name(name), label, unit, lags, "days" if dated else "")
    table = pd.DataFrame(entries, columns=COLUMNS).drop_duplicates("feature").set_index("feature")
    for column in history.columns.difference(table.index):
        raise InputError(f"Two features would be called '{column.removesuffix('_1')}'. Rename one.")
    table = table.loc[history.columns].rename_axis("feature").reset_index()

    known = history[rows.development]
    later = (known["stage"] > 1).to_numpy()
    fixed = [
        column
        for column in map(column_name, plan.covariates)
        if known[column][later].equals(known[column].shift()[later])
    ]
    # Lags and summaries of what never changes would repeat it, and make rules harder to read.
    repeats = table["source"].isin(fixed) & (table["part"] != "context")
    repeats |= (table["part"] == "since") & (known.nunique() < 2).to_numpy()
    unasked = {*SUMMARIES} - {*study.features.aggregates}
    unasked |= {f"lag{lag}" for lag in range(study.features.lags + 1, lags + 1)}
    numbers = known.select_dtypes(["number", "bool"])
    binary = (numbers.eq(0) | numbers.eq(1) | numbers.isna()).all()
    flags = table["source"].isin(binary.index[binary]) & table["part"].str.match(
        "context|lag|m[ai]"
    )
    return table.assign(
        unit=table["unit"].mask(flags & (table["unit"] == ""), "yes/no"),
        missing_rate=history.isna().mean().to_numpy(),
        redundant=repeats,
        by_default=~repeats & ~table["part"].isin(unasked),
        version=feature_version(transformation.variables),
    )


def feature_version(variables: Mapping[str, Any]) -> str:
    """Changes with the features' definitions, and not with the data."""
    definition = (PROJECT / "models/core/history_features.sql").read_text(encoding="utf-8")
    return fingerprint(definition, variables["covariates"], variables["history"])[:12]


def _general(actions: list[str], lags: int, days: str) -> Iterator[tuple[str, ...]]:
    def entry(feature: str, name: str, unit: str, meaning: str, *rest: str) -> tuple[str, ...]:
        return feature, name, unit, meaning, *rest

    clock, last = ("decision_time", "timing", NOW), "the decision before"
    yield entry("stage", "stage", "", "The decision's number in its episode, from 1.", *clock)
    yield entry("calendar_year", "year", "", "The real year, where it is known.", *clock)
    since = "The time since the decision before."
    yield entry("time_since_previous", "time since the last decision", days, since, *clock)
    before = "The action before; NULL at stage 1."
    yield entry("previous_action", "previous treatment", "", before, "action", "previous", last)
    run = "For how many decisions in a row the previous action had been chosen."
    yield entry(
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
