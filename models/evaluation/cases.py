"""A policy's value and choices by kind of case (Matsson's equations 4.10 to 4.12)."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from practica.models.data.arrays import Floats, Ints
from practica.models.evaluation.comparison import Comparison
from practica.models.evaluation.estimates import Estimates

EARLIER = -1
# With fewer patients treated the policy's way, a spread cannot be estimated.
MIN_CASE_ESS = 10
VALUE_COLUMNS = {"grouping": "str", "case": int, "patients": int}
VALUE_COLUMNS |= dict.fromkeys(("ess", "share", "value", "gain", "gain_low", "gain_high"), float)
ACTION_COLUMNS = {"grouping": "str", "case": int, "patients": int, "action": "str"}
ACTION_COLUMNS |= {"patients_given": int, "clinicians": float, "recommended": float}


def case_values(
    comparison: Comparison, members: Mapping[str, csr_array], stage: int
) -> pd.DataFrame:
    """Each case's part of the primary estimate, by the case that an episode is in at `stage`.

    Case -1 holds what was earned before that stage, so that the parts add up to the whole.
    A part has an interval only if enough of its patients were treated the policy's way.
    """
    policy, layout = comparison.policy, comparison.policy.weights.layout
    rows, table = np.flatnonzero(layout.stage == stage - 1), []
    patient = np.unique(policy.practice.data.patient[layout.first], return_inverse=True)[1]
    by_patient = csr_array((np.ones(len(patient)), (patient, np.arange(len(patient)))))
    margin, whole = comparison.margin, np.linalg.norm(by_patient @ comparison.influence)
    n, episodes = layout.n_episodes, np.bincount(patient)
    (weight, own), (_, usual) = (_terms(e, rows) for e in (policy, comparison.reference))
    placed = _marked(layout.episode[rows], n).T
    for grouping, membership in members.items():
        member = csr_array(placed @ membership[rows])
        values, gain = (_in_cases(member, *terms.T) for terms in (own, own - usual))
        value, mean, totals = values.sum(axis=0) / n, gain.sum(axis=0) / n, by_patient @ gain
        squares = (totals**2).sum(axis=0) - 2 * mean * (episodes @ totals)
        spread = np.sqrt((squares + mean**2 * (episodes @ episodes)).clip(0)) / n
        # The whole gain's interval allows for more than resampling shows, and so must its parts.
        widening = margin / (whole / n or np.inf)
        matched = by_patient @ _in_cases(member, comparison.extra_weight, comparison.extra_weight)
        ess = matched.sum(axis=0) ** 2 / ((matched**2).sum(axis=0) + 1e-300)
        spread[((ess < MIN_CASE_ESS) & (spread > 0)) | bool(comparison.shortfall)] = np.nan
        likeliest = _likeliest_case(membership[rows])
        counts = _patients(likeliest, patient[layout.episode[rows]], member.shape[1])
        sizes, shares = [*counts, len(episodes)], [*(weight @ member / n), np.nan]
        earlier = [EARLIER] if stage > 1 else []
        for j in [*np.flatnonzero(member.sum(axis=0)), *earlier]:
            gains = mean[j], mean[j] - widening * spread[j], mean[j] + widening * spread[j]
            own_value = comparison.scale.sign * value[j]
            table.append((grouping, j, sizes[j], ess[j], shares[j], own_value, *gains))
    return pd.DataFrame(table, columns=list(VALUE_COLUMNS)).astype(VALUE_COLUMNS)


def _in_cases(member: csr_array, later: Floats, earlier: Floats) -> csr_array:
    """Episodes x cases: each one's part of `later`, and then a column for `earlier`."""
    return csr_array(hstack([member * later[:, None], csr_array(earlier[:, None])]))


def _likeliest_case(member: csr_array) -> Ints:
    certain = (np.diff(member.indptr) == 1).all()
    return np.asarray(member.indices if certain else member.toarray().argmax(axis=1))


def _terms(estimates: Estimates, rows: Ints) -> tuple[Floats, Floats]:
    """Per episode: its weight on reaching `rows`, and its terms from there on and before."""
    weights, layout, values = (
        estimates.weights,
        estimates.weights.layout,
        estimates.residuals.values,
    )
    assert values is not None
    weight = np.zeros(layout.n_episodes)
    later: Floats = np.zeros(layout.n_episodes)
    if len(rows):
        stage, score = layout.stage[rows[0]], estimates.value.score
        arriving = layout.previous(weights.normalised(weights.after), weights.size)
        weight[layout.episode[rows]] = arriving[rows]
        later = layout.total(score * (layout.stage >= stage))
        later[layout.episode[rows]] += weight[layout.episode[rows]] * values[rows]
    whole = estimates.residuals.start * weights.size + layout.total(estimates.value.score)
    return weight, np.column_stack([later, whole - later])


def case_actions(
    comparison: Comparison, members: Mapping[str, csr_array], actions: Sequence[str]
) -> pd.DataFrame:
    """Over all stages, what clinicians gave in each case beside what the policy would give."""
    policy, table = comparison.policy, []
    data, target = policy.practice.data, policy.target
    taken, answers = _marked(data.action, len(actions)), _marked(target.index, len(target.table))
    left_open = taken * target.usual_care()[:, None]
    for grouping, member in members.items():
        mass, case = member.sum(axis=0), _likeliest_case(member).astype(int)
        sizes = _patients(case, data.patient, member.shape[1])
        counts = _patients(
            case * len(actions) + data.action, data.patient, len(sizes) * len(actions)
        )
        given, kept = ((member.T @ p).toarray() for p in (taken, left_open))
        advised = kept + (member.T @ answers) @ policy.target.table
        for j, a in zip(*np.nonzero(given + advised), strict=True):
            shares = given[j, a] / mass[j], advised[j, a] / mass[j]
            table.append((grouping, j, sizes[j], actions[a], counts[j * len(actions) + a], *shares))
    return pd.DataFrame(table, columns=list(ACTION_COLUMNS)).astype(ACTION_COLUMNS)


def _marked(column: Ints, width: int) -> csr_array:
    """`one_hot`, but sparse."""
    return csr_array(
        (np.ones(len(column)), column, np.arange(len(column) + 1)), (len(column), width)
    )


def _patients(group: Ints, patient: Ints, n_groups: int) -> Ints:
    """How many each group has."""
    return np.bincount(pd.unique(patient * n_groups + group) % n_groups, minlength=n_groups)
