"""A polyhedron with interior, in exact integers and a chart's coordinates."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from relu_regions import _core
from relu_regions.domains.triangulation import pulled_simplices
from relu_regions.errors import TooLarge
from relu_regions.regions.rationals import Integers, as_integers, echelon, primitive

MOST_VERTEX_DIMENSIONS = 7


class Generators(NamedTuple):
    """The polyhedron is the hull of the vertices, plus the cone of the rays, plus the span of the lines."""

    vertices: Integers
    rays: Integers
    lines: Integers


class Polyhedron:
    """The points where `rows` are positive. The rows are primitive and distinct, and none is constant.

    `facet_rows` gives the facets, where the caller has a faster way to them than from the rows alone.
    """

    def __init__(
        self,
        rows: Sequence[Sequence[int]],
        dim: int,
        is_known_bounded: bool,
        facet_rows: Callable[[], Iterable[Sequence[int]]] | None = None,
    ) -> None:
        self.rows = as_integers(rows, 1 + dim)
        self.dim = dim
        self._is_known_bounded = is_known_bounded
        self._facet_rows = facet_rows

    @cached_property
    def interior_point(self) -> Integers:
        """A point where every row is positive."""
        return np.array(_describe(self.rows, "interior_point")[0], dtype=object)

    @cached_property
    def facets(self) -> list[int]:
        """The rows that cannot be left out."""
        if self._facet_rows is None:
            return _describe(self.rows, "facets")[1]
        found = set(map(primitive, self._facet_rows()))
        return [index for index, row in enumerate(self.rows.tolist()) if tuple(row) in found]

    @cached_property
    def generators(self) -> Generators:
        """With lines, there is one vertex on each smallest face."""
        normals = self.rows[:, 1:] if self.dim <= MOST_VERTEX_DIMENSIONS else self._few_normals()
        reduced = echelon(normals)
        # Moving along lines brings any point to zero in the coordinates that are not pivots.
        kept = [0, *(1 + pivot for pivot in reduced.pivots)]
        found = sorted(map(primitive, _describe(self.rows[:, kept], "vertices")[2]))
        points = np.zeros((len(found), 1 + self.dim), dtype=object)
        points[:, kept] = as_integers(found, len(kept))
        is_ray = points[:, 0] == 0
        return Generators(points[~is_ray], points[is_ray], np.insert(reduced.null_space(), 0, 0, axis=1))

    @cached_property
    def is_bounded(self) -> bool:
        """By Stiemke's theorem: whether the normals span the space and have a positive combination that is zero."""
        if self._is_known_bounded or len(self.rows) <= self.dim:
            return self._is_known_bounded
        reduced = echelon(self.rows[self.facets, 1:].T)
        if len(reduced.pivots) < self.dim:
            return False
        return point_where_positive(np.insert(reduced.null_space().T, 0, 0, axis=1)) is not None

    @cached_property
    def facet_masks(self) -> set[int]:
        """For each facet of a bounded polyhedron, a bit mask of the vertices on it."""
        is_on = self.rows[self.facets] @ self.generators.vertices.T == 0
        return {sum(1 << vertex for vertex in np.flatnonzero(row).tolist()) for row in is_on}

    @cached_property
    def volume(self) -> Fraction:
        """The volume of a bounded polyhedron."""
        vertices = self.generators.vertices
        simplices = vertices[pulled_simplices(len(vertices), self.facet_masks)]
        sizes = [Fraction(echelon(simplex).scale, math.prod(simplex[:, 0])) for simplex in simplices]
        # Neighbours share denominators, so adding in pairs keeps the numbers short.
        while len(sizes) > 1:
            sizes = [sum(sizes[start : start + 2], Fraction()) for start in range(0, len(sizes), 2)]
        return sizes[0] / math.factorial(self.dim)

    def _few_normals(self) -> Integers:
        normals = self.rows[:, 1:]
        if self._is_known_bounded or len(echelon(normals, MOST_VERTEX_DIMENSIONS + 1).pivots) > MOST_VERTEX_DIMENSIONS:
            raise TooLarge(
                f"vertices and volumes are computed in up to {MOST_VERTEX_DIMENSIONS} dimensions, and this region has "
                f"{self.dim}; use its halfspaces, or take a slice"
            )
        return normals


def point_where_positive(rows: Iterable[Sequence[int]] | Integers) -> Integers | None:
    """A point at which every row is positive, if there is one. There must be a row."""
    listed = [list(row) for row in rows]
    if any(row[0] <= 0 and not any(row[1:]) for row in listed):
        return None
    distinct = list(dict.fromkeys(primitive(row) for row in listed if any(row[1:])))
    if not distinct:
        return np.array([1] + [0] * (len(listed[0]) - 1), dtype=object)
    found = _core.describe(distinct, len(listed[0]) - 1, "interior_point")
    return None if found is None else np.array(found[0], dtype=object)


def _describe(
    rows: Integers, wanted: Literal["interior_point", "facets", "vertices"]
) -> tuple[list[int], list[int], list[list[int]]]:
    if not len(rows):
        origin = [1] + [0] * (rows.shape[1] - 1)
        return origin, [], [origin]
    found = _core.describe(rows.tolist(), rows.shape[1] - 1, wanted)
    if found is None:
        raise ValueError("this pattern is not a region of the network on the domain")
    return found
