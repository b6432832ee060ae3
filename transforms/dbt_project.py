"""The dbt project for one kind of source: its graph, and building part of it."""

import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from practica import side_process
from practica.code import folder_code
from practica.console import announce
from practica.errors import PracticaError
from practica.fingerprint import fingerprint
from practica.transforms.borrowed import attached
from practica.transforms.database import configuration, connect, literal
from practica.transforms.dbt_call import PROJECT as PROJECT
from practica.transforms.dbt_call import Call, Outcome
from practica.transforms.model_errors import failed_model, failed_test

KEPT_SECONDS = 7 * 86_400
VARIABLE = re.compile(r"\bvar\('(\w+)'")

# Parsed projects hold nothing of any study, so they are cached beside the compiled code.
CACHE = Path(__file__).parent / "__pycache__"


@dataclass(frozen=True)
class Node:
    """A model or seed, with the staged tables, other nodes and variables that it reads."""

    name: str
    sources: list[str]
    parents: list[str]
    variables: list[str]
    sql: str
    checksum: str
    description: str
    columns: dict[str, str]
    meta: dict[str, Any]


class DbtProject:
    """Builds into `folder`/warehouse.duckdb, where each table is stamped with its fingerprint."""

    def __init__(self, folder: Path, model_folders: Sequence[str]) -> None:
        self.folder = folder
        self.database = folder / "warehouse.duckdb"
        self.folders = {f"folder_{i}": name for i, name in enumerate(model_folders, 1)}
        self.code = folder_code("practica.transforms", "dbt-core", "dbt-duckdb", "duckdb")

    @cached_property
    def _parse_folder(self) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):
            CACHE.mkdir(exist_ok=True)
        cache = CACHE if os.access(CACHE, os.W_OK) else self.folder
        version = f"dbt-{fingerprint(self.code, str(PROJECT))}"
        saved = cache / f"{version}-{fingerprint(self.folders)}"
        if not os.access(saved, os.R_OK):
            manifest = self._call(["parse"], {}, {}).invoke()
            listing = manifest.writable_manifest().to_dict(omit_none=False)
            for old in cache.glob("dbt-*"):
                # A run of an older release may still be using its own.
                if (
                    not old.name.startswith(version)
                    and time.time() - old.stat().st_mtime > KEPT_SECONDS
                ):
                    shutil.rmtree(old, ignore_errors=True)
            new = Path(tempfile.mkdtemp(dir=cache, prefix=version))
            (new / "manifest.json").write_text(json.dumps(listing, default=str))
            (new / "manifest.msgpack").write_bytes(manifest.to_msgpack())
            try:
                new.rename(saved)
            except OSError:  # Another process got there first.
                return new
        return saved

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return dict(json.loads((self._parse_folder / "manifest.json").read_bytes()))

    @cached_property
    def nodes(self) -> dict[str, Node]:
        nodes = {}
        for node in self.manifest["nodes"].values():
            if node["resource_type"] in ("model", "seed"):
                parents = [p.split(".") for p in node["depends_on"].get("nodes", [])]
                nodes[node["name"]] = Node(
                    name=node["name"],
                    sources=sorted(p[-1] for p in parents if p[0] == "source"),
                    parents=sorted(p[-1] for p in parents if p[0] != "source"),
                    variables=sorted(set(VARIABLE.findall(node["raw_code"]))),
                    sql=node["raw_code"],
                    checksum=node["checksum"]["checksum"],
                    description=node["description"].strip(),
                    columns={k: v["description"].strip() for k, v in node["columns"].items()},
                    meta=node["config"]["meta"],
                )
        return nodes

    def built(self) -> dict[str, str]:
        """The fingerprint of each table that was built to the end."""
        if not self.database.exists():
            return {}
        with attached(self.database) as db:
            if not db.execute("from duckdb_tables() where table_name = 'built'").fetchall():
                return {}
            return dict(
                db.execute("select name, fingerprint from warehouse.staged.built").fetchall()
            )

    def build(
        self, stale: Mapping[str, str], variables: Mapping[str, Any], staged: Mapping[str, Path]
    ) -> None:
        """Build and test the nodes in `stale`, then record the fingerprints that it gives them."""
        with connect(self.database) as db:
            db.execute("begin; create schema if not exists staged")
            db.execute(
                "create table if not exists staged.built (name varchar, fingerprint varchar)"
            )
            db.execute("delete from staged.built where list_contains(?, name)", [list(stale)])
            for name, path in staged.items():
                db.execute(f"create or replace view staged.{name} as from {literal(path)}")
            db.execute("commit")
        command = ["build", "--exclude-resource-type", "unit_test", "--select", *stale]
        results = self.run(command, variables, staged)
        with connect(self.database) as db:
            failed = [r for r in results if r.status in ("error", "fail")]
            untrusted = {name for r in failed for name in r.parents}
            done = [r.name for r in results if r.status == "success" and r.name not in untrusted]
            if done:
                rows = ", ".join(f"({literal(name)}, {literal(stale[name])})" for name in done)
                db.execute(f"insert into staged.built values {rows}")
        if failed:
            raise self._explain(failed[0])

    def run(
        self, command: list[str], variables: Mapping[str, Any], staged: Mapping[str, Path]
    ) -> list[Outcome]:
        call, parsed = self._call(command, variables, staged), self._parse_folder
        work = partial(call.outcomes, parsed / "manifest.msgpack")
        # The data checks come next.
        outcomes = side_process.call(side_process.DBT, work, ["great_expectations"], announce)
        side_process.stop(side_process.DBT)
        return outcomes

    def compiled_sql(self, name: str) -> str:
        """The model's SQL as it last ran."""
        return (self.folder / "compiled" / f"{name}.sql").read_text(encoding="utf-8")

    def _call(
        self, command: list[str], variables: Mapping[str, Any], staged: Mapping[str, Path]
    ) -> Call:
        settings = {"temp_directory": str(self.folder / "spill"), "preserve_insertion_order": False}
        sandbox = {"paths": [str(path) for path in (*staged.values(), *PROJECT.rglob("*.csv"))]}
        output = {
            "type": "duckdb",
            "path": str(self.database),
            "config_options": configuration() | settings,
            "plugins": [{"module": "practica.transforms.dbt_sandbox", "config": sandbox}],
        }
        return Call(command, {**variables, **self.folders}, output | {"threads": 1}, self.folder)

    def _explain(self, result: Outcome) -> PracticaError:
        if result.status == "fail":
            tested = self.nodes[result.parents[0]]
            return failed_test(result.name, tested.meta, result.failures or 0)
        meta = self.nodes[result.name].meta if result.name in self.nodes else {}
        detail = result.message.strip().partition("\n")[2] or result.message
        return failed_model(result.name, meta, detail)
