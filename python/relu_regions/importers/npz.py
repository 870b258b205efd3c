"""NumPy archives of layers `W0, b0, W1, b1, ...`, with perhaps a box `lower, upper`."""

from __future__ import annotations

import math
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from relu_regions._allowance import Allowance
from relu_regions.domains import Box
from relu_regions.errors import TooLarge, UnsupportedModel
from relu_regions.importers import zips
from relu_regions.network import Network


def read(path: Path) -> Network:
    """The layers, with a ReLU after all but the last."""
    arrays = _arrays(path)
    layers: list[tuple[NDArray[Any], NDArray[Any] | None]] = []
    while (weight := arrays.pop(f"W{len(layers)}", None)) is not None:
        layers.append((weight, arrays.pop(f"b{len(layers)}", None)))
    if (unknown := sorted(arrays.keys() - {"lower", "upper"})) or not layers:
        raise UnsupportedModel(
            f"it holds {unknown[:4] or 'no layers'}; name the arrays W0, b0, W1, b1 and so on, and a box lower, upper"
        )
    return Network.from_layers(layers)


def read_box(path: Path) -> Box | None:
    """The box, if the archive has one."""
    sides = _arrays(path, {"lower", "upper"})
    if len(sides) == 1:
        raise ValueError(f"{path} has only {min(sides)!r} of a box; store both 'lower' and 'upper', or neither")
    return Box(sides["lower"], sides["upper"]) if sides else None


def _arrays(path: Path, only: set[str] | None = None) -> dict[str, NDArray[Any]]:
    allowance = Allowance(path.stat().st_size)
    try:
        with zips.open_zip(path) as archive:
            members = {member.removesuffix(".npy"): member for member in archive.namelist()}
            arrays = {}
            for name in members.keys() & (only or members.keys()):
                with archive.open(members[name]) as file:
                    arrays[name] = read_array(file, name, allowance)
            return arrays
    except TooLarge:
        raise
    except zips.DAMAGE as error:
        raise UnsupportedModel(f"it is not a NumPy .npz archive, or is damaged: {error}") from error


def read_array(file: IO[bytes], name: str, allowance: Allowance) -> NDArray[Any]:
    """One array in the `.npy` format. Its header is checked before anything is allocated, and nothing is unpickled."""
    npy = np.lib.format
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if dtype.kind not in "fiub":
            raise ValueError(f"its dtype is {dtype}")
        allowance.spend(math.prod(shape), f"the array {name!r}")
        file.seek(0)
        array = npy.read_array(file, allow_pickle=False)
        if file.read(1):  # A zip's checksum is compared only at the end of the member.
            raise ValueError("it is longer than its header says")
        return array
    except (ValueError, SyntaxError, TokenError, TypeError) as error:
        raise ValueError(f"{name!r} is not an array of real numbers as numpy.save writes one: {error}") from error
