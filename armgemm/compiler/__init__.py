"""Compiles an ONNX model to a graph of primitives, as plain data for C to run."""

from .source import Source

__all__ = ["Source"]
