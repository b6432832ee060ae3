"""One command of dbt's, with plain data in and out, so that it can run in another process."""

import gc
import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from practica.console import announce
from practica.side_process import tell

PROJECT = Path(__file__).parent / "dbt"
SLOW_SECONDS = 2


@dataclass(frozen=True)
class Outcome:
    """Of one model, seed or test."""

    name: str
    status: str
    message: str
    failures: int | None
    parents: list[str]


@dataclass(frozen=True)
class Call:
    """`output` is the profile's target. The core models' compiled SQL is left under `folder`."""

    command: Sequence[str]
    variables: Mapping[str, Any]
    output: Mapping[str, Any]
    folder: Path

    def outcomes(self, parsed: Path) -> list[Outcome]:
        from dbt.contracts.graph.manifest import Manifest

        return [
            Outcome(
                result.node.name,
                str(result.status),
                result.message or "",
                result.failures,
                [parent.split(".")[-1] for parent in result.node.depends_on_nodes],
            )
            for result in self.invoke(Manifest.from_msgpack(parsed.read_bytes()))
        ]

    def invoke(self, manifest: Any = None) -> Any:
        from dbt.adapters.duckdb.connections import DuckDBConnectionManager
        from dbt.cli.main import dbtRunner

        profile = {"practica": {"target": "local", "outputs": {"local": dict(self.output)}}}
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            # The profile is rendered as Jinja, which a brace in a path must not start.
            text = json.dumps(_without_jinja(profile))
            (Path(scratch) / "profiles.yml").write_text(text, encoding="utf-8")
            options = {
                "--project-dir": PROJECT,
                "--profiles-dir": scratch,
                "--target": "local",
                "--target-path": scratch,
                "--log-path": scratch,
                "--log-level": "none",
                "--log-level-file": "none",
                "--vars": json.dumps(self.variables, ensure_ascii=False),
            }
            flags = [str(part) for option in options.items() for part in option]
            flags += ["--no-write-json", "--no-partial-parse", "--no-send-anonymous-usage-stats"]
            gc.freeze()  # The collection below need not look at what was there before.
            try:
                outcome = dbtRunner(manifest, [_tell_of_slow_model]).invoke([*self.command, *flags])
            finally:
                # dbt keeps the file locked until its connections are collected.
                DuckDBConnectionManager.close_all_connections()
                gc.collect()
                gc.unfreeze()
            if outcome.exception:
                raise outcome.exception
            for compiled in Path(scratch).glob("compiled/*/models/core/*.sql"):
                (self.folder / "compiled").mkdir(exist_ok=True)
                compiled.replace(self.folder / "compiled" / compiled.name)
        return outcome.result


def _tell_of_slow_model(event: Any) -> None:
    if event.info.name == "LogModelResult" and event.data.execution_time > SLOW_SECONDS:
        step = event.data
        tell(f"  {step.node_info.node_name} ({step.index} of {step.total})", announce)


def _without_jinja(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_jinja(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_jinja(item) for item in value]
    return value.replace("{", "{{ '{' }}") if isinstance(value, str) else value
