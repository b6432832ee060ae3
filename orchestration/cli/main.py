"""The `practica` command. Each subcommand imports what it needs, so that --help is instant."""

import errno
import io
import os
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from practica import side_process
from practica.console import announce, collect_rarely, keep_private
from practica.errors import PracticaError
from practica.kinds import SOURCES

app = typer.Typer(
    help="Learn how patients are treated, propose simple policies, and test them against the data.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
DEMO_PATIENTS = 8000
DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The --out folder of a run.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")]
Data = Annotated[Path | None, typer.Option(metavar="PATH", help="Replaces source.path.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]


class Until(StrEnum):
    trajectories = "trajectories"
    features = "features"
    models = "models"
    evaluation = "evaluation"


Kind = StrEnum("Kind", {name: name for name in SOURCES})  # type: ignore[misc]


@app.callback()
def options(
    traceback: Annotated[
        bool, typer.Option("--traceback", help="Show where an error arose.")
    ] = False,
) -> None:
    keep_private()


@app.command()
def demo(out: Out = Path("practica-demo")) -> None:
    """Simulate a rheumatoid arthritis registry and run everything on it."""
    from practica.orchestration.cli.simulate import load_simulator, true_gains, write_simulation
    from practica.orchestration.cli.summary import summarise
    from practica.orchestration.run import run_study
    from practica.workspace import Workspace

    announce(f"Simulating a registry of {DEMO_PATIENTS:,} patients")
    simulator, folder = load_simulator("ra", None), Workspace.create(out).root / "registry"
    study = write_simulation("ra", simulator, folder, DEMO_PATIENTS, 0, mean_cdai=True)
    pipeline = run_study(study, out)
    announce("Following each policy on new simulated patients, to find its true gain")
    print(f"\n{summarise(pipeline, true_gains(simulator, pipeline))}")


@app.command()
def init(
    kind: Kind,
    data: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The file, folder or database file.")
    ] = None,
    database: Annotated[
        str | None, typer.Option(metavar="URL", help="A server, in place of --data.")
    ] = None,
    table: Annotated[
        str | None, typer.Option(metavar="NAME", help="The table, for a kind that reads one.")
    ] = None,
) -> None:
    """Inspect the data and print a study file for it, with the guesses marked."""
    from practica.transforms.propose.study import propose_study

    print(propose_study(kind.value, data, database, table), end="")


@app.command()
def check(
    study: Annotated[Path, typer.Argument(metavar="STUDY.yaml")],
    data: Data = None,
    patient: Annotated[
        str | None, typer.Option(metavar="ID", help="Show this patient's rows and decisions.")
    ] = None,
) -> None:
    """Show how the data and the question are understood, and every problem. Nothing is fitted."""
    with side_process.started([side_process.DBT]):
        from practica.orchestration.cli.check import check_study

        findings = check_study(study, data, patient)
    print(findings.text(), flush=True)
    findings.require_none()


@app.command()
def run(
    study: Annotated[Path, typer.Argument(metavar="STUDY.yaml")],
    out: Out = Path("practica-out"),
    until: Annotated[Until | None, typer.Option(help="Stop after this layer.")] = None,
    data: Data = None,
    frozen: Annotated[
        bool, typer.Option("--frozen", help="Keep the published models and policies.")
    ] = False,
) -> None:
    """Run a study, recomputing only what has changed."""
    # A new folder is sure to need dbt, which can then load while this process does.
    with side_process.started([] if out.exists() else [side_process.DBT]):
        from practica.orchestration.cli.summary import summarise
        from practica.orchestration.run import run_study

        print(summarise(run_study(study, out, until.value if until else "report", data, frozen)))


@app.command()
def recommend(
    folder: Folder,
    file: Annotated[Path, typer.Argument(help="Data shaped like the study's source.")],
    policy: Annotated[str, typer.Option(metavar="NAME")],
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each answer's rule, and any warning.")
    ] = False,
) -> None:
    """Print a policy's advice for each patient's latest visit. An empty action is usual care."""
    from practica.orchestration.serving.recommend import recommend as advise
    from practica.reports.spreadsheet import frame_to_csv

    advice = advise(folder, file, policy)
    print(frame_to_csv(advice if explain else advice.iloc[:, :3]), end="")


@app.command()
def query(
    folder: Folder,
    sql: str,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV instead of a table.")] = False,
    draft: Annotated[
        bool, typer.Option("--draft", help="Read what the last partial run left.")
    ] = False,
) -> None:
    """Run SQL on the warehouse, read-only."""
    from practica.orchestration.serving.query import as_table
    from practica.orchestration.serving.query import query as ask
    from practica.reports.spreadsheet import to_csv

    print((to_csv if csv else as_table)(*ask(folder, sql, draft=draft)).rstrip("\n"))


@app.command()
def pin(
    folder: Folder,
    policy: str,
    version: Annotated[
        int | None, typer.Option(min=1, help="An earlier one, to roll back.")
    ] = None,
) -> None:
    """Keep a policy as it is through later runs. The table policy_versions lists the versions."""
    from practica.orchestration.cli.summary import summarise
    from practica.orchestration.run import pin_policy

    print(summarise(pin_policy(folder, policy, version)))


@app.command()
def unpin(folder: Folder, policy: str) -> None:
    """Derive a pinned policy from the data again."""
    pin(folder, policy, 0)


@app.command()
def ui(folders: Annotated[list[Path], typer.Argument(metavar="DIR...")], port: Port = 3000) -> None:
    """Open the Dagster UI on this machine only, and keep the studies' schedules."""
    from practica.orchestration.cli.servers import serve_dagster

    serve_dagster(folders, port)


@app.command()
def prefect(
    study: Annotated[Path, typer.Argument(metavar="STUDY.yaml")],
    out: Out = Path("practica-out"),
    data: Data = None,
    port: Port = 4200,
) -> None:
    """Run a study on its cron with Prefect, through PREFECT_API_URL or a server of its own."""
    from practica.orchestration.cli.servers import serve_prefect

    serve_prefect(study, out, data, port)


@app.command()
def monitor(folder: Folder, port: Port = 8000) -> None:
    """Open the Evidently dashboard of drift and support, on this machine only."""
    from practica.orchestration.cli.servers import serve_evidently

    serve_evidently(folder, port)


@app.command()
def simulate(
    name: Annotated[
        str, typer.Argument(help="ra, ra-omop, icu, icu-sepsis, gumbel-sepsis or tabular.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, simulated-NAME.")
    ] = None,
    patients: Annotated[int, typer.Option(min=1, max=1_000_000)] = 5000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    data: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A tabular simulator's arrays.")
    ] = None,
) -> None:
    """Write simulated patients as raw files, with a study and current practice's true value."""
    from practica.orchestration.cli.simulate import load_simulator, write_simulation

    simulator = load_simulator(name, data)
    study = write_simulation(name, simulator, out or Path(f"simulated-{name}"), patients, seed)
    print(f"Next: practica run {study}")


def main() -> None:
    collect_rarely()
    side_process.allow()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except Exception as error:
        if "--traceback" in sys.argv:
            raise
        if isinstance(error, PracticaError):
            announce(f"Error: {error}")
            sys.exit(error.exit_code)
        # DuckDB and SQLite report the system's errors as text.
        if any(os.strerror(code) in str(error) for code in DISK_ERRORS) or re.search(
            "disk (is full|I/O)", str(error)
        ):
            announce(
                f"Error: {str(error).splitlines()[0]}\nThe last published results are unchanged."
            )
            sys.exit(2)
        announce(
            f"Error: practica failed unexpectedly ({type(error).__name__}: {error}). This is our "
            "bug. Run it again as `practica --traceback ...` to see where."
        )
        sys.exit(1)
