"""A study as Dagster assets: a thin layer over the pipeline's steps."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from textwrap import indent
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator, DagsterDbtTranslatorSettings, dbt_assets

from practica.errors import PracticaError
from practica.features.checks import describe_failures
from practica.features.expectations import SUITES
from practica.orchestration.pipeline import Pipeline
from practica.orchestration.publish import publish
from practica.orchestration.steps.step import DATA_CHECKS, Step, slug

JOB = "study"


class Run:
    """One Dagster run's pipeline. It publishes when the last of the run's ops has succeeded."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.finished: set[str] = set()
        self.error: Exception | None = None

    @contextmanager
    def op(self, context: dg.OpExecutionContext) -> Iterator[Pipeline]:
        try:
            yield self.pipeline
            self.finished.add(context.op_handle.name)
            if self.finished >= set(
                context.run.step_keys_to_execute or context.job_def.graph.node_names()
            ):
                publish(self.pipeline)
        except Exception as error:
            self.error = self.error or error
            if isinstance(error, PracticaError):
                raise dg.Failure(str(error), allow_retries=False) from None
            raise


class _Translator(DagsterDbtTranslator):
    def __init__(self, prefix: str) -> None:
        # dbt's own tests run inside each build; the checks shown are those that block a run.
        super().__init__(DagsterDbtTranslatorSettings(enable_asset_checks=False))
        self.prefix = prefix

    def get_asset_key(self, dbt_resource_props: Mapping[str, Any]) -> dg.AssetKey:
        staged = ["staged"] * (dbt_resource_props["resource_type"] == "source")
        return dg.AssetKey([self.prefix, *staged, dbt_resource_props["name"]])

    def get_group_name(self, dbt_resource_props: Mapping[str, Any]) -> str:
        return "features" if dbt_resource_props["name"] == "history_features" else "trajectories"


def asset_key(pipeline: Pipeline, *name: str) -> dg.AssetKey:
    return dg.AssetKey([slug(pipeline.study.name), *name])


def definitions(layout: Pipeline, start: Callable[[], Run]) -> dg.Definitions:
    """The assets are those of `layout`. `start` gives each run a pipeline to compute with."""

    @dg.resource
    def run(context: dg.InitResourceContext) -> Iterator[Run]:
        with layout.workspace.locked():
            started = start()
            pipeline, selected = started.pipeline, context.run and context.run.asset_selection
            pipeline.wanted = [
                s for s in pipeline.steps if not selected or asset_key(pipeline, s) in selected
            ]
            with closing(pipeline.workers):
                yield started

    steps = [
        _step_asset(layout, step) for step in layout.steps.values() if step.name != DATA_CHECKS
    ]
    return dg.Definitions(
        assets=[_staged_assets(layout), _dbt_assets(layout), *steps],
        asset_checks=[_data_checks(layout)],
        jobs=[dg.define_asset_job(JOB, description="Everything, from raw files to the report.")],
        resources={"run": run},
        executor=dg.in_process_executor,
    )


def _materialised(
    key: dg.AssetKey, fingerprint: str, metadata: Mapping[str, Any]
) -> dg.MaterializeResult[None]:
    return dg.MaterializeResult(
        asset_key=key, data_version=dg.DataVersion(fingerprint), metadata=metadata
    )


def _staged_assets(layout: Pipeline) -> dg.AssetsDefinition:
    specs = [
        dg.AssetSpec(
            asset_key(layout, "staged", name),
            description=f"{table.files[0].name}, typed and stored as Parquet.",
            group_name="sources",
            skippable=True,
        )
        for name, table in layout.transformation.tables.items()
    ]

    @dg.multi_asset(specs=specs, can_subset=True, required_resource_keys={"run"})
    def staging(context: dg.AssetExecutionContext):  # type: ignore[no-untyped-def]
        with context.resources.run.op(context.op_execution_context) as pipeline:
            for key in sorted(context.selected_asset_keys):
                path = pipeline.transformation.stage(key.path[-1])
                yield _materialised(key, path.stem, {"path": str(path)})

    return staging


def _dbt_assets(layout: Pipeline) -> dg.AssetsDefinition:
    @dbt_assets(
        manifest=layout.transformation.project.manifest,
        dagster_dbt_translator=_Translator(slug(layout.study.name)),
        required_resource_keys={"run"},
    )
    def dbt(context: dg.AssetExecutionContext):  # type: ignore[no-untyped-def]
        with context.resources.run.op(context.op_execution_context) as pipeline:
            transformation = pipeline.transformation
            selected = {key.path[-1]: key for key in context.selected_asset_keys}
            pipeline.build_tables(selected)
            for name in transformation.in_order(selected):
                metadata = {"computed": name in pipeline.computed}
                yield _materialised(
                    selected[name], transformation.model_fingerprint(name), metadata
                )

    return dbt


def _data_checks(layout: Pipeline) -> dg.AssetChecksDefinition:
    checked = asset_key(layout, "trajectories")
    others = [asset_key(layout, table) for table in layout.steps[DATA_CHECKS].tables]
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

    @dg.multi_asset_check(specs=specs, can_subset=True, required_resource_keys={"run"})
    def data_checks(context: dg.AssetCheckExecutionContext):  # type: ignore[no-untyped-def]
        with context.resources.run.op(context.op_execution_context) as pipeline:
            results = pipeline.check_results()
            for key in sorted(context.selected_asset_check_keys):
                checks = results[results["suite"] == key.name]
                passed = bool(checks["passed"].all())
                yield dg.AssetCheckResult(
                    check_name=key.name,
                    asset_key=checked,
                    passed=passed,
                    description=None if passed else describe_failures(checks),
                    metadata={"expectations": len(checks)},
                )
            pipeline.require_checks()

    return data_checks


def _step_asset(layout: Pipeline, step: Step) -> dg.AssetsDefinition:
    key = asset_key(layout, step.name)
    inputs = [*step.tables, *(name for name in step.after if name != DATA_CHECKS)]
    spec = dg.AssetSpec(
        key,
        deps=[asset_key(layout, name) for name in inputs],
        description=step.description,
        group_name=step.layer,
    )

    @dg.multi_asset(name=step.name, specs=[spec], required_resource_keys={"run"})
    def compute(context: dg.AssetExecutionContext):  # type: ignore[no-untyped-def]
        with context.resources.run.op(context.op_execution_context) as pipeline:
            metadata = pipeline.run(step.name) | {"computed": step.name in pipeline.computed}
            if "preview" in metadata:
                # Indented, so that Markdown shows labels from the data as they are.
                metadata["preview"] = dg.MetadataValue.md(indent(metadata["preview"], "    "))
            yield _materialised(key, pipeline.fingerprint(step.name), metadata)

    return compute
