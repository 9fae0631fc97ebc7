"""Draws a figure as SVG."""

import io
import math
from collections.abc import Callable
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike, NDArray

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
_MARKERS = "osD^vPX"
_ASIDE_INCH = 0.035

Values = NDArray[np.float64]
Height = Callable[[ArrayLike | None], Values]  # where on the y axis a value lies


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
    axes.margins(x=0.015)
    height = _count_nines(axes, panel) if panel.scale == "nines" else _floats
    for number, series in enumerate(panel.series):
        _draw_series(axes, series, height, number, len(panel.series))
    for label, level in panel.levels.items():
        axes.axhline(float(height(level)), color=INK, linewidth=0.9, linestyle=(0, (5, 3)), label=label)
    if panel.scale == "from zero":
        axes.set_ylim(0, 1.1 * max(axes.dataLim.y1, *panel.levels.values(), 0) or 1)
    if panel.scale == "log":
        axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
        axes.yaxis.set_major_formatter("{x:g}")
    axes.legend(loc="upper left", bbox_to_anchor=(1.0, 1.0), borderaxespad=0.3)


def _floats(values: ArrayLike | None) -> Values:
    return np.asarray(values, float)


def _count_nines(axes: Axes, panel: Panel) -> Height:
    """An axis with a step for each further nine, and a last one for 100% itself."""
    shares = [_floats(part) for series in panel.series for part in (series.value, series.low)]
    misses = 1 - np.hstack([*shares, _floats(list(panel.levels.values()))])
    top = math.ceil(-math.log10(misses[misses > 0].min()) - 1e-6) + 1
    labels = [f"{100 * (1 - 10.0**-nines):.12g}%" for nines in range(top)]
    axes.set_yticks(range(top + 1), [*labels, "100%"])
    return lambda values: -np.log10(np.maximum(1 - _floats(values), 10.0**-top))


def _draw_series(axes: Axes, series: Series, height: Height, number: int, count: int) -> None:
    x, value, low, high = _floats(series.x), height(series.value), height(series.low), height(series.high)
    look: dict[str, Any] = {"color": series.colour, "label": series.label}
    broad = series.colour == SILVER
    if series.value is None:
        axes.fill_between(x, low, high, linewidth=3 if broad else 0.8, **look)
    elif series.style == "dots":
        axes.plot(x, value, "o", markersize=2.5 if number else 5.5, **look)
    elif series.style == "points":
        # Equal results are common, so each series is set a hair aside from the last.
        axes.margins(x=0.04)
        axes.update_datalim([(x.min(), value.min()), (x.max(), value.max())])
        aside = ScaledTranslation((number - (count - 1) / 2) * _ASIDE_INCH, 0, axes.figure.dpi_scale_trans)
        look["transform"] = axes.transData + aside
        axes.plot(x, value, marker=_MARKERS[number], markersize=4.5, linewidth=1.4, **look)
        if series.low is not None:
            del look["label"]
            axes.plot([x, x], [low, high], marker="_", markersize=3, linewidth=0.9, **look)
    else:
        if series.low is not None:
            axes.fill_between(x, low, high, color=series.colour, alpha=0.25, linewidth=0, zorder=2)
        axes.plot(x, value, linewidth=3 if broad else 1.2, **look)
