"""Signs that a run drew random numbers outside torch, where the tracer sees only their results."""

from __future__ import annotations

import ctypes
import pickle
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

_GENERATORS = frozenset({random.Random, np.random.Generator, np.random.RandomState})
_TWISTER_BYTES = 4 * 625  # 624 words and the position among them.


def generator_states(modules: Sequence[torch.nn.Module]) -> list[Any]:
    """The states of the global generators of Python and numpy, and of those that the modules hold."""
    held = [
        pickle.dumps(value)
        for attributes in (vars(module).values() for module in modules)
        if not _GENERATORS.isdisjoint(map(type, attributes))
        for value in attributes
        if type(value) in _GENERATORS
    ]
    return [random.getstate(), _numpy_state(), held]


def _numpy_state() -> bytes:
    bits = np.random.get_bit_generator()  # type: ignore[attr-defined]
    # Its `state` property takes as long as a small model's forward pass, so the default one is read in place.
    if type(bits) is np.random.MT19937:
        return ctypes.string_at(bits.ctypes.state_address, _TWISTER_BYTES)
    return pickle.dumps(bits)


def stated_floats(modules: Sequence[torch.nn.Module]) -> set[float]:
    """The floats that cannot have been drawn in the run: attributes, and literals in a `forward`."""
    values: list[object] = []
    for module in modules:
        values += vars(module).values()
        if code := getattr(vars(type(module)).get("forward"), "__code__", None):
            values += code.co_consts
    return {value for value in values if type(value) is float}
