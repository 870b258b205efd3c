"""Count a model's regions exactly."""

from __future__ import annotations

import argparse
import json
import time
from typing import Any

from relu_regions.cli import options
from relu_regions.counting import count_regions_exact
from relu_regions.errors import Incomplete


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The options of `count`."""
    options.add_model_and_domain(parser)
    parser.add_argument("--kind", choices=["activation"], default="activation", help="which regions to count")
    parser.add_argument("--threads", metavar="N", type=int, help="how many threads (default: one per core)")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, help="give up on a domain after this long")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each domain")


def run(arguments: argparse.Namespace) -> None:
    """Print one line for each domain, as soon as it is counted."""
    network, domains = options.load(arguments)
    if len(domains) > 1:
        options.note(f"{arguments.vnnlib} has {len(domains)} sets of inputs; each gets its own count")
    for index, domain in enumerate(domains):
        record: dict[str, Any] = {"model": str(arguments.model), "domain": index, "kind": arguments.kind}
        start = time.perf_counter()
        try:
            regions = count_regions_exact(network, domain, threads=arguments.threads, timeout=arguments.timeout)
        except Incomplete as error:
            if arguments.json:
                print(_as_json(record, None, error.lower_bound, start))
            raise
        print(_as_json(record, regions, regions, start) if arguments.json else regions, flush=True)


def _as_json(record: dict[str, Any], regions: int | None, lower_bound: int, start: float) -> str:
    seconds = round(time.perf_counter() - start, 6)
    return json.dumps(record | {"regions": regions, "lower_bound": lower_bound, "seconds": seconds})
