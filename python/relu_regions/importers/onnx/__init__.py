"""ONNX files, replayed node by node on symbolic tensors. Importing this package imports onnx."""

from relu_regions.importers.onnx.model import read

__all__ = ["read"]
