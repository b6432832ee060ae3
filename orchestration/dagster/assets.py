"""A study as Dagster assets: a thin layer over the pipeline's steps."""

from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import closing
from typing import Any

import dagster as dg
from pyarrow import parquet

from practica import side_process
from practica.features.expectations import SUITES
from practica.orchestration.dagster.automation import FROZEN_TAG, automation
from practica.orchestration.dagster.dbt_specs import dbt_specs
from practica.orchestration.dagster.launcher import FOLDER_TAG
from practica.orchestration.dagster.metadata import (
    row_count,
    step_metadata,
    verdict_metadata,
    verdicts,
)
from practica.orchestration.dagster.monitor_assets import (
    period_asset,
    record_periods,
    warning_checks,
)
from practica.orchestration.dagster.notice_assets import delivery_check, notice_asset
from practica.orchestration.dagster.run import Run, asset_key, op_settings, prefix_of, with_pipeline
from practica.orchestration.engine.step import Step
from practica.orchestration.pipeline import Pipeline, describe_for_logs
from practica.orchestration.registry.history import History
from practica.orchestration.registry.placement import tidy
from practica.orchestration.steps.checks import DATA_CHECKS
from practica.orchestration.steps.evaluation import EVALUATION
from practica.orchestration.steps.labels import slug
from practica.orchestration.steps.monitoring import MONITORING
from practica.orchestration.steps.policies import describing_steps

# Dagster's events are in the UI, and would bury practica's own messages in the terminal.
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
# Beyond this, the models need the side process's memory more than the run needs its few seconds.
MANY_DECISIONS = 150_000


def definitions(outline: Pipeline, start: Callable[[bool], Run]) -> dg.Definitions:
    """The assets are those of `outline`. `start` gives each run a pipeline, frozen or not."""

    @dg.resource
    def run(context: dg.InitResourceContext) -> Iterator[Run]:
        assert context.run is not None
        with outline.workspace.locked(wait=True):
            selected, ops = context.run.asset_selection, context.run.step_keys_to_execute
            tidy(outline.workspace)
            started = start(FROZEN_TAG in context.run.tags or _stays_frozen(outline, selected))
            pipeline = started.pipeline
            planned = [
                asset
                for asset in assets
                if (not selected or selected & asset.keys) and (not ops or asset.op.name in ops)
            ]
            started.pending = {asset.op.name for asset in planned}
            keys = {key for asset in planned for key in asset.keys}
            pipeline.wanted = [name for name in pipeline.steps if asset_key(pipeline, name) in keys]
            with closing(pipeline.workers):
                yield started

    steps = [step for step in outline.steps.values() if step.name != DATA_CHECKS]
    assets = [
        _staged_assets(outline),
        _dbt_assets(outline),
        *(_step_asset(outline, s) for s in steps),
    ]
    prefix, about = prefix_of(outline), "Everything, from raw files to the report."
    job = dg.define_asset_job(
        prefix,
        assets,
        description=about,
        config=QUIET,
        executor_def=dg.in_process_executor,
        run_tags={FOLDER_TAG: str(outline.workspace.root)},
    )
    shown: list[Any] = [period_asset(outline)]
    checks = [_data_checks(outline), *warning_checks(outline)]
    if outline.study.schedule or outline.study.webhook:
        shown.append(notice_asset(outline))
        checks.append(delivery_check(outline))
    return dg.Definitions(
        assets=[*assets, *shown],
        asset_checks=checks,
        jobs=[job],
        resources={prefix: run},
        **automation(outline, job, prefix),  # type: ignore[arg-type]
    )


def _stays_frozen(outline: Pipeline, selected: Set[dg.AssetKey] | None) -> bool:
    """Asking for the report or a monitor alone must not retrain what the last run kept."""
    last = History(outline.workspace).latest("runs")
    if not selected or last is None or not last["frozen"][0]:
        return False
    learning = (
        name for name, step in outline.steps.items() if step.layer in ("models", "evaluation")
    )
    return not any(asset_key(outline, name) in selected for name in learning)


def _materialised(
    key: dg.AssetKey, fingerprint: str, metadata: Mapping[str, Any]
) -> dg.MaterializeResult[None]:
    return dg.MaterializeResult(
        asset_key=key, data_version=dg.DataVersion(fingerprint), metadata=metadata
    )


def _staged_assets(outline: Pipeline) -> dg.AssetsDefinition:
    specs = [
        dg.AssetSpec(
            asset_key(outline, "staged", name),
            deps=[asset_key(outline, "raw", slug(file.name)) for file in table.files[:1]],
            description=f"{table.files[0].name}, typed and stored as Parquet.",
            group_name="sources",
            skippable=True,
        )
        for name, table in outline.transformation.tables.items()
    ]

    @dg.multi_asset(specs=specs, can_subset=True, **op_settings(outline, "staging"))
    @with_pipeline(outline)
    def staging(context: dg.AssetExecutionContext, pipeline: Pipeline) -> Iterator[Any]:
        for key in sorted(context.selected_asset_keys):
            path = pipeline.transformation.stage(key.path[-1])
            yield _materialised(
                key,
                path.stem,
                {"path": str(path), **row_count(parquet.read_metadata(path).num_rows, pipeline)},
            )

    return staging


def _dbt_assets(outline: Pipeline) -> dg.AssetsDefinition:
    @dg.multi_asset(specs=dbt_specs(outline), can_subset=True, **op_settings(outline, "dbt"))
    @with_pipeline(outline)
    def dbt(context: dg.AssetExecutionContext, pipeline: Pipeline) -> Iterator[Any]:
        transformation = pipeline.transformation
        selected = {key.path[-1]: key for key in context.selected_asset_keys}
        pipeline.build_tables(selected)
        sizes = transformation.query("select table_name, estimated_size from duckdb_tables()")
        rows = dict(sizes.itertuples(index=False))
        if rows.get("decisions", 0) > MANY_DECISIONS:
            side_process.stop(side_process.DRAWING)
        for name in transformation.in_order(selected):
            metadata = {
                "computed": name in pipeline.computed,
                **row_count(int(rows.get(name, 0)), pipeline),
            }
            yield _materialised(selected[name], transformation.model_fingerprint(name), metadata)

    return dbt


def _data_checks(outline: Pipeline) -> dg.AssetChecksDefinition:
    checked = asset_key(outline, "trajectories")
    others = [asset_key(outline, table) for table in outline.tables_read(DATA_CHECKS)]
    specs = [
        dg.AssetCheckSpec(
            suite,
            asset=checked,
            description=description,
            blocking=True,
            additional_deps=[key for key in others if key != checked],
        )
        for suite, description in SUITES.items()
    ]

    @dg.multi_asset_check(specs=specs, can_subset=True, **op_settings(outline, DATA_CHECKS))
    @with_pipeline(outline)
    def data_checks(context: dg.AssetCheckExecutionContext, pipeline: Pipeline) -> Iterator[Any]:
        results = pipeline.check_results
        for key in sorted(context.selected_asset_check_keys):
            checks = results[results["suite"] == key.name]
            passed = bool(checks["passed"].all())
            yield dg.AssetCheckResult(
                check_name=key.name,
                asset_key=checked,
                passed=passed,
                description=None if passed else describe_for_logs(checks),
                metadata={"expectations": len(checks)},
            )
        pipeline.require_checks()

    return data_checks


def _step_asset(outline: Pipeline, step: Step) -> dg.AssetsDefinition:
    key = asset_key(outline, step.name)
    earlier = (name for name in outline.steps_before(step.name) if name != DATA_CHECKS)
    inputs = [*outline.tables_read(step.name), *earlier]
    spec = dg.AssetSpec(
        key,
        deps=[asset_key(outline, name) for name in inputs],
        description=step.description,
        group_name=step.layer,
    )

    @dg.multi_asset(specs=[spec], **op_settings(outline, step.name))
    @with_pipeline(outline)
    def compute(context: dg.AssetExecutionContext, pipeline: Pipeline) -> Iterator[Any]:
        metadata = step_metadata(pipeline, step.name)
        if step.name == MONITORING:
            record_periods(context, pipeline)
        if step.name == EVALUATION:
            _record_verdicts(context, pipeline)
        yield _materialised(key, pipeline.key(step.name), metadata)

    return compute


def _record_verdicts(context: dg.AssetExecutionContext, pipeline: Pipeline) -> None:
    """A policy's asset is made before its verdict, which is therefore added to it here."""
    study, found = pipeline.study, verdicts(pipeline)
    for policy, step in zip(study.policies, describing_steps(study), strict=True):
        if policy.name in found:
            metadata = verdict_metadata(found[policy.name])
            context.log_event(dg.AssetObservation(asset_key(pipeline, step), metadata=metadata))
