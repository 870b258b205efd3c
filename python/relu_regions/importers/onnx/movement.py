"""Operators that only move entries. The reference implementation runs them on the entries' references."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relu_regions.errors import UnsupportedModel
from relu_regions.importers import graph
from relu_regions.importers.onnx.node import Array, Node

# The inputs that hold data. The others say where it goes.
DATA_INPUTS = {
    **dict.fromkeys(
        (
            "DepthToSpace", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Reshape", "Resize", "Slice",
            "SpaceToDepth", "Split", "Tile", "Transpose", "Trilu",
        ),
        slice(1),
    ),
    "Concat": slice(None),
    "ScatterElements": slice(0, 3, 2),
    "ScatterND": slice(0, 3, 2),
}  # fmt: skip


def move(node: Node) -> list[Array]:
    """The outputs of any operator in `DATA_INPUTS`."""
    if node.attribute("reduction", "none") != "none":
        raise UnsupportedModel("a scatter with a reduction cannot be read")
    data = range(len(node.inputs))[DATA_INPUTS[node.proto.op_type]]
    for index in set(range(len(node.inputs))).difference(data):
        node.require_constant(index)
    if None in node.output_shapes:
        raise UnsupportedModel("the shape of its result is not determined")

    def output(position: int) -> Callable[..., NDArray[Any]]:
        def moved(*references: NDArray[Any]) -> NDArray[Any]:
            replaced = dict(zip(data, references, strict=True))
            return node.evaluate([replaced.get(index, array) for index, array in enumerate(node.inputs)])[position]

        return moved

    operands = [node.inputs[index] for index in data]
    return [graph.rearrange(output(position), *operands) for position in range(len(node.proto.output))]


def squeeze(node: Node) -> Array:
    """Squeeze."""
    x: Array = node.inputs[0]
    axes = _axes(node)
    return x.reshape(np.broadcast_to(0, x.shape).squeeze(tuple(axes) if axes else None).shape)


def unsqueeze(node: Node) -> Array:
    """Unsqueeze."""
    x: Array = node.inputs[0]
    return x.reshape(np.expand_dims(np.broadcast_to(0, x.shape), _axes(node)).shape)


def _axes(node: Node) -> Any:
    # The specification takes axes in any order, but for old opsets the onnx package misreads unsorted ones.
    node.output_shapes[0] = None
    return node.argument("axes", 1)
