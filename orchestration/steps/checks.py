"""The blocking data checks."""

from pathlib import Path
from typing import TYPE_CHECKING

from practica.features.checks import run_checks
from practica.features.expectations import checked_frames, expectations_of
from practica.orchestration.steps.step import DATA_CHECKS, Metadata, Step, write_tables
from practica.study import Study

if TYPE_CHECKING:
    from practica.orchestration.pipeline import Pipeline


def checks_step(study: Study) -> Step:
    coverage = ("concept_coverage",) * hasattr(study.source, "task")
    return Step(
        DATA_CHECKS,
        "trajectories",
        "Checking the data",
        _check,
        tables=("decisions", "attrition", "trajectories", *coverage),
        settings=study.checks,
        code=("practica.features", "great-expectations"),
    )


def _check(pipeline: "Pipeline", folder: Path) -> Metadata:
    frames = checked_frames(pipeline.transformation)
    checks = run_checks(expectations_of(pipeline.study, pipeline.transformation, frames), frames)
    write_tables(folder, data_checks=checks)
    return {"checks": len(checks)}
