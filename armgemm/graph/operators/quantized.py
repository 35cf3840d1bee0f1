"""Conversion between floats and integers, and the layers that give plain integer sums."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._core import Quantization
from ..builder import Builder
from ..ir import BYTES, FLOAT, INT32, UINT8, Array, DType, Graph, Node, Shape
from ..linear import Linear
from ..views import Value, View, dense, memory_order, narrow, to_axis
from . import windows
from .layers import convolution_options, packed
from .registry import operator

SCALING = {1: "scale", 2: "zero_point"}
WEIGHTS = {1: "weight", 2: "input_zero_point", 3: "weight_zero_point"}


def aligned(node: Node, parameter: Array, shape: Shape) -> Array:
    """A scale or zero point, with the rank of the tensor that it is for."""
    if parameter.size == 1:
        return parameter.reshape((1,) * len(shape))
    if parameter.ndim == 1:
        after = len(shape) - 1 - to_axis(node.get("axis", 1), len(shape))
        parameter = parameter.reshape((-1,) + (1,) * after)
    if np.broadcast_shapes(parameter.shape, shape) != shape:
        raise ValueError(f"a scale or zero point of shape {parameter.shape} does not fit {shape}")
    return parameter.reshape((1,) * (len(shape) - parameter.ndim) + parameter.shape)


def scaling(node: Node, shape: Shape) -> list[Array]:
    """The scales and the zero points, in one shape."""
    given = node.get("scale"), node.get("zero_point", np.zeros((), INT32))
    return list(np.broadcast_arrays(*(aligned(node, each, shape) for each in given)))


def convert(b: Builder, operation: str, node: Node, x: View, dtype: DType) -> View:
    """One step for each scale. Their axes are in the order of memory, which is the fast one."""
    order = memory_order(x)
    scales, zero_points = scaling(node, x.shape)
    out = dense(x.shape, dtype, order)
    for index in np.ndindex(scales.shape):
        parts: list[Value] = [out, x]
        for axis in np.flatnonzero(np.array(scales.shape) > 1).tolist():
            parts = [narrow(part, axis, range(index[axis], index[axis] + 1)) for part in parts]
        to, source = (b.view(part).transpose(order) for part in parts)
        b.emit(operation, to, source, scalings=[(scales[index], zero_points[index])] * 2)
    return out


@operator(
    "QuantizeLinear",
    parameters=SCALING,
    as_arrays=True,
    choices={"block_size": (0,), "precision": (0, 1)},
    result_types=BYTES,
)
def quantize(b: Builder, node: Node, x: Value) -> Value:
    dtype = node.get("zero_point", np.zeros((), node.get("output_dtype", UINT8))).dtype
    if isinstance(x, View):
        return convert(b, "quantize", node, b.floats(x), dtype)
    scale, zero_point = scaling(node, x.shape)
    with np.errstate(all="ignore"):
        levels = np.nan_to_num(np.rint(x / scale)) + zero_point
    return np.asarray(np.clip(levels, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)


@operator(
    "DequantizeLinear",
    parameters=SCALING,
    as_arrays=True,
    choices={"block_size": (0,)},
    input_types=(*BYTES, INT32),
    result_types=(FLOAT,),
)
def dequantize(b: Builder, node: Node, x: Value) -> Value:
    if isinstance(x, View):
        return convert(b, "dequantize", node, x, FLOAT)
    scale, zero_point = scaling(node, x.shape)
    return np.asarray(np.subtract(x, zero_point, dtype=FLOAT) * scale)


def summing_layer(node: Node, plane: Shape | None = None) -> dict[str, Any] | None:
    """The attributes of an IntegerLayer. None if they depend on a `plane` that is not given."""
    weight = node.get("weight")
    if node.op == "MatMulInteger":
        linear = Linear("Dense", weight, None, {}, rank=None)
    elif options := convolution_options(replace(node, op="Conv"), weight.shape, plane):
        linear = Linear.convolution("Conv", weight, None, options)
    else:
        return None
    linear.options["quantization"] = Quantization(
        input_scale=1,
        input_zero_point=np.asarray(node.get("input_zero_point", 0)).item(),
        weight_scale=1,
        weight_zero_point=np.ravel(node.get("weight_zero_point", 0)).tolist(),
    )
    return linear.packed(INT32)


def unsupported_sums(node: Node, graph: Graph) -> str:
    if node.op == "ConvInteger":
        return windows.beyond_two_dimensions(node, graph)
    weight, zero_point = (graph.declared_shape(name) for name in [*node.inputs, ""][1:3])
    if weight is not None and len(weight) != 2:
        return "a B that is not a matrix"
    return "a zero point for each row" if set(zero_point or ()) - {1} else ""


@operator(
    "ConvInteger",
    "MatMulInteger",
    parameters=WEIGHTS,
    as_arrays=True,
    choices=windows.PADDINGS,
    objection=unsupported_sums,
    input_types=BYTES,
)
def sums(b: Builder, node: Node, x: Value) -> Value:
    """Packs for this plan alone what could not be packed at load."""
    attributes = summing_layer(node, windows.pair(x.shape[2:]))
    assert attributes
    return packed(b, replace(node, attributes=attributes), x)
