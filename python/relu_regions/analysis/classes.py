"""Where a classifier gives each class."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relu_regions import _core
from relu_regions._lowering import InputShape, Problem
from relu_regions.analysis.class_gate import classes_of, with_class_gate
from relu_regions.analysis.pieces import Fractions
from relu_regions.analysis.rounding import all_nearest
from relu_regions.analysis.run import Run, running
from relu_regions.analysis.unsafe import class_scores
from relu_regions.domains import Domain
from relu_regions.network import Network
from relu_regions.regions import Partition, RegionList, enumerate_regions
from relu_regions.regions.cell import Cell
from relu_regions.regions.patterns import Positions
from relu_regions.regions.polyhedron import Polyhedron
from relu_regions.regions.rationals import quotients
from relu_regions.regions.setting import Setting
from relu_regions.regions.shapes import gathered
from relu_regions.stages import Dense, Floats, Step

# Below this, the volumes of small regions may have underflowed.
_LEAST_FLOAT_VOLUME = 2.0**-900


class DecisionBoundary:
    """The facets across which the class changes.

    Attributes:
        partition: The activation regions, split further by class. Its network gives the winning score.
        labels: The class of each of those regions.
        pairs: For each facet, the indices of the regions on its two sides, the lower class first.
    """

    def __init__(self, partition: Partition, threads: int | None) -> None:
        self.partition = partition
        self._setting = Setting(partition.problem, threads)
        self.labels = classes_of(self._setting.layout, partition.keys)
        contacts = partition.problem.core_search().contacts(partition.keys, self._setting.threads)
        contacts = contacts[self.labels[contacts[:, 0]] != self.labels[contacts[:, 1]]]
        pairs = np.take_along_axis(contacts[:, :2], self.labels[contacts[:, :2]].argsort(axis=1), axis=1)
        self.pairs, firsts = np.unique(pairs, axis=0, return_index=True)
        self._contacts = contacts[firsts]

    @property
    def classes(self) -> Positions:
        """For each facet, the classes on its two sides."""
        return np.asarray(self.labels[self.pairs])

    @cached_property
    def vertices(self) -> list[Floats]:
        """Each facet's corners in the own coordinates of a bounded domain: a segment's ends in two dimensions."""
        if not len(self):
            return []
        shapes, (regions, _, layers, gates) = self.partition.shapes, self._contacts.T
        facets, starts = gathered(np.diff(shapes.facet_starts), regions)
        owners = np.repeat(np.arange(len(self)), np.diff(starts))
        is_named = shapes.facet_gates[facets] == self._setting.layout.columns(layers, gates)[owners]
        # A maximum can have several facets in one region, and across a step two regions may share only part of one.
        has_steps = any(isinstance(stage, Step) for stage in self._setting.layout.stages)
        is_clear = (np.bincount(owners[is_named], minlength=len(self)) == 1) & (not has_steps)
        entries, ends = gathered(np.diff(shapes.facet_vertex_starts), facets[is_named & is_clear[owners]])
        corners = shapes.vertices[shapes.facet_vertices[entries]]
        clear = (corners[start:end] for start, end in pairwise(ends.tolist()))
        return [next(clear) if is_clear[k] else self._vertices(k, exact=False) for k in range(len(self))]

    def exact_vertices(self, facet: int) -> Fractions:
        """One facet's corners in Fractions. The domain need not be bounded, but rays are left out."""
        return self._vertices(facet, exact=True)

    def __len__(self) -> int:
        return len(self.pairs)

    def __repr__(self) -> str:
        return f"<DecisionBoundary of {len(self):,} facets, among {len(self.partition):,} regions>"

    def _vertices(self, facet: int, *, exact: bool) -> NDArray[Any]:
        setting = self._setting
        near, far = (Cell(setting, key).polyhedron.rows for key in self.partition.keys[self.pairs[facet]])
        # The shared plane is the one row that the two have with opposite signs. With its far copy left out, the rest
        # have an interior, of which the shared part is a facet.
        (plane,) = set(map(tuple, near)) & set(map(tuple, -far))
        rows = sorted({*map(tuple, near), *map(tuple, far)} - {tuple(-entry for entry in plane)})
        corners = Polyhedron(rows, setting.dim, setting.has_bounded_box).generators.vertices
        points = setting.local_frame.points(corners[corners @ np.array(plane, object) == 0])
        return quotients(points[:, 1:], points[:, :1], exact=exact)


def decision_boundary(
    model: object,
    domain: Domain | None = None,
    *,
    threads: int | None = None,
    timeout: float | None = None,
    max_regions: int | None = None,
    input_shape: InputShape = None,
    activation: str | None = None,
) -> DecisionBoundary:
    """Where the class changes on `domain`, with classes as in `ClassChanges`. The options are `enumerate_regions`'s."""
    classifier = with_class_gate(Problem.of(model, domain, input_shape, activation).network)
    partition = enumerate_regions(classifier, domain, threads=threads, timeout=timeout, max_regions=max_regions)
    return DecisionBoundary(partition, threads)


def class_shares(
    model: object,
    domain: Domain,
    *,
    exact: bool = False,
    threads: int | None = None,
    timeout: float | None = None,
    input_shape: InputShape = None,
    activation: str | None = None,
) -> NDArray[Any]:
    """The share of a bounded domain's volume that each class has, with classes as in `ClassChanges`.

    The regions are exact, and their volumes come from float vertices. With `exact` the shares are Fractions, and each
    region is measured in integers, which is far slower. The other options are those of `count_regions_exact`.
    """
    with running(threads, timeout) as run:
        problem = Problem.of(model, domain, input_shape, activation)
        count = len(class_scores(problem.network.output_size))
        setting = Setting(replace(problem, network=with_class_gate(problem.network)), threads)
        if not exact and (shares := _float_shares(setting, count, run)) is not None:
            return shares
        shares = _exact_shares(setting, count, run)
    return shares if exact else all_nearest(shares)


def _float_shares(setting: Setting, count: int, run: Run) -> Floats | None:
    """None where floats cannot hold the volumes, or the core has none to give."""
    volumes = np.zeros(count)
    with suppress(_core.CellNotApplicable), np.errstate(all="ignore"):
        for batch in run.stream(setting.problem.core_search("vertex"), "volumes"):
            volumes += np.bincount(classes_of(setting.layout, batch["keys"]), batch["volumes"][batch["order"]], count)
        if _LEAST_FLOAT_VOLUME < volumes.sum() < np.inf:
            return np.asarray(volumes / volumes.sum())
    return None


def _exact_shares(setting: Setting, count: int, run: Run) -> Fractions:
    volumes = np.full(count, Fraction())
    if not setting.has_bounded_box and not _domain_alone(setting.problem).is_bounded:
        raise ValueError("shares need a bounded domain; pass a Box with finite sides, say")
    for batch in run.stream(setting.problem.core_search(), "keys"):
        for label, region in zip(
            classes_of(setting.layout, batch["keys"]), RegionList(setting, batch["keys"]), strict=True
        ):
            run.poll()
            volumes[label] += region.local.exact.volume
    return np.asarray(volumes / volumes.sum())


def _domain_alone(problem: Problem) -> Polyhedron:
    size = problem.network.input_size
    constant = Network(problem.network.input_shape, [Dense(0, np.zeros((1, size)), np.zeros(1))])
    return Cell(Setting(replace(problem, network=constant)), np.zeros(1, np.uint8)).polyhedron
