"""Runs in processes of their own, forked from one that has imported the slow libraries."""

import multiprocessing
import os
import signal
import sys

from practica.orchestration.run import run_study

CONTEXT = multiprocessing.get_context("forkserver")
OURS = ["orchestration.dagster.in_process", "models.evaluation.evaluate", "reports.study_report"]
THEIRS = ["dbt.cli.main", "dbt.task.build", "great_expectations", "evidently"]
CONTEXT.set_forkserver_preload([*(f"practica.{name}" for name in OURS), *THEIRS])


def exit_code(function, *arguments):
    process = CONTEXT.Process(target=function, args=arguments)
    process.start()
    process.join(600)
    return process.exitcode


def run_until_killed(folder, fatal):
    """Dies just before renaming anything to a path that holds `fatal`."""

    def watch(event, arguments):
        if event == "os.rename" and fatal in str(arguments[1]):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    run_study(folder / "study.yaml", folder / "out")
