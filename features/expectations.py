"""The data checks that a study implies, as Great Expectations suites."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from practica.errors import InputError, suggest
from practica.features.named_values import require_source_values
from practica.study.checks import Checks
from practica.study.endpoint import Endpoint
from practica.study.settings import MAX_ACTIONS, MAX_STAGES
from practica.study.source import Extraction
from practica.transforms.files.headers import find_column
from practica.transforms.source_plans import column_name, dbt_variables, study_sql_in
from practica.transforms.sources.plan import Labels, SourcePlan, Sql
from practica.transforms.sources.traits import SourceTraits
from practica.transforms.tables import Tables

SUITES = {
    "cohort_rules": "Some patients remain, and each charting system has every concept.",
    "missingness": "Ids, times and past actions are present, and covariates are within limits.",
    "keys": "Each episode has one decision at a time.",
    "stage_order": "Stages count from 1 without gaps, in order of time, and the end follows them.",
    "ranges": "Values lie in their ranges, and the study is within the limits on size.",
    "row_loss": "Few rows lack an id or a time, or have vanished since the delivery before.",
}
OWN = "source's own"  # Starts the name of each frame that a `SourceCheck` gives.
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


@dataclass(frozen=True)
class Checked:
    """What the checks depend on besides the tables."""

    limits: Checks
    file: str
    """The source's name, for messages."""
    rewarded: bool
    ranges: dict[str, tuple[float, float]]
    traits: SourceTraits
    endpoint: Endpoint | None
    """Unless it is a sum."""
    named: list[Sql | Labels]

    @classmethod
    def of(cls, limits: Checks, request: Extraction, plan: SourcePlan) -> Checked:
        return cls(
            limits,
            request.source.path.name if request.source.path else "the database",
            bool(plan.reward),
            plan.ranges,
            plan.traits,
            request.timed_endpoint,
            [*plan.named, *study_sql_in(dbt_variables(request, plan))],
        )

    def theirs(self, standard: str) -> str:
        return self.traits.headings.get(standard, standard)

    @property
    def tables(self) -> tuple[str, ...]:
        own = [check.table for check in self.traits.checks]
        own += filter(None, [self.traits.picked_rows])
        core = ("source_visits", "decisions", "attrition", "cohort", "trajectories")
        named = (one.model for one in self.named)
        return tuple(dict.fromkeys([*core, "endpoint_measurements", *own, *named]))


def checked_frames(checked: Checked, tables: Tables) -> dict[str, pd.DataFrame]:
    """The frames that are validated. SQL adds what depends on neighbouring rows.

    It raises an InputError if the study names values that the source lacks.
    """
    require_source_values(checked.named, tables, checked.limits.absent_values)
    frames = tables.queries(
        visits="select episode_id, decision_time from source_visits",
        episodes="""select end_time, cluster, weight,
                coalesce(end_time >= last_time and isfinite(end_time), true)::integer as in_order
            from cohort
            join (select episode_id, max(decision_time) as last_time from trajectories group by all)
                using (episode_id)""",
        measurements="""select if(isnan(value), 'inf'::double, value) as value
            from endpoint_measurements""",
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
    frames["measured"] = pd.DataFrame({"rows": [len(frames["measurements"])]})
    frames["past"] = frames["order"][frames["order"]["is_past"]]
    for check in checked.traits.checks:
        for rule, rows in tables.query(check.sql).groupby("rule", sort=False):
            frames[f"{OWN} {rule}"] = rows.assign(suite=check.suite, met=rows["met"].astype(int))
    return frames


class _Expectations(list[Expectation]):
    """`on` is a frame and its column, as in `order:stage`. `column` is the user's name for it."""

    def add(
        self, suite: str, rule: str, column: str, on: str, kind: str, advice: str = "", **more: Any
    ) -> None:
        frame, _, name = on.rpartition(":") if on.startswith(OWN) else on.partition(":")
        named = {} if "column_A" in more else {"column": name}
        self.append(Expectation(suite, rule, column, frame, kind, named | more, advice))

    def between(
        self, suite: str, rule: str, column: str, on: str, low: Any, high: Any, advice: str = ""
    ) -> None:
        kind = "ExpectColumnValuesToBeBetween"
        self.add(suite, rule, column, on, kind, advice, min_value=low, max_value=high)

    def present(self, rule: str, column: str, on: str, advice: str = "", mostly: float = 1) -> None:
        kind = "ExpectColumnValuesToNotBeNull"
        self.add("missingness", rule, column, on, kind, advice, mostly=mostly)


def expectations_of(checked: Checked, frames: dict[str, pd.DataFrame]) -> list[Expectation]:
    found = _Expectations()
    _expect_a_cohort(found, checked, frames)
    _expect_decisions(found, checked)
    _expect_follow_up(found, checked)
    _expect_values(found, checked, frames["values"])
    if checked.endpoint:
        _require_fitting_times(checked.endpoint, checked.traits, frames["visits"]["decision_time"])
        _expect_the_endpoint(found, checked.endpoint)
    return list(found)


def _expect_a_cohort(
    found: _Expectations, checked: Checked, frames: dict[str, pd.DataFrame]
) -> None:
    attrition, least = frames["attrition"], checked.limits.min_patients
    emptied = attrition["rule"][attrition["patients"] < least]
    found.add(
        "cohort_rules",
        f"at least {least} patient{'s' if least > 1 else ''} must remain",
        "patients",
        "attrition:patients",
        "ExpectColumnMinToBeBetween",
        f"The rule '{emptied.iloc[0]}' left too few." if len(emptied) else "",
        min_value=least,
    )
    for name in (name for name in frames if name.startswith(OWN)):
        own = frames[name].sort_values("met").iloc[0]
        column = checked.theirs(own["column_name"])
        found.between(own["suite"], own["rule"], column, f"{name}:met", 1, None, own["advice"])


def _expect_decisions(found: _Expectations, checked: Checked) -> None:
    file, theirs = checked.file, checked.theirs
    fill, time = f"Fill them in, or remove those rows from {file}.", theirs("decision_time")
    found.present("the patient id must be present", theirs("patient_id"), "visits:episode_id", fill)
    found.present("the time must be present", time, "visits:decision_time", fill)
    found.present(
        "the action must be present at every visit but the last",
        theirs("action"),
        "past:action",
        "If no treatment was given, give that a label of its own, such as none.",
    )
    advice = (
        f"{file} has different rows for one patient and time. Correct them, or set "
        "source.duplicates to first or last."
    )
    found.between("keys", "a patient must have one row per visit", time, "order:copy", 1, 1, advice)
    found.add(
        "stage_order",
        "stages must count from 1 in order of time",
        "stage",
        "order",
        "ExpectColumnPairValuesToBeEqual",
        column_A="stage",
        column_B="position",
    )
    rule = f"an episode may have {MAX_STAGES:,} stages at most"
    found.between("ranges", rule, "stage", "order:stage", 1, MAX_STAGES)
    rule = f"there may be {MAX_ACTIONS} actions at most"
    found.between("ranges", rule, "action", "order:nth_action", 0, MAX_ACTIONS)
    rule = "a known probability must be above 0 and at most 1"
    found.between("ranges", rule, theirs("propensity"), "order:propensity", 1e-12, 1)


def _expect_follow_up(found: _Expectations, checked: Checked) -> None:
    given, endpoint = checked.traits.headings, checked.endpoint
    found.between(
        "stage_order",
        "follow-up must not end before the last decision",
        checked.theirs("end_time"),
        "episodes:in_order",
        1,
        None,
        "Check that source.end_time is on the clock of the decisions, and remove rows after it.",
    )
    if "end_time" in given and endpoint and endpoint.kind == "risk":
        advice = (
            "Give the last day on which an event would have been recorded, as in "
            "source.end_time: coalesce(death_date, last_contact). If deaths are recorded between "
            "contacts too, as by a register, give its closing date in place of the last contact."
        )
        rule = "a risk needs the end of every patient's follow-up"
        found.present(rule, given["end_time"], "episodes:end_time", advice)
    advice = "Fill it in, or leave those patients out with a cohort rule."
    if "cluster" in given:
        found.present("every patient needs a site", given["cluster"], "episodes:cluster", advice)
    if "weight" in given:
        found.present("every patient needs a weight", given["weight"], "episodes:weight", advice)
        rule = "a sampling weight must be above 0 and finite"
        found.between("ranges", rule, given["weight"], "episodes:weight", 1 / FINITE, FINITE)


def _expect_values(found: _Expectations, checked: Checked, values: pd.DataFrame) -> None:
    for name in values.columns:
        on = f"values:{name}"
        if not checked.traits.optional_covariates and (name != "reward" or checked.rewarded):
            advice = "Remove it from the study, or check the export."
            found.present("it must not be entirely empty", name, on, advice, mostly=1e-12)
        if values[name].dtype == float:
            found.between("ranges", "values must be finite", name, on, -FINITE, FINITE)
    for name, share in checked.limits.max_missing.items():
        column = _checked_column(name, values, "max_missing")
        rule = f"at most {100 * share:g}% may be missing"
        found.present(rule, column, f"values:{column}", mostly=max(1 - share - 1e-12, 0))
    for name, (low, high) in (checked.ranges | checked.limits.ranges).items():
        column = _checked_column(name, values, "ranges")
        if not pd.api.types.is_numeric_dtype(values[column]) or low > high:
            raise InputError(f"checks.ranges: '{name}' needs numbers, and its lower limit first.")
        rule = f"values must be from {low:g} to {high:g}"
        found.between("ranges", rule, column, f"values:{column}", low, high)


def _expect_the_endpoint(found: _Expectations, endpoint: Endpoint) -> None:
    if not (name := endpoint.measured):
        return
    rule, advice = "the endpoint must have been measured", "Check endpoint.of."
    kind = "ExpectColumnMinToBeBetween"
    found.add("missingness", rule, name, "measured:rows", kind, advice, min_value=1)
    low, high = endpoint.range or (-FINITE, FINITE)
    rule = f"values must be from {low:g} to {high:g}" if endpoint.range else "values must be finite"
    advice = "Correct endpoint.range, or list codes for a missing value under source.missing."
    found.between("ranges", rule, name, "measurements:value", low, high, advice)


def _require_fitting_times(endpoint: Endpoint, traits: SourceTraits, times: pd.Series) -> None:
    dated = times.dtype.kind == "M"
    for key, length in (("at", endpoint.at), ("window", endpoint.window)):
        if isinstance(length, str) and not dated and traits.has_clock:
            raise InputError(
                f"The data's times are plain numbers of an unknown unit, so endpoint.{key} cannot "
                f"be '{length}'. Give it as a plain number in the data's unit."
            )
        if isinstance(length, float) and length and dated:
            raise InputError(
                f"The data's times are dates, so endpoint.{key} needs a unit, such as "
                f"{length:g} days or {length:g} months."
            )


def _checked_column(name: str, values: pd.DataFrame, setting: str) -> str:
    column = find_column(column_name(name), values.columns) or find_column(name, values.columns)
    if column is None:
        raise InputError(
            f"checks.{setting}: there is no covariate '{name}'. {suggest(name, values)}"
        )
    return column
