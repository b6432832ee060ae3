"""restricted/prototypes.html: the real patients that the prototype network compares others with."""

from typing import Any

import pandas as pd
from matplotlib.ticker import MaxNLocator

from practica.features.store import FeatureStore
from practica.reports.figures.style import INK, Colours, drawn, panels, treatment_legend, wrapped
from practica.reports.figures.support import choices
from practica.reports.page import Page
from practica.reports.study_report import render

SHOWN_FEATURES = 4


def render_prototypes(
    page: Page,
    store: FeatureStore,
    actions: pd.DataFrame | None,
    courses: pd.DataFrame,
    places: pd.DataFrame | None,
) -> str:
    """Each prototype's course is drawn in the features that tell the prototypes apart best."""
    history = store.state("context").select_dtypes("number").drop(columns="stage", errors="ignore")
    ends = courses.groupby("prototype").tail(1)[history.columns]
    features = list((ends.std() / history.std()).nlargest(SHOWN_FEATURES).index)
    prototypes = []
    for number, course in courses.groupby("prototype"):
        figures = [_course(course, {f: store.names[f][0] for f in features}, page.colours)]
        if actions is not None:
            own = actions.query("grouping == 'prototypes' and case == @number - 1")
            shares = own.pivot(index="policy", columns="action", values="recommended")
            figures.append(choices(shares.loc[own["policy"].unique()], page.colours))
        svgs = [figure.svg() for figure in figures]
        prototypes.append(
            {"number": number, "patient": course["patient_id"].iloc[0], "figures": svgs}
        )
    chart = None if places is None else _map(places, page.colours).svg()
    return render("prototypes.html", study=page.study, prototypes=prototypes, chart=chart)


@drawn
def _course(course: pd.DataFrame, names: dict[str, str], colours: Colours) -> Any:
    row = panels(2.1, 1, max(len(names), 1), squeeze=False)[0]
    given = [colours.get(action, "white") for action in course["action"]]
    for axes, (feature, name) in zip(row, names.items(), strict=False):
        axes.plot(course["stage"], course[feature], color=INK, lw=0.8, zorder=1)
        axes.scatter(course["stage"], course[feature], c=given, edgecolors=INK, linewidths=0.5)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        axes.set(title=wrapped(name, 18), xlabel="Stage")
    treatment_legend(row[0], colours, course["action"])
    return row[0]


@drawn
def _map(places: pd.DataFrame, colours: Colours) -> Any:
    axes, decisions = panels(5), places[~places["is_prototype"]].dropna(subset="action")
    axes.scatter(
        decisions["x"], decisions["y"], 5, list(decisions["action"].map(colours)), alpha=0.6, lw=0
    )
    ring = {"boxstyle": "circle", "facecolor": "white", "edgecolor": INK}
    for row in places[places["is_prototype"]].itertuples():
        axes.text(row.x, row.y, str(row.prototype), ha="center", va="center", size=8, bbox=ring)
    axes.set(xticks=[], yticks=[], xlabel="First principal axis", ylabel="Second")
    treatment_legend(axes, colours, decisions["action"])
    return axes
