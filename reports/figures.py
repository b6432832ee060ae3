"""The report's figures, as inline SVG."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

INK, MUTED = "#1d2733", "#8a94a0"
VERDICT_COLOURS = {"better": "#1a7f5a", "worse": "#b3402f", "inconclusive": "#55616e"}
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "practica",
    "text.parse_math": False,  # A label such as $5 or $10 stays text.
    "font.size": 10,
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def _axes(height: float) -> Axes:
    return Figure(figsize=(8.4, height)).subplots()


def _svg(axes: Axes) -> Markup:
    stream = io.StringIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(
        stream, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    text = stream.getvalue()
    return Markup(text[text.index("<svg") :].replace("'DejaVu Sans'", "system-ui"))


def _short(label: str) -> str:
    return label if len(label) <= 36 else label[:35] + "…"


def _colours(count: int) -> Sequence[object]:
    if count <= 10:
        return [mpl.colormaps["tab10"](i) for i in range(count)]
    return list(mpl.colormaps["turbo"](np.linspace(0.03, 0.97, count)))


@mpl.rc_context(STYLE)
def forest_plot(policies: pd.DataFrame) -> Markup:
    """Each supported policy's gain and interval. An unsupported one gets words and no mark."""
    axes = _axes(0.9 + 0.4 * len(policies))
    axes.axvline(0, color=MUTED, linewidth=1)
    for y, policy in enumerate(policies.itertuples()):
        if policy.verdict == "unsupported":
            where = axes.get_yaxis_transform()
            axes.text(
                0.01,
                y,
                "unsupported: no estimate",
                color=MUTED,
                va="center",
                transform=where,
                style="italic",
                bbox={"facecolor": "white", "edgecolor": "none"},
            )
        else:
            colour = VERDICT_COLOURS[policy.verdict]
            axes.plot([policy.gain_low, policy.gain_high], [y, y], color=colour, linewidth=2)
            axes.plot(policy.gain, y, "o", color=colour)
    axes.set_yticks(range(len(policies)), [_short(name) for name in policies["policy"]])
    axes.set(
        ylim=(len(policies) - 0.5, -0.5), xlabel="Gain over current practice, with 95% interval"
    )
    return _svg(axes)


@mpl.rc_context(STYLE)
def treatment_mix(shares: pd.DataFrame, alerts: Sequence[pd.Timestamp]) -> Markup:
    """`shares` is periods x actions. Hidden small shares leave a gap at the top of a bar."""
    axes = _axes(max(3.2, 0.8 + 0.19 * min(shares.shape[1], 25)))
    starts = pd.DatetimeIndex(shares.index)
    x = (starts.year + (starts.month - 1) / 12).to_numpy()
    width, bottom = 0.9 * min(np.diff(x), default=1), np.zeros(len(x))
    bars = []
    for (_, share), colour in zip(shares.fillna(0).items(), _colours(shares.shape[1]), strict=True):
        bars.append(axes.bar(x, share, width, bottom, color=colour))
        bottom = bottom + share.to_numpy()
    flagged = x[starts.isin(alerts)]
    axes.plot(flagged, np.full(len(flagged), 1.04), "v", color=VERDICT_COLOURS["worse"])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.locator_params("x", integer=True)
    axes.set(ylim=(0, 1.08), ylabel="Share of decisions")
    labels = [_short(name) for name in shares.columns[:25]]
    axes.legend(
        bars[:25][::-1], labels[::-1], loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8
    )
    return _svg(axes)


@mpl.rc_context(STYLE)
def support_over_time(ess: pd.DataFrame) -> Markup:
    """`ess` is periods x policies."""
    axes = _axes(2.8)
    lines = [
        axes.plot(ess.index, values, marker=".", color=colour)[0]
        for (_, values), colour in zip(ess.items(), _colours(ess.shape[1]), strict=True)
    ]
    axes.set(ylim=(0, None), ylabel="Effective sample size")
    axes.legend(
        lines, map(_short, ess.columns), loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8
    )
    return _svg(axes)
