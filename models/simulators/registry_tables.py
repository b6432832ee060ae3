"""Simulated rheumatoid arthritis visits, written the way a registry stores them."""

import numpy as np
import pandas as pd

from practica.models.simulators.rheumatoid_arthritis import ACTIONS, COMBINED, DRUG_CLASS

ADVANCED_NAMES = {
    1: ["adalimumab", "Humira", "adalimumab-atto", "etanercept", "Enbrel", "infliximab"],
    2: ["abatacept", "Orencia", "tocilizumab", "Actemra"],
    3: ["tofacitinib", "Xeljanz", "baricitinib", "Rinvoq"],
}
CONVENTIONAL_NAMES = {1: ["methotrexate", "Methotrexate 15 mg", "leflunomide", "Plaquenil"]}
MEASURED = ["tender_joints", "swollen_joints", "patient_global", "evaluator_global", "crp"]


def registry_tables(visits: pd.DataFrame, seed: int = 0) -> dict[str, pd.DataFrame]:
    """The patients, visits and drugs tables behind a sample of `RheumatoidArthritis`."""
    rng = np.random.default_rng(seed)
    visits = visits.assign(patient_id=visits["episode_id"].map("P{:06d}".format))
    action = pd.Index(ACTIONS).get_indexer(visits["action"])
    last = visits.drop_duplicates("patient_id", keep="last")
    death = (last["visit_date"] + pd.Timedelta(days=60)).where(last["end_reason"] == "death")
    facts = ["patient_id", "birth_year", "sex", "seropositive", "liver_disease"]
    drugs = [
        _courses(visits.assign(kind=DRUG_CLASS[action]), ADVANCED_NAMES, rng),
        _courses(visits.assign(kind=COMBINED[action]), CONVENTIONAL_NAMES, rng),
    ]
    return {
        "patients": last[facts].assign(death_date=death),
        "visits": visits[["patient_id", "visit_date", *MEASURED]],
        "drugs": pd.concat(drugs).sort_values(["patient_id", "start_date"]),
    }


def _courses(
    visits: pd.DataFrame, names: dict[int, list[str]], rng: np.random.Generator
) -> pd.DataFrame:
    """A record for each run of one kind of drug. It starts a few days after it is prescribed."""
    changes = visits[visits["kind"] != visits.groupby("patient_id")["kind"].shift()]
    changes = changes.assign(stop_date=changes.groupby("patient_id")["visit_date"].shift(-1))
    courses = changes[changes["kind"] > 0]
    delay = pd.to_timedelta(rng.integers(0, 10, len(courses)), unit="D")
    return pd.DataFrame(
        {
            "patient_id": courses["patient_id"],
            "drug": [names[kind][rng.integers(len(names[kind]))] for kind in courses["kind"]],
            "start_date": courses["visit_date"] + delay,
            "stop_date": courses["stop_date"],
        }
    )
