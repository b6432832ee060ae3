"""The Dagster and Evidently UIs, on loopback only."""

import os
import socket
import sys
from pathlib import Path
from typing import NoReturn

from practica.console import announce
from practica.errors import InputError
from practica.orchestration.dagster_home import prepare_dagster_home
from practica.study_file import load_study
from practica.transforms.source_plans import plan_source
from practica.workspace import Workspace

HOST = "127.0.0.1"


def _claim(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"Cannot use port {port}: {error.strerror}. Choose another with --port."
        ) from error
    announce(f"Starting on http://{HOST}:{port} (Ctrl-C stops it)")


def serve_dagster(folder: Path, port: int) -> NoReturn:
    workspace = Workspace.open(folder)
    plan_source(load_study(*workspace.study_location()))
    _claim(port)
    environment = os.environ | {
        "DAGSTER_HOME": str(prepare_dagster_home(workspace)),
        "PRACTICA_WORKSPACE": str(workspace.root),
    }
    command = [sys.executable, "-m", "dagster_webserver", "--host", HOST, "--port", str(port)]
    command += ["--module-name", "practica.orchestration.ui_definitions", "--log-level", "warning"]
    # Dagster reads a .env file from its working folder and puts that folder on the import path.
    os.chdir(workspace.dagster_home)
    os.execve(sys.executable, command, environment)


def serve_evidently(folder: Path, port: int) -> None:
    monitors = Workspace.open(folder).monitors
    if not monitors.exists():
        raise InputError(
            f"{folder} has no monitors. They need a whole run on data with real dates."
        )
    _claim(port)

    from evidently.ui.service.app import run_local

    import practica.reports.monitor_metrics  # noqa: F401  Evidently must know the metrics to load them.

    run_local(HOST, port, str(monitors))
