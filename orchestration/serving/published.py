"""All that advice needs of a published run, read once."""

import json
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from practica.errors import InputError, suggest
from practica.features.contraindications import KnownValues
from practica.features.store import clinical_names
from practica.models.saving import from_json
from practica.orchestration.serving.stored_policy import StoredPolicy
from practica.own_classes import load_own_class
from practica.study.source import AnySource, CohortRule, Extraction, SourceSettings
from practica.study.states import AGGREGATES
from practica.transforms.database import open_warehouse
from practica.transforms.sources.source import Source
from practica.workspace import Workspace


class PublishedPolicy:
    def __init__(self, folder: Path, name: str) -> None:
        self._workspace = Workspace.open(folder)
        self._opened = self._identity()
        with open_warehouse(folder, "policies") as db:
            saved = dict(db.execute("select policy, definition from policies").fetchall())
            if name not in saved:
                raise InputError(f"There is no policy '{name}' in {folder}. {suggest(name, saved)}")
            stored, features = json.loads(saved[name]), db.table("history_features")
            self.types = dict(zip(features.columns, map(str, features.types), strict=True))
            self._study = json.loads(db.execute("select settings from study").fetchall()[0][0])
            catalogue = db.execute("from feature_catalogue").df()
            self.known = KnownValues.in_training(db, stored["contraindications"])
            tables = {t for (t,) in db.execute("select table_name from duckdb_tables()").fetchall()}
            self.novelty, self.horizon = None, np.inf
            self.verdict: str | None = None
            if "training_states" in tables:
                self.novelty = from_json(db.execute("from training_states").fetchall()[0][0])
            if "evaluation_summary" in tables:
                ((self.horizon,),) = db.execute("select horizon from evaluation_summary").fetchall()
                asked = "select verdict from policy_diagnostics where policy = ?"
                ((self.verdict,),) = db.execute(asked, [name]).fetchall()
        self.names, self._parts = clinical_names(catalogue), set(catalogue["part"])
        self.max_row_loss: float = self._study["checks"]["max_row_loss"]
        self._study_folder = self._workspace.study_location()[0].parent
        favoured = json.loads(stored.get("toward_definition", "{}"))
        for entry in (stored, favoured, *self._study["behavior_models"]):
            if ":" in entry.get("kind", ""):
                load_own_class(entry["kind"], self._study_folder)
        self.policy = StoredPolicy(saved[name])
        self._sources = TypeAdapter[SourceSettings](AnySource)

    @property
    def is_current(self) -> bool:
        return self._identity() == self._opened

    def _identity(self) -> tuple[int, int] | None:
        """A warehouse is never written to, only replaced."""
        try:
            file = self._workspace.warehouse.stat()
        except OSError:
            return None
        return file.st_ino, file.st_mtime_ns

    def request(self, data: Path) -> Extraction:
        """The study's features on new data, with training's categories and actions."""
        moved = self._study["source"] | {"path": str(data)}
        source = self._sources.validate_python(moved, context=self._study_folder)
        assert isinstance(source, Source)
        text = [name for name, kind in self.types.items() if kind == "VARCHAR"]
        categories = {*text, *(name.removesuffix("_covariate") for name in text)}
        return Extraction(
            source.for_advice(categories),
            [CohortRule.model_validate(rule) for rule in self._study["cohort"]],
            lags=sum(part.startswith("lag") for part in self._parts),
            aggregates=[name for name in AGGREGATES if name in self._parts],
            for_advice=True,
            actions=self.policy.actions,
        )
