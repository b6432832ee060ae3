"""What the weights say about whether a policy can be evaluated. No outcome is read here."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numba import njit

from practica.models.data.arrays import Floats, Ints
from practica.models.evaluation.practice import Practice
from practica.models.evaluation.weights import Weights, effective_sample_size, finite, log
from practica.models.policies.shares import Shares

# The bins of the histograms in `overlap`.
WEIGHT_EDGES = (0.0, 1e-9, 0.3, 0.9, 3.0, 10.0, 30.0)
PROPENSITY_EDGES = (0.0, 0.01, 0.03, 0.1, 0.3, 0.6)
# A treatment that fades out is seldom given so often in the next, equally large, group of calls.
CLIFF = 8
MAX_FADED_SHARE = 0.1  # Too much to leave to the Q model, however smoothly the treatment fades.


@dataclass(frozen=True)
class Diagnostics:
    """docs/reference/methods.md defines each of these."""

    ess: float
    expected_ess: float
    changed_ess: float
    largest_weight_share: float
    mean_weight: float
    mean_weight_z: float
    changed_share: float
    unmatched: float
    unmatched_share: float
    unfollowed_share: float
    calibration: float
    calibration_z: float
    imbalance: float
    imbalance_z: float
    imbalanced_feature: str


class Balance(NamedTuple):
    """How far weighting moves each feature's mean where the policy acts, in standard deviations.

    A decision's ratio averages 1 in every state, so it should move nothing.
    """

    feature: list[str]
    difference: Floats
    z: Floats


def diagnose(
    practice: Practice, target: Shares, weights: Weights, usual: Weights
) -> tuple[Diagnostics, Balance]:
    """The diagnostics, and each feature's balance. `usual` holds current practice's weights."""
    layout = weights.layout
    patient = practice.data.patient[layout.first]
    scale = finite(weights.final.max())
    final = np.exp(weights.final - scale)
    arriving = np.exp(np.minimum(weights.arriving, 100))
    ratio = practice.ratio(target)
    added, moved, _ = practice.departure(target)
    reach = max(arriving.sum(), 1e-300)

    second_moment = (weights.size**2).mean() + (arriving**2 * added).sum() / layout.n_episodes
    gained = np.exp(np.minimum(weights.final, 100)) - np.exp(usual.final)
    observed = layout.total(arriving * np.maximum(ratio - 1, 0))
    expected = layout.total(arriving * moved)
    # Following a policy less often shrinks its bias and its gain alike, so it is judged in full.
    share = float(target.total().max(initial=0)) or 1.0
    acting, shift = arriving * target.total() / share, arriving * (ratio - 1) / share
    balance = _balance(practice, acting, shift)
    unmatched = _unmatched(practice, target, np.minimum(arriving, 1) / share)
    worst = np.abs(balance.difference * balance.z).argmax()
    return Diagnostics(
        ess=effective_sample_size(weights.final, patient),
        expected_ess=float(layout.n_episodes / second_moment),
        changed_ess=effective_sample_size(log(np.maximum(gained, 0)), patient),
        largest_weight_share=float(np.bincount(patient, final).max() / max(final.sum(), 1e-300)),
        mean_weight=float(final.mean() * np.exp(min(float(scale), 100))),
        mean_weight_z=float(z_score(gained + np.exp(usual.final) - weights.size)),
        changed_share=float(expected.sum() / reach),
        unmatched=unmatched,
        unmatched_share=unmatched / layout.n_episodes,
        unfollowed_share=float(arriving @ practice.data.follow_up.unfollowed() / layout.n_episodes),
        calibration=float(observed.sum() / expected.sum()) if expected.any() else 1.0,
        calibration_z=float(z_score(observed - expected)),
        imbalance=abs(float(balance.difference[worst])),
        imbalance_z=abs(float(balance.z[worst])),
        imbalanced_feature=balance.feature[worst],
    ), balance


def overlap(practice: Practice, target: Shares, weights: Weights) -> pd.DataFrame:
    """Histograms of the episodes' weights, and of how often practice does as the policy says."""
    patient, final = practice.data.patient, np.exp(weights.final - finite(weights.final.max()))
    acting = target.total() > 0
    agreement = practice.departure(target).agreement[acting] / target.total()[acting]
    measures = {
        "weight": (final / (final.mean() or 1), patient[weights.layout.first], WEIGHT_EDGES),
        "propensity": (agreement, patient[acting], PROPENSITY_EDGES),
    }
    table = []
    for name, (values, whose, edges) in measures.items():
        bins = np.searchsorted(edges, values, side="right") - 1
        for k in np.unique(bins):
            table.append((name, edges[k], (bins == k).mean(), len(np.unique(whose[bins == k]))))
    return pd.DataFrame(table, columns=["measure", "at_least", "share", "patients"])


def _unmatched(practice: Practice, target: Shares, weight: Floats) -> float:
    """For the worst action, how many calls for it are less likely than any call that was met.

    A group that never gets what the policy asks may have no simple name, as when a ratio rules
    a drug out. It still fills the bottom of the propensities, with no match in it.
    """
    taken = practice.data.action
    met, lowest = target.at(taken) * weight > 0, np.full(practice.data.n_actions, np.inf)
    np.minimum.at(lowest, taken[met], practice.behavior[met, taken[met]])
    unmet = _calls_below(target.table, target.index, weight, practice.behavior, lowest)
    faded = MAX_FADED_SHARE * weight @ target.total()
    for action in np.argsort(-unmet)[: np.count_nonzero(unmet >= min(CLIFF, faded))]:
        if unmet[action] > faded:
            return float(unmet[action])
        # Where a treatment only fades out, the bottom is empty too, but so nearly is what follows.
        behavior, called_for = practice.behavior[:, action], target.at(action) * weight
        above = np.flatnonzero((behavior >= lowest[action]) & (called_for > 0))
        above = above[np.argsort(behavior[above])]
        following = above[called_for[above].cumsum() <= unmet[action]]
        if called_for[following] @ (taken[following] == action) >= CLIFF:
            return float(unmet[action])
    return 0.0


@njit(cache=True, nogil=True)
def _calls_below(
    table: Floats, index: Ints, weight: Floats, behavior: Floats, lowest: Floats
) -> Floats:
    calls = np.zeros(len(lowest))
    for i in range(len(index)):
        for a in range(len(lowest)):
            calls[a] += weight[i] * table[index[i], a] * (behavior[i, a] < lowest[a])
    return calls


def _balance(practice: Practice, acting: Floats, shift: Floats) -> Balance:
    names = practice.feature_names or ["(no features)"]
    if not (acting.any() and practice.feature_names):
        return Balance(names, np.zeros(len(names)), np.zeros(len(names)))
    layout, rows = practice.data.follow_up.layout, np.flatnonzero((acting != 0) | (shift != 0))
    standard = practice.data.standardised.of_columns(slice(len(names))).of_rows(rows)
    own = acting[rows] / acting.sum(), shift[rows], layout.episode[rows]
    sums, squares = np.hstack([_moved(strip.T, *own) for strip in standard.strips()])
    spread = np.sqrt((squares - sums**2 / layout.n_episodes).clip(1e-18))
    return Balance(names, sums / max(acting.sum() + shift.sum(), acting.sum() / 100), sums / spread)


@njit(cache=True, nogil=True, fastmath=True)
def _moved(columns: Floats, acting: Floats, shift: Floats, episode: Ints) -> Floats:
    """For each column, the sum of the episodes' shifts about its mean, and of their squares."""
    found = np.zeros((2, len(columns)))
    ends = np.append(np.flatnonzero(episode[1:] != episode[:-1]) + 1, len(episode))
    for j in range(len(columns)):
        column, mean, start, total, squares = columns[j], 0.0, 0, 0.0, 0.0
        for i in range(len(column)):
            mean += acting[i] * column[i]
        for end in ends:
            moved = 0.0
            for i in range(np.uint64(start), np.uint64(end)):
                moved += (column[i] - mean) * shift[i]
            start, total, squares = end, total + moved, squares + moved**2
        found[0, j], found[1, j] = total, squares
    return found


def z_score(terms: Floats) -> Floats:
    """How many standard errors the mean of the episodes' terms lies from 0."""
    return np.asarray(terms.sum(axis=0) / np.maximum(terms.std(axis=0) * len(terms) ** 0.5, 1e-9))
