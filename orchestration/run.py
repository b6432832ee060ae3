"""Runs a study from the command line or from Python."""

from pathlib import Path

from practica import side_process
from practica.console import announce, keep_private
from practica.errors import PracticaError
from practica.orchestration.engine.step import Layer
from practica.orchestration.pipeline import Pipeline
from practica.orchestration.registry.history import History
from practica.orchestration.registry.placement import tidy
from practica.orchestration.registry.publish import is_published, publish
from practica.orchestration.steps.checks import DATA_CHECKS
from practica.study.file import load_study
from practica.transforms.source_plans import plan_source
from practica.workspace import Workspace


def run_study(
    study_file: Path,
    out: Path,
    until: Layer = "report",
    data: Path | None = None,
    frozen: bool = False,
) -> Pipeline:
    """Materialise the study's assets up to a layer, and publish them in `out`."""
    keep_private()
    study = load_study(study_file, data)
    plan_source(study.extraction)  # A wrong path should fail before any folder is made.
    workspace = Workspace.create(out)
    with workspace.locked():
        workspace.remember(study.name, study_file, data)
        tidy(workspace)
        pipeline = Pipeline(study, workspace, frozen)
        models, steps = pipeline.selection(until)
        done = set(models) <= pipeline.transformation.current_models()
        if done and set(steps) <= set(pipeline.current_steps()) and is_published(pipeline):
            publish(pipeline)
            announce("Nothing has changed since the last run.")
        else:
            needed = {side_process.DBT: not done, side_process.DRAWING: until == "report"}
            with side_process.started(name for name in needed if needed[name]):
                from practica.orchestration.dagster.in_process import materialise

                materialise(pipeline, models, [step for step in steps if step != DATA_CHECKS])
    return pipeline


def pin_policy(folder: Path, policy: str, version: int | None = None) -> Pipeline:
    """Pin a version, by default the current one, or release the pin with 0. Then run the study."""
    workspace = Workspace.open(folder)
    with workspace.locked():
        tidy(workspace)
        history, (study_file, data) = History(workspace), workspace.study_location()
        before, chosen = history.pins.get(policy, 0), history.pin(policy, version)
        try:
            pipeline = run_study(study_file, folder, data=data)
        except PracticaError:
            # A pin that cannot be applied must not stop every later run.
            if chosen:
                history.pin(policy, before)
            raise
        announce(f"{policy} is pinned at version {chosen}." if chosen else f"{policy} is released.")
        return pipeline
