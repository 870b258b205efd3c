"""Prove a property of a model, or find a counterexample."""

from __future__ import annotations

import argparse
import json
import time
from pathlib import Path
from typing import Any

from relu_regions.analysis import ClassChanges, Verdict, Witness, check_equivalence, check_property
from relu_regions.cli import options
from relu_regions.importers import as_network
from relu_regions.vnnlib import read_vnnlib

_VIOLATED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The options of `check`."""
    options.add_model_and_domain(parser)
    group = parser.add_argument_group("property", "By default, that no input reaches the unsafe outputs of --vnnlib.")
    choice = group.add_mutually_exclusive_group()
    choice.add_argument("--label", metavar="K", type=int, help="every input of the domain has this class")
    choice.add_argument("--same-as", metavar="OTHER", type=Path, help="this model gives the same outputs on the domain")
    group.add_argument("--tolerance", metavar="T", type=float, help="how far outputs may differ under --same-as")
    parser.add_argument("--threads", metavar="N", type=int, help="how many threads (default: one per core)")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, help="give up on a domain after this long")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    """Print the verdict. The exit status says whether the property holds."""
    if arguments.tolerance is not None and arguments.same_as is None:
        raise ValueError("--tolerance is only for --same-as; leave it out")
    if arguments.vnnlib is None and arguments.label is None and arguments.same_as is None:
        raise ValueError("there is nothing to check; pass --vnnlib, --label or --same-as")
    start = time.perf_counter()
    found = _verdict(arguments).counterexample
    if arguments.json:
        record = {"model": str(arguments.model), "holds": found is None, "counterexample": found and _fields(found)}
        print(json.dumps(record | {"seconds": round(time.perf_counter() - start, 6)}))
    elif found is None:
        print("holds")
    else:
        print("violated")
        for name, values in _fields(found).items():
            if name != "exact_input" or not found.is_float:
                print(f"{name.replace('_', ' ')}:", *values)
    return 0 if found is None else _VIOLATED


def _verdict(arguments: argparse.Namespace) -> Verdict:
    network, domains = options.load(arguments)
    limits = {"threads": arguments.threads, "timeout": arguments.timeout}
    if arguments.same_as is not None:
        other = as_network(
            arguments.same_as,
            input_shape=arguments.input_shape,
            activation=arguments.activation,
            shape_hint=network.input_shape,
        )
        tolerance = arguments.tolerance or 0.0
        verdicts = (check_equivalence(network, other, domain, tolerance=tolerance, **limits) for domain in domains)
    elif arguments.label is not None:
        verdicts = (check_property(network, domain, ClassChanges(arguments.label), **limits) for domain in domains)
    else:
        cases = read_vnnlib(arguments.vnnlib).cases
        verdicts = (check_property(network, case.domain, case.unsafe, **limits) for case in cases)
    return next((verdict for verdict in verdicts if not verdict), Verdict(None))


def _fields(found: Witness) -> dict[str, list[Any]]:
    return {
        "input": found.point.ravel().tolist(),
        "exact_input": [str(entry) for entry in found.exact_point.flat],
        "output": found.output.ravel().tolist(),
    }
