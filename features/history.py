"""History features for visits held in memory, by the very SQL that built the training table."""

import pandas as pd
import pyarrow as pa

from practica.features.rows import in_stage_order
from practica.transforms.database import connect
from practica.transforms.dbt_project import DbtProject


def history_features(trajectories: pd.DataFrame, project: DbtProject) -> pd.DataFrame:
    """`trajectories` has the columns of the table of that name that features are made from.

    Each episode's stages run from 1 without a gap.
    """
    with connect() as db:
        db.register("given", pa.Table.from_pandas(trajectories, preserve_index=False))
        sql = project.compiled_sql("history_features")
        features = db.sql(sql.replace('"warehouse"."main"."trajectories"', "given", 1))
        return in_stage_order(features, len(trajectories))
