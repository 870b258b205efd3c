"""List a model's regions, one line each."""

from __future__ import annotations

import argparse
import csv
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, get_args

import numpy as np

from relu_regions._merging import Kind
from relu_regions.cli import options
from relu_regions.regions import LinearPartition, Partition, enumerate_regions
from relu_regions.regions.patterns import Layout
from relu_regions.stages import Max

_COLUMNS = ("volume", "point", "map")
_NUMBERS_AT_ONCE = 2**20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The options of `enumerate`."""
    options.add_model_and_domain(parser, choose_one=True)
    parser.add_argument("--kind", choices=get_args(Kind), default="activation", help="which regions to list")
    parser.add_argument("--columns", nargs="+", choices=_COLUMNS, default=[], help="what to give beside the pattern")
    parser.add_argument("--json", action="store_true", help="one JSON object a line, in place of CSV")
    files = parser.add_mutually_exclusive_group()
    files.add_argument("--output", "-o", metavar="FILE", type=Path, help="default: standard output")
    files.add_argument("--save", metavar="FILE", type=Path, help="write a file for Partition.load, and no list")
    options.add_limits(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write the regions in the order of their patterns."""
    if arguments.save and (arguments.columns or arguments.json):
        raise ValueError("--save writes no list, so it takes neither --columns nor --json")
    if path := arguments.output or arguments.save:
        options.check_folder(path)
    partition = enumerate_regions(*options.load_one(arguments), kind=arguments.kind, **options.limits(arguments))
    if arguments.save:
        partition.save(arguments.save)
    else:
        records = _records(partition, arguments.columns)
        with path.open("w", newline="", encoding="utf-8") if path else nullcontext(sys.stdout) as file:
            if arguments.json:
                file.writelines(_as_json(record) for record in records)
            else:
                _write_csv(records, file, Layout(partition.network))
    if path:
        options.note(f"wrote {len(partition):,} {arguments.kind} regions to {path}")


def _records(partition: Partition | LinearPartition, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    network = partition.network
    regions = partition.first_cells if isinstance(partition, LinearPartition) else partition
    volumes = partition.volumes if "volume" in columns else None
    step = 1 + _NUMBERS_AT_ONCE // (network.gate_count + network.output_size * (1 + network.input_size))
    for start in range(0, len(regions), step):
        some = regions[start : start + step]
        fields: dict[str, Any] = {"region": range(start, start + len(some)), "pattern": some.patterns}
        if volumes is not None:
            fields["volume"] = volumes[start : start + step]
        if "point" in columns:
            fields["point"] = [region.interior_point for region in some]
        if "map" in columns:
            fields["weight"], fields["bias"] = some.maps()
        yield from (dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True))


def _write_csv(records: Iterator[dict[str, Any]], file: IO[str], layout: Layout) -> None:
    writer, starts = csv.writer(file, lineterminator="\n"), layout.layer_starts.tolist()
    # States of two digits need a space between them.
    is_wide = any(isinstance(stage, Max) and stage.windows.shape[1] > 10 for stage in layout.stages)
    for record in records:
        index, states = record.pop("region"), list(map(str, record.pop("pattern").tolist()))
        if index == 0:
            entries = ((name, entry) for name, value in record.items() for entry in np.ndindex(np.shape(value)))
            writer.writerow(["region", "pattern", *("_".join(map(str, (name, *entry))) for name, entry in entries)])
        layers = ((" " * is_wide).join(states[start:end]) for start, end in pairwise(starts))
        numbers = (number for value in record.values() for number in np.ravel(value).tolist())
        # The brackets keep a spreadsheet from reading 0011 as eleven.
        writer.writerow([index, f"[{'|'.join(layers)}]", *numbers])


def _as_json(record: dict[str, Any]) -> str:
    """JSON has no infinity, so the volume of an unbounded region is null, as is a number that overflowed."""
    fields = {name: np.where(np.isfinite(value), value, np.array(None)).tolist() for name, value in record.items()}
    return f"{json.dumps(fields)}\n"
