"""The data checks that a study implies, as Great Expectations suites."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from practica.errors import InputError, suggest
from practica.settings import MAX_ACTIONS, MAX_STAGES
from practica.study import Study
from practica.transforms.files.headers import find_column
from practica.transforms.source_plans import column_name
from practica.transforms.transformation import Transformation

SUITES = {
    "cohort_rules": "Some patients remain, and each charting system has every concept.",
    "missingness": "Ids, times and past actions are present, and covariates are within limits.",
    "keys": "Each episode has one decision at a time.",
    "stage_order": "Stages count from 1 without gaps, in order of time.",
    "ranges": "Values lie in their ranges, and the study is within the limits on size.",
    "row_loss": "No source table has lost more rows since the last run than the study allows.",
}
MIN_STAYS_FOR_COVERAGE = 20
FINITE = 1e30  # Models hold states in single precision.


@dataclass(frozen=True)
class Expectation:
    """A Great Expectations class and its arguments, on a frame of `checked_frames`."""

    suite: str
    rule: str
    column: str
    frame: str
    kind: str
    arguments: dict[str, Any]
    advice: str = ""


def checked_frames(transformation: Transformation) -> dict[str, pd.DataFrame]:
    """The frames that are validated. SQL adds what depends on neighbouring rows."""
    frames = transformation.queries(
        visits="select episode_id from decisions",
        attrition="from attrition order by step",
        order="""select stage, action, decision_time, propensity,
                row_number() over (partition by episode_id, decision_time) as copy,
                row_number() over (episode order by decision_time, stage) as position,
                stage < max(stage) over episode as is_past,
                if(action is null, 0, dense_rank() over (order by action)) as nth_action
            from trajectories window episode as (partition by episode_id)""",
        values="""select * exclude (episode_id, patient_id, stage, decision_time, action,
                calendar_time, propensity, reward),
                if(isnan(reward), 'inf'::double, reward) as reward
            from trajectories""",
    )
    frames["past"] = frames["order"][frames["order"]["is_past"]]
    if "concept_coverage" in transformation.project.nodes:
        coverage = transformation.query(
            f"from concept_coverage where stays >= {MIN_STAYS_FOR_COVERAGE} order by all"
        )
        frames |= {f"system {name}": rows for name, rows in coverage.groupby("charting_system")}
    return frames


def expectations_of(
    study: Study, transformation: Transformation, frames: dict[str, pd.DataFrame]
) -> list[Expectation]:
    source, found = study.source, []
    file = source.path.name

    def theirs(role: str, standard: str) -> str:
        name = getattr(source, role, None)
        return name if isinstance(name, str) else standard

    def add(
        suite: str, rule: str, column: str, on: str, kind: str, advice: str = "", **more: Any
    ) -> None:
        frame, _, name = on.partition(":")
        named = {} if "column_A" in more else {"column": name}
        found.append(Expectation(suite, rule, column, frame, kind, named | more, advice))

    def between(
        suite: str, rule: str, column: str, on: str, low: Any, high: Any, advice: str = ""
    ) -> None:
        add(
            suite,
            rule,
            column,
            on,
            "ExpectColumnValuesToBeBetween",
            advice,
            min_value=low,
            max_value=high,
        )

    def present(rule: str, column: str, on: str, advice: str = "", mostly: float = 1) -> None:
        add("missingness", rule, column, on, "ExpectColumnValuesToNotBeNull", advice, mostly=mostly)

    attrition, least = frames["attrition"], study.checks.min_patients
    emptied = attrition["rule"][attrition["patients"] < least]
    add(
        "cohort_rules",
        f"at least {least} patient{'s' * (least > 1)} must remain",
        "patients",
        "attrition:patients",
        "ExpectColumnMinToBeBetween",
        f"The rule '{emptied.iloc[0]}' left too few." if len(emptied) else "",
        min_value=least,
    )
    for name in (name for name in frames if name.startswith("system ")):
        absent = ", ".join(frames[name]["concept"][frames[name]["stays_measured"] == 0])
        advice = (
            f"No stay has {absent}. Add item ids under source.dictionary, or set task.concepts."
        )
        rule = f"charting {name} must have every concept"
        between("cohort_rules", rule, "stays_measured", f"{name}:stays_measured", 1, None, advice)

    fill = f"Fill them in, or remove those rows from {file}."
    time = theirs("time", "decision_time")
    present(
        "the patient id must be present", theirs("patient", "patient_id"), "visits:episode_id", fill
    )
    present("the time must be present", time, "order:decision_time", fill)
    present(
        "the action must be present at every visit but the last",
        theirs("action", "action"),
        "past:action",
        "If no treatment was given, give that a label of its own, such as none.",
    )
    between(
        "keys",
        "a patient must have one row per visit",
        time,
        "order:copy",
        1,
        1,
        f"{file} has different rows for one patient and time. Correct them, or set "
        "source.duplicates to first or last.",
    )
    add(
        "stage_order",
        "stages must count from 1 in order of time",
        "stage",
        "order",
        "ExpectColumnPairValuesToBeEqual",
        column_A="stage",
        column_B="position",
    )
    between(
        "ranges",
        f"an episode may have {MAX_STAGES:,} stages at most",
        "stage",
        "order:stage",
        1,
        MAX_STAGES,
    )
    between(
        "ranges",
        f"there may be {MAX_ACTIONS} actions at most",
        "action",
        "order:nth_action",
        0,
        MAX_ACTIONS,
    )
    between(
        "ranges",
        "a known probability must be above 0 and at most 1",
        theirs("propensity", "propensity"),
        "order:propensity",
        1e-12,
        1,
    )

    values = frames["values"]
    # The built-in ICU concepts were not asked for by name, and a small cohort may lack some.
    requested = not hasattr(source, "task") or source.task.concepts is not None
    for name in values.columns:
        if requested and (name != "reward" or transformation.plan.reward):
            advice = "Remove it from the study, or check the export."
            present("it must not be entirely empty", name, f"values:{name}", advice, mostly=1e-12)
        if values[name].dtype == float:
            between("ranges", "values must be finite", name, f"values:{name}", -FINITE, FINITE)
    for name, share in study.checks.max_missing.items():
        column = _checked_column(name, values, "max_missing")
        rule = f"at most {100 * share:g}% may be missing"
        present(rule, column, f"values:{column}", mostly=max(1 - share - 1e-12, 0))
    for name, (low, high) in (transformation.plan.ranges | study.checks.ranges).items():
        column = _checked_column(name, values, "ranges")
        if not pd.api.types.is_numeric_dtype(values[column]) or low > high:
            raise InputError(f"checks.ranges: '{name}' needs numbers, and its lower limit first.")
        between(
            "ranges",
            f"values must be from {low:g} to {high:g}",
            column,
            f"values:{column}",
            low,
            high,
        )
    return found


def _checked_column(name: str, values: pd.DataFrame, setting: str) -> str:
    column = find_column(column_name(name), values.columns) or find_column(name, values.columns)
    if column is None:
        raise InputError(
            f"checks.{setting}: there is no covariate '{name}'. {suggest(name, values)}"
        )
    return column
