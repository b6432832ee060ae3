"""`practica check`: a study's first steps in a scratch folder, going on past each problem."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from practica.errors import DataCheckError, InputError, PracticaError, suggest
from practica.features.checks import describe_failures
from practica.features.store import FeatureStore
from practica.orchestration.cli import understanding
from practica.orchestration.engine.step import Result, Step
from practica.orchestration.pipeline import Pipeline
from practica.orchestration.steps.question import QUESTION
from practica.study.file import load_study
from practica.transforms.files.headers import loosely
from practica.transforms.files.inspection import Inspection, inspecting
from practica.transforms.transformation import Transformation
from practica.workspace import Workspace

if TYPE_CHECKING:
    from practica.models.policies.recipe import Recipe


@dataclass
class Findings:
    sections: dict[str, str] = field(default_factory=dict)
    """How the study was understood, by heading."""
    problems: list[PracticaError] = field(default_factory=list)
    """What would stop a run."""
    complete: bool = False
    """Whether the data could be read far enough for every check."""

    def text(self) -> str:
        parts = [f"{title}\n{_indented(body)}" for title, body in self.sections.items() if body]
        return "\n\n".join([*parts, *([] if self.problems else ["No problems were found."])])

    def require_none(self) -> None:
        """With the exit code that a run would have."""
        if not self.problems:
            return
        lines = [f"{i}. {_indented(str(p)).lstrip()}" for i, p in enumerate(self.problems, 1)]
        if not self.complete:
            lines.append("The rest can be checked once the data can be read.")
        failed_checks = all(isinstance(problem, DataCheckError) for problem in self.problems)
        count = "one problem" if len(self.problems) == 1 else f"{len(self.problems)} problems"
        message = "\n".join([f"A run would stop, for {count}:", *lines])
        raise (DataCheckError if failed_checks else InputError)(message)

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Note what stops the block, once, and go on after it."""
        try:
            yield
        except (InputError, DataCheckError) as error:
            if str(error) not in map(str, self.problems):
                self.problems.append(error)
        except Exception:
            # A run never hands its later steps data that has a problem, so they may break on it.
            if not self.problems:
                raise


class _Unblocked(Pipeline):
    def require_checks(self) -> None:
        """Failed checks are listed, and stop no later check."""


def check_study(study_file: Path, data: Path | None = None, patient: str | None = None) -> Findings:
    """Nothing is fitted, and nothing is left on disk."""
    study, findings = load_study(study_file, data), Findings()
    with tempfile.TemporaryDirectory() as scratch, inspecting() as inspection:
        pipeline = _Unblocked(study, Workspace.create(Path(scratch)))
        transformation = pipeline.transformation
        staged = _read(transformation, inspection, findings)
        findings.sections = understanding.columns(inspection.tables, pipeline)
        findings.sections["Taken for granted"] = "\n".join(inspection.remarks)
        if staged:
            with findings.noting():
                transformation.build(pipeline.selection("features")[0])
                findings.complete = True
                findings.sections |= understanding.cohort(pipeline, inspection.tables)
        if findings.complete:
            with findings.noting():
                _check_data(pipeline, inspection, findings)
            with findings.noting():
                findings.sections["The question"] = pipeline.run(QUESTION).metadata["preview"]
            _check_policies(pipeline, findings)
        if patient is not None:
            with findings.noting():
                built = transformation if findings.complete else None
                findings.sections |= understanding.patient(patient, inspection.tables, built)
    return findings


def _read(transformation: Transformation, inspection: Inspection, findings: Findings) -> bool:
    """Whether every table could be staged, if only with some cells taken as missing."""
    staged = []
    for name in transformation.tables:
        with findings.noting(), _noting_cells(inspection, findings):
            staged.append(transformation.stage(name))
    if not (whole := len(staged) == len(transformation.tables)):
        with findings.noting(), _noting_cells(inspection, findings):
            _read_the_rest(transformation, inspection)
    # Without its ids, times or actions, a table would fail every later check for that one reason.
    lost = (
        name in inspection.problems.values() and values.isna().all()
        for table in inspection.tables
        for (name, role), values in table.readings.items()
        if role in ("id", "time", "label")
    )
    return whole and not any(lost)


@contextmanager
def _noting_cells(inspection: Inspection, findings: Findings) -> Iterator[None]:
    before = len(inspection.problems)
    try:
        yield
    finally:
        findings.problems += map(InputError, list(inspection.problems)[before:])


def _read_the_rest(transformation: Transformation, inspection: Inspection) -> None:
    """The columns that staging did not come to may have problems of their own."""
    plan = transformation.plan
    readers = {"patient_id": "ids", "decision_time": "times", "action": "labels"}
    roles = {name: readers[role] for role, name in plan.traits.headings.items() if role in readers}
    present = {loosely(name) for table in inspection.tables for name in table.header}
    lacking = {name for name in (*plan.covariates, *roles) if loosely(name) not in present}
    for table in inspection.tables:
        seen = {name for name, _ in table.readings}
        for name in table.wanted:
            column = table.find(name)
            if (column or name in lacking) and (column or name) not in seen:
                seen.add(column or name)
                getattr(table, roles.get(name, "values"))(name)


def _check_data(pipeline: Pipeline, inspection: Inspection, findings: Findings) -> None:
    checks = pipeline.check_results
    # A column that could not be read is empty here, and that is no further problem.
    unread = set(map(loosely, inspection.problems.values()))
    echoes = (checks["suite"] == "missingness") & checks["column_name"].map(loosely).isin(unread)
    failed = checks[~checks["passed"] & ~echoes]
    for row in range(len(failed)):
        _, described = describe_failures(failed.iloc[[row]]).split("\n", 1)
        findings.problems.append(DataCheckError(f"A data check fails: {described.strip()}"))


def _check_policies(pipeline: Pipeline, findings: Findings) -> None:
    """Making a policy's recipe checks its settings against the data, and learns nothing."""
    for step in [step for step in pipeline.steps.values() if "recipe" in step.arguments]:
        name = f"settings of {step.name}"
        arguments = {key: step.arguments[key] for key in ("recipe", "kind", "store")}
        pipeline.steps[name] = Step(
            name, "features", "", _names_actions, arguments, announced=False
        )
        with findings.noting():
            pipeline.run(name)


def _names_actions(recipe: Recipe, kind: str, store: FeatureStore) -> Result:
    """A policy finds out only as it is derived that nobody was given its action."""
    for key in ("action", "before") if ":" not in kind else ():
        label = getattr(recipe.learner, key, None)
        if isinstance(label, str) and label not in store.actions:
            raise InputError(
                f"A policy of kind {kind} has {key}: '{label}', which nobody in the cohort was "
                f"given. {suggest(label, store.actions)}"
            )
    return Result()


def _indented(text: str) -> str:
    return "\n".join(f"  {line}".rstrip() for line in text.split("\n"))
