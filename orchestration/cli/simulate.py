"""Writes a simulator's patients as raw files with a study, and finds policies' true gains."""

import json
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pandas as pd

from practica.durations import amount_of
from practica.errors import InputError, suggest
from practica.features.history import history_features
from practica.models.data.arrays import Floats
from practica.models.learners.progress import counted, listening
from practica.models.simulators.icu import SepticShock
from practica.models.simulators.mean_activity import true_mean_cdai
from practica.models.simulators.omop_tables import CONCEPTS, OUTPATIENT, omop_tables
from practica.models.simulators.registry_tables import registry_tables
from practica.models.simulators.rheumatoid_arthritis import RheumatoidArthritis
from practica.models.simulators.simulator import HistoryPolicy, Simulator
from practica.models.simulators.tabular import gumbel_sepsis, icu_sepsis, load_tabular
from practica.names import SPARING
from practica.orchestration.pipeline import Pipeline
from practica.orchestration.serving.stored_policy import StoredPolicy
from practica.time_left import TimeLeft

FROM_FILES: dict[str, Callable[[Path], Simulator]] = {
    "icu-sepsis": icu_sepsis,
    "gumbel-sepsis": gumbel_sepsis,
    "tabular": load_tabular,
}
RA_SUM = "horizon: 4  # about two years"
RA_MEAN = "endpoint: {kind: average, of: cdai, at: 24 months, better: lower, unit: points}"
REGISTRY_SOURCE = """\
  kind: ra-registry
  path: .
  covariates: [seropositive, liver_disease, crp]"""
OMOP_SOURCE = """\
  kind: omop
  path: .
  treatments: {{TNF: [{TNF}], non-TNF: [{non-TNF}], JAK: [{JAK}], csDMARD: [{csDMARD}]}}
  relabel:
    none: no DMARD
    TNF: TNF mono
    non-TNF: non-TNF mono
    JAK: JAK mono
    TNF + csDMARD: TNF combo
    non-TNF + csDMARD: non-TNF combo
    JAK + csDMARD: JAK combo
  washout: 365 days
  visits: [{outpatient}]
  start_within: 14 days
  stages: 30
  covariates:
    cdai: {{measurement: [{cdai}]}}
    tender_joints: {{measurement: [{tender_joints}]}}
    swollen_joints: {{measurement: [{swollen_joints}]}}
    patient_global: {{measurement: [{patient_global}]}}
    evaluator_global: {{measurement: [{evaluator_global}]}}
    on_csdmard: {{drug: [{csDMARD}], carry: 1 day}}
    seropositive: {{condition: [{seropositive}]}}
    liver_disease: {{condition: [{liver_disease}]}}
    crp: {{measurement: [{crp}], carry: 1 day}}""".format_map(CONCEPTS | {"outpatient": OUTPATIENT})
RA_STUDY = """\
name: simulated-{name}
simulated: true
source:
{source}
features:
  describe:
    crp: {{name: CRP, unit: mg/L}}
    liver_disease: {{name: liver disease}}
behavior_models: [tree, bl_switch_tree]
{question}
policies:
  - {{name: amended_practice, kind: amended_practice}}
  - {{name: most_common_1, kind: most_common, k: 1}}
  - {{name: most_common_3, kind: most_common, k: 3}}
  - {{name: most_common_outcome, kind: most_common_outcome}}
  - name: jak_if_severe
    kind: rule
    sql: case when stage = 1 and cdai > 22 then 'JAK combo' end
  - {{name: random, kind: random}}
evaluation:
  subgroups:
    under 65: age < 65
    65 or over: age >= 65
"""
VISITS_STUDY = """\
name: simulated-{name}
simulated: true
source:
  kind: visits
  path: visits.csv
  patient: episode_id
  time: stage
  action: action
  covariates: [{covariates}]
  categorical: [{categorical}]
  reward: reward
  end_reason: end_reason
"""


def load_simulator(name: str, data: Path | None) -> Simulator:
    if name in ("ra", "ra-omop"):
        return RheumatoidArthritis()
    if name == "icu":
        return SepticShock()
    if name not in FROM_FILES:
        hint = suggest(name, ["ra", "ra-omop", "icu", *FROM_FILES])
        raise InputError(f"There is no simulator '{name}'. {hint}")
    if data is None:
        raise InputError(f"The simulator {name} needs its arrays. Give their path with --data.")
    return FROM_FILES[name](data)


def write_simulation(
    name: str, simulator: Simulator, out: Path, patients: int, seed: int, mean_cdai: bool = False
) -> Path:
    """Returns the study file. A folder that holds anything but an earlier simulation is refused.

    With `mean_cdai`, a registry's study asks about that, and not about the sum of rewards.
    """
    marker = out / "truth.json"
    if out.exists() and (not out.is_dir() or (any(out.iterdir()) and not marker.exists())):
        raise InputError(f"{out} is not empty. Choose another folder with --out.")
    out.mkdir(parents=True, exist_ok=True)
    visits, horizon = simulator.sample(patients, seed), simulator.defaults.get("horizon")
    if name == "ra-omop":
        tables, mean_cdai = omop_tables(visits, seed), True
        study = RA_STUDY.format(name=name, source=OMOP_SOURCE, question=RA_MEAN)
    elif isinstance(simulator, RheumatoidArthritis):
        tables, question = registry_tables(visits, seed), RA_MEAN if mean_cdai else RA_SUM
        study = RA_STUDY.format(name="ra", source=REGISTRY_SOURCE, question=question)
    else:
        columns = ["episode_id", "stage", *simulator.covariates, "action", "reward", "end_reason"]
        tables = {"visits": visits[columns]}
        text = [column for column in simulator.covariates if visits[column].dtype == "str"]
        study = VISITS_STUDY.format(
            name=name, covariates=", ".join(simulator.covariates), categorical=", ".join(text)
        )
        if "death_reward" in simulator.defaults:
            study += f"evaluation: {{death_reward: {simulator.defaults['death_reward']}}}\n"
    if mean_cdai:
        truth = {"outcome": "mean CDAI", "current_practice": _mean_cdai(simulator, 50_000)}
    else:
        truth = {
            "horizon": horizon,
            "current_practice": simulator.true_value(None, horizon, n=50_000),
        }
    marker.write_text(json.dumps(truth, indent=2))
    for table, frame in tables.items():
        frame.to_csv(out / f"{table}.csv", index=False)
    # The study may have been edited since, and that is the user's work.
    study_file = out / "study.yaml"
    if not study_file.exists() or f"name: simulated-{name}\n" not in study_file.read_text():
        study_file.write_text(study)
    return study_file


def _mean_cdai(simulator: Simulator, n: int, policy: HistoryPolicy | None = None) -> float:
    assert isinstance(simulator, RheumatoidArthritis)
    return true_mean_cdai(simulator, amount_of("24 months"), n, policy)


def true_gains(
    simulator: Simulator, pipeline: Pipeline, patients: int = 10_000
) -> dict[str, float]:
    """By how much each of the demo's policies lowers mean CDAI, in new simulated patients."""
    tables, project = pipeline.tables(pipeline.steps), pipeline.transformation.project
    saved_as = tables["policies"][["policy", "definition"]].itertuples(index=False)
    # Their groups may be by the time since the first decision, which no history feature holds.
    policies = {name: saved for name, saved in saved_as if not name.endswith(SPARING)}

    def value(saved: str) -> float:
        policy = StoredPolicy(saved)

        def follow(visits: pd.DataFrame) -> Floats:
            time = visits.get("visit_date", visits["stage"].astype(float))
            trajectories = visits[["episode_id", "stage", *simulator.covariates]].assign(
                action=visits.get("action", pd.Series(dtype="str")).astype("string"),
                decision_time=time,
                calendar_time=visits.get("visit_date", pd.NaT),
            )
            features = history_features(trajectories, project)
            advice = policy(features)[features["stage"] == visits["stage"].max()]
            table = pd.DataFrame(advice, columns=policy.actions)
            return table.reindex(columns=list(simulator.actions), fill_value=0).to_numpy()  # type: ignore[no-any-return]

        return _mean_cdai(simulator, patients, follow)

    progress = TimeLeft()
    with closing(pipeline.workers), progress.shown(), listening(progress):
        values = list(counted(pipeline.workers.map(value, policies.values()), len(policies)))
    usual = _mean_cdai(simulator, patients)
    return {name: usual - own for name, own in zip(policies, values, strict=True)}
