"""Counts at the edges: tiny jobs, batches, counts that need no enumeration, great depth and ties.

    python benchmarks/extremes.py

Each is timed through the public function on all cores, and the best of a few runs counts. A network with ties follows
the generic one of its shape. The last column is the share of decisions that went to integers.
"""

from __future__ import annotations

import timeit
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

import harness
import relu_regions as rr
from relu_regions.counting import search

Layers = list[tuple[np.ndarray, np.ndarray]]


def layers_of(inputs: int, depth: int, width: int, seed: int = 0) -> Layers:
    return harness.seeded_case(inputs, depth, width, seed=seed).network.to_layers()


def with_ties(layers: Layers) -> Iterator[tuple[str, Layers]]:
    rng = np.random.default_rng(0)
    yield "generic", layers
    yield "no biases", [(weight, 0 * bias) for weight, bias in layers]
    yield "small integers", [((4 * weight).round(), (4 * bias).round()) for weight, bias in layers]
    yield "60% pruned", [(weight * (rng.random(weight.shape) > 0.6), bias) for weight, bias in layers]
    weight, bias = (array.copy() for array in layers[0])
    weight[1], bias[1] = weight[0], bias[0]
    yield "twin neurons", [(weight.copy(), bias), *layers[1:]]
    weight[1, 0] = np.nextafter(weight[0, 0], np.inf)
    yield "twins one ulp apart", [(weight, bias), *layers[1:]]


def jobs(*, quick: bool) -> Iterator[tuple[str, Layers, rr.Box | None]]:
    box, lines, depth = rr.Box(-1, 1), *((200, 5) if quick else (20_000, 30))
    yield "tiny, 2d-2x4", layers_of(2, 2, 4), box
    yield "784d-1x128, all of space", layers_of(784, 1, 128), None
    yield f"{lines:,} lines in a square", layers_of(2, 1, lines), box
    yield f"2d-{depth}x64", layers_of(2, depth, 64), rr.Box(0, 0.5)
    yield f"2d-{2 * depth}x32", layers_of(2, 2 * depth, 32), rr.Box(0, 0.5)
    for shape in [(3, 2, 6)] if quick else [(3, 3, 48), (10, 2, 9)]:
        for name, layers in with_ties(layers_of(*shape)):
            yield "{}d-{}x{}, {}".format(*shape, name), layers, box


def best_seconds(job: object, *, quick: bool) -> float:
    timer = timeit.Timer(job)
    first = timer.timeit(1)
    return first if quick or first > 2 else min(timer.repeat(int(np.clip(0.5 / first, 2, 1000)), 1))


def main(argv: Sequence[str] | None = None) -> None:
    arguments = harness.parser(__doc__).parse_args(argv)
    rows: list[harness.Row] = []

    def add(name: str, regions: int, seconds: float, **more: float) -> None:
        rows.append({"job": name, "regions": regions, "ms": 1e3 * seconds, "us/region": 1e6 * seconds / regions} | more)

    for name, layers, domain in jobs(quick=arguments.quick):
        harness.progress(name)
        result = search(layers, domain)
        counters = result.counters
        exact = counters["exact_signs"] + counters["exact_planes"] + counters["exact_lps"]
        decisions = counters["filtered_planes"] + counters["vertex_signs"] + counters["float_lps"]
        seconds = best_seconds(partial(rr.count_regions_exact, layers, domain), quick=arguments.quick)
        add(name, result.regions, seconds, exact=exact / max(decisions, 1))
    models = [rr.Network.from_layers(layers_of(2, 3, 32, seed)) for seed in range(8 if arguments.quick else 4000)]
    for threads in (1, 2):
        batch = partial(rr.count_regions_batch, models, rr.Box(-1, 1), threads=threads)
        add(f"{len(models):,} of 2d-3x32, threads={threads}", sum(batch()), best_seconds(batch, quick=arguments.quick))

    harness.write_table(rows, arguments.output, "extremes")
    with harness.figure(arguments.output, "extremes", 1, 1, (7, 5)) as (ax,):
        harness.bars(ax, [row["job"] for row in rows], [row["ms"] for row in rows], "milliseconds")
        ax.set_xscale("log")


if __name__ == "__main__":
    main()
