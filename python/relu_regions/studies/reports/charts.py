"""Line charts of tables."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from relu_regions.studies.table import Table

REFERENCE: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1}
"""The style of a line from theory or from a paper."""

_MOST_MARKERS = 30


def grid(rows: int, columns: int, *, share_y: bool = False, height: float = 3.2) -> tuple[Figure, list[Axes]]:
    """A figure, and its panels in reading order."""
    figure = Figure(figsize=(min(10, 5.5 * columns), height * rows), layout="constrained")
    panels: list[Axes] = list(figure.subplots(rows, columns, sharey=share_y, squeeze=False).flat)
    for axes in panels:
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def curve(axes: Axes, table: Table[Any], x: str, y: str, **style: Any) -> None:
    """The mean of column `y` against `x`, in a band that holds the middle 80% of the trials.

    A point with a trial that is not finite is left out.
    """
    groups = table.groups(x)
    samples = [group.column(y).astype(float) for group in groups.values()]
    summaries = [[v.mean(), *np.quantile(v, [0.1, 0.9])] if np.isfinite(v).all() else [np.nan] * 3 for v in samples]
    mean, low, high = np.transpose(summaries)
    style.setdefault("marker", "." if len(groups) <= _MOST_MARKERS else "")
    (line,) = axes.plot(list(groups), mean, **style)
    axes.fill_between(list(groups), low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel=x.replace("_", " "), ylabel=y.replace("_", " "))


def curves(axes: Axes, table: Table[Any], x: str, y: str, *, by: str) -> None:
    """A labelled `curve` for each value of column `by`."""
    for value, group in table.groups(by).items():
        curve(axes, group, x, y, label=str(value))


def legend(figure: Figure, axes: Axes, title: str | None = None) -> None:
    """One panel's labels, beside the figure, where they hide no data."""
    key = figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", title=title, frameon=False)
    for text in key.get_texts():
        text.set_parse_math(False)


def epoch_axis(axes: Axes, table: Table[Any]) -> None:
    """A logarithmic axis of epochs, which still shows epoch 0."""
    epochs = table.column("epoch")
    decade = 10 ** np.floor(np.log10(epochs[epochs > 0].min()))
    axes.set_xscale("symlog", linthresh=decade, linscale=0.5)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlim(0, epochs.max())
