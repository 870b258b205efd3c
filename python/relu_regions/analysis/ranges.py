"""The exact range of a network's outputs on a domain."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from relu_regions._lowering import InputShape, Problem
from relu_regions._numbers import exact_floats
from relu_regions.analysis.climbing import promising_keys
from relu_regions.analysis.pieces import Piece, Pieces, Point
from relu_regions.analysis.rounding import at_least, at_most
from relu_regions.analysis.run import FEWEST_AT_ONCE, MOST_AT_ONCE, running
from relu_regions.analysis.sieve import Sieve
from relu_regions.domains import Domain
from relu_regions.network import Network
from relu_regions.regions.patterns import Keys
from relu_regions.stages import Floats


@dataclass(frozen=True, eq=False)
class OutputRange:
    """Infima and suprema. Each field has the shape of the output, or of `objective @ output`; a scalar has no array.

    It unpacks as `lower, upper`.

    Attributes:
        lower, upper: The exact values, rounded outwards to floats.
        exact_lower, exact_upper: Fractions, or infinite floats where there is no bound.
        lowest, highest: A `Witness` for each. Where there is no bound, it is any point of a region that has none.
    """

    lower: Any
    upper: Any
    exact_lower: Any = field(repr=False)
    exact_upper: Any = field(repr=False)
    lowest: Any = field(repr=False)
    highest: Any = field(repr=False)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.lower, self.upper))


def output_range(
    model: object,
    domain: Domain | None = None,
    objective: ArrayLike | None = None,
    *,
    threads: int | None = None,
    timeout: float | None = None,
    input_shape: InputShape = None,
    activation: str | None = None,
) -> OutputRange:
    """The exact range on `domain` of each output, or of `objective @ output`.

    `objective` is a vector with one weight for each output, or a matrix of such rows. The options are those of
    `count_regions_exact`.
    """
    with running(threads, timeout) as run:
        problem = Problem.of(model, domain, input_shape, activation)
        rows, shape = _objective_rows(objective, problem.network)
        weights = np.vstack([-rows, rows])
        pieces = Pieces(problem, weights, run)
        records = _Records(pieces, weights).final()
        witnesses = [pieces.witness(best.piece, best.point, is_limit=not best.is_attained) for best in records]

    def shaped(entries: list[Any], dtype: type) -> Any:
        return np.array(entries, dtype).reshape(shape) if shape else entries[0]

    lower, upper = [-best.value for best in records[: len(rows)]], [best.value for best in records[len(rows) :]]
    return OutputRange(
        shaped([at_most(value) for value in lower], float),
        shaped([at_least(value) for value in upper], float),
        shaped(lower, object),
        shaped(upper, object),
        shaped(witnesses[: len(rows)], object),
        shaped(witnesses[len(rows) :], object),
    )


@dataclass(frozen=True, eq=False)
class _Record:
    value: Fraction | float
    is_attained: bool
    piece: Piece
    point: Point


class _Records:
    """The largest value so far of each row of `weights @ output`.

    A sieve at those values catches the pieces that can beat them. When one does, the batch is searched again with the
    new value, which is far cheaper than a linear program for each of the others. Exact values have thousands of bits,
    so most batches are cleared by a sieve at floats just below them.
    """

    def __init__(self, pieces: Pieces, weights: Floats) -> None:
        self._pieces, self._weights = pieces, weights
        self._best: dict[int, _Record] = {}
        self._sieves: dict[bool, Sieve] = {}
        self._rng = np.random.default_rng(0)

    def final(self) -> list[_Record]:
        for row, key in enumerate(promising_keys(self._pieces, len(self._weights))):
            self._is_beaten(row, key)
        units, limit, is_exact = None, FEWEST_AT_ONCE, False
        while (units is None or units) and (rows := self._bounded_rows()):
            sieve = self._sieve(rows, is_exact=is_exact)
            units = units or sieve.search.units
            sieve.search.restart(units)
            keys, flags = sieve.caught(self._pieces.run.collect(sieve.search, "keys", limit)["keys"])
            if len(keys) and (
                not is_exact or sum(self._try(row, keys[on]) for row, on in zip(rows, flags.T, strict=True))
            ):
                units, limit, is_exact = sieve.whole_pieces(units), max(limit // 4, FEWEST_AT_ONCE), True
            else:
                units, limit = sieve.search.units, min(2 * limit, MOST_AT_ONCE // 4)
                is_exact = is_exact and (len(keys) > 0 or not sieve.is_between_pieces(units))
        return [self._best[row] for row in range(len(self._weights))]

    def _bounded_rows(self) -> list[int]:
        return [row for row, best in self._best.items() if isinstance(best.value, Fraction)]

    def _sieve(self, rows: list[int], *, is_exact: bool) -> Sieve:
        if is_exact not in self._sieves:
            levels = []
            for row in rows:
                best = self._best[row]
                level = Fraction(best.value)
                if not best.is_attained:  # Another piece may attain the same value.
                    level -= (abs(level) or 1) * Fraction(1, 2**60)
                rounded = at_most(level)
                levels.append(level if is_exact or math.isinf(rounded) else Fraction(rounded))
            groups = [[index] for index in range(len(rows))]
            self._sieves[is_exact] = Sieve(self._pieces, self._weights[rows], levels, groups)
        return self._sieves[is_exact]

    def _try(self, row: int, keys: Keys) -> bool:
        """Without steps the first key wins, and a random one beats half of the others on average."""
        return any(self._is_beaten(row, key) for key in self._rng.permutation(keys))

    def _is_beaten(self, row: int, key: Keys) -> bool:
        piece, form = self._pieces[key], self._pieces.asked(key)[row]
        optimum = piece.supremum(form)
        if optimum is None:
            return False
        point: Point | None = optimum.point
        if piece.strict:
            point = piece.cut([] if optimum.value is None else [form.above(optimum.value)]).point()
        value = math.inf if optimum.value is None else optimum.value
        best = self._best.get(row)
        if best is not None and (value, point is not None) <= (best.value, best.is_attained):
            return False
        self._best[row] = _Record(value, point is not None, piece, point or optimum.point)
        self._sieves.clear()
        return True


def _objective_rows(objective: ArrayLike | None, network: Network) -> tuple[Floats, tuple[int, ...]]:
    """A matrix, and the shape of the answer."""
    size = network.output_size
    if objective is None:
        return np.eye(size), network.output_shape
    weights = exact_floats(objective, "objective")
    if weights.shape in {(size,), network.output_shape}:
        return weights.reshape(1, size), ()
    if weights.shape[1:] in {(size,), network.output_shape} and len(weights):
        return weights.reshape(-1, size), (len(weights),)
    raise ValueError(
        f"objective has shape {weights.shape}; pass one weight for each of the {size} outputs, or rows of them"
    )
