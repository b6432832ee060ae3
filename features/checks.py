"""Runs the data checks with Great Expectations, keeping counts and no cell values."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from practica.errors import PracticaError
from practica.features.expectations import Expectation


def run_checks(
    expectations: Sequence[Expectation], frames: dict[str, pd.DataFrame]
) -> pd.DataFrame:
    """One row per expectation: suite, rule, column, passed, failing_rows, rows and advice."""
    import great_expectations as gx
    from great_expectations.data_context.data_context.context_factory import project_manager
    from great_expectations.data_context.types.base import (
        DataContextConfig,
        InMemoryStoreBackendDefaults,
        ProgressBarsConfig,
    )

    settings = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    context = gx.get_context(settings, mode="ephemeral")
    asset = context.data_sources.add_pandas("warehouse").add_dataframe_asset("frame")
    definition = asset.add_batch_definition_whole_dataframe("whole")
    results: dict[int, Any] = {}
    for name in dict.fromkeys(expectation.frame for expectation in expectations):
        frame = frames[name]
        # Columns go by position, since a name may hold text that means something to the library.
        position = {column: f"c{j}" for j, column in enumerate(frame.columns)}
        suite = gx.ExpectationSuite(name="checks")
        suite.expectations = [
            getattr(gx.expectations, expectation.kind)(
                meta={"index": i},
                **{
                    k: position[v] if k.startswith("column") else v
                    for k, v in expectation.arguments.items()
                },
            )
            for i, expectation in enumerate(expectations)
            if expectation.frame == name
        ]
        batch = definition.get_batch({"dataframe": frame.rename(columns=position)})
        for result in batch.validate(suite, result_format="BASIC").results:
            if not result.result or result.expectation_config is None:
                raise PracticaError(f"A data check could not run: {result.exception_info}")
            results[result.expectation_config.meta["index"]] = result
    project_manager.set_project(None)  # Or the library would keep the frames for ever.
    return pd.DataFrame(
        {
            "suite": expectation.suite,
            "rule": expectation.rule,
            "column_name": expectation.column,
            "passed": bool(results[i].success),
            "failing_rows": results[i].result.get("unexpected_count"),
            "rows": len(frames[expectation.frame]),
            "advice": "" if results[i].success else expectation.advice,
        }
        for i, expectation in enumerate(expectations)
    ).astype({"failing_rows": "Int64"})


def describe_failures(checks: pd.DataFrame) -> str:
    lines = []
    for check in checks[~checks["passed"]].itertuples():
        counted = pd.notna(check.failing_rows)
        count = f" Broken by {check.failing_rows:,} of {check.rows:,} rows." if counted else ""
        lines.append(
            f"  {check.suite}, column '{check.column_name}': {check.rule}.{count} {check.advice}"
        )
    return "\n".join(["The data failed these checks:", *(line.rstrip() for line in lines)])
