"""Exact counts of regions."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from relu_regions import _core
from relu_regions._limits import seconds, stopped, thread_count
from relu_regions._lowering import InputShape, Problem
from relu_regions._merging import Kind, check_kind, linear_regions
from relu_regions.domains import Domain
from relu_regions.network import Network

# Jobs handed to the core at once, so that a long batch's memory stays flat.
_JOBS_AT_ONCE = 1024


def count_regions_exact(
    model: object,
    domain: Domain | None = None,
    *,
    kind: Kind = "activation",
    threads: int | None = None,
    timeout: float | None = None,
    input_shape: InputShape = None,
    activation: str | None = None,
) -> int:
    """The exact number of regions of `model` on `domain`.

    Args:
        model: A torch module, a list of `(weight, bias)` pairs, a file or a `Network`.
        domain: A `Box`, `Polytope` or `Slice`. The default is all of input space.
        kind: "activation" counts patterns. "linear" joins neighbours that have the same affine map.
        threads: How many to use. The default is every core that the process may use.
        timeout: Seconds after which to give up.
        input_shape: The shape of one input, where neither the model nor the domain gives it.
        activation: The gate between the layers of a bare state dict.

    Raises:
        Incomplete: After the timeout or Ctrl-C. Its `lower_bound` is proven.
    """
    check_kind(kind)
    problem = Problem.of(model, domain, input_shape, activation)
    if kind == "linear":
        return linear_regions(problem, threads, timeout)
    return _finish(problem.core_search(), threads, timeout)


def count_regions_batch(
    models: object,
    domains: Domain | Iterable[Domain | None] | None = None,
    *,
    threads: int | None = None,
    timeout: float | None = None,
    input_shape: InputShape = None,
    activation: str | None = None,
) -> list[int]:
    """The exact counts of many jobs, which share the threads.

    `models` and `domains` are each one, or equally many. The options are those of `count_regions_exact`. The timeout
    covers the whole batch, and `Incomplete.lower_bound` is then one on the sum of the counts.
    """
    deadline = time.monotonic() + seconds(timeout)
    jobs = _jobs(models, domains, input_shape, activation)
    counts: list[int] = []
    while some := list(islice(jobs, _JOBS_AT_ONCE)):
        found, is_complete, raised = _core.count_many(some, thread_count(threads), deadline - time.monotonic())
        counts += found
        if not is_complete:
            raise stopped(raised, timeout, sum(counts))
    return counts


@dataclass(frozen=True)
class Search:
    """A count, and how often each stage of docs/method.md was reached on the way."""

    regions: int
    counters: Mapping[str, int]


def search(
    model: object,
    domain: Domain | None = None,
    *,
    cells: str = "auto",
    instructions: str | None = None,
    threads: int | None = None,
    timeout: float | None = None,
) -> Search:
    """For tests and benchmarks: a count with the type of cell and the instruction set forced."""
    job = Problem.of(model, domain).core_search(cells, instructions)
    return Search(_finish(job, threads, timeout), job.counters)


def _finish(job: _core.Search, threads: int | None, timeout: float | None) -> int:
    raised = job.advance(thread_count(threads), seconds(timeout))
    if raised is not None or not job.is_finished:
        raise stopped(raised, timeout, job.regions)
    return job.regions


def _jobs(
    models: Any, domains: Domain | Iterable[Domain | None] | None, input_shape: InputShape, activation: str | None
) -> Iterator[tuple[_core.Network, _core.Domain]]:
    is_one_domain = domains is None or isinstance(domains, Domain)
    if not _is_one_model(models):
        pairs = ((model, domains) for model in models) if is_one_domain else _paired(models, domains)
        for model, domain in pairs:
            problem = Problem.of(model, domain, input_shape, activation)
            yield problem.core_network(), problem.core_domain()
        return
    # One model is read once, and built once for all the domains that need no lift.
    model, unlifted = models, None
    for domain in [domains] if is_one_domain else domains:
        problem = Problem.of(model, domain, input_shape, None if isinstance(model, Network) else activation)
        model = problem.network
        if not problem.chart.lift and unlifted is None:
            unlifted = problem.core_network()
        yield problem.core_network() if problem.chart.lift else unlifted, problem.core_domain()


def _paired(models: Iterable[object], domains: Iterable[Domain | None]) -> Iterable[tuple[object, Domain | None]]:
    models, domains = list(models), list(domains)
    if len(models) != len(domains):
        raise ValueError(f"there are {len(models)} models and {len(domains)} domains; pass equally many, or one of either")
    return zip(models, domains, strict=True)


def _is_one_model(models: object) -> bool:
    if not isinstance(models, list | tuple):
        return callable(models) or isinstance(models, str | Mapping) or not isinstance(models, Iterable)
    # One model's first entry is a pair that starts with a matrix of numbers; in a list of models it starts with a pair.
    first = models[0] if models else None
    if not isinstance(first, list | tuple) or not first:
        return False
    weight = first[0]
    return not isinstance(weight, list | tuple) or np.ndim(weight[0] if weight else None) < 2
