"""Draws a figure as SVG."""

import io
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes

from a2hapd.report.figure import GREY, INK, SILVER, Figure, Panel, Series

_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",  # text stays text: sharp, searchable and small
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebee",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
}
_MARKERS = "osD^v"


def svg_of(figure: Figure) -> str:
    count = len(figure.panels)
    with matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": figure.name}]):
        sheet = matplotlib.figure.Figure(figsize=(10.5, max(4.0, 0.4 + 1.45 * count)), layout="constrained")
        stack = sheet.subplots(count, sharex=True, squeeze=False)[:, 0]
        for axes, panel in zip(stack, figure.panels, strict=True):
            _draw_panel(axes, panel)
        stack[-1].set(xlabel=figure.x_label, xscale="log" if figure.log_x else "linear")
        sheet.align_ylabels()
        text = io.StringIO()
        sheet.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "<svg" + text.getvalue().partition("<svg")[2]


def _draw_panel(axes: Axes, panel: Panel) -> None:
    axes.set(ylabel=panel.y_label, yscale="log" if panel.scale == "log" else "linear")
    axes.margins(x=0.01)
    for number, series in enumerate(panel.series):
        _draw_series(axes, series, number)
    for label, level in panel.levels.items():
        axes.axhline(level, color=INK, linewidth=0.9, linestyle=(0, (5, 3)), label=label)
    if panel.scale == "from zero":
        axes.set_ylim(0, 1.1 * max(axes.dataLim.y1, *panel.levels.values(), 0) or 1)
    axes.legend(loc="upper left", bbox_to_anchor=(1.0, 1.0), borderaxespad=0.3)


def _draw_series(axes: Axes, series: Series, number: int) -> None:
    x, value, low, high = (
        np.asarray(part, float) for part in (series.x, series.value, series.low, series.high)
    )
    look: dict[str, Any] = {"color": series.colour, "label": series.label}
    broad = series.colour == SILVER
    if series.value is None:
        axes.fill_between(x, low, high, linewidth=3 if broad else 0.8, **look)
    elif series.style == "dots":
        axes.plot(x, value, "o", markersize=5.5 if number == 0 else 2.5, **look)
    elif series.style == "points":
        axes.vlines(x, low, high, color=series.colour, linewidth=1, alpha=0.6)
        axes.plot(x, value, marker=_MARKERS[number], markersize=4.5, linewidth=1.5, **look)
    else:
        if series.low is not None:
            axes.fill_between(x, low, high, color=series.colour, alpha=0.2, linewidth=0)
        axes.plot(x, value, "--" if series.style == "dashed" else "-", linewidth=3 if broad else 1.2, **look)
