"""Evaluate target policies against current practice, from episodes to verdicts."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from practica.errors import InputError, suggest
from practica.models.behavior.scores import METRICS
from practica.models.data.arrays import Bools
from practica.models.data.encoding import Encoder
from practica.models.data.episodes import Episodes
from practica.models.endpoints.question import Endpoint, check_question
from practica.models.endpoints.risk import Risk
from practica.models.evaluation.adoption import ADOPTION_COLUMNS, adoption, at_shares
from practica.models.evaluation.arguments import (
    contrast_pairs,
    episode_mask,
    known_propensities,
    require_known,
    target_of,
)
from practica.models.evaluation.bootstrap import Bootstrap
from practica.models.evaluation.cases import case_actions, case_values
from practica.models.evaluation.comparison import Comparison, is_fragile
from practica.models.evaluation.contrasts import CONTRAST_COLUMNS, contrast
from practica.models.evaluation.curves import CURVE_COLUMNS, curve
from practica.models.evaluation.diagnostics import overlap
from practica.models.evaluation.estimates import Estimates
from practica.models.evaluation.estimators.catalogue import ESTIMATORS, PRIMARY
from practica.models.evaluation.estimators.estimator import Estimator
from practica.models.evaluation.fitted_models import Candidate
from practica.models.evaluation.focus import focus
from practica.models.evaluation.late_weights import late_weights
from practica.models.evaluation.markov import MARKOV, markov_estimates
from practica.models.evaluation.mortality import mortality
from practica.models.evaluation.patients_needed import patients_needed
from practica.models.evaluation.practice import Practice
from practica.models.evaluation.targets import Target, TargetModels
from practica.models.evaluation.thresholds import THRESHOLD_COLUMNS, thresholds
from practica.models.evaluation.untreated import Group
from practica.models.evaluation.weights import log
from practica.models.learners.parallel import each_here, small_products
from practica.models.learners.progress import between
from practica.models.policies.policy import Policy, previous_actions
from practica.models.policies.shares import Shares
from practica.names import CURRENT_PRACTICE, SPARING

SENSITIVITY_COLUMNS = ["gamma", "lower", "upper", "low", "high"]
SUBGROUP_COLUMNS = ["gain", "gain_low", "gain_high", "ess", "episodes", "verdict"]
INCREMENT_COLUMNS = {"policy": "str", "part": int} | dict.fromkeys(SUBGROUP_COLUMNS[:3], float)


@dataclass(frozen=True)
class Evaluation:
    """Every frame has a `policy` column. docs/reference/warehouse.md describes the others.

    `episodes` has a row per policy and evaluated episode: its index, its log weight before
    censoring, and how far the gain would fall without it. `curves` has rows for a `Risk`, and
    `mortality` wherever patients die. `summary` holds the horizon and worth of death that were
    used, the number of `late_entrants` left out, and the propensity model's scores. `spared` has
    the never-treated groups of each policy that was evaluated again, as NAME_sparing, without them.
    """

    values: pd.DataFrame
    diagnostics: pd.DataFrame
    stages: pd.DataFrame
    balance: pd.DataFrame
    overlap: pd.DataFrame
    sensitivity: pd.DataFrame
    subgroups: pd.DataFrame
    episodes: pd.DataFrame
    increments: pd.DataFrame
    cases: pd.DataFrame
    case_actions: pd.DataFrame
    contrasts: pd.DataFrame
    curves: pd.DataFrame
    mortality: pd.DataFrame
    adoption: pd.DataFrame
    thresholds: pd.DataFrame
    spared: dict[str, tuple[Group, ...]]
    late: pd.DataFrame  # As `episodes`, for the late entrants and without their influence.
    summary: dict[str, float]

    @property
    def primary(self) -> pd.DataFrame:
        """One row per policy."""
        return self.values[self.values["is_primary"]].set_index("policy")


@small_products()
def evaluate(
    episodes: Episodes,
    policies: Mapping[str, Policy | ArrayLike],
    definition: Endpoint | None = None,
    *,
    evaluated: Bools | None = None,
    propensity: ArrayLike | None = None,
    contrasts: Sequence[Sequence[str]] = (),
    shares: Sequence[float] | None = None,
    families: Mapping[str, Mapping[str, float]] | None = None,
    markov: bool = True,
    history: Collection[str] = (),
    unspared: Collection[str] = (),
    subgroups: Mapping[str, Bools] | None = None,
    shorter: Mapping[str, Sequence[Policy | ArrayLike]] | None = None,
    cases: Mapping[str, Any] | None = None,
    case_stage: int = 1,
    q_regressor: Any = None,
    estimators: Mapping[str, Estimator] | None = None,
    min_ess: float = 100,
    gain_to_detect: float | None = None,
    error_shares: Mapping[str, float] | None = None,
    n_boot: int = 1000,
    sensitivity: bool = True,
    seed: int = 0,
) -> Evaluation:
    """Estimate each policy's value and gain, and give it a verdict.

    `definition` is the endpoint: a `Risk`, `Value`, `Average` or, by default, `Return`. A value is
    in the outcome's own units, and a gain is positive when the policy is better. `contrasts` are
    pairs of a policy's name and its reference's, which may be current_practice.

    A policy is a function of the states or its result: decisions x actions, with a row of zeros
    for usual care. It must not have been derived from the `evaluated` episodes, which are all of
    them by default; the others only help to fit the models. `propensity` is the known probability
    of each action taken, with NaN where it is to be estimated, or the name of the column that holds
    it. `subgroups` are masks on episodes.
    `q_regressor` is "default", "boosting", "network" or any scikit-learn regressor. `estimators`
    are further ones of your own, by name; see `Estimator`.

    `adoption` in the result has each policy's gain at these `shares` of decisions, and at its own
    if it is `Adopted`. By default there are five, and the one where support ends; `()` skips them.
    `families` names sets of policies that differ in a threshold, with each one's; `thresholds` in
    the result then has intervals that hold together.

    With `markov`, the estimator `markov_dr` is added where its assumption passes a test. It leaves
    the columns in `history` out of the present state. A policy that treats a never-treated group is
    evaluated again with that group left to usual care, unless its name is in `unspared`.

    `shorter` gives, for a policy built up in parts, the versions with one part, two parts and so on
    up to all but the last; `increments` then holds what each part adds. `cases` gives named ways of
    grouping decisions, each as decisions x groups with rows that sum to 1, dense or sparse.
    `gain_to_detect` is the gain for which a supported policy's `patients_needed` is given.
    `error_shares` gives, per policy, the share of the 5% error rate that this verdict may spend.
    """
    if CURRENT_PRACTICE in policies:
        raise InputError(f"The name {CURRENT_PRACTICE} is taken; it is always evaluated.")
    for name in sorted({*ESTIMATORS, MARKOV} & (estimators or {}).keys()):
        raise InputError(f"The name {name} is taken by a built-in estimator.")
    every = {**ESTIMATORS, **(estimators or {})}
    pairs = contrast_pairs(contrasts, [CURRENT_PRACTICE, *policies])
    require_known(families or {}, policies)
    if not all(0 < share <= 1 for share in shares or ()):
        raise InputError("Each of the shares must be above 0 and at most 1.")
    if gain_to_detect is not None and not gain_to_detect > 0:
        raise InputError("gain_to_detect must be above 0.")
    for name in sorted(set(history) - set(episodes.states)):
        raise InputError(f"history: no state column '{name}'. {suggest(name, episodes.states)}")
    follow_up, offered = check_question(episodes, definition), episode_mask(evaluated, episodes)
    chosen = offered[follow_up.episodes]
    if not chosen.any():
        raise InputError("There are no evaluation patients.")
    if cases:
        episodes.require_given_order("the cases")
    nothing = Shares.giving(np.full(len(follow_up.rows), -1), len(episodes.actions))
    targets = {CURRENT_PRACTICE: Target(nothing)}
    whole = {name: target_of(name, policy, episodes) for name, policy in policies.items()}
    targets |= {name: target.on(follow_up) for name, target in whole.items()}
    late = offered.copy()
    late[follow_up.episodes] = False
    versions_of = {
        name: [target_of(name, version, episodes).on(follow_up).followed for version in versions]
        for name, versions in (shorter or {}).items()
    }
    in_part = [version for versions in versions_of.values() for version in versions]
    groups = {
        name: episode_mask(mask, episodes)[follow_up.episodes]
        for name, mask in (subgroups or {}).items()
    }
    compared = [(targets[one].full, targets[other].full) for one, other in pairs]
    for name, own in versions_of.items():
        compared += pairwise([*own, targets[name].full])
    wanted = focus(
        [target.full for target in targets.values()] + in_part,
        compared,
        [mask[follow_up.layout.episode] for mask in groups.values()],
        episodes.action[follow_up.rows],
        previous_actions(episodes.states, episodes.actions)[follow_up.rows],
    )
    with between(0, 0.45):
        known = known_propensities(propensity, episodes)
        models = TargetModels(episodes, follow_up, known, q_regressor, seed, wanted)
    practice, part = models.practice, models.practice.select(chosen)
    spared, error_shares = {}, dict(error_shares or {})
    for name in (n for n in policies if n not in unspared and n + SPARING not in policies):
        again, untreated = models.spared(targets[name], chosen, part)
        if untreated:
            spared[name], error_shares[name + SPARING] = untreated, error_shares.get(name, 1)
            targets[name + SPARING] = again
    followed: dict[str, Any] = {name: target.followed for name, target in targets.items()}
    with between(0.45, 0.55):
        fitted = models.candidates([*followed.values(), *in_part], every)
    rows, tested = chosen[follow_up.layout.episode], list(targets)[1:]
    fitted = [candidate.select(chosen, rows) for candidate in fitted]
    candidates = dict(zip(targets, fitted, strict=False))

    def compare(mask: Bools, comparisons: int) -> dict[str, Comparison]:
        strictness = {n: max(comparisons, 1) / error_shares.get(n, 1) for n in candidates}
        return _compare(part, candidates, every, mask[chosen], min_ess, strictness, n_boot, seed)

    with between(0.55, 0.6):
        overall = compare(chosen, len(tested))
    by_group = [
        {"policy": policy, "subgroup": name, **comparison.row(PRIMARY)}
        for name, mask in groups.items()
        if (chosen & mask).any()
        for policy, comparison in compare(chosen & mask, len(tested) * len(groups)).items()
        if policy != CURRENT_PRACTICE
    ]

    def stack(table: Callable[[Comparison], pd.DataFrame]) -> pd.DataFrame:
        frames = {policy: table(comparison) for policy, comparison in overall.items()}
        return pd.concat(frames, names=["policy"]).reset_index(0).reset_index(drop=True)

    def diagnostics(comparison: Comparison) -> pd.DataFrame:
        patients = len(np.unique(episodes.patient))
        needed = patients_needed(comparison, patients, min_ess, gain_to_detect)
        return (
            _diagnostics(comparison, sensitivity).assign(**needed).astype({"patients_note": "str"})
        )

    def bounds(comparison: Comparison) -> pd.DataFrame:
        if sensitivity and comparison.shortfall is None and comparison.policy.target.any():
            return comparison.sensitivity()
        return pd.DataFrame(columns=SENSITIVITY_COLUMNS, dtype=float)

    usual, extra = overall[CURRENT_PRACTICE].policy, iter(fitted[len(candidates) :])
    increments = []
    for name, versions in (shorter or {}).items():
        parts = (next(extra) for _ in versions)
        chain = [usual, *(Estimates(part, one, usual.boot, every) for one in parts)]
        for number, (before, after) in enumerate(pairwise([*chain, overall[name].policy]), 1):
            added = Comparison(after, before, min_ess, 1).row(PRIMARY)
            increments.append({"policy": name, "part": number} | added)

    adopted: list[dict[str, Any]] = []
    for number, name in enumerate(tested if shares is None or len(shares) else ()):
        start, step = 0.6 + 0.2 * number / len(tested), 0.2 / len(tested)
        with between(start, start + 0.9 * step):
            by_share = at_shares(models, targets[name], shares, chosen, overall[name], min_ess)
        with between(start + 0.9 * step, start + step):
            adopted += ({"policy": name} | row for row in adoption(by_share, sensitivity))
        del by_share
    members = {
        name: csr_array(table)[follow_up.rows[rows]] for name, table in (cases or {}).items()
    }

    contrasted = []
    for policy, reference in pairs:
        share = min(error_shares.get(name, 1) for name in (policy, reference))
        found = contrast(overall[policy], overall[reference], len(pairs) / share, sensitivity)
        contrasted.append({"policy": policy, "reference": reference} | found)
    varied = [
        {"family": name} | row
        for name, family in (families or {}).items()
        for row in thresholds(family, overall)
    ]
    no_curve = pd.DataFrame(columns=CURVE_COLUMNS, dtype=float)

    scores = {
        f"propensity_{name}": float(terms(part.behavior, part.data.action).mean())
        for name, terms in METRICS.items()
    }
    past = np.isin(practice.feature_names, Encoder.fit(episodes.states[list(history)]).names)
    with between(0.8, 0.95):
        secondary = (
            markov_estimates(models, followed, past, chosen, overall, min_ess) if markov else {}
        )
    values, notes = {name: [*map(c.row, c.gains)] for name, c in overall.items()}, {}
    for name, answer in secondary.items():
        if isinstance(answer, str):
            notes[name] = answer
        else:
            values[name].append(answer)
    return Evaluation(
        values=pd.DataFrame({"policy": name} | row for name in values for row in values[name]),
        diagnostics=stack(diagnostics).assign(
            markov_note=pd.array([*map(notes.get, overall)], "str")
        ),
        stages=stack(Comparison.stages),
        balance=stack(lambda c: pd.DataFrame(c.balance._asdict())),
        overlap=stack(lambda c: overlap(c.policy.practice, c.policy.target, c.policy.weights)),
        sensitivity=stack(bounds),
        subgroups=pd.DataFrame(by_group, columns=["policy", "subgroup", *SUBGROUP_COLUMNS]),
        episodes=stack(lambda c: _per_episode(c).assign(episode=follow_up.episodes[chosen])),
        increments=_frame(increments, INCREMENT_COLUMNS),
        cases=stack(lambda c: case_values(c, members, case_stage)),
        case_actions=stack(lambda c: case_actions(c, members, episodes.actions)),
        contrasts=_frame(contrasted, CONTRAST_COLUMNS),
        curves=stack(curve if isinstance(definition, Risk) else lambda c: no_curve),
        mortality=mortality(models, practice.data, followed, chosen, overall),
        adoption=_frame(adopted, ADOPTION_COLUMNS),
        thresholds=_frame(varied, THRESHOLD_COLUMNS),
        spared=spared,
        late=late_weights(episodes, whole, late, follow_up.horizon, seed),
        summary={
            "horizon": follow_up.horizon,
            "death_reward": follow_up.scale.death,
            "terminal_outcome": follow_up.outlasts_horizon,
            "late_entrants": int(offered.sum() - chosen.sum()),
            "estimated_propensities": practice.estimated,
            **scores,
        },
    )


def _frame(rows: Iterable[Mapping[str, Any]], columns: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=list(columns)).astype(columns)


def _compare(
    practice: Practice,
    candidates: Mapping[str, Candidate],
    estimators: Mapping[str, Estimator],
    mask: Bools,
    min_ess: float,
    comparisons: Mapping[str, float],
    n_boot: int,
    seed: int,
) -> dict[str, Comparison]:
    rows, part = mask[practice.data.follow_up.layout.episode], practice.select(mask)
    boot = Bootstrap(part.units, n_boot, seed, part.size)

    def estimates(name: str) -> Estimates:
        return Estimates(part, candidates[name].select(mask, rows), boot, estimators)

    usual = estimates(CURRENT_PRACTICE)

    def compared(name: str) -> Comparison:
        own = usual if name == CURRENT_PRACTICE else estimates(name)
        return Comparison(own, usual, min_ess, comparisons[name])

    return dict(zip(candidates, each_here(compared, list(candidates)), strict=True))


def _diagnostics(comparison: Comparison, sensitivity: bool) -> pd.DataFrame:
    problem = comparison.shortfall
    gamma = comparison.breakdown_gamma() if sensitivity else np.nan
    row = {
        "verdict": comparison.verdict,
        "gate": problem and problem.gate,
        "reason": problem and problem.reason,
        "remedy": problem and problem.remedy,
        "adjusted_low": comparison.scale.gain(comparison.gain - comparison.adjusted_margin),
        "adjusted_high": comparison.scale.gain(comparison.gain + comparison.adjusted_margin),
        "breakdown_gamma": gamma,
        "fragile": is_fragile(comparison.verdict, gamma),
    }
    return pd.DataFrame([row | asdict(comparison.diagnostics)]).astype(
        {"gate": "str", "reason": "str", "remedy": "str"}
    )


def _per_episode(comparison: Comparison) -> pd.DataFrame:
    policy, layout = comparison.policy, comparison.policy.weights.layout
    return pd.DataFrame(
        {
            "log_weight": layout.accumulate(log(policy.practice.ratio(policy.target)))[layout.last],
            "influence": comparison.influence / layout.n_episodes,
        }
    )
