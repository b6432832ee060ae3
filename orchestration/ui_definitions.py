"""What the Dagster UI loads: the study last run in the folder that PRACTICA_WORKSPACE names."""

import os
from pathlib import Path

from practica.console import keep_private
from practica.orchestration.assets import Run, definitions
from practica.orchestration.pipeline import Pipeline
from practica.study_file import load_study
from practica.workspace import Workspace


def _pipeline() -> Pipeline:
    workspace = Workspace.open(Path(os.environ["PRACTICA_WORKSPACE"]))
    return Pipeline(load_study(*workspace.study_location()), workspace)


keep_private()
defs = definitions(_pipeline(), lambda: Run(_pipeline()))
