"""What each table needs before its counts are rounded."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from practica.reports.disclosure.rounding import Rounding

# In multiples of `min_cell_size`: the patients behind a set of quartiles, and behind a share.
FOR_QUARTILES, FOR_SHARE = 2, 4
MISSINGNESS_GRAIN = 0.1


def common(table: pd.DataFrame, rounding: Rounding, column: str = "patients") -> pd.DataFrame:
    """The rows that enough patients share."""
    return table[table[column] >= rounding.least]


def common_parts(table: pd.DataFrame, rounding: Rounding, whole: list[str]) -> pd.DataFrame:
    """The same, where rows that agree in `whole` add up to a total that is shown elsewhere."""

    def levelled(counts: pd.Series) -> pd.Series:
        small = counts < rounding.least
        pooled = rounding.levelled(pd.Series([*counts.mask(small, 0), counts[small].sum()]))
        return pooled.iloc[:-1].set_axis(counts.index)

    patients = table.groupby(whole)["patients"].transform(levelled)
    return common(table.assign(patients=patients), rounding)


def _coarse(table: pd.DataFrame, rounding: Rounding, *shares: str) -> pd.DataFrame:
    coarse = {
        name: list(map(rounding.coarse, table[name], table["patients"], strict=True))
        for name in shares
    }
    return table.assign(**coarse)


def bars(
    table: pd.DataFrame,
    rounding: Rounding,
    bar: list[str],
    share: str = "share",
    patients: str = "patients",
) -> pd.DataFrame:
    """Rows that agree in `bar` add up to one. A hidden share is missing."""
    table = table.reset_index(drop=True)
    shares = [
        rounding.shares(own[share], own[patients].sum(), own[patients] < rounding.least)
        for _, own in table.groupby(bar, dropna=False)
    ]
    return table.assign(**{share: pd.concat(shares)}) if shares else table


def attrition(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    """A rule that removes only a few is merged with the next."""
    steps: list[dict[str, Any]] = []
    for step in reversed(table.to_dict("records")):
        if steps and rounding.is_small(
            *(step[unit] - steps[0][unit] for unit in ("patients", "episodes"))
        ):
            steps[0]["rule"] = f"{step['rule']}; {steps[0]['rule']}"
        else:
            steps.insert(0, step)
    return pd.DataFrame(steps)


def participant_flow(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    return table.assign(episodes=table.groupby("step")["episodes"].transform(rounding.levelled))


def baseline(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    """Under a treatment, 0 is hidden like any small count, or a total would place the few."""
    parts = []
    for feature, own in table.groupby("feature", dropna=False, sort=False):
        part = own["level"].fillna("") + own["is_missing"].map({True: "\0", False: ""})
        everyone, patients = own["treatment"].isna(), own["patients"].astype(float)
        if pd.isna(feature):
            patients[~everyone] = rounding.levelled(patients[~everyone])
        else:
            patients[everyone] = rounding.levelled(patients[everyone])
            if not everyone.all():
                keys = pd.MultiIndex.from_arrays([part[~everyone], own["treatment"][~everyone]])
                cells = rounding.levelled_both_ways(patients[~everyone].set_axis(keys).unstack())
                cells = cells.clip(lower=rounding.stand_in).mul(cells.any(axis=1), axis=0)
                patients[~everyone] = cells.stack()[keys].to_numpy()
        few = own["patients"] < FOR_QUARTILES * rounding.least
        quartiles = {
            name: own[name].mask(few).map(_three_digits) for name in ("q1", "median", "q3")
        }
        parts.append(own.assign(patients=patients, **quartiles))
    return pd.concat(parts)


def _three_digits(value: float) -> float:
    return float(f"{value:.3g}")


def baseline_balance(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    """Only each covariate's largest difference is kept, since those of all levels add up."""
    few = (table["fewest"] < rounding.least).groupby([table["feature"], table["level"].fillna("")])
    shown = table[~few.transform("any")].set_index(["policy", "feature"])[["before", "after"]]
    return shown.abs().groupby(level=[0, 1], sort=False).max().round(2).reset_index()


def missing_by_stage(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    """Rounded up, so that a covariate with any gap shows one."""
    table = table[table["decisions"] >= FOR_SHARE * rounding.least]
    grain = table["decisions"].map(rounding.grain).clip(lower=MISSINGNESS_GRAIN)
    return table.assign(share=np.ceil((table["share"] / grain).astype(float).round(9)) * grain)


def sequences(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    """An exact mean of whole days gives away the count that it was divided by."""
    table = common_parts(table, rounding, ["level", "k"])
    means = [[float(f"{mean:.2g}") for mean in own] for own in table["mean_durations"]]
    return table.assign(mean_durations=means)


def persistence(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    table = table[table["at_risk"] >= FOR_QUARTILES * rounding.least]
    return _coarse(table.drop(columns="at_risk"), rounding, "still_on")


def tree_outlines(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    table = common(table, rounding)
    shares = [
        rounding.shares(pd.Series(node.shares), node.patients).dropna().to_dict()
        for node in table.itertuples()
    ]
    return table.assign(shares=shares)


def calibration(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    """Both axes are coarse alike, or rounding would look like poor calibration."""
    table = table[table["patients"] >= FOR_SHARE * rounding.least]
    return _coarse(table, rounding, "predicted", "observed")


def leaves(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    table = common(table, rounding)
    few = (table["probability"] * table["patients"]).between(0, rounding.least, "neither")
    table = table.assign(**{name: table[name].mask(few) for name in ("action", "probability")})
    return _coarse(table, rounding, "probability", *(["agreement"] if "agreement" in table else []))


def policy_lines(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    few = table["patients"] < FOR_SHARE * rounding.least
    today = ("followed_today", "commonest_today", "commonest_share")
    table = table.assign(**{name: table[name].mask(few) for name in today})
    return _coarse(table, rounding, "followed_today", "commonest_share")


def of_the_evaluated(
    tables: Mapping[str, pd.DataFrame], rounding: Rounding
) -> dict[str, pd.DataFrame]:
    """For the tables whose patients are counted in another."""
    everyone, groups = tables["policy_values"]["episodes"].max(), tables["policy_subgroups"]
    shares = ("changed_share", "unfollowed_share", "unmatched_share", "largest_weight_share")
    diagnostics = _coarse(tables["policy_diagnostics"].assign(patients=everyone), rounding, *shares)
    # The weights of a handful of patients tell how many they are.
    handful = diagnostics["ess"] < rounding.least
    weights = ("mean_weight", "largest_weight_share", "imbalance")
    diagnostics = diagnostics.assign(**{name: diagnostics[name].mask(handful) for name in weights})
    # The gain of all but a few, beside the gain of all, would give the outcome of those few.
    few = [rounding.is_small(size, everyone - size) for size in groups["episodes"]]
    sizes = tables["policy_values"].query("is_primary").set_index("policy")["ess"]
    curves = tables["policy_curves"]
    thinned = [
        _thinned(own, rounding.least / max(sizes[policy], 1))
        for policy, own in curves.groupby("policy", sort=False)
    ]
    return {
        "policy_diagnostics": diagnostics.drop(columns="patients"),
        "policy_subgroups": groups[~np.array(few, bool)],
        "policy_curves": pd.concat(thinned) if thinned else curves,
        "policy_case_actions": _case_actions(tables, rounding),
    }


def _case_actions(tables: Mapping[str, pd.DataFrame], rounding: Rounding) -> pd.DataFrame:
    """The case of everything becomes a bar. Of the others, large ones keep coarse shares."""
    actions, cases = tables["policy_case_actions"], tables["policy_cases"]
    whole = actions[actions["grouping"] == "all"].drop(columns="clinicians")
    large = cases[(cases["grouping"] != "all") & (cases["patients"] >= FOR_SHARE * rounding.least)]
    within = actions.merge(large[["policy", "grouping", "case", "patients"]])
    parts = [
        bars(whole, rounding, ["policy"], "recommended", "patients_given"),
        _coarse(within, rounding, "clinicians", "recommended"),
    ]
    return pd.concat(parts, ignore_index=True)


def _thinned(curve: pd.DataFrame, step: float) -> pd.DataFrame:
    """Its ends, and points that lie `step` apart in risk, so that it shows no single event."""
    risk, kept = curve["risk"].to_numpy(), [len(curve) - 1]
    for k in range(len(curve) - 2, 0, -1):
        if step <= risk[k] <= risk[kept[-1]] - step:
            kept.append(k)
    return curve.iloc[sorted({0, *kept})]


def monitoring(table: pd.DataFrame, rounding: Rounding) -> pd.DataFrame:
    """The monitors have left out the shares that rest on few patients.

    If none of a subject's shares is left, its zeros would place those few in time, so they go too.
    """
    metric, value = table["metric"], table["value"].astype(float)
    value = value.mask(metric.isin(["ess", "run_ess"]), value.map(rounding.rounded_down))
    value = value.mask(metric != "gain", value.round(2))
    own = [metric, table["subject"].fillna("")]
    ever = (table["value"] > 0).groupby(own).transform("any")
    return table.assign(value=value)[ever | ~metric.isin(["treatment_share", "missingness"])]
