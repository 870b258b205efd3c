"""Drawing about 100,000 regions to a PNG, against one plain PolyCollection of the same polygons.

    python benchmarks/drawing.py [--cases PATH ...]

The polygons are found first. Each time is the best of a few, from an empty figure to the finished file.
"""

from __future__ import annotations

import io
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

import harness
import relu_regions as rr

FULL, QUICK = [(2, 4, 146)], [(2, 2, 8)]
BASELINE = "one PolyCollection"


def ways(partition: rr.Partition) -> dict[str, Callable[..., object]]:
    polygons, colors = partition.polygons(), rr.plot.pattern_colors(partition)

    def plain(ax: Axes, **style: Any) -> None:
        ax.add_collection(PolyCollection(polygons, facecolors=colors, **style))
        ax.autoscale_view()
        ax.set_aspect("equal")

    ours = partial(rr.plot.regions, partition)
    return {
        BASELINE: plain,
        f"{BASELINE}, with edges": partial(plain, edgecolors="black", linewidths=0.1),
        "by pattern": partial(ours, boundaries=False),
        "by pattern, with boundaries by layer": ours,
        "by slope": partial(ours, color="slope"),
        "by output": partial(ours, color="output", output=0),
    }


def seconds_to_png(draw: Callable[..., object], dpi: int) -> float:
    start = time.perf_counter()
    figure = Figure(figsize=(7, 6))
    draw(ax=figure.subplots())
    figure.savefig(io.BytesIO(), format="png", dpi=dpi)
    return time.perf_counter() - start


def main(argv: Sequence[str] | None = None) -> None:
    arguments = harness.parser(__doc__, cases=True).parse_args(argv)
    rounds, dpi = (1, 30) if arguments.quick else (3, 200)
    rows: list[harness.Row] = []
    for case in harness.chosen_cases(arguments, FULL, QUICK):
        if case.box.dim != 2 or not case.is_bounded:
            harness.progress(f"{case.name}: left out, since it is not a bounded plane")
            continue
        partition = rr.enumerate_regions(case.network, case.box, shapes=True)
        drawings = ways(partition)
        # Taking turns, so that a busy machine slows them alike.
        times = [[seconds_to_png(draw, dpi) for draw in drawings.values()] for _ in range(rounds)]
        best = dict(zip(drawings, map(min, zip(*times, strict=True)), strict=True))
        shared = {"case": case.name, "regions": len(partition)}
        rows += [shared | {"drawing": way, "seconds": best[way], "ratio": best[way] / best[BASELINE]} for way in best]
    harness.write_table(rows, arguments.output, "drawing")
    with harness.figure(arguments.output, "drawing", 1, 1, (8, 0.8 + 0.3 * len(rows))) as (ax,):
        labels = [harness.as_text(f"{row['case']}: {row['drawing']}") for row in rows]
        harness.bars(ax, labels, [row["seconds"] for row in rows], "seconds")


if __name__ == "__main__":
    main()
