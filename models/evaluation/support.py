"""The gates that a policy's diagnostics must pass before its estimate is read."""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from practica.models.data.arrays import Floats, Ints
from practica.models.evaluation.diagnostics import Diagnostics, z_score
from practica.models.evaluation.practice import Practice
from practica.models.evaluation.untreated import Group
from practica.models.evaluation.weights import Weights, effective_sample_size, log
from practica.models.policies.shares import Shares

# Of what a policy changes, so much may fall on groups that never get the treatment.
MAX_BARRED_SHARE = 0.005
# A policy that changes little has a large ESS, though few patients show what the change does.
CHANGED_SHARE_OF_FLOOR = 0.25
# Large weights that were never drawn are missing from the observed ESS.
EXPECTED_SHARE_OF_FLOOR = 0.5
# Right weights average 1. Too low a mean, from courses never seen, biases sooner than too high.
MAX_MEAN_WEIGHT_FACTOR = 1.5
MIN_MEAN_WEIGHT = 0.85
# The share of episodes for which the Q model may speak alone.
MAX_UNSEEN_SHARE = 0.02
# At a propensity of 2%, about so many calls pass by chance before the first is met.
UNMATCHED_BY_CHANCE = 50
# In standard deviations; the usual rule of thumb for a covariate that still confounds.
MAX_IMBALANCE = 0.25
# Several gates are tried on every policy, so each must rarely fail by chance.
SIGNIFICANT_Z = 3.0
# The floor on the ESS guards against weights that were never drawn. In a trial there are none: no
# weight can pass a known bound, here that of three randomisations among four arms.
TRIAL_WEIGHT = 64.0
# An arm of so many gives a usable t interval. A floor that was raised above its default stands.
TRIAL_FLOOR, DEFAULT_FLOOR = 20.0, 100.0
WRONG_PROPENSITY_Z = 4.0  # A true trial must practically never be doubted.
# One site cannot show how sites differ. Two unequal ones count as fewer than 2.
MIN_EFFECTIVE_SITES = 1.5


@dataclass(frozen=True)
class Shortfall:
    """The texts give no count of patients, since they are shared as they are."""

    gate: str
    reason: str
    remedy: str
    groups: tuple[Group, ...] = ()


def shortfall(
    found: Diagnostics, min_ess: float, practice: Practice, target: Shares, weights: Weights
) -> Shortfall | None:
    """The first gate that fails."""
    return unusable(practice, target, weights) or too_thin(
        found, min_ess, practice, target, weights
    )


def unusable(practice: Practice, target: Shares, weights: Weights) -> Shortfall | None:
    """The gates that come first, and need no diagnostics."""
    if (
        target.any()
        and not _randomised_by_site(practice)
        and _contradicted(practice, target, weights)
    ):
        return Shortfall(
            "stated_propensities",
            "The stated propensities do not fit how often the treatments were given, or the "
            "policy calls for a treatment where it was never offered.",
            "Give as propensity the probability of the action taken, and not that of one "
            "treatment for everyone; or leave it out, to have it estimated.",
        )
    if groups := _treated_groups(practice, target, weights):
        named = "; ".join(f"{practice.actions[group.action]} where {group}" for group in groups)
        return Shortfall(
            "never_treated",
            f"It gives a treatment to patients who never get it today: {named}.",
            "Leave those patients to usual care.",
            groups,
        )
    return None


def too_thin(
    found: Diagnostics, min_ess: float, practice: Practice, target: Shares, weights: Weights
) -> Shortfall | None:
    """The first of the other gates that fails."""
    if _randomised_by_site(practice):
        # Whole sites fall in one arm, so the arms' sizes stray far from what patients would give.
        found = replace(found, mean_weight_z=0.0)
    bounded = not practice.estimated and _largest_weight(practice, target, weights) <= TRIAL_WEIGHT
    if bounded and min_ess <= DEFAULT_FLOOR:
        min_ess = min(min_ess, TRIAL_FLOOR)
    failed = _failed_gate(found, min_ess, practice, bool(target.any()))
    if failed or practice.cluster is None or not target.any():
        return failed
    gained = np.exp(weights.final.clip(max=100)) - weights.size
    if 0 < effective_sample_size(log(gained.clip(0)), practice.cluster) < MIN_EFFECTIVE_SITES:
        return Shortfall(
            "sites",
            "Nearly all who were treated its way are at one site.",
            "Add sites where its treatments are given.",
        )
    return None


def _treated_groups(practice: Practice, target: Shares, weights: Weights) -> tuple[Group, ...]:
    """The untreated groups that it treats, if they hold more than a trace of what it changes."""
    if not practice.untreated:
        return ()
    reached, calls = np.exp(weights.arriving.clip(max=0)), np.zeros(len(practice.untreated))
    _add_calls(calls, target.table, target.index, reached, practice.barred)
    if calls.sum() <= MAX_BARRED_SHARE * reached @ practice.departure(target).moved:
        return ()
    return tuple(practice.untreated[k] for k in np.flatnonzero(calls))


@njit(cache=True, nogil=True)
def _add_calls(calls: Floats, table: Floats, index: Ints, reached: Floats, barred: Ints) -> None:
    for i in range(len(index)):
        for a in range(table.shape[1]):
            if barred[i, a] >= 0:
                calls[barred[i, a]] += reached[i] * table[index[i], a]


def _largest_weight(practice: Practice, target: Shares, weights: Weights) -> float:
    """That of a course which took the largest ratio at every stage."""
    largest = np.ones(weights.layout.n_stages)
    reached = np.isfinite(weights.arriving)
    np.maximum.at(largest, weights.layout.stage[reached], practice.ratio(target)[reached])
    return float(np.exp(np.log(largest).sum().clip(max=100))) * (1 - 1e-9)


def _randomised_by_site(practice: Practice) -> bool:
    if practice.cluster is None or practice.estimated:
        return False
    first = practice.data.action[practice.data.follow_up.layout.first]
    pairs = np.unique(practice.cluster * practice.data.n_actions + first)
    return len(pairs) == len(np.unique(practice.cluster))


def _contradicted(practice: Practice, target: Shares, weights: Weights) -> bool:
    """True probabilities predict the actions better than any model, and their ratios average 1."""
    layout, known = weights.layout, practice.known
    if not known.any():
        return False
    fitted = practice.behavior[np.arange(len(known)), practice.data.action]
    advantage = layout.total(np.log(fitted / practice.propensity) * known) * weights.size
    arriving = np.exp(weights.arriving.clip(max=100))
    excess = layout.total(arriving * (practice.ratio(target) - 1) * known)
    patient = np.unique(practice.data.patient[layout.first], return_inverse=True)[1]
    advantage, excess = (np.bincount(patient, terms).astype(float) for terms in (advantage, excess))
    return bool(max(z_score(advantage), abs(z_score(excess))) > WRONG_PROPENSITY_Z)


def _any_of(*remedies: str) -> str:
    *others, last = filter(None, remedies)
    text = f"{', '.join(others)}{',' * (len(others) > 1)} or {last}" if others else last
    return f"{text[0].upper()}{text[1:]}."


def _failed_gate(
    found: Diagnostics, min_ess: float, practice: Practice, departs: bool
) -> Shortfall | None:
    """Known propensities skip the gates on the propensity model."""
    follow_up = practice.data.follow_up
    several = min(follow_up.horizon, follow_up.layout.n_stages) > 1
    shorter = "shorten the horizon" if several and (departs or follow_up.spans is None) else ""
    closer = _any_of("change fewer decisions" if departs else "", shorter, "add patients")
    if found.ess < min_ess - 1e-6:
        return Shortfall(
            "ess", f"The effective sample size is below the floor of {min_ess:g}.", closer
        )
    if found.changed_share > 0 and found.changed_ess < CHANGED_SHARE_OF_FLOOR * min_ess:
        return Shortfall(
            "changed_ess",
            f"Where it departs from practice, fewer than {CHANGED_SHARE_OF_FLOOR * min_ess:g} "
            "patients were treated its way.",
            "Recommend treatments that such patients sometimes get today, or add patients.",
        )
    if found.unfollowed_share > MAX_UNSEEN_SHARE:
        return Shortfall(
            "unfollowed_share",
            "Too many episodes go on after all follow-up has ended.",
            "Shorten the horizon." if follow_up.spans is None else "Choose an earlier endpoint.at.",
        )
    if found.unmatched > UNMATCHED_BY_CHANCE and found.unmatched_share > MAX_UNSEEN_SHARE:
        return Shortfall(
            "unmatched",
            "At many decisions it calls for a treatment that no patient like that was given.",
            "Leave those patients to usual care.",
        )
    off = not MIN_MEAN_WEIGHT < found.mean_weight < MAX_MEAN_WEIGHT_FACTOR
    if off and abs(found.mean_weight_z) > SIGNIFICANT_Z:
        drivers = "prescribing" if departs and practice.estimated else "drop-out"
        return Shortfall(
            "mean_weight",
            f"The mean weight is {found.mean_weight:.2f} and should be near 1, so part of what "
            "the policy leads to was not observed or is modelled badly.",
            _any_of(
                shorter,
                "keep to treatments in use" if departs else "",
                f"add what drives {drivers}",
            ),
        )
    if not practice.estimated:
        return None
    if found.expected_ess < EXPECTED_SHARE_OF_FLOOR * min_ess:
        return Shortfall(
            "expected_ess",
            "It calls for treatments that such patients almost never get. Counting those, the "
            f"effective sample size would be under {EXPECTED_SHARE_OF_FLOOR * min_ess:g}.",
            "Keep to treatments that such patients sometimes get today.",
        )
    if found.imbalance > MAX_IMBALANCE and found.imbalance_z > SIGNIFICANT_Z:
        return Shortfall(
            "imbalance",
            f"After weighting, {found.imbalanced_feature} is off by {found.imbalance:.2f} standard "
            "deviations, so confounding by it remains.",
            "Restrict the cohort to patients who could get either treatment.",
        )
    return None
