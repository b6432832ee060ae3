"""Whichever setting changes, cached results equal those of a run with that history and no cache."""

import copy
import shutil
from typing import get_args

import pandas as pd
import pytest
from pydantic import BaseModel

from practica import code
from practica.errors import DataCheckError
from practica.orchestration.engine.inputs import Built
from practica.orchestration.engine.step import Result, Step
from practica.orchestration.pipeline import Pipeline
from practica.orchestration.registry.publish import publish
from practica.study.behavior import BehaviorSettings
from practica.study.file import load_study
from practica.study.policies import PolicySettings
from practica.study.study import Study
from practica.transforms.transformation import Transformation
from practica.workspace import Workspace
from support import VISITS, clinic_visits, computed, write_study

pytestmark = pytest.mark.slow

BASE = {
    "cohort": [{"name": "Adults", "sql": "age >= 18"}],
    "behavior_models": [{"kind": "tree"}],
    "policies": [{"kind": "most_common"}, {"kind": "amended_practice"}],
    "horizon": 2,
    "outcomes": {"relief": "-next_cdai", "ease": "-(action = 'B')::integer"},
    "evaluation": {"min_ess": 10, "resamples": 200, "subgroups": {"old": "age > 60"}},
}
LABELS = {
    "name": "renamed",
    "simulated": True,
    "cohort.0.name": "Of age",
    "features.describe": {"cdai": {"name": "CDAI", "unit": "points"}},
    "policies.1.name": "our suggestion",
    "evaluation.subgroups": {"over sixty": "age > 60"},
    "endpoint.name": "relief",
    "endpoint.unit": "points",
}
OPERATIONS = {
    "workers": {"threads": 1},
    "schedule": "0 3 1 * *",
    "checks.max_age_days": 10,
    "webhook": "http://127.0.0.1:1",  # Nothing is published here, so nothing is posted.
}
OTHERS = {
    "source.reward": "-next_cdai",
    "cohort.0.sql": "age >= 40",
    "features.lags": 2,
    "features.aggregates": ["min"],
    "checks.max_missing": {"cdai": 0.5},
    "checks.ranges": {"age": [0, 120]},
    "checks.min_patients": 20,
    "checks.max_row_loss": 0.5,
    "behavior_models.0.kind": "switch_tree",
    "behavior_models.0.state": "context",
    "compare_states": True,
    "policies.0.kind": "most_common_outcome",
    "policies.1.stages": 1,
    "policies.0.soften": 0.1,
    "policies.0.adoption": 0.4,
    "contraindications": {"B": "age > 70"},
    "outcomes": {"relief": "-cdai"},
    "contrasts": [["most_common", "amended_practice"]],
    "checks.absent_values": ["C"],
    "endpoint.per_visit": True,
    "endpoint.dropouts_alive": True,
    "endpoint.range": [-100, 100],
    "repeats": 1,
    "horizon": 1,
    "evaluation.min_ess": 40,
    "evaluation.gain_to_detect": 2,
    "evaluation.discount": 0.5,
    "evaluation.per_stage": True,
    "evaluation.death_reward": -100,
    "evaluation.q_model": "boosting",
    "evaluation.resamples": 300,
    "evaluation.subgroups": {"old": "age > 50"},
    "evaluation.first_look": 0.2,
    "evaluation.case_stage": 2,
    "evaluation.estimators": ["mine.py:Zero"],
    "development_share": 0.7,
    "period": "quarter",
    "min_cell_size": 30,
    "seed": 1,
}
VALUE = {"kind": "value", "of": "cdai", "at": "170 days", "window": "30 days", "better": "lower"}
ENDPOINTS = {"of": "-cdai", "at": "100 days", "window": "90 days", "better": "higher", "death": 76}
ENDPOINTS |= {"kind": "average", "censoring": ["completed"], "competing": ["discharge"]}
ENDPOINTS |= {"exact_readings": True}
# An entry of each class that has settings, and another value for each of them.
MODELS = [
    ({"kind": "tree"}, {"min_leaf": 40}),
    ({"kind": "prototypes", "size": 2}, {"size": 3, "nearest": 1}),
]
POLICIES = [
    ({"kind": "most_common", "k": 1}, {"k": 2, "model": "logistic", "switch_raise": 0.5}),
    ({"kind": "consensus"}, {"agreement": 0.7}),
    ({"kind": "amended_practice"}, {"max_clauses": 1, "features": ["age"]}),
    (
        {"kind": "decision_list", "refits": 0},
        {"state": "context", "q_model": "lasso", "stop": "significance", "pooled": True}
        | {"costs": {"cdai": 3}, "refits": 1, "weights": {"ease": 1}, "death_reward": -5},
    ),
    ({"kind": "set_valued"}, {"margins": {"ease": 5}}),
    ({"kind": "policy_iteration"}, {"clusters": 1, "min_count": 90}),
    ({"kind": "bcq", "steps": 50}, {"steps": 60, "width": 2, "threshold": 1, "conservatism": 5}),
    ({"kind": "constant", "action": "A"}, {"action": "B"}),
    ({"kind": "rule", "sql": "'A'"}, {"sql": "'B'"}),
    ({"kind": "incremental", "action": "A", "odds": 2}, {"odds": 3, "action": "B"}),
    ({"kind": "shift", "by": 1, "levels": ["A", "B"]}, {"by": -1, "levels": ["B", "A"]}),
    (
        {"kind": "start_when", "sql": "cdai > 20", "action": "B", "before": "A"},
        {"sql": "cdai > 15", "grace": 1},
    ),
    ({"kind": "columns", "action": "advice"}, {"action": "therapy"}),
    ({"kind": "columns", "probabilities": {"A": "share"}}, {"probabilities": {"B": "share"}}),
]
# These need another policy, action or source, so test_strategies.py tries them.
IN_STRATEGIES = {"toward", "axis", "before"}
FITTING = ("fitted_", "derived_", "estimates", "split_estimates", "period_readings")
BUILT = {}


def pipeline_for(folder, settings, out="out"):
    settings = copy.deepcopy({"source": VISITS} | settings)
    study = load_study(write_study(folder, settings.pop("source"), **settings))
    return Pipeline(study, Workspace.create(folder / out))


def changed(path, value):
    settings = place = copy.deepcopy({"source": VISITS} | BASE)
    *parents, key = path.split(".")
    for parent in parents:
        place = place[int(parent)] if parent.isdigit() else place.setdefault(parent, {})
    place[key] = value
    return settings


@pytest.fixture(scope="module")
def cached(tmp_path_factory):
    """Two deliveries have been published, so there is a model to replace and a look to count."""
    folder, visits = tmp_path_factory.mktemp("cached"), clinic_visits(160)
    visits = visits.assign(advice="B", share=0.5)
    (folder / "mine.py").write_text("class Zero:\n    def estimate(self, evidence): return 0.0\n")
    for rows in (360, 480):
        visits[:rows].to_csv(folder / "visits.csv", index=False)
        publish(computed(pipeline_for(folder, BASE)))
    return folder


def built_afresh(pipeline):
    """A folder of dbt's tables. They are made from this request alone, which most cases share."""
    request, folder = pipeline.transformation.request, pipeline.workspace.root.parent
    key = repr(request).replace(str(folder), "")
    if key not in BUILT:
        transformation = Transformation(request, folder / "afresh")
        transformation.build(transformation.project.nodes)
        BUILT[key] = transformation.folder
    return BUILT[key]


def assert_as_without_cache(folder, settings, steps=None):
    """Returns the run with the cache. What that run had to compute is not computed twice."""
    warm = computed(pipeline_for(folder, settings), steps)
    cold = pipeline_for(folder, settings, "cold")
    shutil.copytree(warm.workspace.history, cold.workspace.history)
    if steps:  # These settings do not reach dbt, or else have had it build again.
        shutil.copytree(warm.workspace.work / "dbt", cold.workspace.work / "dbt")
    else:
        shutil.copytree(built_afresh(cold), cold.workspace.work, dirs_exist_ok=True)
    for name in set(warm.computed) & set(warm.steps):
        place = cold.cache.folder / warm.key(name)
        shutil.copytree(warm.run(name).folder, place, dirs_exist_ok=True)
    cold = computed(pipeline_for(folder, settings, "cold"), steps)
    for name in cold.current_steps():
        # Evidently gives its files new names every time.
        ours, theirs = (
            {
                file: digest
                for file, digest in run.run(name).digests.items()
                if "monitors" not in file
            }
            for run in (warm, cold)
        )
        assert ours == theirs, name
    for model in cold.transformation.current_models():
        rows = (run.transformation.query(f"from {model} order by all") for run in (warm, cold))
        pd.testing.assert_frame_equal(*rows, obj=model)
    shutil.rmtree(cold.workspace.root)
    return warm


@pytest.fixture
def folder(cached, tmp_path):
    return shutil.copytree(cached, tmp_path / "copy", symlinks=True)


@pytest.mark.parametrize("path", [*LABELS, *OPERATIONS])
def test_a_label_or_a_way_of_running_refits_nothing(folder, path):
    run = assert_as_without_cache(folder, changed(path, (LABELS | OPERATIONS)[path]))
    assert [name for name in run.computed if name.startswith(FITTING)] == []
    assert "report" in run.computed or path not in LABELS


@pytest.mark.parametrize("path", OTHERS)
def test_a_setting_of_the_study(folder, path):
    assert assert_as_without_cache(folder, changed(path, OTHERS[path])).computed


@pytest.mark.parametrize("key", ENDPOINTS)
def test_a_setting_of_the_endpoint(folder, key):
    source = VISITS | {"end_time": "date", "end_reason": "if(age > 55, 'event', 'discharge')"}
    before, steps = VALUE, ["policy_values"]
    if key == "kind":
        before = {name: value for name, value in VALUE.items() if name != "window"}
        before["at"] = "180 days"
    if key == "exact_readings":
        before = {"kind": "average", "of": "cdai", "at": "180 days", "better": "lower"}
    if key == "competing":
        before = {"kind": "risk", "of": "event", "at": "180 days"}
    study = BASE | {"source": source}
    computed(pipeline_for(folder, study | {"endpoint": before}), steps)
    run = assert_as_without_cache(
        folder, study | {"endpoint": before | {key: ENDPOINTS[key]}}, steps
    )
    assert "estimates" in run.computed


@pytest.mark.parametrize(
    ("section", "entry", "changes"),
    [("behavior_models", *pair) for pair in MODELS] + [("policies", *pair) for pair in POLICIES],
    ids=lambda value: value.get("kind", "") if isinstance(value, dict) else "",
)
def test_the_settings_of_a_kind(folder, section, entry, changes):
    def study(entry):
        return BASE | {"behavior_models": ["tree", "logistic"], "policies": []} | {section: [entry]}

    steps = [f"{'policy' if section == 'policies' else 'behavior'}_{entry['kind']}"]
    computed(pipeline_for(folder, study(entry)), steps)
    for key, value in changes.items():
        assert (
            steps[0] in assert_as_without_cache(folder, study(entry | {key: value}), steps).computed
        )


def test_looks_are_counted_for_the_question(folder):
    def look(settings):
        run = computed(pipeline_for(folder, settings), ["policy_values"])
        return run.tables(["policy_values"])["policy_diagnostics"]["look"].max()

    assert look(BASE) == look(changed("policies.1.name", "anew")) == 2
    assert look(changed("seed", 1)) == 3
    assert look(changed("cohort.0.sql", "age >= 50")) == 1


def test_lost_rows_are_noticed_whatever_else_has_changed(folder):
    pd.read_csv(folder / "visits.csv", dtype=str)[:240].to_csv(folder / "cut.csv", index=False)
    settings = changed("source", VISITS | {"path": "cut.csv", "covariates": ["cdai", "age"]})
    with pytest.raises(DataCheckError, match="it has 240 rows, and had 480"):
        computed(pipeline_for(folder, settings))
    publish(computed(pipeline_for(folder, settings | {"checks": {"max_row_loss": 0.6}})))
    assert pipeline_for(folder, settings).check_results["passed"].all()


def leaves(settings, prefix=""):
    for name, field in settings.model_fields.items():
        inner = [kind for kind in nested(field.annotation) if issubclass(kind, BaseModel)]
        if inner and prefix + name not in {*LABELS, *OPERATIONS, *OTHERS, "source"}:
            yield from leaves(inner[0], f"{prefix}{name}.")
        else:
            yield prefix + name


def nested(annotation):
    if isinstance(annotation, type) and not get_args(annotation):
        yield annotation
    for argument in get_args(annotation):
        yield from nested(argument)


def test_no_setting_is_left_out():
    """Those of sources are in tests/transforms/test_source_settings.py."""
    tried = {*LABELS, *OPERATIONS, *OTHERS, "source", *(f"endpoint.{key}" for key in ENDPOINTS)}
    tried.add("policies.vary")
    assert set(leaves(Study)) <= {path.replace(".0", "").replace(".1", "") for path in tried}
    for base, entries in ((BehaviorSettings, MODELS), (PolicySettings, POLICIES)):
        keys = {key for kind in base.kinds for key in base.for_kind(kind).model_fields}
        assert (
            keys - set(base.model_fields)
            <= {key for _, changes in entries for key in changes} | IN_STRATEGIES
        )


def test_only_a_steps_own_code_is_in_its_fingerprint(folder, monkeypatch):
    def stale_after_editing(name):
        with monkeypatch.context() as patch:
            digest = code._digest
            patch.setattr(
                code, "_digest", lambda file, at: digest(file, at) + "!" * file.match(name)
            )
            pipeline = pipeline_for(folder, BASE)
            return set(pipeline.steps) - set(pipeline.current_steps())

    assert stale_after_editing("cli/main.py") == set()
    assert stale_after_editing("templates/report.css") == {"report"}
    assert stale_after_editing("policies/deep_q.py") == set()
    stale = stale_after_editing("evaluation/bootstrap.py")
    assert "estimates" in stale and "fitted_tree" not in stale
    assert "fitted_tree" in stale_after_editing("trees/histogram.py")


def peeks(tables):
    return Result(metadata={"rows": len(tables.query("from decisions"))})


def litters():
    return Result(files={"published/extra.txt": b""})


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [(peeks, {"tables": Built(("cohort",))}, "decisions"), (litters, {}, "does not declare")],
)
def test_a_step_can_neither_read_nor_leave_what_it_does_not_declare(
    folder, function, arguments, message
):
    pipeline = pipeline_for(folder, BASE)
    pipeline.steps["toy"] = Step("toy", "report", "A toy", function, arguments)
    with pytest.raises(Exception, match=message):
        pipeline.run("toy")
