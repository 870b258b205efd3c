"""Draws a classifier's regions on the plane through three MNIST test digits."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

import relu_regions as rr
from relu_regions.studies.mnist import load_mnist

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", type=Path, default=Path(__file__).with_name("mnist-8-8.npz"))
parser.add_argument("--mnist", type=Path, help="a folder of IDX files (default: download them)")
parser.add_argument("--output", type=Path, default=Path("digits.pdf"), help="default: %(default)s")
arguments = parser.parse_args()

_, test = load_mnist(arguments.mnist)
images, labels = test.images[:3], test.labels[:3].tolist()
partition = rr.enumerate_regions(arguments.model, rr.Slice.through(images, extent=2))

figure = Figure(figsize=(5, 4), layout="compressed")
ax = figure.add_subplot()
rr.plot.regions(partition, ax=ax, color="class", decision_boundary=True, points=images, labels=labels)
ax.set_title(f"{len(partition):,} regions on a plane through three digits")
figure.savefig(arguments.output, dpi=300)
print(f"wrote {len(partition):,} regions to {arguments.output}")
