"""The output folder of a study, and where everything lies in it."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from practica.errors import InputError

FORMAT_VERSION = 2
RECORDED = {"format", "name", "study_file", "study_origin", "data"}


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one, never part of either."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(path)


def _without_links_above(path: Path) -> Path:
    """A link to the latest export must be followed anew at each run."""
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


@dataclass(frozen=True)
class Workspace:
    """`work` can always be rebuilt; `history` cannot, and is only ever added to."""

    root: Path

    @property
    def warehouse(self) -> Path:
        return self.root / "warehouse.duckdb"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def restricted(self) -> Path:
        return self.root / "restricted"

    @property
    def exports(self) -> Path:
        return self.root / "exports"

    @property
    def monitors(self) -> Path:
        return self.root / "monitors"

    @property
    def published(self) -> Path:
        """The folder that the five places above are links into."""
        return self.root / "published" / "current"

    @property
    def draft(self) -> Path:
        """It lies with the results that it would outdate, so that new ones remove it."""
        return self.published / "draft.duckdb"

    @property
    def history(self) -> Path:
        return self.root / "history"

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def dagster_home(self) -> Path:
        return self.root / "dagster"

    @property
    def _record(self) -> Path:
        return self.root / "workspace.json"

    @classmethod
    def create(cls, root: Path) -> Workspace:
        """Make a private workspace, or take an existing one. Other people's files are refused."""
        workspace = cls(root.resolve())
        if workspace._record.exists():
            return cls.open(root)
        places = workspace.warehouse, workspace.report, workspace.restricted, workspace.monitors
        for place in (
            *places,
            workspace.exports,
            workspace.published,
            workspace.history,
            workspace.work,
            workspace.dagster_home,
        ):
            if place.exists():
                raise InputError(f"{place} is in the way. Choose another folder with --out.")
        try:
            fresh = not root.exists() or not any(root.iterdir())
            root.mkdir(parents=True, exist_ok=True)
            if fresh:
                root.chmod(0o700)
            write_atomically(workspace._record, json.dumps({"format": FORMAT_VERSION}).encode())
        except OSError as error:
            raise InputError(f"Cannot use {root} for the results: {error.strerror}.") from error
        return workspace

    @classmethod
    def open(cls, root: Path) -> Workspace:
        workspace = cls(root.resolve())
        if not workspace._record.is_file():
            raise InputError(f"{root} holds no results. Give the --out folder of a practica run.")
        if workspace._recorded()["format"] > FORMAT_VERSION:
            raise InputError(f"{root} was written by a newer practica. Upgrade to open it.")
        return workspace

    def _recorded(self) -> dict[str, Any]:
        with suppress(ValueError):
            record = json.loads(self._record.read_bytes())
            version = record.get("format") if isinstance(record, dict) else None
            if isinstance(version, int) and (version > FORMAT_VERSION or set(record) <= RECORDED):
                return dict(record)
        raise InputError(
            f"{self._record} is damaged, or is another program's. Choose another folder with --out."
        )

    def remember(self, name: str, study_file: Path, data: Path | None) -> None:
        """Record which study this folder follows, so that the UI can run it again.

        The project is the folder that holds both. Paths within it are kept relative, so that a
        copy of it runs on its own data.
        """
        record, study_file = self._recorded(), _without_links_above(study_file)
        if record.get("name", name) != name and self.warehouse.exists():
            raise InputError(
                f"{self.root} holds the study '{record['name']}', not '{name}'. "
                "Choose another folder with --out."
            )
        shared = [folder for folder in study_file.parents if self.root.is_relative_to(folder)]
        # The top of a file system is nobody's project.
        project = shared[0] if len(shared) > 1 else study_file.parent

        def seen_from(folder: Path, path: Path) -> str:
            within = path.is_relative_to(project) and folder.is_relative_to(project)
            return Path(os.path.relpath(path, folder) if within else path).as_posix()

        record = {
            "format": FORMAT_VERSION,
            "name": name,
            "study_file": seen_from(self.root, study_file),
            "study_origin": str(study_file),
            "data": data and seen_from(study_file.parent, _without_links_above(data)),
        }
        write_atomically(self._record, json.dumps(record, indent=2).encode())

    def study_location(self) -> tuple[Path, Path | None]:
        """The study file of the latest run, and the path that replaced its data, if any."""
        record = self._recorded()
        if "study_file" not in record:
            raise InputError(f"No study has been run in {self.root} yet.")
        if record["format"] == 1:
            record = self._migrated(record)
        study_file = _without_links_above(self.root / record["study_file"])
        if not study_file.exists():  # This folder was moved without its study.
            study_file = Path(record["study_origin"])
        return study_file, record["data"] and study_file.parent / record["data"]

    def _migrated(self, record: dict[str, Any]) -> dict[str, Any]:
        """Version 1 kept absolute paths, which lead to the original if the project is a copy.

        The copy's study is the file of that name in or beside this folder, with the study's name.
        """
        origin, data = Path(record["study_file"]), record["data"] and Path(record["data"])
        if data and data.is_relative_to(origin.parent):
            data = data.relative_to(origin.parent)
        nearby = [folder / origin.name for folder in (self.root, *self.root.parents[:2])]
        named = re.compile(rf"""^name: *["']?{re.escape(record["name"])}["']?\s*(#.*)?$""", re.M)
        copies = [
            f for f in nearby if f.is_file() and named.search(f.read_text("utf-8", "replace"))
        ]
        study_file = copies[0] if copies and origin not in nearby else origin
        return {"study_file": study_file, "study_origin": origin, "data": data}

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        """Held for the length of a run. The system releases it if the process dies."""
        lock = FileLock(self.root / ".lock", is_singleton=True, thread_local=False)
        try:
            lock.acquire(timeout=-1 if wait else 0)
        except Timeout:
            raise InputError(f"Another run is using {self.root}. Wait for it to end.") from None
        try:
            yield
        finally:
            lock.release()
