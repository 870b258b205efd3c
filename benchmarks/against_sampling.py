"""The share of the regions that random inputs find, and the time that takes, by dimension.

    python benchmarks/against_sampling.py [--cases PATH ...]

The seeded networks get narrower as the dimension grows, so that their counts are alike.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import harness
import relu_regions as rr

# Inputs, depth and width.
FULL = [(2, 3, 96), (3, 3, 32), (4, 3, 16), (6, 2, 12), (10, 2, 10), (20, 2, 9)]
QUICK = [(2, 2, 16), (5, 2, 6)]


def compare(case: harness.Case, powers: range, threads: int, seconds: float) -> Iterator[harness.Row]:
    exact = harness.measure(harness.counting, case, threads, seconds=seconds)
    row = {"case": case.name, "inputs": case.network.input_size, "regions": exact.value, "exact seconds": exact.seconds}
    if exact.failure:
        yield row | {"note": f"the exact count: {exact.failure}"}
        return
    for power in powers:
        harness.progress(f"{case.name}: 10^{power} samples")
        start = time.perf_counter()
        found = rr.count_regions_sampled(case.network, case.box, samples=10**power, seed=0, threads=threads)
        taken = time.perf_counter() - start
        yield row | {"samples": 10**power, "found": found, "share": found / exact.value, "sampling seconds": taken}
        if power + 1 in powers and 10 * taken > seconds:
            yield row | {"samples": 10 ** (power + 1), "note": f"not run: it would take over {seconds:g} s"}
            return


def draw(rows: Sequence[harness.Row], folder: Path) -> None:
    with harness.figure(folder, "against_sampling", 1, 2, (10, 3.6)) as (by_samples, by_time):
        for index, (name, points) in enumerate(
            harness.grouped([row for row in rows if "share" in row], "case").items()
        ):
            shares, colour = [100 * row["share"] for row in points], f"C{index}"
            label = f"{harness.as_text(name)}: {points[0]['regions']:,} regions"
            by_samples.plot([row["samples"] for row in points], shares, "o-", color=colour, label=label)
            by_time.plot([row["sampling seconds"] for row in points], shares, "o-", color=colour)
            by_time.plot(points[0]["exact seconds"], 100, "*", color=colour, markersize=10)
        by_time.plot([], [], "*", color="grey", markersize=10, label="exact count")
        by_samples.set(xscale="log", xlabel="samples", ylabel="regions found, %", ylim=(0, 105))
        by_time.set(xscale="log", xlabel="seconds", ylim=(0, 105))
        by_time.figure.legend(loc="outside right upper")


def main(argv: Sequence[str] | None = None) -> None:
    parser = harness.parser(__doc__, cases=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=60, help="the cap on each run (default: %(default)s)")
    arguments = parser.parse_args(argv)

    powers = range(3, 5 if arguments.quick else 8)
    cases = harness.chosen_cases(arguments, FULL, QUICK)
    rows = [row for case in cases for row in compare(case, powers, arguments.threads, arguments.seconds)]
    harness.write_table(rows, arguments.output, "against_sampling")
    draw(rows, arguments.output)


if __name__ == "__main__":
    main()
