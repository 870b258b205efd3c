"""The report on regions during training."""

from __future__ import annotations

from itertools import product

from matplotlib.figure import Figure

from relu_regions.studies.reports.charts import REFERENCE, curves, epoch_axis, grid, legend
from relu_regions.studies.reports.run import Outputs, Run
from relu_regions.studies.table import Table
from relu_regions.studies.training_regions import TrainingRow, regions_during_training


def outputs(run: Run) -> Outputs:
    """The table and Figure 10."""
    settings = run.settings(architectures=[(5, 8), (2, 8)], epochs=(0, 1, 2), trials=2)
    table = regions_during_training(*run.digits, threads=run.threads, **settings)
    yield "training.csv", table
    yield "training.png", draw(table)


def draw(table: Table[TrainingRow]) -> Figure:
    """Regions over N on lines, and over N squared on planes. The dashed lines are N and half of N squared."""
    figure, panels = grid(2, 2, height=2.9)
    for axes, (dim, placement) in zip(panels, product((1, 2), table.groups("placement")), strict=True):
        curves(axes, table.where(dim=dim, placement=placement), "epoch", "scaled_regions", by="network")
        axes.axhline(1 / dim, label="N, or N² / 2", **REFERENCE)
        epoch_axis(axes, table)
        shape, scale = ("lines", "N") if dim == 1 else ("planes", "N²")
        axes.set(title=f"{shape}, {placement}", ylabel=f"regions / {scale}", ylim=0)
    legend(figure, panels[0], "layers x width")
    return figure
