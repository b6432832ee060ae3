"""A study's steps in one workspace."""

import os
from functools import cached_property
from pathlib import Path

import pandas as pd

from practica.errors import DataCheckError
from practica.features.checks import describe_failures
from practica.orchestration.engine.cache import Stored
from practica.orchestration.engine.runner import Runner
from practica.orchestration.engine.step import LAYERS, Layer
from practica.orchestration.engine.workers import Workers
from practica.orchestration.registry.history import History
from practica.orchestration.steps.checks import DATA_CHECKS
from practica.orchestration.steps.plan import study_steps
from practica.orchestration.steps.question import QUESTION
from practica.orchestration.steps.shared import Shared
from practica.study.file import load_study
from practica.study.study import Study
from practica.transforms.transformation import Transformation
from practica.workspace import Workspace


class Pipeline(Runner):
    """A `frozen` run keeps the published models and policies, and applies them to today's data."""

    def __init__(self, study: Study, workspace: Workspace, frozen: bool = False) -> None:
        self.study, self.workspace, self.frozen = study, workspace, frozen
        self.history = History(workspace)
        transformation = Transformation(study.extraction, workspace.work)
        shared = Shared(study, transformation, self.history, frozen)
        self.look, steps = shared.look, study_steps(shared)
        super().__init__(steps, transformation, workspace.work / "steps", Workers(study.workers))
        # matplotlib would otherwise keep its list of fonts in the user's home.
        os.environ.setdefault("MPLCONFIGDIR", str(workspace.work / "matplotlib"))

    @classmethod
    def open(cls, folder: Path, frozen: bool = False) -> Pipeline:
        """For the study that was last run in this folder."""
        workspace = Workspace.open(folder)
        return cls(load_study(*workspace.study_location()), workspace, frozen)

    def selection(self, until: Layer) -> tuple[list[str], list[str]]:
        """The dbt models and the steps up to a layer."""
        nodes = self.transformation.project.nodes
        later = {"patterns": until != "report", "features": until == "trajectories"}
        models = [name for name, node in nodes.items() if not later.get(node.meta.get("layer", ""))]
        layers = LAYERS[: LAYERS.index(until) + 1]
        return models, [name for name, step in self.steps.items() if step.layer in layers]

    def run(self, name: str) -> Stored:
        """Failed checks and an open question stop what follows, but change no fit."""
        if name != DATA_CHECKS:
            self.build_tables(self.tables_read(name))
            self.require_checks()
        if name != QUESTION and self.steps[name].layer in LAYERS[LAYERS.index("models") :]:
            self.run(QUESTION)
        return super().run(name)

    @cached_property
    def check_results(self) -> pd.DataFrame:
        return self.tables([DATA_CHECKS], only=[DATA_CHECKS])[DATA_CHECKS]

    def require_checks(self) -> None:
        if not self.check_results["passed"].all():
            error = DataCheckError(describe_failures(self.check_results))
            error.public = describe_for_logs(self.check_results)
            raise error


def describe_for_logs(checks: pd.DataFrame) -> str:
    """The failed checks without their advice, which may quote the data."""
    return describe_failures(checks.assign(advice=""))
