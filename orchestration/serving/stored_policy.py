"""A policy as the table `policies` stores it, ready to apply to any states."""

import json
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from practica.errors import InputError
from practica.features.rules import forbidden_actions
from practica.models.data.arrays import Bools, Floats
from practica.models.data.conditions import Names
from practica.models.evaluation.sparing import sparing
from practica.models.evaluation.untreated import Group
from practica.models.policies.moves import Moves
from practica.models.saving import from_json
from practica.study.policies import PolicySettings


class StoredPolicy:
    """States come as whole episodes, since a sequence model needs them."""

    def __init__(self, definition: str) -> None:
        self.settings = settings = json.loads(definition)
        self.actions: list[str] = settings["actions"]
        self.policy, self.limits = from_json(settings["saved"])
        if self.policy is None:
            self.policy = self._rebuilt()
        self.spared = [
            Group(self.actions.index(action), from_json(limits))
            for action, _, limits in settings.get("spared", ())
            if action in self.actions
        ]
        if "toward_definition" in settings:
            other = StoredPolicy(settings["toward_definition"])
            self.policy = self.policy.leaning_on(partial(other.in_full, actions=self.actions))

    def _rebuilt(self) -> Any:
        """A built-in policy that learns nothing is stored as its settings alone."""
        kind = PolicySettings.for_kind(self.settings["kind"])
        own = kind.model_validate(
            {k: v for k, v in self.settings.items() if k in kind.model_fields}
        )
        if own.named("columns"):
            raise InputError(
                f"Policy '{own.name}' was made elsewhere, so only its makers can apply it."
            )
        return own.build({"name": own.name, "actions": self.actions})

    def __call__(self, states: pd.DataFrame) -> Any:
        """Rows x actions, or for a shift its `Moves`."""
        return self.in_full(states, self.actions) * self.settings.get("adoption", 1)

    def in_full(self, states: pd.DataFrame, actions: list[str]) -> Floats | Moves:
        """If every decision followed it. `actions` include its own, in any order."""
        forbidden = forbidden_actions(self.settings["contraindications"], self.actions, states)
        answer = self.limits.apply(self.policy, states, forbidden)
        answer = sparing(answer, self.spared, self._in_spared(states))
        if not isinstance(answer, Moves):
            return np.asarray(answer @ np.equal.outer(self.actions, actions))
        place = pd.Index(actions).get_indexer(self.actions)
        to = np.tile(np.arange(len(actions)), (len(states), 1))
        to[:, place] = place[answer.to]
        return Moves(to)

    def _in_spared(self, states: pd.DataFrame) -> list[Bools]:
        for name in {name for group in self.spared for name in group.features} - set(states):
            raise InputError(
                f"Policy '{self.settings['name']}' spares patients by their {name}, which is no "
                "feature, so it cannot advise. Leave those patients out with a cohort rule."
            )
        return [group.contains(states) for group in self.spared]

    def reasons(self, states: pd.DataFrame, names: Names) -> pd.Series:
        """The rule or leaf behind each row's answer, where there is one, and any limit on it."""
        own = self.policy.reasons(states, names) if hasattr(self.policy, "reasons") else None
        text = pd.Series("" if own is None else own, range(len(states)), dtype="str")
        forbidden = forbidden_actions(self.settings["contraindications"], self.actions, states)
        for action, rows in zip(self.actions, forbidden.T, strict=True):
            if rows.any():
                text[rows] += f"; {action} is contraindicated"
        for group, rows in zip(self.spared, self._in_spared(states), strict=True):
            text[rows] += f"; {self.actions[group.action]} is never given where {group}"
        after = states["stage"].to_numpy() > (self.limits.stages or np.inf)
        return text.str.removeprefix("; ").mask(after, "the policy has ended by this stage")
