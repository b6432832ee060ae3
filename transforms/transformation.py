"""Staging and dbt for one study, redoing only what is out of date."""

import gc
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from graphlib import TopologicalSorter
from multiprocessing.pool import ThreadPool
from pathlib import Path

import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection

from practica.code import code_of, file_of, folder_code
from practica.console import announce
from practica.fingerprint import FileFingerprints, fingerprint
from practica.study.source import Extraction
from practica.transforms.borrowed import attached
from practica.transforms.databases.extract import TableFile
from practica.transforms.databases.snapshot import extracts_among, take_snapshot
from practica.transforms.dbt_project import DbtProject
from practica.transforms.files.clock import noting_offsets
from practica.transforms.source_plans import compile_sql, dbt_variables, plan_source
from practica.transforms.tables import Tables
from practica.workspace import write_atomically

# Staging a file this large leaves some 100 MB in cycles and in Arrow's pool, worth giving back.
LARGE_BYTES = 10_000_000
STREAMS = 2  # Of MIMIC, one file takes about as long as all the others.


class Transformation:
    """Works under `folder`."""

    def __init__(self, request: Extraction, folder: Path) -> None:
        self.request, self.folder = request, folder
        self.plan = plan_source(request)
        self.variables = dbt_variables(request, self.plan)
        self.project = DbtProject(folder / "dbt", self.plan.folders)
        self.tables = {table.name: table for table in self.plan.tables}
        self._file_fingerprint = cache(FileFingerprints(folder / "files.json"))
        self._staged: dict[str, str] = {}
        self._models: dict[str, str] = {}
        self._current: set[str] | None = None
        self._contents: dict[str, str] = {}
        self._unread: dict[str, Exception] = {}

    @cached_property
    def _reading_code(self) -> str:
        source = code_of(file_of(type(self.request.source)))
        return fingerprint(source, folder_code("practica.transforms", "python-calamine"))

    @cached_property
    def _snapshot(self) -> dict[TableFile, str]:
        """The fingerprints of a database's tables. They are read once, and only if asked for."""
        folder, extracts = self.folder / "snapshot", extracts_among(self.plan.files)
        older = set(folder.glob("*.parquet"))
        take_snapshot(extracts, folder)
        copies = {extract: extract.copy for extract in extracts if extract.copy}
        for old in older - {copy.file for copy in copies.values()}:
            old.unlink(missing_ok=True)
        return {extract: copy.fingerprint for extract, copy in copies.items()}

    def file_fingerprint(self, file: TableFile) -> str:
        if isinstance(file, Path):
            return self._file_fingerprint(file)
        return self._snapshot.get(file, "absent")

    @cached_property
    def delivery(self) -> str:
        """Identifies the contents of the source files."""
        return fingerprint(sorted(set(map(self.file_fingerprint, self.plan.files))))

    def staged_fingerprint(self, name: str) -> str:
        if name not in self._staged:
            table, code = self.tables[name], self._reading_code
            files = [(file.name, self.file_fingerprint(file)) for file in table.files]
            self._staged[name] = fingerprint(files, table.settings, code)
        return self._staged[name]

    def model_fingerprint(self, name: str) -> str:
        if name not in self._models:
            node = self.project.nodes[name]
            self._models[name] = fingerprint(
                name,
                self.project.code,
                self.project.folders,
                [self.variables[variable] for variable in node.variables],
                [self.staged_fingerprint(source) for source in node.sources],
                [self.model_fingerprint(parent) for parent in node.parents],
            )
        return self._models[name]

    def content_fingerprint(self, name: str) -> str:
        """Of a built table's columns and rows, so that a rebuild that changes none stops there."""
        if name not in self._contents:
            record = self.project.folder / "contents" / name
            built_from, _, found = (record.read_text() if record.exists() else "").partition(" ")
            if built_from != self.model_fingerprint(name):
                with self.reading() as db:
                    rows = f"select count(*), sum(hash(*columns(*)))::varchar from {name}"
                    found = fingerprint(
                        db.execute(f"describe {name}").fetchall(), db.execute(rows).fetchall()
                    )
                write_atomically(record, f"{self.model_fingerprint(name)} {found}".encode())
            self._contents[name] = found
        return self._contents[name]

    def staged_path(self, name: str) -> Path:
        return self.folder / "staged" / name / f"{self.staged_fingerprint(name)}.parquet"

    def stage(self, name: str) -> Path:
        if not self.staged_path(name).exists():
            if not self.tables[name].streamed:
                self._write(name)
            else:
                if name not in self._unread:
                    self._stream_all()
                if error := self._unread.pop(name, None):
                    raise error
        return self.staged_path(name)

    def _stream_all(self) -> None:
        """One file keeps little more than one core busy, so several are read at a time."""

        def attempt(name: str) -> None:
            try:
                self._write(name)
            except Exception as error:  # It is raised when that table is asked for.
                self._unread[name] = error

        due = [n for n, t in self.tables.items() if t.streamed and n not in self._unread]
        due = [name for name in due if not self.staged_path(name).exists()]
        with ThreadPool(STREAMS) as pool:
            pool.map(attempt, sorted(due, key=self._size, reverse=True), chunksize=1)

    def _size(self, name: str) -> int:
        files = self.tables[name].files
        return sum(file.stat().st_size for file in files if isinstance(file, Path))

    def _write(self, name: str) -> None:
        path, files = self.staged_path(name), self.tables[name].files
        if size := self._size(name):
            more = f" and {len(files) - 1} more" if len(files) > 1 else ""
            announce(f"Reading {files[0].name}{more} ({size / 1e6:,.1f} MB)")
        shutil.rmtree(path.parent, ignore_errors=True)
        path.parent.mkdir(parents=True)
        with noting_offsets() as with_offset:
            self.tables[name].write(path.with_suffix(".partial"))
        if with_offset:
            path.with_suffix(".offsets").touch()
        path.with_suffix(".partial").rename(path)
        if path.stat().st_size > LARGE_BYTES and not self.tables[name].streamed:
            gc.collect()
            pa.default_memory_pool().release_unused()

    @property
    def zone(self) -> str | None:
        """That of the decisions' times, if the study states it or the files gave offsets."""
        offsets = any(self.stage(name).with_suffix(".offsets").exists() for name in self.tables)
        return getattr(self.request.source, "timezone", None) or ("UTC" if offsets else None)

    def current_models(self) -> set[str]:
        if self._current is None:
            built, nodes = self.project.built(), self.project.nodes
            self._current = {n for n in nodes if built.get(n) == self.model_fingerprint(n)}
        return self._current

    def build(self, names: Iterable[str]) -> set[str]:
        """Bring these models and all before them up to date. Returns those that were built."""
        wanted = self._with_ancestors(names)
        stale = wanted - self.current_models()
        if stale:
            staged = {name: self.stage(name) for name in self.tables}
            announce(f"Building {len(stale)} tables with dbt")
            fingerprints = {name: self.model_fingerprint(name) for name in sorted(stale)}
            self._current = None
            self.project.build(fingerprints, compile_sql(self.variables, staged), staged)
        return stale

    def built_tables(self, *names: str) -> Tables:
        return Tables(self.project.database, names)

    @contextmanager
    def reading(self) -> Iterator[DuckDBPyConnection]:
        with attached(self.project.database) as db:
            yield db.execute("use warehouse")

    def query(self, sql: str) -> pd.DataFrame:
        with self.reading() as db:
            return db.execute(sql).df()

    def in_order(self, names: Iterable[str]) -> list[str]:
        """The models, each after its parents."""
        graph = {name: node.parents for name, node in self.project.nodes.items()}
        wanted = set(names)
        return [name for name in TopologicalSorter(graph).static_order() if name in wanted]

    def _with_ancestors(self, names: Iterable[str]) -> set[str]:
        found = set(names)
        for name in reversed(self.in_order(self.project.nodes)):
            if name in found:
                found.update(self.project.nodes[name].parents)
        return found
