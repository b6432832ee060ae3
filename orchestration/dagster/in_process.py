"""A Dagster run in this process, as the command line starts one."""

import os

from practica.errors import PracticaError
from practica.orchestration.dagster.assets import QUIET, definitions
from practica.orchestration.dagster.event_log import instance_in
from practica.orchestration.dagster.home import prepare_dagster_home
from practica.orchestration.dagster.launcher import process_tags
from practica.orchestration.dagster.run import Run, asset_key, prefix_of
from practica.orchestration.pipeline import Pipeline


def materialise(pipeline: Pipeline, models: list[str], steps: list[str]) -> None:
    run = Run(pipeline, in_terminal=True)
    keys = [asset_key(pipeline, "staged", name) for name in pipeline.transformation.tables]
    keys += [asset_key(pipeline, name) for name in (*models, *steps)]
    job = definitions(pipeline, lambda _: run).resolve_job_def(prefix_of(pipeline))
    with instance_in(prepare_dagster_home(pipeline.workspace)) as instance:
        result = job.execute_in_process(
            run_config=QUIET,
            instance=instance,
            asset_selection=keys,
            raise_on_error=False,
            tags=process_tags(os.getpid()),
        )
    failures = " ".join(event.message or "" for event in result.all_events if event.is_failure)
    # Dagster takes Ctrl-C for itself, and reports it as a failure.
    if "Execution was interrupted" in failures:
        raise KeyboardInterrupt
    if run.error:
        raise run.error
    if not result.success:
        pipeline.require_checks()
        raise PracticaError(f"The run stopped: {failures}")
