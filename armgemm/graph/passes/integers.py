"""Puts layers whose input and weights are dequantized integers on the integer kernels."""

from dataclasses import replace

import numpy as np

from ..._core import Quantization
from ..ir import BYTES, FLOAT, INT32, Array, Blame, Graph, Node, Scaling
from ..linear import Linear
from ..operators.quantized import SCALING, WEIGHTS, scaling, summing_layer
from .conversions import scalings
from .layers import ADOPTERS
from .patterns import activation_of

BIAS_TOLERANCE = 0.1  # how far fitting a bias into int32 may move a result, in its levels
INT32_MAX = 2**31 - 1


def with_parameters(node: Node, parameters: dict[int, str], graph: Graph) -> Node | None:
    """The node as its operator's rule would see it, if its parameters are all constants."""
    names = {parameters[i]: name for i, name in enumerate(node.inputs) if i and name}
    if not all(name in graph.constants for name in names.values()):
        return None
    given = {parameter: graph.constants[name] for parameter, name in names.items()}
    return replace(node, attributes=node.attributes | given)


def along_filters(node: Node, linear: Linear, value: Array) -> Array | None:
    """One number for each filter, if `value` varies along no other axis of the weights."""
    axis = 0 if node.op == "Conv" or node.get("transB") else 1
    return np.resize(value, linear.filters) if value.size == value.shape[axis] else None


class Patterns:
    """Reads the conversions around a layer."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.producers, self.readers = graph, graph.producers(), graph.readers()
        self.dequantized = scalings(graph, "DequantizeLinear")
        self.quantized = scalings(graph, "QuantizeLinear")
        self.next = {node.inputs[0]: node for node in graph.nodes if node.inputs}

    def stored(self, name: str) -> list[Array]:
        """The integers, scales and zero points of a dequantized constant, or nothing."""
        node = self.producers.get(name)
        if not node or node.op != "DequantizeLinear" or node.inputs[0] not in self.graph.constants:
            return []
        levels, known = (
            self.graph.constants[node.inputs[0]],
            with_parameters(node, SCALING, self.graph),
        )
        with Blame(node):
            return [levels, *scaling(known, levels.shape)] if known else []

    def bias(self, name: str) -> Array | None:
        """In float64, which keeps all of an int32."""
        if stored := self.stored(name):
            levels, scale, zero_point = stored
            return np.asarray((levels.astype(float) - zero_point) * scale)
        return self.graph.constants.get(name)

    def only_reader(self, node: Node) -> Node | None:
        return self.next.get(node.outputs[0]) if self.readers[node.outputs[0]] == 1 else None

    def ending(self, node: Node) -> tuple[Node | None, object]:
        """The node that quantizes a layer's result, and any clamp on the way there."""
        after = self.only_reader(node)
        clamp = activation_of(after, self.graph) if after and after.op in ("Relu", "Clip") else None
        if after and clamp:
            after = self.only_reader(after)
        return (after, clamp) if after and after.outputs[0] in self.quantized else (None, None)

    def integer_form(self, node: Node) -> list[Node]:
        """The nodes that can stand for a float layer, or none."""
        x, weight_name, bias_name = [*node.inputs, ""][:3]
        source, stored, bias = (
            self.dequantized.get(x),
            self.stored(weight_name),
            self.bias(bias_name),
        )
        if not source or not stored or stored[0].dtype not in BYTES or (bias_name and bias is None):
            return []
        linear = ADOPTERS[node.op](node, stored[0], bias)
        if not linear or linear.gain is not None:
            return []
        scales, zero_points = (along_filters(node, linear, each) for each in stored[1:])
        if scales is None or zero_points is None or not ((scales > 0) & (scales < np.inf)).all():
            return []
        linear.options["quantization"] = Quantization(
            input_scale=source.scale,
            input_zero_point=source.zero_point,
            weight_scale=scales.tolist(),
            weight_zero_point=zero_points.tolist(),
        )
        if (bias_room(linear, source, np.zeros(linear.filters)) < 0).any():
            return []  # an int32 sum could wrap, where the graph's own float sum does not
        integers, units = self.producers[x].inputs[0], FLOAT.type(source.scale) * scales
        last, clamp = self.ending(node)
        if (
            last
            and (result := self.quantized[last.outputs[0]]).dtype == source.dtype
            and (requantizing := requantized(linear, units, source, result))
        ):
            attributes = requantizing.packed(result.dtype, clamp)
            return [node.derive("IntegerLayer", [integers], last.outputs[0], **attributes)]
        return self.with_float_result(node, integers, linear, units)

    def with_float_result(self, node: Node, x: str, linear: Linear, units: Array) -> list[Node]:
        """The layer gives int32 sums, which are then scaled and biased as floats."""
        attributes = replace(linear, bias=None).packed(INT32)
        nodes = [node.derive("IntegerLayer", [x], f"{node.outputs[0]}#sums", **attributes)]
        for op, operand in (("DequantizeLinear", 1), ("Mul", units), ("Add", linear.bias)):
            if operand is not None:
                name = f"{node.outputs[0]}#{op}"
                constant = np.asarray(operand, FLOAT).reshape(linear.filter_shape(-1))
                self.graph.constants[f"{name}#operand"] = constant
                nodes.append(node.derive(op, [*nodes[-1].outputs, f"{name}#operand"], name))
        nodes[-1].outputs = node.outputs
        return nodes


def filter_weights(linear: Linear, index: int) -> Array:
    if linear.kind == "Conv":
        return np.asarray(linear.weight[index])
    group, column = divmod(index, linear.weight.shape[1])
    channels = len(linear.weight) // linear.options.get("groups", 1)
    return linear.weight[group * channels : (group + 1) * channels, column]


def bias_room(linear: Linear, source: Scaling, wanted: Array) -> Array:
    """For each filter, how large a bias int32 can hold beside the sum of any input, up to `wanted`.

    It is negative if the sum alone may not fit.
    """
    limits = np.iinfo(source.dtype)
    below, above = source.zero_point - limits.min, limits.max - source.zero_point
    zero_points = np.resize(linear.options["quantization"].weight_zero_point, linear.filters)
    room = wanted.copy()
    # Most layers have so few terms that no weights could fill int32, and theirs are not read.
    terms = linear.weight.size // max(linear.filters, 1)
    for index in np.flatnonzero(wanted > INT32_MAX - terms * 255 * max(below, above)).tolist():
        taps = filter_weights(linear, index).astype(np.int64) - zero_points[index]
        positive, negative = taps.clip(min=0).sum(), -taps.clip(max=0).sum()
        largest = max(above * positive + below * negative, below * positive + above * negative)
        room[index] = min(wanted[index], INT32_MAX - largest)
    return room


def integer_bias(linear: Linear, source: Scaling, levels: Array) -> Array:
    """Rounded, and cut to leave room for any sum: quantizers fill int32 for nearly dead filters."""
    bias = np.nan_to_num(np.rint(levels))
    return np.asarray(np.copysign(bias_room(linear, source, abs(bias)), bias), INT32)


def requantized(linear: Linear, units: Array, source: Scaling, result: Scaling) -> Linear | None:
    """`units` are what 1 in each filter's sum stands for. None if int32 cannot hold the bias."""
    bias = None
    if linear.bias is not None:
        if linear.bias.shape != units.shape or not units.all():
            return None
        bias = integer_bias(linear, source, linear.bias.astype(float) / units)
        if not (abs(bias * units - linear.bias) <= BIAS_TOLERANCE * result.scale).all():
            return None
    quantization = linear.options["quantization"].replace(
        output_scale=result.scale, output_zero_point=result.zero_point
    )
    options = linear.options | {"quantization": quantization}
    return replace(linear, bias=bias, options=options)


def adopt_quantized_layers(graph: Graph) -> None:
    """A layer takes the place of its pattern's last node. The others go as unused."""
    patterns = Patterns(graph)
    forms: dict[str, list[Node]] = {}
    for node in graph.nodes:
        if node.op in ADOPTERS:
            with Blame(node):
                if form := patterns.integer_form(node):
                    forms[form[-1].outputs[0]] = form
    graph.nodes = [part for node in graph.nodes for part in forms.get(node.outputs[0], [node])]


def adopt_integer_sums(graph: Graph) -> None:
    for node in graph.nodes:
        if node.op in ("ConvInteger", "MatMulInteger"):
            known = with_parameters(node, WEIGHTS, graph)
            with Blame(node):
                attributes = summing_layer(known) if known else None
            if attributes:
                node.op, node.inputs, node.attributes = "IntegerLayer", node.inputs[:1], attributes
