"""Reads an ONNX file, and lowers its operators to primitives."""

from . import operators  # noqa: F401
from .fixing import Fixed, Needs
from .lowering import Lowered, lower_model
from .reading import read_model

__all__ = ["Fixed", "Lowered", "Needs", "lower_model", "read_model"]
