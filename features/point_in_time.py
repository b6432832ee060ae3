"""What was known of given patients at given times."""

from pathlib import Path

import duckdb
import pandas as pd

from practica.errors import InputError
from practica.features.store import state_columns
from practica.transforms.database import open_warehouse

MACRO = (Path(__file__).parent / "features_at.sql").read_text(encoding="utf-8")


def features_at(
    folder: Path | str, requests: pd.DataFrame, state: str | None = None
) -> pd.DataFrame:
    """For each row's `patient_id` and `time`, the features of the latest decision at or before it.

    Rows keep their order. They are empty where the cohort has no such decision.
    """
    if not {"patient_id", "time"} <= set(requests.columns):
        raise InputError("The requests need the columns patient_id and time.")
    with open_warehouse(Path(folder), "feature_catalogue") as db:
        ((kind,),) = db.execute(
            "select any_value(typeof(decision_time)) from trajectories"
        ).fetchall()
        asked = requests[["patient_id", "time"]]
        db.register("given", asked.assign(**{"request number": range(len(asked))}))
        try:
            db.execute(
                f"create temp table requests as select * replace (time::{kind} as time) from given"
            )
            found = db.execute("""from features_at('requests') order by "request number" """).df()
        except duckdb.ConversionException as error:
            raise InputError(f"The study's times are of type {kind}. {error}") from error
        catalogue = db.execute("from feature_catalogue").df()
    # By position, since a covariate may be called time too.
    known = found.iloc[:, 3:].set_axis(
        ["decision_time", "episode_id", *catalogue["feature"]], axis=1
    )
    features = state_columns(catalogue, state) if state else list(catalogue["feature"])
    return pd.concat([asked, known[["decision_time", *features]].set_axis(asked.index)], axis=1)
