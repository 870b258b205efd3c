"""The `.pt2` archive of `torch.export.save`, read as data.

`torch.export.load` unpickles parts of an archive, evaluates its shape expressions and loads any compiled code in it.
The graph is JSON and the tensors are raw bytes, so none of that is needed.
"""

from __future__ import annotations

import json
import sys
import zipfile
from typing import Any

import torch

from relu_regions.errors import UnsupportedModel

_SCHEMA_MAJOR = 8

DTYPES = {
    1: torch.uint8,
    2: torch.int8,
    3: torch.int16,
    4: torch.int32,
    5: torch.int64,
    6: torch.float16,
    7: torch.float32,
    8: torch.float64,
    12: torch.bool,
    13: torch.bfloat16,
}
"""By their codes in the export schema."""


def read_archive(archive: zipfile.ZipFile) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """The graph module of the one program in the archive, and its parameters, buffers and constants by name."""
    programs = [name for name in archive.namelist() if name.split("/")[1:-1] == ["models"] and name.endswith(".json")]
    if len(programs) != 1:
        raise UnsupportedModel(f"it holds {len(programs)} exported programs; write one with torch.export.save")
    root, _, model = programs[0].removesuffix(".json").split("/")
    program = json.loads(archive.read(programs[0]))
    if (major := program["schema_version"]["major"]) != _SCHEMA_MAJOR:
        raise UnsupportedModel(f"its schema has version {major}, not {_SCHEMA_MAJOR}; export the model to ONNX instead")
    if archive.read(f"{root}/byteorder").decode() != sys.byteorder:
        raise UnsupportedModel("it was written with another byte order; export the model on this machine")
    tensors = {}
    for kind in "weights", "constants":
        folder = f"{root}/data/{kind}"
        listing = f"{folder}/{model}_{kind}_config.json"
        if listing not in archive.namelist():
            raise UnsupportedModel("its weights are pickled, as older versions of torch wrote them; export it again")
        for name, entry in json.loads(archive.read(listing))["config"].items():
            if entry["use_pickle"]:
                raise UnsupportedModel(f"{name} is pickled, and unpickling can run code; export plain tensors")
            tensors[name] = _tensor(archive.read(f"{folder}/{entry['path_name']}"), entry["tensor_meta"])
    return program["graph_module"], tensors


def dtype_of(code: int) -> torch.dtype:
    """The dtype that a code of the export schema names."""
    if code not in DTYPES:
        raise UnsupportedModel(f"it uses a dtype (code {code}) that cannot be read; convert the model to float32")
    return DTYPES[code]


def _tensor(contents: bytes, meta: dict[str, Any]) -> torch.Tensor:
    dtype = dtype_of(meta["dtype"])
    flat = torch.frombuffer(bytearray(contents), dtype=dtype) if contents else torch.empty(0, dtype=dtype)
    sizes, strides = ([size["as_int"] for size in meta[key]] for key in ("sizes", "strides"))
    return flat.as_strided(sizes, strides, meta["storage_offset"]["as_int"])  # It checks the bounds.
