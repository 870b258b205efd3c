"""How often the interval of estimate_regions holds the exact count, and how far off and how slow the estimate is.

python benchmarks/estimates.py [--cases FOLDER] [--seeds 20]
"""

import statistics
import time

import harness
import relu_regions as rr

SHAPES = [(2, 4, 256), (2, 1, 1000), (3, 3, 48), (5, 3, 16), (10, 3, 8), (16, 2, 10), (100, 2, 10)]
QUICK_SHAPES = [(2, 3, 100), (10, 2, 8)]


def summary(name, count, runs):
    """Each run is an estimate's ratio to the count, whether its interval held the count, and its seconds."""
    ratios, covered, seconds = zip(*runs, strict=True)
    return {
        "case": name,
        "regions": count,
        "runs": len(runs),
        "coverage, %": 100.0 * sum(covered) / len(runs),
        "mean ratio": statistics.fmean(ratios),
        "rms error, %": 100 * statistics.fmean((ratio - 1) ** 2 for ratio in ratios) ** 0.5,
        "seconds": statistics.median(seconds),
    }


def main():
    parser = harness.parser(__doc__, cases=True)
    parser.add_argument("--seeds", type=int, default=20, help="estimates of each case (default: %(default)s)")
    parser.add_argument("--population", type=int, help="default: that of estimate_regions")
    arguments = parser.parse_args()
    rows, every_run = [], []
    for index, case in enumerate(harness.chosen_cases(arguments, SHAPES, QUICK_SHAPES)):
        harness.progress(case.name)
        count, runs = rr.count_regions_exact(case.network, case.box), []
        for seed in range(3 if arguments.quick else arguments.seeds):
            start = time.perf_counter()
            estimate = rr.estimate_regions(
                case.network, case.box, seed=(index << 20) + seed, population=arguments.population
            )
            if estimate.is_exact:  # It was counted, and would flatter the coverage.
                break
            lower, upper = estimate.interval
            runs.append((estimate.value / count, lower <= count <= upper, time.perf_counter() - start))
        rows += [summary(case.name, count, runs)] if runs else []
        every_run += runs
    if not rows:
        raise SystemExit("every case is small enough to be counted outright")
    harness.write_table([*rows, summary("all", None, every_run)], arguments.output, "estimates")


if __name__ == "__main__":
    main()
