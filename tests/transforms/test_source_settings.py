"""No setting of a source can change while a table that it bears on is kept."""

import pytest

from practica.kinds import SOURCES
from practica.study.file import load_study
from practica.transforms.prepared_models import PreparedModels
from practica.transforms.rendering import Renderer
from practica.transforms.source_plans import compile_sql
from practica.transforms.sources.icu_task import Concept, DoseAxis, IcuTask
from practica.transforms.transformation import Transformation
from support import VISITS, open_data, write_study

FILE_SOURCES = {
    "visits": VISITS,
    "wide": {"path": "visits.csv", "stages": [{"action": "a"}]},
    "events": {"path": "visits.csv", "patient": "id", "time": "t", "stages": 2, "covariates": {}}
    | {"start": {"table": "visits"}, "action": {"table": "visits", "value": "a"}},
    "ra-registry": {"path": "."},
    "omop": {"path": ".", "treatments": {"a": [1]}, "every": 7, "stages": 2},
    "adni": {"path": "visits.csv"},
}
AXIS = {"name": "fluid", "drugs": {"norepinephrine": 1, "dopamine": 0.01}, "cuts": [0.1]}
CONCEPT = {"items": [220339], "unit": "cmH2O", "low": 0, "high": 30}
TASK = {"axes": [AXIS], "hours": 12, "concepts": ["heart_rate", "peep"]}
TASK_CHANGES = {"entry": "sepsis3", "start_hours": 8, "icd9": ["4"], "icd10": ["I"]}
TASK_CHANGES |= {"retrospective": True, "hours": 8, "bin_hours": 6, "concepts": ["heart_rate"]}
TASK_CHANGES |= {"quartile_cuts": True, "reward": "-sofa"}
AXIS_CHANGES = {"name": "pressor", "drugs": {"dopamine": 1}, "combine": "sum", "cuts": [0.2]}
CONCEPT_CHANGES = {"items": [224700], "table": "labevents", "kind": "sum", "unit": "mmHg"}
CONCEPT_CHANGES |= {"low": 6, "high": 8, "carry_hours": 1}


def transformation(folder, source):
    return Transformation(load_study(write_study(folder, source)).extraction, folder / "work")


@pytest.mark.parametrize("kind", [kind for kind in SOURCES if not kind.startswith("mimic")])
def test_every_setting_is_part_of_what_is_staged(tmp_path, kind):
    """Everything after staging is then built again, as it would be with no cache."""
    for name in ("visits", "patients", "drugs", "person", "observation_period"):
        (tmp_path / f"{name}.csv").write_text("id\n")
    made = transformation(tmp_path, FILE_SOURCES[kind] | {"kind": kind})
    settings = made.request.source.model_dump(exclude={"path"})
    for table in made.tables.values():
        assert settings in (
            table.settings if isinstance(table.settings, tuple) else [table.settings]
        )


@pytest.mark.slow
def test_whatever_a_changed_icu_task_keeps_is_what_it_would_build(tmp_path):
    assert set(IcuTask.model_fields) == {*TASK_CHANGES, "axes"}
    assert set(DoseAxis.model_fields) == set(AXIS_CHANGES)
    assert set(Concept.model_fields) == set(CONCEPT_CHANGES)

    def made(folder, task=TASK, concept=CONCEPT):
        source = {"kind": "mimic-iv", "path": str(open_data("mimic-iv-demo")), "task": task}
        return transformation(tmp_path / folder, source | {"dictionary": {"peep": concept}})

    first = made("first")
    first.build(["trajectories"])
    changes = [{"task": TASK | {key: value}} for key, value in TASK_CHANGES.items()]
    changes += [{"task": TASK | {"axes": [AXIS | {k: v}]}} for k, v in AXIS_CHANGES.items()]
    changes += [{"concept": CONCEPT | {key: value}} for key, value in CONCEPT_CHANGES.items()]
    staged = {name: first.stage(name) for name in first.tables}
    variables = compile_sql(first.variables, staged)
    shapes = PreparedModels(first.project, ["trajectories"], variables, staged, tmp_path).db
    nodes = {node["name"]: node for node in first.project.manifest["nodes"].values()}

    def sql(made, names):
        variables = compile_sql(made.variables, staged) | made.project.folders
        renderer = Renderer(made.project.manifest, variables, shapes)
        own = {node["name"]: node for node in made.project.manifest["nodes"].values()}
        return {name: renderer.model(own[name]) for name in names}

    # The same SQL on the same staged files and parents gives the same table.
    compared = set()
    for change in changes:
        changed = made("first", **change)
        kept = changed.current_models()
        assert "trajectories" not in kept, change
        models = {name for name in kept if nodes[name]["resource_type"] == "model"}
        for name in models:
            node = changed.project.nodes[name]
            assert kept >= set(node.parents), change
            assert all(changed.staged_path(table) == staged[table] for table in node.sources)
        assert sql(changed, models) == sql(first, models), change
        compared |= models
    assert compared >= {"observations", "sofa_hourly", "measured_states", "bin_doses"}
