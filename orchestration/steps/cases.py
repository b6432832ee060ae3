"""The kinds of case that a policy's value is broken down by: tree leaves and prototypes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from practica.features.store import FeatureStore
from practica.orchestration.engine.inputs import Derived
from practica.orchestration.steps.behavior import fitted_model
from practica.orchestration.steps.shared import Shared

if TYPE_CHECKING:
    from practica.models.data.conditions import Names

MAPPED_DECISIONS = 3000  # More points would hide each other.


def cases_of(shared: Shared) -> Derived:
    models = [
        model
        for model in shared.study.behavior_models
        if model.trait("explanation") in ("rules", "prototypes")
    ]
    fitted = {model.kind: fitted_model(model) for model in models}
    return shared.once(Derived(_cases, {"fitted": fitted, "store": shared.store}))


@dataclass(frozen=True)
class Cases:
    """By the best tree and by any prototype network. `members` are decisions x cases."""

    store: FeatureStore
    members: dict[str, Any]
    models: dict[str, Any]

    def labels(self, names: Names) -> pd.DataFrame:
        labels = [("all", 0, "every decision")]
        for grouping, model in self.models.items():
            if model.explanation == "prototypes":
                texts = [f"prototype {j + 1}" for j in range(model.size_)]
            else:
                _, first = np.unique(self.members[grouping].indices, return_index=True)
                texts = model.reasons(self.store.history.iloc[first], names)
            labels += [(grouping, j, text) for j, text in enumerate(texts)]
        labels += [(grouping, -1, "earlier stages") for grouping in self.members]
        columns = {"grouping": "str", "case": int, "label": "str"}
        return pd.DataFrame(labels, columns=list(columns)).astype(columns)

    def prototype_map(self) -> pd.DataFrame | None:
        """The prototypes and a sample of decisions, on the encodings' first two principal axes."""
        if not (network := self.models.get("prototypes")):
            return None
        store, membership = self.store, self.members["prototypes"]
        rows = np.random.default_rng(0).permutation(len(membership))[:MAPPED_DECISIONS]
        points = np.vstack([network.weights_["prototypes"], network.encode(store.history)[rows]])
        points = points - points.mean(axis=0)
        x, y = (points @ np.linalg.svd(points, full_matrices=False)[2][:2].T).T
        nearest = np.r_[np.arange(network.size_), membership[rows].argmax(axis=1)] + 1
        action = [*[None] * network.size_, *store.decisions["action"].iloc[rows]]
        is_prototype = np.arange(len(x)) < network.size_
        return pd.DataFrame(
            {"x": x, "y": y, "prototype": nearest, "is_prototype": is_prototype, "action": action}
        )


def _cases(fitted: dict[str, dict[str, str]], store: FeatureStore) -> Cases:
    from scipy.sparse import csr_array

    from practica.models.saving import from_json

    loaded = {kind: from_json(model["saved"]) for kind, model in fitted.items()}
    members: dict[str, Any] = {"all": np.ones((len(store.history), 1))}
    models = {}
    if network := loaded.get("prototypes"):
        models["prototypes"], members["prototypes"] = network, network.membership(store.history)
    if trees := {kind: model for kind, model in loaded.items() if model.explanation == "rules"}:
        kind, tree = min(trees.items(), key=lambda item: item[1].held_out_loss_)
        _, leaf = np.unique(tree.apply(store.history), return_inverse=True)
        models[kind] = tree
        members[kind] = csr_array((np.ones(len(leaf)), (np.arange(len(leaf)), leaf)))
    return Cases(store, members, models)
