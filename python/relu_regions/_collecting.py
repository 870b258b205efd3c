"""All the regions of a problem in memory, if they fit."""

from __future__ import annotations

import sys
from typing import Literal

from relu_regions import _core
from relu_regions._integers import integer
from relu_regions._limits import seconds, thread_count
from relu_regions._lowering import Problem
from relu_regions.errors import TooLarge

Detail = Literal["keys", "volumes", "shapes"]

BYTES_IN_MEMORY = 2**32
"""What one result may take by default. It is fixed, so that a refusal depends on the job alone."""

_BYTES_BESIDE_A_KEY = 64


def collect(
    problem: Problem, detail: Detail, threads: int | None, timeout: float | None, max_regions: int | None
) -> _core._Collection:
    """The core's collection, which is whole unless it was stopped."""
    limit = _default_limit(problem, detail) if max_regions is None else integer(max_regions, "max_regions", least=1)
    search = problem.core_search("auto" if detail == "keys" else "vertex")
    found = search.collect(detail, min(limit + 1, sys.maxsize), thread_count(threads), seconds(timeout))
    if len(found["keys"]) > limit:
        raise TooLarge(
            f"there are more than {limit:,} activation regions, which is the most that will be held in memory; "
            "stream them with iter_regions, take a smaller domain, or raise max_regions"
        )
    return found


def _default_limit(problem: Problem, detail: Detail) -> int:
    # An average region has about the faces of a cube. Shapes are held twice while they are sorted.
    dim = len(problem.chart.lower)
    shape_bytes = 2 * 16 * dim * 2 ** min(dim, 7) if detail == "shapes" else 0
    return BYTES_IN_MEMORY // (problem.core_network().key_bytes + _BYTES_BESIDE_A_KEY + shape_bytes)
