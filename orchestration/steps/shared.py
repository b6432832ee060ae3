"""What steps are declared from, and the inputs that several of them read."""

import json
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from practica.durations import amount_of
from practica.features.rows import Rows
from practica.features.store import FeatureStore, clinical_names
from practica.fingerprint import fingerprint
from practica.orchestration.engine.inputs import Built, Derived, Observed, Output, Service, table_of
from practica.orchestration.engine.memory import Size, require_room
from practica.orchestration.engine.workers import Workers
from practica.orchestration.registry.history import History
from practica.study.policies import PolicySettings
from practica.study.study import Study
from practica.transforms.sources.traits import SourceTraits
from practica.transforms.tables import Tables
from practica.transforms.transformation import Transformation

CATALOGUE, STATES = "feature_catalogue", "states.parquet"


@dataclass(frozen=True)
class Shared:
    """Only a step's declaration sees this. Its function is handed what that picks out."""

    study: Study
    transformation: Transformation
    history: History
    frozen: bool
    _made: dict[object, Derived] = field(default_factory=dict)

    def once(self, made: Derived) -> Derived:
        """The first input with this function, so that its value is made once for all steps."""
        return self._made.setdefault(made.function, made)

    @property
    def traits(self) -> SourceTraits:
        return self.transformation.plan.traits

    @property
    def has_outcome(self) -> bool:
        return bool(self.transformation.request.timed_endpoint or self.transformation.plan.reward)

    def held(self, policy: PolicySettings) -> str | None:
        """The definition that a pin, or a frozen run, keeps in place of deriving the policy."""
        if pin := self.history.pins.get(policy.name):
            return self.history.versions(policy.name)[pin - 1]
        frozen = self.frozen and not policy.named("columns")
        return self.history.current(policy.name) if frozen else None

    @property
    def evaluates_everyone(self) -> bool:
        """Patients need to be held back only from policies that could have learned from them."""
        held = (json.loads(text) for text in map(self.held, self.study.policies) if text)
        learned = any(policy.is_learned for policy in self.study.policies)
        return not learned and not any(definition["learned_from"] for definition in held)

    @property
    def look(self) -> dict[str, str]:
        """The `question`, for which looks are counted, and the `split` that evaluates it."""
        study, reward = self.study, self.transformation.plan.reward
        asked = reward.text if reward else ""
        if endpoint := self.transformation.request.timed_endpoint:
            asked = f"{endpoint.kind} {endpoint.of} {amount_of(endpoint.at or 0)}"
        texts = ["".join(text.split()) for text in (asked, *(rule.sql for rule in study.cohort))]
        split = [*study.split, "everyone"] if self.evaluates_everyone else study.split
        return {
            "question": fingerprint(study.source.kind, sorted(texts)),
            "split": json.dumps(split),
        }

    @cached_property
    def rows(self) -> Derived:
        tables = Built(("cohort", "trajectories", "history_features"))
        given = {"actions": self.transformation.plan.actions, "workers": Service("workers")}
        return Derived(_rows, {"tables": tables, **given})

    @cached_property
    def store(self) -> Derived:
        """Without the features' clinical names, so that no fit depends on a label."""
        return Derived(_store, {"rows": self.rows, "catalogue": Output(CATALOGUE, STATES)})

    @cached_property
    def names(self) -> Derived:
        return Derived(clinical_names, {"catalogue": table_of(CATALOGUE, CATALOGUE)})

    @cached_property
    def earlier(self) -> Observed:
        """The history up to the delivery before this one, for other `Observed` inputs.

        Publishing adds nothing to it, so running again on the same files finds the same.
        """
        return Observed(lambda: self.history.before(self.transformation.delivery))


def _rows(tables: Tables, actions: list[str] | None, workers: Workers) -> Rows:
    with tables.reading() as db:
        require_room(Size(*db.table("history_features").shape), workers.settings.memory_gb)
        return Rows.read(db, actions)


def _store(rows: Rows, catalogue: pd.DataFrame) -> FeatureStore:
    return FeatureStore(rows.decisions, rows.history, rows.actions, catalogue)
