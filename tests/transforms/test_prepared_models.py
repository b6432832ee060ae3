"""For each kind of source, the models give without dbt the very tables that dbt builds."""

from dataclasses import replace

import pandas as pd
import pytest
import yaml

from practica.models.simulators.omop_tables import omop_tables
from practica.models.simulators.registry_tables import registry_tables
from practica.models.simulators.rheumatoid_arthritis import RheumatoidArthritis
from practica.orchestration.cli.simulate import OMOP_SOURCE, REGISTRY_SOURCE
from practica.study.file import load_study
from practica.transforms.prepared_models import PreparedModels
from practica.transforms.source_plans import compile_sql
from practica.transforms.transformation import Transformation
from support import VISITS, clinic_visits, open_data, write_study

pytestmark = pytest.mark.slow
PATIENTS = RheumatoidArthritis().sample(12, 0)
EVENTS = {"kind": "events", "patient": "id", "time": "date", "every": "90d", "stages": 3}
EVENTS |= {"start": {"table": "visits"}, "action": {"table": "visits", "value": "therapy"}}
EVENTS |= {"covariates": {"cdai": {"table": "visits", "value": "cdai"}}}
WIDE = {"kind": "wide", "path": "visits.csv", "covariates": ["age"]}
WIDE |= {"stages": [{"action": "therapy"}, {"action": "therapy", "covariates": {"c": "cdai"}}]}
ADNI = "RID,VISCODE,EXAMDATE,CDRSB,DX,Hippocampus,AGE,PTGENDER,PTMARRY,PTEDUCAT,APOE4\n" + "".join(
    f"1,{visit},70,Female,Married,16,1\n"
    for visit in ("bl,2010-01-01,0,CN,7401", "m06,2010-07-20,0.5,MCI,", "m12,2011-01-01,4,MCI,6000")
)


def source_in(folder, kind):
    if kind.startswith("mimic"):
        return {"kind": kind, "path": str(open_data(f"{kind}-demo")), "task": "sepsis"}
    if kind == "adni":
        (folder / "ADNIMERGE.csv").write_text(ADNI)
        return {"kind": kind, "path": "ADNIMERGE.csv"}
    if kind == "registry":
        source, tables = yaml.safe_load(REGISTRY_SOURCE) | {"path": "."}, registry_tables(PATIENTS)
    elif kind == "omop":
        source, tables = yaml.safe_load(OMOP_SOURCE) | {"path": "."}, omop_tables(PATIENTS)
    else:
        source = {"visits": VISITS, "events": EVENTS | {"path": "."}, "wide": WIDE}[kind]
        tables = {"visits": clinic_visits(10)}
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return source


@pytest.mark.parametrize(
    "kind", ["visits", "events", "wide", "adni", "registry", "omop", "mimic-iv", "mimic-iii"]
)
def test_every_table_is_dbts_and_no_row_is_left_behind(tmp_path, kind):
    study = load_study(write_study(tmp_path, source_in(tmp_path, kind)))
    built = Transformation(replace(study.extraction, actions=["A", "B"]), tmp_path / "work")
    wanted = list(filter(None, ["history_features", built.plan.traits.picked_rows]))
    names = built.build(wanted)
    staged = {name: built.stage(name) for name in built.tables}
    variables = compile_sql(built.variables, staged)
    models = PreparedModels(built.project, wanted, variables, staged, tmp_path)
    for _ in range(2):
        with models.built(staged), built.reading() as db:
            assert models.db.table("history_features").shape[0] > 0
            for name in names:
                ours, dbts = (side.sql(f"from {name} order by all") for side in (models.db, db))
                assert ours.types == dbts.types, name
                if len(ours) > 5000:
                    assert len(ours) == len(dbts), name
                else:
                    pd.testing.assert_frame_equal(ours.df(), dbts.df(), obj=name, rtol=1e-12)
        assert len(models.db.table("history_features")) == 0
    tests = built.project.manifest["nodes"].values()
    due = [t for t in tests if (t.get("attached_node") or "").split(".")[-1] in names]
    assert sum(bool(statement.test) for statement in models.statements) == len(due) > 0
