"""The monitors: per calendar period, and against the delivery before."""

import io
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from practica import side_process
from practica.features.store import FeatureStore
from practica.names import CURRENT_PRACTICE
from practica.orchestration.engine.inputs import Observed, Output, Service, table_of
from practica.orchestration.engine.step import KEPT, PUBLISHED, Job, Result, Step, Working
from practica.orchestration.registry.history import History
from practica.orchestration.steps.evaluation import EPISODES, ESTIMATES, EVALUATION, TABLES
from practica.orchestration.steps.labels import named
from practica.orchestration.steps.question import QUESTION
from practica.orchestration.steps.shared import Shared
from practica.reports.disclosure.rounding import Rounding
from practica.reports.disclosure.tables import disclosed

READINGS, MONITORING, BY_PERIOD = "period_readings", "monitoring", "readings.parquet"
DISTRIBUTIONS, SHOWN = "distributions.parquet", "monitors_shown"
SHOWN_FILE = f"{KEPT}{SHOWN}.parquet"
"""The readings as they may be sent on, with each policy's `run_gain` and the `run_time`."""
REPORT_CODE = "practica.reports.study_report"  # Needed next.
REFERENCE_ROWS = 30_000  # Bounds the time that the calibration monitor's model takes.


def monitoring_steps(shared: Shared) -> list[Step]:
    study = shared.study
    reading = Step(
        READINGS,
        "report",
        "Monitoring drift and support",
        read_periods,
        {
            "store": shared.store,
            "episodes": Output(ESTIMATES, EPISODES),
            "period": study.period,
            "min_cell_size": study.min_cell_size,
        },
        files=(BY_PERIOD, DISTRIBUTIONS),
    )
    showing = Step(
        MONITORING,
        "report",
        "Writing the monitors",
        write_monitors,
        {
            "readings": Output(READINGS, BY_PERIOD),
            "counts": Output(READINGS, DISTRIBUTIONS),
            "results": {name: table_of(EVALUATION, name) for name in TABLES}
            | {QUESTION: table_of(QUESTION, QUESTION)},
            "runs": Observed(_earlier_runs, {"history": shared.earlier}),
            "min_cell_size": study.min_cell_size,
            "before": Observed(_support_before, {"history": shared.earlier}),
            "policies": [policy.name for policy in study.policies],
            "study": study.name,
            "scratch": Service("scratch"),
        },
        (MONITORING,),
        (f"{PUBLISHED}monitors/*", SHOWN_FILE),
        announced=False,
    )
    return [reading, showing]


def _support_before(history: History) -> dict[str, float]:
    """The effective sample size of each policy whose last result was supported."""
    past = history.table("policy_values", "policy", "ess", "verdict")
    past = past.drop_duplicates("policy", keep="last").query("verdict != 'unsupported'")
    return dict(zip(past["policy"], map(float, past["ess"]), strict=True))


def _earlier_runs(history: History) -> bytes:
    """What was shown of the last run on each earlier delivery."""
    last = history.table("runs", "delivery").drop_duplicates("delivery", keep="last")
    files = [file for file in history.files(SHOWN) if file.parent.name in set(last["run_id"])]
    own = [pd.read_parquet(file).dropna(subset="run_time") for file in files]
    return bytes(pd.concat(own).to_parquet(index=False)) if own else b""


def read_periods(
    store: FeatureStore, episodes: pd.DataFrame | None, period: str | None, min_cell_size: int
) -> Working:
    from practica.models.monitoring.distributions import distributions
    from practica.models.monitoring.monitors import Monitored, period_starts

    labels = pd.Index(store.actions)
    decisions = pd.DataFrame(
        {
            "period": period_starts(store.decisions["calendar_time"], period),
            "patient": store.patient,
            "stage": store.history["stage"],
            "action": labels.get_indexer(store.decisions["action"]),
            "previous": labels.get_indexer(store.history["previous_action"]),
        }
    )
    policies = {}
    for policy, rows in () if episodes is None else episodes.groupby("policy", sort=False):
        logs = rows["log_weight"]
        policies[policy] = rows.assign(weight=np.exp(logs - max(logs.max(), -700)))
    covariates = store.state("context").drop(columns="stage", errors="ignore")
    data = partial(
        Monitored,
        decisions,
        store.actions,
        covariates,
        policies=policies,
        min_cell_size=min_cell_size,
    )
    earlier = (decisions["period"] < decisions["period"].max()) & (decisions["action"] >= 0)
    reference = np.flatnonzero(earlier & store.development)[:REFERENCE_ROWS]
    readings = yield Job(partial(_readings, data, store.state("sequence"), reference))
    counts = distributions(decisions, store.decisions["action"], covariates, min_cell_size)
    return Result(files={BY_PERIOD: readings, DISTRIBUTIONS: counts})


def _readings(monitored: Any, states: pd.DataFrame, reference: Any) -> pd.DataFrame:
    """The calibration monitor's model knows no date, and has not seen the latest period."""
    from practica.models.behavior.boosted_trees import BoostedModel

    data, expected = monitored(), None
    if len(reference):
        known = data.decisions.iloc[reference]
        model = BoostedModel().fit(states.iloc[reference], known["action"], known["patient"])
        expected = model.probabilities(states, range(len(data.actions)))
    return monitored(expected).readings()


def write_monitors(
    readings: pd.DataFrame,
    counts: pd.DataFrame,
    results: dict[str, pd.DataFrame | None],
    before: dict[str, float],
    runs: bytes,
    policies: list[str],
    study: str,
    min_cell_size: int,
    scratch: Path,
) -> Result:
    from practica.reports.dashboard import dashboard_files, has_panels

    tables = {name: table for name, table in results.items() if table is not None}
    whole = _since_last_delivery(tables["policy_values"], before, Rounding(min_cell_size))
    table = pd.concat([named(readings, policy=policies), whole], ignore_index=True)
    safe = disclosed(tables | {MONITORING: table, "distributions": counts}, min_cell_size)
    shown = pd.concat([safe[MONITORING], _gains(safe["policy_values"])], ignore_index=True)
    now = pd.Series(datetime.now(UTC).replace(tzinfo=None), shown.index)
    shown["run_time"] = now.where(shown["metric"].isin(["run_ess", "run_gain"]))
    earlier = [pd.read_parquet(io.BytesIO(runs))] if runs else []
    by_run = pd.concat([*earlier, shown.dropna(subset="run_time")], ignore_index=True)
    dashboard = safe[MONITORING], safe["distributions"], by_run, study, scratch
    files = {}
    if has_panels(safe[MONITORING], by_run):
        work = partial(dashboard_files, *dashboard)
        files = side_process.call(side_process.DRAWING, work, meanwhile=[REPORT_CODE])
    return Result(
        {MONITORING: table},
        {f"{PUBLISHED}monitors/{name}": content for name, content in files.items()}
        | {SHOWN_FILE: shown},
        {
            "periods": table["period_start"].nunique(),
            "alerts": int((table["status"] == "alert").sum()),
        },
    )


def _primary(values: pd.DataFrame) -> Any:
    return values[values["is_primary"] & (values["policy"] != CURRENT_PRACTICE)].itertuples()


def _gains(values: pd.DataFrame) -> pd.DataFrame:
    """An unsupported gain is no finding, so is left out."""
    from practica.models.monitoring.monitors import as_table

    supported = (row for row in _primary(values) if row.verdict != "unsupported")
    return as_table(
        [(pd.NaT, "run_gain", r.policy, None, r.gain, "ok", r.verdict) for r in supported]
    )


def _since_last_delivery(
    now: pd.DataFrame, before: dict[str, float], rounding: Rounding
) -> pd.DataFrame:
    """Each policy's whole effective sample size. It alerts if that halves or support is lost."""
    from practica.models.monitoring.monitors import as_table

    rows = []
    for row in _primary(now):
        status, note = "cannot_assess", "there is no supported result on earlier data"
        if row.policy in before:
            fell = row.verdict == "unsupported" or row.ess < before[row.policy] / 2
            was = rounding.rounded_down(before[row.policy])
            status, note = "alert" if fell else "ok", f"it was {was:.0f}"
        rows.append((pd.NaT, "run_ess", row.policy, None, row.ess, status, note))
    return as_table(rows)
