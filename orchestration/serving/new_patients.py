"""New patients' history features, by the models that made those of training."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from duckdb import DuckDBPyConnection
from pyarrow import parquet

from practica.errors import InputError, suggest
from practica.features.lost_rows import describe_unplaced
from practica.features.rows import in_stage_order
from practica.fingerprint import fingerprint
from practica.study.source import Extraction
from practica.transforms.databases.extract import Extract
from practica.transforms.dbt_project import DbtProject
from practica.transforms.prepared_models import PreparedModels
from practica.transforms.row_counts import count_rows
from practica.transforms.source_plans import compile_sql, dbt_variables, plan_source
from practica.transforms.sources.plan import SourcePlan

SHAPES = 8  # Data may differ in its columns and their types, and each shape has its own SQL.
FAULTS = {
    "no patient id": "count(*) filter (episode_id is null)",
    "no time": "count(*) filter (decision_time is null)",
    "no action, before the latest visit": "count(*) filter (action is null and not is_last)",
    "the time of another row": "count(*) - count(distinct (episode_id, decision_time))",
}
# Each patient's episode that ends at their latest visit, if it is in the cohort.
LATEST = """
    select max(episode_id), patient_id
    from trajectories
    semi join (select patient_id, max({time}) as decision_time from {visits} group by all)
        using (patient_id, decision_time)
    group by patient_id"""


class NewPatients:
    """It keeps SQL from one call to the next, and no rows. `scratch` is a private folder."""

    def __init__(self, scratch: Path, max_row_loss: float) -> None:
        self.scratch, self.max_row_loss = scratch, max_row_loss
        self._project: DbtProject | None = None
        self._models: dict[str, PreparedModels] = {}

    def latest_episodes(
        self, request: Extraction, folder: Path
    ) -> tuple[pd.DataFrame, pd.Series, list[str]]:
        """The features of each episode that ends at its patient's latest visit, in patient order;
        the patient of each row; and every patient. It stages the data in `folder`."""
        plan = plan_source(request)
        if plan.traits.actions_follow_data:
            raise InputError(
                "Quartiles of new data would be other doses. Give the task fixed cuts."
            )
        staged = _stage(plan, folder)
        with self._prepared(request, plan, staged).built(staged) as db:
            _require_complete(db, request)
            self._require_placed(db, plan, staged)
            visits, time = plan.visits
            latest = db.execute(LATEST.format(visits=visits, time=time)).fetchall()
            listed = db.execute("select distinct patient_id from screening order by all")
            everyone = [patient for (patient,) in listed.fetchall()]
            features = in_stage_order(db.table("history_features"), keep_episode=True)
        owners = features.pop("episode_id").map(dict(latest))
        patients = owners.dropna().astype("str").sort_values(kind="stable")
        features = features.take(patients.index).reset_index(drop=True)
        return features, patients.reset_index(drop=True), everyone

    def close(self) -> None:
        while self._models:
            self._models.popitem()[1].db.close()

    def _prepared(
        self, request: Extraction, plan: SourcePlan, staged: Mapping[str, Path]
    ) -> PreparedModels:
        self._project = self._project or DbtProject(self.scratch / "dbt", plan.folders)
        variables = compile_sql(dbt_variables(request, plan), staged)
        schemas = [parquet.read_schema(file) for file in staged.values()]
        columns = [[(field.name, str(field.type)) for field in schema] for schema in schemas]
        if (shape := fingerprint(variables, list(staged), columns)) not in self._models:
            if len(self._models) == SHAPES:
                self._models.pop(next(iter(self._models))).db.close()
            wanted = list(filter(None, ["history_features", plan.traits.picked_rows]))
            self._models[shape] = PreparedModels(
                self._project, wanted, variables, staged, self.scratch
            )
        return self._models[shape]

    def _require_placed(
        self, db: DuckDBPyConnection, plan: SourcePlan, staged: Mapping[str, Path]
    ) -> None:
        if picked := plan.traits.picked_rows:
            result = db.execute(f"from {picked} order by setting")
            names = [column[0] for column in result.description]
            counts = [dict(zip(names, row, strict=True)) for row in result.fetchall()]
        else:
            tables = (count_rows(table, staged[table.name], db) for table in plan.tables)
            counts = [row | {"setting": None} for rows in tables for row in rows]
        for row in counts:
            if row["unplaced"] > self.max_row_loss * row["rows"]:
                raise InputError(
                    f"In {row['source_table']}, {describe_unplaced(row)}. Advice without them "
                    "could be wrong. Fill them in, or remove them."
                )


def _stage(plan: SourcePlan, folder: Path) -> dict[str, Path]:
    if any(isinstance(file, Extract) for file in plan.files):
        from practica.transforms.databases.snapshot import take_snapshot

        take_snapshot(plan.files, folder / "snapshot")
    staged = {table.name: folder / "staged" / table.name / "rows.parquet" for table in plan.tables}
    for table in plan.tables:
        staged[table.name].parent.mkdir(parents=True)
        table.write(staged[table.name])
    return staged


def _require_complete(db: DuckDBPyConnection, request: Extraction) -> None:
    earlier = "list(distinct action) filter (not is_last)"
    sql = f"select {', '.join(FAULTS.values())}, {earlier} from decisions"
    ((*counts, given),) = db.execute(sql).fetchall()
    data, actions = request.source.path, request.actions or []
    for problem, rows in zip(FAULTS, counts, strict=True):
        if rows > 0:
            raise InputError(f"In {data}, {rows:,.0f} rows have {problem}.")
    for label in sorted(set(given or ()) - set(actions)):
        raise InputError(
            f"{data} has the action '{label}', which training had not. {suggest(label, actions)}"
        )
