"""History features for visits held in memory, by the very SQL that built the training table."""

import pandas as pd

from practica.features.rows import in_stage_order
from practica.transforms.database import connect
from practica.transforms.dbt_project import DbtProject


def history_features(trajectories: pd.DataFrame, project: DbtProject) -> pd.DataFrame:
    """`trajectories` has the columns of the table of that name that features are made from."""
    with connect() as db:
        db.register("visits", trajectories)
        db.execute("attach ':memory:' as warehouse")
        db.execute("create table warehouse.main.trajectories as from visits")
        return in_stage_order(db.sql(project.compiled_sql("history_features")))
