"""A figure as data. Its picture and its CSV both come from here, so they cannot disagree."""

import csv
import io
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

CSV_OPENING = "quantity,series"

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, ORANGE, RED, GREEN, PURPLE = "#0072b2", "#e69f00", "#d55e00", "#009e73", "#cc79a7"
SKY, INK, GREY = "#56b4e9", "#1b1f24", "#8a929c"
SILVER = "#b4bac2"  # drawn broad, so that it shows behind a line that follows it


@dataclass(frozen=True)
class Series:
    """`low` and `high` are a band behind a line, the bars of points, or all there is of a range."""

    label: str
    colour: str
    x: ArrayLike
    value: ArrayLike | None = None
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    style: Literal["line", "dots", "points"] = "line"


@dataclass(frozen=True)
class Panel:
    y_label: str
    series: list[Series]
    levels: dict[str, float] = field(default_factory=dict)  # labelled horizontal lines
    scale: Literal["linear", "from zero", "log", "nines"] = "linear"


@dataclass(frozen=True)
class Figure:
    """Panels are stacked on one x axis."""

    name: str  # of its CSV file
    title: str
    caption: str
    x_label: str
    panels: list[Panel]
    log_x: bool = False

    def as_csv(self) -> str:
        text = io.StringIO()
        table = csv.writer(text, lineterminator="\n")
        table.writerow([*CSV_OPENING.split(","), self.x_label, "value", "low", "high"])
        for panel in self.panels:
            for series in panel.series:
                parts = (series.x, series.value, series.low, series.high)
                rows = np.column_stack(np.broadcast_arrays(*(np.asarray(part, float) for part in parts)))
                for x, *values in rows.tolist():
                    cells = (f"{value:.9g}" if value == value else "" for value in values)
                    table.writerow([panel.y_label, series.label, f"{x:.10g}", *cells])
        return text.getvalue()
