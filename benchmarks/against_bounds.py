"""Exact counts on all of input space against the bounds for each architecture, by width and by depth.

    python benchmarks/against_bounds.py [--cases PATH ...]

r(n, m) is Zaslavsky's count for all n neurons as hyperplanes in m dimensions. It is the maximum for one hidden layer,
and no bound for more. "Montufar lower" is what his folding construction reaches at least, and "folded" is that
network's exact count. Serra's and Montufar's upper bounds hold for every network of the shape.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import harness
import relu_regions as rr

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each sweep's name, what it varies, and its inputs, depths and widths.
FULL = {
    ("2 inputs, 1 layer", "width"): [(2, 1, width) for width in (4, 8, 16, 32, 64, 128, 256)],
    ("2 inputs, 3 layers", "width"): [(2, 3, width) for width in (2, 4, 6, 8, 12, 16, 24, 32)],
    ("2 inputs, width 6", "depth"): [(2, depth, 6) for depth in range(1, 8)],
    ("4 inputs, 1 layer", "width"): [(4, 1, width) for width in (4, 8, 16, 32, 64)],
    ("4 inputs, 3 layers", "width"): [(4, 3, width) for width in (4, 6, 8, 10, 12)],
    ("4 inputs, width 8", "depth"): [(4, depth, 8) for depth in range(1, 6)],
}
QUICK = {("2 inputs, 1 layer", "width"): [(2, 1, 4), (2, 1, 8)], ("2 inputs, width 4", "depth"): [(2, 2, 4), (2, 3, 4)]}
STYLES = {
    "Montufar upper": ("--", "C1"),
    "Serra upper": ("-", "C3"),
    "Montufar lower": ("-", "C2"),
    "r(n, m)": (":", "0.3"),
    "folded": ("s", "C2"),
    "exact": ("o", "C0"),
}


def compare(case: harness.Case, seconds: float, *, folded: bool) -> harness.Row:
    harness.progress(case.name)
    inputs, widths = len(case.box.chart(case.network.input_shape).lower), case.network.hidden_widths or ()
    row: harness.Row = {"case": case.name, "inputs": inputs, "depth": len(widths), "width": max(widths, default=0)}
    row |= dict.fromkeys(["exact", "folded", "r(n, m)", "Montufar lower", "Serra upper", "Montufar upper"])
    row["r(n, m)"] = rr.bounds.zaslavsky(sum(widths), inputs)
    row["Serra upper"] = rr.bounds.serra_upper(inputs, widths)
    row["Montufar upper"] = rr.bounds.montufar_upper(inputs, widths)
    with suppress(ValueError):  # It needs layers at least as wide as the input.
        row["Montufar lower"] = rr.bounds.montufar_lower(inputs, widths)
    try:
        row["exact"] = rr.count_regions_exact(case.network, case.box, timeout=seconds)
        if folded:
            row["folded"] = rr.count_regions_exact(rr.constructions.montufar_folding(inputs, widths), timeout=seconds)
    except rr.Incomplete:
        row["note"] = f"over {seconds:g} s"
    return row


def draw_panel(ax: Axes, rows: Sequence[harness.Row], along: str) -> None:
    for column, (style, colour) in STYLES.items():
        # Logarithms of integers, since a bound may not fit in a float.
        points = [(row[along], math.log10(row[column])) for row in rows if row[column] is not None]
        line = style if along != "case" or style in "so" else "_"
        places = [harness.as_text(place) if along == "case" else place for place, _ in points]
        fill = "none" if column == "folded" else colour
        size = 4 if column == "exact" else 8
        ax.plot(places, [y for _, y in points], line, color=colour, label=column, markerfacecolor=fill, markersize=size)
    ax.locator_params("y", integer=True)
    ax.yaxis.set_major_formatter("$10^{{{x:g}}}$")
    ax.set(xlabel=along, ylabel="regions")
    if along == "case":
        ax.tick_params("x", rotation=90)
    else:
        ax.locator_params("x", integer=True)


def draw(sweeps: dict[tuple[str, str], list[harness.Row]], folder: Path) -> None:
    columns = min(len(sweeps), 3)
    lines = len(sweeps) // columns
    with harness.figure(folder, "against_bounds", lines, columns, (11, 1.5 + 2.4 * lines)) as axes:
        for ax, ((title, along), rows) in zip(axes, sweeps.items(), strict=True):
            draw_panel(ax, rows, along)
            ax.set_title(title)
        axes[0].figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper")


def main(argv: Sequence[str] | None = None) -> None:
    parser = harness.parser(__doc__, cases=True)
    parser.add_argument("--seconds", type=float, default=15, help="the cap on each count (default: %(default)s)")
    arguments = parser.parse_args(argv)

    if arguments.cases:
        rows = [compare(case, arguments.seconds, folded=False) for case in harness.given_cases(arguments.cases)]
        sweeps = {("each on its own domain", "case"): rows}
    else:
        everywhere = rr.Box(-np.inf, np.inf)
        sweeps = {
            sweep: [
                compare(replace(harness.seeded_case(*shape), box=everywhere), arguments.seconds, folded=True)
                for shape in shapes
            ]
            for sweep, shapes in (QUICK if arguments.quick else FULL).items()
        }
    harness.write_table([row for rows in sweeps.values() for row in rows], arguments.output, "against_bounds")
    draw(sweeps, arguments.output)


if __name__ == "__main__":
    main()
