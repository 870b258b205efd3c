"""Euclidean lengths in one region, from its exact rows."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from relu_regions.regions.frames import Frame
from relu_regions.regions.polyhedron import Polyhedron, point_where_positive
from relu_regions.regions.rationals import Integers, as_float, quotients, root
from relu_regions.stages import Floats

# The search for the largest radius ends when it is known to this many bits.
_RADIUS_BITS = 54


class Ball(NamedTuple):
    """A ball within the domain's flat."""

    centre: Floats
    radius: float


def slopes(rows: Integers, frame: Frame) -> list[Fraction]:
    """How fast each row can grow per unit of length in the frame."""
    framed, denominator = frame.rows(rows)
    return [root(Fraction(row @ row)) / denominator for row in framed[:, 1:]]


def clearance(rows: Integers, row_slopes: list[Fraction], point: Integers) -> Fraction:
    """The least signed distance from a point to the planes of some rows."""
    return Fraction(min(value / slope for value, slope in zip(rows @ point, row_slopes, strict=True)) / point[0])


def largest_ball(polyhedron: Polyhedron, frame: Frame) -> Ball:
    """Bisects on the radius with exact tests, since a float solver cannot see a sliver."""
    rows, centre = polyhedron.rows[polyhedron.facets], polyhedron.interior_point
    radius = math.inf
    # Balls of any size fit exactly if some direction leads away from every facet.
    if len(rows) and point_where_positive(np.insert(rows[:, 1:], 0, 0, axis=1)) is None:
        row_slopes = slopes(rows, frame)
        fits, too_large, growth = clearance(rows, row_slopes, centre), None, 2
        while too_large is None or (too_large - fits) * 2**_RADIUS_BITS > fits:
            if too_large is None:
                trial, growth = _shortened(fits * growth), growth**2
            else:
                trial = _shortened(root(fits * too_large))
            found = point_where_positive(_moved_in(rows, [trial * slope for slope in row_slopes]))
            if found is None:
                too_large = trial
            else:
                centre, fits = found, clearance(rows, row_slopes, found)
        radius = as_float(fits)
    (point,) = frame.points(centre[None])
    return Ball(quotients(point[1:], point[0]), radius)


def _moved_in(rows: Integers, amounts: list[Fraction]) -> list[list[int]]:
    return [
        [row[0] * amount.denominator - amount.numerator, *(row[1:] * amount.denominator)]
        for row, amount in zip(rows, amounts, strict=True)
    ]


def _shortened(value: Fraction) -> Fraction:
    """A positive value, rounded down to a few more bits than the radius needs."""
    unit = Fraction(2) ** (value.numerator.bit_length() - value.denominator.bit_length() - _RADIUS_BITS - 8)
    return value // unit * unit
