"""Whole ONNX models: read a file, rewrite its graph, and make plans of it for C to run."""

from .model import Model, StepTime, load
from .support import UnsupportedModelError

__all__ = ["Model", "StepTime", "UnsupportedModelError", "load"]
