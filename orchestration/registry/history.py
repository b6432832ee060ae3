"""What earlier runs published. Nothing here is ever changed or removed, only added."""

import json
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from practica.errors import InputError, suggest
from practica.orchestration.registry.placement import RECORD
from practica.transforms.tables import Tables
from practica.workspace import Workspace, write_atomically

HISTORIES = ("behavior_models", "behavior_scores", "policies", "policy_values", "monitoring")
DRAFTS, STAMP = "drafts", "%Y%m%dT%H%M%S%f"


def extent_of(tables: Tables) -> dict[str, float]:
    """How much data there is, and how recent, before any cohort rule."""
    found = tables.query("select count(*), max(decision_time) from decisions")
    count, latest = (found.iloc[0, j] for j in (0, 1))
    time = latest.timestamp() if isinstance(latest, pd.Timestamp) else float(latest)
    return {"decisions": int(count), "latest_time": time}


def stamp(now: datetime) -> str:
    return now.strftime(STAMP)


def time_of(stamped: str) -> datetime:
    return datetime.strptime(stamped, STAMP).replace(tzinfo=UTC)


def _runs_in(*folders: Path) -> list[Path]:
    found = {f.parent.name: f.parent for folder in folders for f in folder.glob("*/runs.parquet")}
    return [found[name] for name in sorted(found)]


class History:
    """The runs are listed once, so a run does not come to see its own record."""

    def __init__(self, workspace: Workspace, runs: list[Path] | None = None) -> None:
        self.workspace, self.folder = workspace, workspace.history
        if runs is None:
            # A run that was killed just after publishing has its record among its results.
            runs = _runs_in(workspace.published / RECORD, self.folder)
        self.runs = runs

    def before(self, delivery: str) -> History:
        """Without the last runs, as far back as they read this delivery."""
        runs = list(self.runs)
        while runs and pd.read_parquet(runs[-1] / "runs.parquet")["delivery"][0] == delivery:
            runs.pop()
        return History(self.workspace, runs)

    def last_delivery_time(self) -> datetime:
        """When the current delivery was first published."""
        delivery = pd.read_parquet(self.runs[-1] / "runs.parquet")["delivery"][0]
        return time_of(self.runs[len(self.before(delivery).runs)].name)

    def files(self, name: str) -> list[Path]:
        return [run / f"{name}.parquet" for run in self.runs if (run / f"{name}.parquet").exists()]

    def table(self, name: str, *columns: str) -> pd.DataFrame:
        """These columns from every run, oldest first, with `run_id`."""
        frames = [pd.read_parquet(file, columns=["run_id", *columns]) for file in self.files(name)]
        return (
            pd.concat(frames, ignore_index=True)
            if frames
            else pd.DataFrame(columns=["run_id", *columns])
        )

    def latest(self, name: str) -> pd.DataFrame | None:
        """The table from the last run that had it."""
        files = self.files(name)
        return pd.read_parquet(files[-1]) if files else None

    def versions(self, policy: str) -> list[str]:
        """The policy's distinct definitions. Version 1 comes first."""
        table = self._policies
        return list(table["definition"][table["policy"] == policy].unique())

    @cached_property
    def _policies(self) -> pd.DataFrame:
        return self.table("policies", "policy", "definition")

    def current(self, policy: str) -> str | None:
        own = self._policies["definition"][self._policies["policy"] == policy]
        return str(own.iloc[-1]) if len(own) else None

    @cached_property
    def pins(self) -> dict[str, int]:
        """Each pinned policy's version."""
        events = [json.loads(file.read_bytes()) for file in sorted(self.folder.glob("pins/*.json"))]
        versions = {event["policy"]: event["version"] for event in events}
        return {policy: version for policy, version in versions.items() if version}

    def pin(self, policy: str, version: int | None) -> int:
        """Pin the current version, or another. Version 0 releases the pin."""
        known, current = self.versions(policy), self.current(policy)
        if current is None:
            hint = suggest(policy, self._policies["policy"].unique())
            raise InputError(f"No run has published a policy '{policy}'. {hint}")
        if version is not None and version > len(known):
            raise InputError(f"The policy '{policy}' has versions 1 to {len(known)}.")
        if json.loads(current)["kind"] == "columns":
            raise InputError(f"The policy '{policy}' comes with the data, so cannot be pinned.")
        chosen = known.index(current) + 1 if version is None else version
        event = json.dumps({"policy": policy, "version": chosen}).encode()
        write_atomically(self.folder / "pins" / f"{stamp(datetime.now(UTC))}.json", event)
        return chosen

    def looks(self, question: str, split: str, extent: dict[str, float]) -> int:
        """How often verdicts on this question have been read, this time included.

        A further look is one at more or later data than any before, or on a new split.
        """
        runs = sorted([*self.runs, *_runs_in(self.folder / DRAFTS)], key=lambda run: run.name)
        readings = [reading for run in runs if (reading := _reading(run, question))]
        table = pd.DataFrame([*readings, extent | {"split": split}])
        sizes = table[list(extent)].astype(float)
        further = (sizes > sizes.cummax().shift()).any(axis=1) | ~table["split"].duplicated()
        return int(further.sum())


def _reading(run: Path, question: str) -> dict[str, Any] | None:
    """The run's record with its split, if it gave verdicts on that question."""
    values, policies = run / "policy_values.parquet", run / "policies.parquet"
    if not (values.exists() and policies.exists() and len(pd.read_parquet(values))):
        return None
    (record,) = pd.read_parquet(run / "runs.parquet").to_dict("records")
    # Version 1 recorded no question, so its looks count for any. Its split is in its policies.
    if record.get("question", question) != question:
        return None
    definition = json.loads(pd.read_parquet(policies, columns=["definition"])["definition"][0])
    return {"split": json.dumps(definition["split"]), **record}
