"""The behavior models: their scores, their explanations, and the comparison of states."""

from typing import Any

import numpy as np
import pandas as pd

from practica.reports import cells
from practica.reports.cells import Cell
from practica.reports.figures import behavior as figures
from practica.reports.numbers import estimate
from practica.reports.page import Page
from practica.study.states import THESIS_STATES

SWITCH_COLOURS = {"switch": "#1d2733", "stay": "#dde2e8"}
PARTS = {
    "action": "Which treatment is given",
    "first": "Which treatment is given first",
    "switch": "Whether treatment changes",
    "treatment": "Which treatment is started",
}
SCORES = {"auroc": "AUROC", "log_loss": "Log loss", "sce": "Calibration error"}


def add_behavior(page: Page) -> None:
    _scores(page)
    _trees(page)
    _explanations(page)
    if page.study.compare_states and len(page.get("behavior_scores")):
        _compare_states(page, page.get("behavior_scores"))


def _scores(page: Page) -> None:
    models = page.get("behavior_models")[["model", "state"]]
    scores = page.get("behavior_scores").merge(models)
    staged = scores["stratum"].str.fullmatch(r"stage \d+")
    rows: dict[tuple[str, str], dict[str, Cell]] = {}
    for r in scores[~staged].itertuples():
        rows.setdefault((r.model, r.stratum), {})[r.metric] = estimate(
            r.value, r.low, r.high, "", 3
        )
    page.table(
        "behavior_scores",
        "The models' scores",
        ["Model", "Decisions", *SCORES.values()],
        ((*key, *(own[metric] for metric in SCORES)) for key, own in rows.items()),
        "On the evaluation patients, with 95% intervals.",
    )
    if len(calibration := page.get("behavior_calibration").merge(models)):
        by_stage = scores[staged & (scores["metric"] == "auroc")]
        by_stage = by_stage.assign(stage=by_stage["stratum"].str.removeprefix("stage ").astype(int))
        drawing = figures.fit(calibration, by_stage)
        page.figure(
            "behavior_fit", "How well the models fit", drawing, "On the evaluation patients."
        )


def _trees(page: Page) -> None:
    outlines = page.get("tree_outlines")
    for part, outline in outlines.groupby("part", sort=False) if len(outlines) else ():
        if not any(outline["shares"]):
            continue
        page.figure(
            f"tree_{part}",
            PARTS[part],
            figures.tree(outline, SWITCH_COLOURS if part == "switch" else page.colours),
            f"The top of the model {outline['model'].iloc[0]}. Read down through the indented "
            "conditions. A gap in a bar is hidden small counts.",
        )


def _explanations(page: Page) -> None:
    def leaf(row: Any) -> tuple[str, Cell, Cell]:
        return row.action, page.share(row.probability, row.patients), page.count(row.patients)

    def rows(name: str) -> Any:
        return page.get(f"behavior_{name}").itertuples()

    ending = ["Likeliest", "Probability", "Patients"]
    page.table(
        "leaves",
        "Every leaf of the trees",
        ["Model", "Tree", "When", *ending],
        ((r.model, r.part, r.conditions, *leaf(r)) for r in rows("rules")),
    )
    page.table(
        "coefficients",
        "The logistic models' terms",
        ["Model", "Treatment", "Feature", "Per", "Log odds"],
        (
            (r.model, r.action, r.term, r.unit, cells.significant(r.coefficient, "+"))
            for r in rows("coefficients")
        ),
    )
    page.table(
        "risk_score",
        "Risk score",
        ["Condition", "Points", "Treatment", "Probability"],
        (
            (r.term, cells.number(r.points, 0), r.action, cells.percent(r.probability))
            for r in rows("points")
        ),
    )
    page.table(
        "soft_trees",
        "The soft trees, read with one feature per node",
        ["Model", "Node", "Reading", "Agreement", "If yes", "If no", *ending],
        (
            (
                *(r.model, cells.number(r.node, 0), r.reading, page.share(r.agreement, r.patients)),
                *(cells.number(r.yes, 0), cells.number(r.no, 0), *leaf(r)),
            )
            for r in rows("gates")
        ),
    )
    page.table(
        "prototypes",
        "The prototypes",
        ["Prototype", *ending],
        ((cells.number(r.prototype, 0), *leaf(r)) for r in rows("prototypes")),
    )


def _compare_states(page: Page, scores: pd.DataFrame) -> None:
    states = [*THESIS_STATES, "sequence"]
    overall = scores.query("stratum == 'all' and metric == 'auroc'")
    table = overall.pivot(index="state", columns="model", values="value").reindex(
        index=states, columns=["logistic", "tree", "mlp", "prototypes", "recurrent_tree", "rnn"]
    )
    rows = (
        (state, *(cells.number(100 * value, 1) for value in row))
        for state, *row in table.itertuples()
    )
    note = "AUROC in per cent, by what each model sees."
    page.table("states", "Which history matters", ["State", *table.columns], rows, note)
    products = page.get("behavior_inverse_products")
    products = products[
        products["model"] == np.where(products["state"] == "sequence", "prototypes", "logistic")
    ]
    curves = products.pivot(index="stage", columns="state", values="median_log10")
    page.figure(
        "inverse_products",
        "How fast weights can grow",
        figures.series(curves.reindex(columns=states), "Stage", "Median log10 of the product"),
        "The product of inverse probabilities, which importance weights grow with.",
    )
