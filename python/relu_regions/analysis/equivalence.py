"""Whether two networks compute the same function."""

from __future__ import annotations

from dataclasses import is_dataclass
from typing import Any

import numpy as np

from relu_regions._lowering import InputShape, Problem
from relu_regions._numbers import exact_floats
from relu_regions._wiring import rewired, sources
from relu_regions.analysis.properties import Verdict, counterexample, outputs_beyond
from relu_regions.analysis.run import running
from relu_regions.domains import Domain
from relu_regions.network import Network
from relu_regions.stages import Stage


def check_equivalence(
    first: object,
    second: object,
    domain: Domain | None = None,
    *,
    tolerance: float = 0.0,
    threads: int | None = None,
    timeout: float | None = None,
    input_shape: InputShape = None,
    activation: str | None = None,
) -> Verdict:
    """Prove that two models compute the same function on `domain`, or that no output differs by more than `tolerance`.

    A counterexample's output is that of `first - second`, and its region has the gates of both, shared ones once. The
    options are those of `count_regions_exact`.
    """
    allowed = exact_floats(tolerance, "tolerance")
    if allowed.ndim or allowed < 0:
        raise ValueError(f"tolerance must be one number that is not negative, not {tolerance!r}")
    with running(threads, timeout) as run:
        one, other = (Problem.of(model, domain, input_shape, activation).network for model in (first, second))
        if (difference := _without_repeated_stages(one - other)) is None:
            return Verdict(None)
        problem = Problem.of(difference, domain)
        return Verdict(counterexample(problem, outputs_beyond(float(allowed), one.output_size), run))


def _without_repeated_stages(difference: Network) -> Network | None:
    """The same function, or None if it is a value less itself. A repeated gate would tie with its twin everywhere."""
    kept: list[Stage] = []
    renumbering = [0]
    for stage in difference.stages:
        moved = rewired(stage, renumbering)
        value = next((value for value, earlier in enumerate(kept, 1) if _are_equal(moved, earlier)), len(kept) + 1)
        if value > len(kept):
            kept.append(moved)
        renumbering.append(value)
    if len(set(sources(moved))) == 1:
        return None
    return Network(difference.input_shape, kept[:value], difference.output_shape)


def _are_equal(one: Any, other: Any) -> bool:
    if type(one) is not type(other):
        return False
    if is_dataclass(one):
        return _are_equal(tuple(vars(one).values()), tuple(vars(other).values()))
    if isinstance(one, tuple):
        return len(one) == len(other) and all(map(_are_equal, one, other))
    return np.array_equal(one, other)
