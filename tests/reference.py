"""Activation regions in exact rationals, written to be read. It shares no code with the core.

A form is an affine function of the chart's coordinates y, held as the row (gradient..., constant). A cell is the set
where each of its walls, a form, is positive. Cells are open, so one that holds a point has interior.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from relu_regions.stages import ABSENT, Affine, Clamp, Convolution, Dense, Hinge, Max, Sparse, Step

exact = np.frompyfunc(Fraction, 1, 1)


@dataclass(frozen=True)
class Cell:
    walls: tuple  # Forms that are positive on the cell.
    witness: np.ndarray  # (y, 1) for a point y of the cell, up to a positive factor.
    pattern: tuple = ()
    values: tuple = ()  # For the input and each finished stage, one form per unit.
    units: tuple = ()  # The forms of the current stage's gates so far.


def regions(network, chart, find_witness=None):
    """Maps each pattern to its cell. `cell.values[-1]` is the network's affine map there."""
    find_witness = find_witness or simplex_witness
    *coordinates, one = exact(np.eye(len(chart.lower) + 1))
    y = np.array(coordinates, object).reshape(-1, len(one))
    sides = [y[i] - Fraction(side) * one for i, side in enumerate(chart.lower) if math.isfinite(side)]
    sides += [Fraction(side) * one - y[i] for i, side in enumerate(chart.upper) if math.isfinite(side)]
    if chart.walls:
        sides += list(compose(chart.walls, y))

    root = cut(Cell((one,), one, values=(compose(chart.lift, y),)), [], sides, find_witness)
    cells = [root] if root else []
    for stage in network.stages:
        if isinstance(stage, Affine):
            cells = [replace(cell, values=(*cell.values, apply(stage, cell.values))) for cell in cells]
        else:
            cells = [child for cell in cells for child in split(cell, stage, one, find_witness)]
    return {cell.pattern: cell for cell in cells}


def patterns(network, chart, find_witness=None):
    return set(regions(network, chart, find_witness))


def compose(stages, y):
    values = [y]
    for stage in stages:
        values.append(apply(stage, values))
    return values[-1]


def apply(stage, values):
    """The forms of an affine stage's units."""
    bias = exact(stage.bias)
    match stage:
        case Dense():
            forms = exact(stage.weight) @ values[stage.source]
        case Convolution():
            x = values[stage.source]
            taps = np.where(stage.windows[..., None] == ABSENT, 0, x[stage.windows])
            groups = len(stage.windows)
            forms = np.concatenate([exact(row) @ taps[c * groups // len(bias)] for c, row in enumerate(stage.weight)])
            bias = bias.repeat(stage.windows.shape[1])
        case Sparse():
            forms = exact(np.zeros((len(bias), values[0].shape[1])))
            for term in stage.terms:
                for row in range(len(bias)):
                    for entry in range(term.starts[row], term.starts[row + 1]):
                        forms[row] += Fraction(term.weights[entry]) * values[term.source][term.units[entry]]
    forms[:, -1] += bias
    return forms


def states(stage, unit, x, one):
    """For each state of a gate: its number, its output, the forms that are > 0 in it, and those that are >= 0."""
    match stage:
        case Hinge():
            return [(0, Fraction(stage.slope[unit]) * x[unit], [], [-x[unit]]), (1, x[unit], [x[unit]], [])]
        case Step():
            return [(0, 0 * one, [-x[unit]], []), (1, one, [], [x[unit]])]
        case Clamp():
            lower = [Fraction(side) * one for side in [stage.lower[unit]] if math.isfinite(side)]
            upper = [Fraction(side) * one for side in [stage.upper[unit]] if math.isfinite(side)]
            below = [(side, [], [side - x[unit]]) for side in lower]
            between = [(x[unit], [x[unit] - side for side in lower], [side - x[unit] for side in upper])]
            above = [(side, [x[unit] - side], []) for side in upper]
            return [(number, *state) for number, state in enumerate(below + between + above)]
        case Max():
            rivals = {column: x[source] for column, source in enumerate(stage.windows[unit]) if source != ABSENT}
            return [
                (j, form, [form - rivals[i] for i in rivals if i < j], [form - rivals[i] for i in rivals if i > j])
                for j, form in rivals.items()
            ]


def split(cell, stage, one, find_witness):
    """The cells that a stage of gates makes of one."""
    x = cell.values[stage.source]
    cells = [cell]
    for unit in range(len(stage.windows if isinstance(stage, Max) else x)):
        choices = states(stage, unit, x, one)
        cells = [child for parent in cells for child in children(parent, choices, find_witness)]
    return [replace(cell, values=(*cell.values, np.array(cell.units)), units=()) for cell in cells]


def children(cell, choices, find_witness):
    """The cells that one gate makes of one. A gate that does not cut adds no wall."""
    parts = [
        replace(part, pattern=(*cell.pattern, number), units=(*cell.units, output))
        for number, output, positive, non_negative in choices
        if (part := cut(cell, positive, non_negative, find_witness))
    ]
    return parts if len(parts) > 1 else [replace(parts[0], walls=cell.walls)]


def cut(cell, positive, non_negative, find_witness):
    """The part of the cell where the conditions hold, if it has interior."""
    # Only the zero form tells > from >=: any other vanishes on a set with no interior.
    forms = [*positive, *(form for form in non_negative if any(form))]
    walls = (*cell.walls, *forms)
    witness = cell.witness if all(form @ cell.witness > 0 for form in forms) else find_witness(walls)
    return None if witness is None else replace(cell, walls=walls, witness=witness)


def simplex_witness(walls):
    """A vector on which every wall is positive, or None.

    By Gordan's theorem there is one unless a convex combination of the walls is zero. Phase one of the simplex method
    looks for that combination, with Bland's rule and integer pivoting; where it fails, its dual is the vector.
    """
    walls = np.array([integers(wall) for wall in walls], object)
    count, size = walls.shape
    identity = np.eye(size + 1, dtype=int).astype(object)
    equations = np.hstack([np.vstack([walls.T, [1] * count]), identity, identity[:, -1:]])
    costs = np.array([0] * count + [1] * (size + 1) + [0]) - equations.sum(axis=0)
    table, basis, denominator = np.vstack([equations, costs]), list(range(count, count + size + 1)), 1

    while table[-1, -1] and (improving := np.flatnonzero(table[-1, :count] < 0)).size:
        column = improving[0]
        rows = np.flatnonzero(table[:-1, column] > 0)
        row = min(rows, key=lambda i: (Fraction(table[i, -1], table[i, column]), basis[i]))
        pivot = table[row]
        table = (pivot[column] * table - np.outer(table[:, column], pivot)) // denominator
        table[row], basis[row], denominator = pivot, column, pivot[column]

    if table[-1, -1]:
        witness = table[-1, count : count + size] - denominator
        assert all(walls @ witness > 0)
        return witness
    weights = {column: table[row, -1] for row, column in enumerate(basis) if column < count}
    assert min(weights.values()) >= 0 < max(weights.values())
    assert not any(sum(weight * walls[column] for column, weight in weights.items()))
    return None


def integers(form):
    scale = math.lcm(*(entry.denominator for entry in form))
    entries = [entry.numerator * (scale // entry.denominator) for entry in form]
    divisor = math.gcd(*entries) or 1
    return [entry // divisor for entry in entries]


def cdd_witness(walls):
    """The same from cddlib. Walls are homogeneous, so all can be positive exactly if all can be at least 1."""
    import cdd
    import cdd.gmp

    objective = [0] * (len(walls[0]) + 1)
    program = cdd.gmp.linprog_from_array([*([-1, *wall] for wall in walls), objective], obj_type=cdd.LPObjType.MAX)
    cdd.gmp.linprog_solve(program)
    if program.status == cdd.LPStatusType.OPTIMAL:
        return np.array(program.primal_solution, object)
    assert program.status in (cdd.LPStatusType.INCONSISTENT, cdd.LPStatusType.STRUC_INCONSISTENT)
    return None
