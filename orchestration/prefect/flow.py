"""A study as a Prefect flow: the pipeline's steps, with a task each."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from practica.console import collect_rarely, keep_private
from practica.orchestration.pipeline import Pipeline
from practica.orchestration.registry.placement import tidy
from practica.orchestration.registry.publish import publish
from practica.orchestration.watch.failures import note_failure, report_failure
from practica.orchestration.watch.lookout import look_out
from practica.study.file import load_study
from practica.workspace import Workspace

RETRY_SECONDS: list[float] = [5, 60]


class RunError(Exception):
    """What Prefect is told of a failure. It holds none of the data's values."""


class PassingError(RunError):
    pass


def _worth_retrying(_task: Any, _run: Any, state: Any) -> bool:
    """A bad file or a failed check would only fail again."""
    return isinstance(state.result(raise_on_failure=False), PassingError)


def _guarded[Result](workspace: Workspace, work: Callable[[], Result]) -> Result:
    try:
        return work()
    except Exception as error:
        failure = note_failure(workspace, error)
    # Out here, the original is not its context, which Prefect would log.
    raise (PassingError if failure.may_pass else RunError)(failure.reason)


def _report(_flow: Any, run: Any, _state: Any) -> None:
    workspace = Workspace.open(Path(run.parameters["folder"]))
    study = load_study(*workspace.study_location())
    start = (run.start_time or run.created).timestamp()
    report_failure(study, workspace, start, time.time(), retrying=False)
    look_out(study, workspace)


def _as_task(workspace: Workspace, name: str, work: Callable[[], object]) -> None:
    # The pipeline does its own caching, and no data or result is handed to Prefect.
    @task(
        name=name,
        retries=len(RETRY_SECONDS),
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_worth_retrying,
        cache_policy=NO_CACHE,
        persist_result=False,
    )
    def step() -> None:
        _guarded(workspace, work)

    step()


@flow(name="practica", persist_result=False, on_failure=[_report], on_crashed=[_report])
def study_flow(folder: str) -> None:
    """Runs the study that `folder` follows, and publishes there."""
    keep_private()
    collect_rarely()
    workspace = Workspace.open(Path(folder))
    with workspace.locked(wait=True):
        tidy(workspace)
        pipeline, as_task = (
            _guarded(workspace, partial(Pipeline.open, Path(folder))),
            partial(_as_task, workspace),
        )
        models, pipeline.wanted = pipeline.selection("report")
        with closing(pipeline.workers):
            for table in pipeline.transformation.tables:
                as_task(f"stage {table}", partial(pipeline.transformation.stage, table))
            as_task("dbt", partial(pipeline.build_tables, models))
            for name in pipeline.wanted:
                as_task(name, partial(pipeline.run, name))
            as_task("publish", partial(publish, pipeline))


if __name__ == "__main__":
    import sys

    from prefect.schedules import Cron
    from prefect.types.entrypoint import EntrypointType

    from practica.orchestration.prefect.flow import study_flow as importable

    _, name, folder, cron, timezone = sys.argv
    importable.serve(
        name,
        schedule=Cron(cron, timezone=timezone),
        parameters={"folder": folder},
        limit=1,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
