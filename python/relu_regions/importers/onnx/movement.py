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
    "Where": slice(1, 3),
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


def resize(node: Node) -> list[Array]:
    """Resize and Upsample, by nearest neighbours."""
    transformation = node.attribute("coordinate_transformation_mode")
    if node.attribute("mode") != "nearest" or transformation == "tf_crop_and_resize":
        raise UnsupportedModel("only nearest-neighbour resizing, with no cropping, can be read")
    x, shape = node.inputs[0], node.output_shapes[0]
    # The reference implementation lacks the forms before opset 11, and the one that tf2onnx writes.
    if node.version <= 10:
        scales, shift = node.argument("scales", 1), 0.0
        if min(scales) < 1:
            raise UnsupportedModel("before opset 11, ONNX does not say how to round when shrinking; use a newer opset")
    elif transformation == "tf_half_pixel_for_nn" and node.attribute("nearest_mode") == "floor":
        node.ignore("cubic_coeff_a", "exclude_outside", "extrapolation_value")
        scales, shift = node.argument("scales", 2), 0.5
    else:
        return move(node)
    if shape is None:
        raise UnsupportedModel("the shape of its result is not determined")
    sources = [
        np.minimum((np.arange(size, dtype=np.float32) + shift) / np.float32(scale), length - 1).astype(np.int64)
        for size, scale, length in zip(shape, scales or np.divide(shape, x.shape), x.shape, strict=True)
    ]
    return [x[np.ix_(*sources)]]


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
