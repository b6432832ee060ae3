"""Where nothing public will do, the library's version is bounded, and this says what is used."""

import subprocess
import sys
import tomllib

import dagster as dg
import pytest

from practica.orchestration.dagster.home import prepare_dagster_home
from practica.workspace import Workspace
from support import ROOT


def test_dagster_has_the_log_manager_that_its_settings_name_by_module(tmp_path):
    """Its default one would copy the terminal, which may show a patient's value, to disk."""
    home = prepare_dagster_home(Workspace.create(tmp_path))
    with dg.DagsterInstance.from_config(str(home)) as instance:
        assert type(instance.compute_log_manager).__name__ == "NoOpComputeLogManager"
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert any(line.startswith("dagster>") and "<" in line for line in required)


@pytest.mark.slow
def test_a_command_that_has_trained_a_network_ends_in_silence():
    script = (
        "from practica.console import collect_rarely; collect_rarely(); import torch; "
        "torch.optim.AdamW([torch.ones(1, requires_grad=True)]).step()"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""
