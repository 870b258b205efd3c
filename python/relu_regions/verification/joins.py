"""Linear regions from cells in rationals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from relu_regions.verification.cells import Cell, Form, Pattern, WitnessFinder

Key = tuple[Fraction, ...]


def linear_regions(cells: Sequence[Cell], find_witness: WitnessFinder) -> list[set[Pattern]]:
    """The sets of cells that are joined through facets and have one map."""
    by_side: dict[tuple[Key, Key], list[Cell]] = defaultdict(list)
    for cell in cells:
        for side in {_scaled(wall) for wall in cell.walls}:
            by_side[tuple(cell.values[-1].flat), side].append(cell)

    unseen, found = {cell.pattern: cell for cell in cells}, []
    while unseen:
        members = [unseen.popitem()[1]]
        for cell in members:  # It grows as neighbours are found.
            for wall in cell.walls:
                members.extend(
                    unseen.pop(other.pattern)
                    for other in by_side.get((tuple(cell.values[-1].flat), _scaled(-wall)), ())
                    if other.pattern in unseen and _meet_in(wall, [*cell.walls, *other.walls], find_witness)
                )
        found.append({cell.pattern for cell in members})
    return found


def _scaled(wall: Form) -> Key:
    return tuple(wall / abs(wall[np.flatnonzero(wall)[0]]))


def _meet_in(plane: Form, walls: Sequence[Form], find_witness: WitnessFinder) -> bool:
    """Whether all the walls but the plane itself are positive at some point of the plane."""
    axis = np.flatnonzero(plane)[0]
    restricted = [wall - plane * (wall[axis] / plane[axis]) for wall in walls]
    return find_witness([wall for wall in restricted if any(wall)]) is not None
