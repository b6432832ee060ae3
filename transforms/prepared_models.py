"""dbt's models as statements on tables in memory, to be run again and again on new rows."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import duckdb

from practica.transforms.database import connect, literal
from practica.transforms.dbt_project import PROJECT, DbtProject
from practica.transforms.model_errors import failed_model, failed_test
from practica.transforms.rendering import Renderer


@dataclass(frozen=True)
class Statement:
    parsed: duckdb.Statement
    model: str
    test: str | None
    """Its name, if it counts the rows that fail a test of the model."""


class PreparedModels:
    """The `wanted` models with all before them and their tests, for tables shaped like `staged`.

    They are rendered on empty tables, so `variables` must list the actions. The database can read
    `scratch` and the seeds, and nothing else.
    """

    def __init__(
        self,
        project: DbtProject,
        wanted: Collection[str],
        variables: Mapping[str, Any],
        staged: Mapping[str, Path],
        scratch: Path,
    ) -> None:
        self.project, self.db = project, connect()
        self.statements: list[Statement] = []
        self.db.execute(
            f"set temp_directory = {literal(scratch / 'spill')};"
            f"set allowed_directories = [{literal(scratch)}, {literal(PROJECT / 'seeds')}];"
            "set enable_external_access = false;"
            "create schema staged"
        )
        for name, file in staged.items():
            self.db.execute(f"create table staged.{name} as from {literal(file)} limit 0")
        renderer = Renderer(project.manifest, variables | project.folders, self.db)  # type: ignore[operator]
        nodes = {node["name"]: node for node in project.manifest["nodes"].values()}
        for name in _with_ancestors(project, wanted):
            with self._explaining(name):
                self._declare(nodes[name], renderer)
            for test in nodes.values():
                if test.get("attached_node") == nodes[name]["unique_id"]:
                    sql = f"select count(*) from ({renderer.test(test, name)}\n)"
                    self._add(sql, name, test["name"])

    def _declare(self, node: Mapping[str, Any], renderer: Renderer) -> None:
        name = node["name"]
        if node["resource_type"] == "seed":
            # The types that dbt would choose.
            options = (
                "header = true, auto_type_candidates = ['boolean', 'integer', 'double', 'varchar']"
            )
            if types := node["config"]["column_types"]:
                options += f", types = {types}"
            file = literal(PROJECT / node["original_file_path"])
            self.db.execute(f"create table {name} as from read_csv({file}, {options})")
        elif node["config"]["materialized"] == "view":
            self.db.execute(f"create view {name} as {renderer.model(node)}")
        else:
            sql = renderer.model(node)
            self.db.execute(f"create table {name} as from ({sql}\n) limit 0")
            self._add(f"insert into {name} from ({sql}\n)", name)

    def _add(self, sql: str, model: str, test: str | None = None) -> None:
        (parsed,) = self.db.extract_statements(sql)
        self.statements.append(Statement(parsed, model, test))

    @contextmanager
    def built(self, staged: Mapping[str, Path]) -> Iterator[duckdb.DuckDBPyConnection]:
        """Meanwhile the tables hold these rows. Afterwards nothing is left of them."""
        self.db.begin()
        try:
            for name, file in staged.items():
                self.db.execute(f"insert into staged.{name} from {literal(file)}")
            for statement in self.statements:
                with self._explaining(statement.model):
                    ((rows,),) = self.db.execute(statement.parsed).fetchall()
                if statement.test and rows:
                    meta = self.project.nodes[statement.model].meta
                    raise failed_test(statement.test, meta, rows)
            yield self.db
        finally:
            self.db.rollback()

    @contextmanager
    def _explaining(self, model: str) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            raise failed_model(model, self.project.nodes[model].meta, str(error)) from error


def _with_ancestors(project: DbtProject, names: Collection[str]) -> list[str]:
    """Each after its parents."""
    graph, pending = {}, list(names)
    while pending:
        if (name := pending.pop()) not in graph:
            graph[name] = project.nodes[name].parents
            pending += graph[name]
    return list(TopologicalSorter(graph).static_order())
