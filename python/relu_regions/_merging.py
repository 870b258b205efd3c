"""Linear regions: activation regions joined through facets where they have the same map."""

from __future__ import annotations

import sys
import time
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from relu_regions import _core
from relu_regions._limits import seconds, stopped, thread_count
from relu_regions._lowering import Problem

Kind = Literal["activation", "linear"]

# A stopped run proves its lower bound from this many regions at most, so that it still ends promptly.
_REGIONS_FOR_A_BOUND = 20_000
_SECONDS_FOR_A_BOUND = 0.2


def check_kind(kind: object) -> None:
    if kind not in get_args(Kind):
        raise ValueError(f'kind must be "activation" or "linear", not {kind!r}')


def linear_regions(problem: Problem, threads: int | None, timeout: float | None) -> int:
    """The number of linear regions."""
    deadline = time.monotonic() + seconds(timeout)
    search, outputs = problem.core_search(), summed_outputs(problem)
    found = search.collect("keys", sys.maxsize, thread_count(threads), seconds(timeout))
    keys, raised = found["keys"], found["raised"]
    if found["was_stopped"]:
        _, count, _ = search.merge(outputs, keys[:_REGIONS_FOR_A_BOUND], True, 1, _SECONDS_FOR_A_BOUND)
        raise stopped(raised, timeout, count)
    labels, count, raised = search.merge(outputs, keys, False, thread_count(threads), deadline - time.monotonic())
    if raised is not None or not len(labels):
        raise stopped(raised, timeout, count)
    return count


def summed_outputs(problem: Problem) -> _core.Network:
    """The network that `Search.merge` takes. The weights steer its speed only."""
    weights: NDArray[np.float64] = np.random.default_rng(0).uniform(1, 2, (1, problem.network.output_size))
    return problem.core_reading(-1, weights)
