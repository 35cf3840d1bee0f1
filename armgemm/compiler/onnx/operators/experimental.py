"""Operators that ONNX has since removed, but that files of opsets 7 to 9 have."""

from ...graph import FLOAT, Value
from ..lowering import Lowering
from ..nodes import OnnxNode
from ..registry import operator


@operator("ai.onnx.Affine", attributes={"alpha": float, "beta": float})
def affine(g: Lowering, node: OnnxNode, x: Value) -> Value:
    return g.map("add", g.map("multiply", x, node.get("alpha", 1.0)), node.get("beta", 0.0))


@operator("ai.onnx.ImageScaler", attributes={"scale": float, "bias": list[float]})
def scale_image(g: Lowering, node: OnnxNode, x: Value) -> Value:
    bias = g.along(g.constant(node.get("bias", [0]), FLOAT), 1, x.rank)
    return g.map("add", g.map("multiply", x, node.get("scale", 1.0)), bias)
