"""The tables that describe the cohort, which the report shows once they are disclosed."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from practica.features.store import FeatureStore
from practica.models.description.balance import baseline_balance
from practica.models.description.baseline import baseline, missing_by_stage
from practica.models.description.flow import participant_flow
from practica.models.description.lines import line_sizes, persistence
from practica.models.saving import from_json
from practica.reports.disclosure.rules import FOR_QUARTILES

if TYPE_CHECKING:
    from practica.models.policies.experience import Experience

MAX_NODES = 17  # The top of a tree that fits on a page.


def describe_cohort(
    store: FeatureStore, tables: Mapping[str, pd.DataFrame], least: int
) -> dict[str, pd.DataFrame]:
    states, first = _covariates(store), ~store.decisions["patient_id"].duplicated()
    lines, steps = (
        tables[name].query("level == 'therapy'")
        for name in ("treatment_lines", "time_on_treatment")
    )
    return {
        "baseline": baseline(states[first], store.decisions["action"][first], least),
        "missing_by_stage": missing_by_stage(states, store.history["stage"]),
        "line_sizes": line_sizes(lines),
        "persistence": persistence(lines, steps, FOR_QUARTILES * least),
        "tree_outlines": _tree_outlines(tables["behavior_models"], store),
    }


def describe_evaluated(
    store: FeatureStore, data: Experience, episodes: pd.DataFrame, everyone: bool
) -> dict[str, pd.DataFrame]:
    """`episodes` has each policy's weights, and a `gain` where it is supported."""
    first = data.episodes.layout.first[data.follow_up.episodes]
    found = {
        "participant_flow": participant_flow(data.follow_up, ~store.development[first] | everyone)
    }
    states, size = _covariates(store), store.decisions["weight"].to_numpy(float)
    balances = {
        policy: baseline_balance(
            states.iloc[own["row"]], own["log_weight"].to_numpy(), size[own["row"]]
        )
        for policy, own in episodes.groupby("policy", sort=False)
        if own["gain"].notna().any() and np.any(own["log_weight"] != 0)
    }
    if balances:
        stacked = pd.concat(balances, names=["policy"])
        found["baseline_balance"] = stacked.reset_index(0).reset_index(drop=True)
    return found


def _covariates(store: FeatureStore) -> pd.DataFrame:
    return store.state("context").drop(columns="stage", errors="ignore")


def _tree_outlines(models: pd.DataFrame, store: FeatureStore) -> pd.DataFrame:
    """A row for each node at the top of the tree that fits best, with its shares by label."""
    trees = models.dropna(subset="sql")
    if trees.empty:
        return pd.DataFrame()
    best = trees.loc[trees["held_out_loss"].idxmin()]
    model, parts = from_json(best["saved"]), []
    for part, tree in getattr(model, "trees_", {"action": model}).items():
        outline = tree.outline(store.names, MAX_NODES).rename(
            columns={"least_patients": "patients"}
        )
        shares = [dict(zip(tree.classes_, own, strict=True)) for own in outline["shares"]]
        parts.append(outline.assign(model=best["model"], part=part, shares=shares))
    return pd.concat(parts, ignore_index=True)
