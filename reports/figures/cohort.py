"""Who is in the study, and what is known of them."""

from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from practica.reports.figures.style import MUTED, drawn, panels, short

BOX = {"boxstyle": "round,pad=0.5", "facecolor": "#f4f6f8", "edgecolor": MUTED}
ARROW = {"arrowstyle": "-|>", "color": MUTED, "shrinkA": 0, "shrinkB": 0}


@drawn
def cohort_flow(steps: Sequence[tuple[str, str, str]]) -> Any:
    """Each step has a rule, who remains, and who was removed."""
    rules = [fill(short(rule, 240), 62) for rule, _, _ in steps]
    heights = np.array([0.17 * (rule.count("\n") + 2) + 0.14 for rule in rules])
    tops = np.r_[0, np.cumsum(heights + 0.3)]
    axes = panels(tops[-1])
    for k, (rule, (_, left, removed)) in enumerate(zip(rules, steps, strict=True)):
        axes.text(
            0.33, tops[k] + heights[k] / 2, f"{rule}\n{left}", ha="center", va="center", bbox=BOX
        )
        if k:
            axes.annotate("", (0.33, tops[k]), (0.33, tops[k] - 0.3), arrowprops=ARROW)
        if removed:
            axes.annotate("", (0.7, tops[k] - 0.17), (0.33, tops[k] - 0.17), arrowprops=ARROW)
            axes.text(0.71, tops[k] - 0.17, removed, va="center", color=MUTED)
    axes.set(xlim=(0, 1), ylim=(tops[-1] - 0.22, -0.08))
    axes.axis("off")
    return axes


@drawn
def missingness_map(rates: pd.DataFrame) -> Any:
    """Covariates x stages."""
    axes = panels(0.9 + 0.19 * max(len(rates), 3))
    edges = np.arange(rates.shape[1] + 1) + 0.5, np.arange(len(rates) + 1) - 0.5
    cells = axes.pcolormesh(
        *edges, rates, cmap="Greys", vmin=0, vmax=1, edgecolors="#dde2e8", lw=0.3
    )
    axes.set_yticks(range(len(rates)), map(short, rates.index))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="Stage", ylim=(len(rates) - 0.5, -0.5))
    bar = axes.figure.colorbar(
        cells, label="Missing", format=PercentFormatter(1), aspect=max(len(rates), 6)
    )
    bar.solids.set_rasterized(False)
    return axes
