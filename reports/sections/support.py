"""How far the policies are from practice: their choices, weights, overlap and balance."""

from practica.models.evaluation.diagnostics import PROPENSITY_EDGES, WEIGHT_EDGES
from practica.names import CURRENT_PRACTICE
from practica.reports import cells
from practica.reports.figures import support as figures
from practica.reports.page import Page
from practica.reports.results import supported, surest

MAX_BALANCED, MAX_COVARIATES = 3, 20  # The panels and rows that fit on a page.
HISTOGRAMS = {
    "weight": (
        "Episodes by weight, %",
        WEIGHT_EDGES,
        ["0", "to 0.3", "to 0.9", "to 3", "to 10", "to 30", "more"],
    ),
    "propensity": (
        "Decisions by chance of agreeing, %",
        PROPENSITY_EDGES,
        ["to 1%", "to 3%", "to 10%", "to 30%", "to 60%", "more"],
    ),
}


def add_support(page: Page) -> None:
    _choices(page)
    _balance(page)
    _overlap(page)
    _weights(page)


def _choices(page: Page) -> None:
    table = page.get("policy_case_actions").query("grouping == 'all'").dropna(subset="recommended")
    if table.empty:
        return
    shares = table.pivot(index="policy", columns="action", values="recommended")
    shares = shares.reindex(index=[CURRENT_PRACTICE, *page.verdicts], columns=page.actions)
    shares, axes = shares.rename(index=page.label), page.study.traits.dose_levels
    note = "What each would give at the decisions that were observed"
    if len(axes) == 2 and len(set(axes.values())) == 1:
        drawing = figures.dose_grids(shares, list(axes), max(axes.values()))
        note += ", in per cent, by dose level"
    else:
        drawing = figures.choices(shares, page.colours)
    note += ". Treatments that few patients had are left blank."
    page.figure("choices", "Where the policies differ from practice", drawing, note)


def _balance(page: Page) -> None:
    table = page.get("baseline_balance")
    if table.empty:
        return
    title = "Balance at the first decision, before and after weighting"
    note = (
        "How far the patients whose care agreed with the policy differ from all who were "
        "evaluated, in standard deviations and without the sign. Under 0.1 is usually taken as "
        "balanced. A category shows its largest difference, among levels with no small count."
    )
    rows = (
        (
            r.policy,
            page.verdicts[r.policy],
            page.feature_name(r.feature),
            *map(cells.number, (r.before, r.after)),
        )
        for r in table.itertuples()
    )
    page.table("balance", title, ["Policy", "Verdict", "Covariate", "Before", "After"], rows, note)
    pairs = page.get("policy_contrasts")[["policy", "reference"]].to_numpy().flat
    order = [*pairs, surest(supported(page.policies)).policy, *page.verdicts]
    names = [name for name in dict.fromkeys(order) if name in set(table["policy"])][:MAX_BALANCED]
    table = table[table["policy"].isin(names)].set_index("feature")
    worst = table[["before", "after"]].max(axis=1).groupby("feature").max().nlargest(MAX_COVARIATES)
    panels = {
        page.label(name): table[table["policy"] == name]
        .reindex(worst.index)
        .rename(page.feature_name)
        for name in names
    }
    page.figure(
        "balance",
        title,
        figures.balance(panels),
        f"{note} The table has every policy and covariate.",
    )


def _overlap(page: Page) -> None:
    table = page.get("policy_overlap").dropna(subset="share")
    if table[table["policy"] != CURRENT_PRACTICE].empty:
        return
    shares = {
        title: table[table["measure"] == measure]
        .pivot(index="policy", columns="at_least", values="share")
        .reindex(index=list(page.verdicts), columns=list(edges))
        .set_axis(names, axis=1)
        .rename(index=page.label)
        for measure, (title, edges, names) in HISTOGRAMS.items()
    }
    page.figure(
        "overlap",
        "Weights and overlap",
        figures.overlap(shares),
        "An episode's weight is 0 once its care departs from the policy or its follow-up is lost, "
        "and large if it followed an unusual course. On the right, how likely clinicians were to "
        "do as the policy says: overlap is poor where that is near 0.",
    )


def _weights(page: Page) -> None:
    rows = (
        (
            r.policy,
            page.verdicts[r.policy],
            page.size(r.ess),
            cells.number(r.mean_weight),
            cells.number(r.imbalance),
            page.share(r.largest_weight_share, r.episodes),
        )
        for r in page.policies.itertuples()
    )
    header = ["Policy", "Verdict", "Effective sample size", "Mean weight", "Worst imbalance"]
    page.table(
        "weights",
        "The weights in numbers",
        [*header, "Heaviest patient's share"],
        rows,
        "Sound weights average 1. The worst imbalance is the furthest that weighting moves any "
        "feature's mean, over all decisions at which the policy acts, in standard deviations.",
    )
