"""Chooses what runs in float16: the layers, and the tensors that only lead from one to another.

All else stays float32. That covers a model's last nodes, which often decode coordinates, and
whatever leads to a function that magnifies errors or leaves the range, as a variance may.
"""

import numpy as np

from ..ir import HALF, Graph, Node
from ..linear import Linear
from ..operators import OPERATORS
from ..support import SHAPE_QUERIES

# Rounding an input of these does no more harm than rounding their result.
TOLERANT = {
    *("Add", "Sub", "Mul", "MultiplyAdd", "Sum", "Min", "Max", "Neg", "Abs"),
    *("Activation", "Clip", "PRelu", "LeakyRelu", "HardSigmoid", "Tanh", "BatchNormalization"),
    *("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool", "ReduceMean", "ReduceMax"),
    *("Resize", "Upsample", "DepthToSpace"),
}


def fits(linear: Linear) -> bool:
    """Whether no weight or bias would become infinite, and the weights are not all subnormal."""
    limits = np.finfo(HALF)
    weight = max(linear.weight.max(initial=0), -linear.weight.min(initial=0))
    bias = 0 if linear.bias is None else np.abs(linear.bias).max(initial=0)
    return bool(limits.smallest_normal <= weight <= limits.max and bias <= limits.max)


def is_tolerant(node: Node, graph: Graph) -> bool:
    if node.op == "Div":
        return node.inputs[1] in graph.constants
    return node.op in TOLERANT or (node.op in OPERATORS and OPERATORS[node.op].moves)


def made_from_layers(graph: Graph) -> set[str]:
    """The values that a layer's result reaches, and that so may be rounded already."""
    reached: set[str] = set()
    for node in graph.nodes:
        if node.op == "Layer" or (
            node.op not in SHAPE_QUERIES and reached.intersection(node.inputs)
        ):
            reached.update(filter(None, node.outputs))
    return reached


def detach_exact_residuals(graph: Graph, wanted_wide: set[str]) -> None:
    """Takes a sum that must be float32 out of a float16 layer, if it adds what no layer made.

    The layer would round that term, which may be a grid of anchors or a mask of -1e9.
    """
    rounded, nodes = made_from_layers(graph), []
    for node in graph.nodes:
        nodes.append(node)
        if node.op != "Layer" or not node.half or len(node.inputs) < 2:
            continue
        (x, residual), (result,) = node.inputs, node.outputs
        if result in wanted_wide and residual not in rounded:
            node.inputs, node.outputs = [x], [f"{result}#layer"]
            activation = node.attributes.pop("activation", None)
            nodes.append(
                node.derive("Add", [*node.outputs, residual], result, activation=activation)
            )
    graph.nodes = nodes


def choose_halves(graph: Graph) -> None:
    wanted_wide = set(graph.outputs)
    coordinates: set[str] = set()  # which even a layer must make in float32
    for node in reversed(graph.nodes):
        makes_coordinates = bool(coordinates.intersection(node.outputs))
        if node.op == "Layer":
            linear = node.get("linear")
            linear.apply_gain()
            node.half = not makes_coordinates and fits(linear)
        else:
            node.half = is_tolerant(node, graph) and not wanted_wide.intersection(node.outputs)
            if makes_coordinates:
                coordinates.update(filter(None, node.inputs))
        if node.op == "GridSample":
            coordinates.add(node.inputs[1])
        if not node.half and node.op not in SHAPE_QUERIES:
            wanted_wide.update(filter(None, node.inputs))
    detach_exact_residuals(graph, wanted_wide)
