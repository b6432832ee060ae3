"""One look for every figure, and one colour for each treatment."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from math import ceil
from textwrap import fill
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Patch

Colours = Mapping[str, str]

WIDTH = 7.0  # Inches: the two columns of a journal.
INK, MUTED, FAINT = "#1d2733", "#77828f", "#dde2e8"
VERDICT_COLOURS = {"better": "#1a7f5a", "worse": "#b3402f", "inconclusive": "#55616e"}
# Light and dark of one hue in turn, so that neighbouring treatments read as a pair.
PAIRED = (
    *("#c3c8ce", "#7d8791", "#9ec5e8", "#2a6fb0", "#f7c48b", "#dd7a1c"),
    *("#a5d6a7", "#2e8b57", "#cdb4e6", "#7b4fb3", "#f2a9a0", "#c0392b"),
)
LINE_COLOURS = ("#1d2733", "#0f8b8d", "#c2185b", "#8d6e63", "#5c6bc0", "#9e9d24")
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "practica",
    "text.parse_math": False,  # A label such as $5 or $10 stays text.
    "font.size": 9,
    "text.color": INK,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "figure.constrained_layout.use": True,
}
LINE = 0.15  # Inches to a line of text.
MAX_LEGEND, MAX_LINES = 60, 12  # Beyond these a figure would be all label.


@dataclass(frozen=True)
class Drawing:
    """A figure that is yet to be drawn, here or in another process."""

    draw: Any
    arguments: tuple[Any, ...]
    named: dict[str, Any]

    def svg(self) -> str:
        stream, blank = io.StringIO(), dict.fromkeys(("Date", "Creator", "Format", "Type"))
        with mpl.rc_context(STYLE), warnings.catch_warnings():
            # The reader's browser draws the text, with its own fonts.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = self.draw.__wrapped__(*self.arguments, **self.named).figure
            # Left to itself, matplotlib would draw everything once more to lay it out.
            FigureCanvasSVG(figure)
            figure.get_layout_engine().execute(figure)
            with mpl.rc_context({"figure.constrained_layout.use": False}):
                figure.set_layout_engine(None)
            figure.savefig(stream, format="svg", metadata=blank)
        text = stream.getvalue()
        return text[text.index("<svg") :].replace("'DejaVu Sans'", "system-ui")


def drawn[**Arguments](draw: Callable[Arguments, Any]) -> Callable[Arguments, Drawing]:
    """Turns a function that returns a figure's axes into one that returns its `Drawing`."""

    @wraps(draw)
    def later(*arguments: Arguments.args, **named: Arguments.kwargs) -> Drawing:
        return Drawing(later, arguments, named)

    return later


def panels(height: float, rows: int = 1, columns: int = 1, **shared: Any) -> Any:
    return Figure(figsize=(WIDTH, height), dpi=72).subplots(rows, columns, **shared)


def wrapped(label: str, width: int = 30) -> str:
    return fill(" ".join(label.split()), width, max_lines=MAX_LINES, placeholder="…")


def lines_in(label: str) -> int:
    return label.count("\n") + 1


def labelled_rows(
    labels: Sequence[str], margin: float, columns: int = 1, width: int = 30, **shared: Any
) -> Any:
    """Panels with a row for each label, from the top, tall enough for the longest."""
    shown = [wrapped(label, width) for label in labels]
    row = 0.13 + LINE * max(map(lines_in, shown))
    every = panels(margin + row * len(shown), 1, columns, sharey=True, **shared)
    first = every[0] if columns > 1 else every
    first.set_yticks(range(len(shown)), shown)
    first.set_ylim(len(shown) - 0.5, -0.5)
    return every


def label_periods(axes: Axes, places: Sequence[float], labels: Sequence[str]) -> None:
    """As many of the labels as fit."""
    every = ceil(len(labels) * (max(map(len, labels)) + 3) / 80)
    axes.set_xticks(list(places)[::every], list(labels)[::every])


def treatment_colours(actions: Sequence[str]) -> dict[str, str]:
    palette: Sequence[str] = PAIRED[3::2] if len(actions) <= 5 else PAIRED
    if len(actions) > len(PAIRED):
        palette = [to_hex(c) for c in mpl.colormaps["turbo"](np.linspace(0.05, 0.95, len(actions)))]
    return dict(zip(actions, palette, strict=False))


def line_style(index: int) -> dict[str, Any]:
    """For policies and models, which must not be taken for treatments."""
    dashes = ("-", "--", ":", "-.")[index // len(LINE_COLOURS) % 4]
    return {"color": LINE_COLOURS[index % len(LINE_COLOURS)], "linestyle": dashes, "marker": "."}


def legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Under the figure, which grows to hold it."""
    shown = [wrapped(label, 40) for label in labels[:MAX_LEGEND]]
    if not shown:
        return
    widest = max(len(line) for label in shown for line in label.split("\n"))
    columns, figure = min(len(shown), max(100 // (widest + 9), 1)), axes.get_figure(root=True)
    assert figure is not None
    rows = ceil(len(shown) / columns) * (0.03 + LINE * max(map(lines_in, shown)))
    figure.set_figheight(figure.get_figheight() + rows)
    figure.legend(handles[:MAX_LEGEND], shown, loc="outside lower center", ncols=columns)


def treatment_legend(axes: Axes, colours: Colours, used: Any) -> None:
    labels = [label for label in colours if label in set(used)]
    legend(axes, [Patch(color=colours[label]) for label in labels], labels)


def stacked(
    axes: Axes, places: Any, shares: Any, colours: Colours, size: float, across: bool
) -> None:
    """`shares` is a frame with a row per place and a column per treatment."""
    start = np.zeros(len(shares))
    for label in (label for label in colours if label in shares):
        share = shares[label].fillna(0).to_numpy(float)
        shown, bar = share > 0, axes.barh if across else axes.bar
        bar(np.asarray(places)[shown], share[shown], size, start[shown], color=colours[label])
        start += share
