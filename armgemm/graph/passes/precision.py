"""Chooses what runs in float16: the inner layers, and the tensors that lead from one to another.

All else stays float32. That covers the layers that read a model's inputs or make its outputs, and
whatever leads to a function that magnifies errors or leaves the range, as a variance may.
"""

from dataclasses import replace

import numpy as np

from ..ir import FLOAT, HALF, Graph, Node
from ..linear import Linear, rebuilt
from ..operators import OPERATORS
from ..support import SHAPE_QUERIES, known_values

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


def holding_inputs(graph: Graph) -> set[str]:
    """The model's inputs, what is made of them alone with no layer, and any Concat with those."""
    known = known_values(graph)
    held = {each.name for each in graph.inputs} - known
    for node in graph.nodes:
        operands = [name in held for name in node.inputs if name not in known]
        holds = any(operands) and (all(operands) or node.op == "Concat")
        if holds and node.op not in ("Layer", "IntegerLayer", *SHAPE_QUERIES):
            held.update(filter(None, node.outputs))
    return held


def leading_to_outputs(graph: Graph) -> set[str]:
    """The model's outputs, and the values that reach them through no layer."""
    leading = set(graph.outputs)
    for node in reversed(graph.nodes):
        if node.op not in ("Layer", *SHAPE_QUERIES) and leading.intersection(node.outputs):
            leading.update(filter(None, node.inputs))
    return leading


def detach_exact_residuals(graph: Graph, wanted_wide: set[str]) -> None:
    """Takes a sum that must be float32 out of a float16 layer, if it adds what no layer made.

    The layer would round that term, which may be a grid of anchors or a mask of -1e9.
    """
    rounded, nodes = made_from_layers(graph), []
    for node in graph.nodes:
        nodes.append(node)
        if node.op != "Layer" or not node.get("linear").half or len(node.inputs) < 2:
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
    first, last = holding_inputs(graph), leading_to_outputs(graph)
    wanted_wide = set(graph.outputs)
    coordinates: set[str] = set()  # which even a layer must make in float32
    for node in reversed(graph.nodes):
        makes_coordinates = bool(coordinates.intersection(node.outputs))
        may_round = not wanted_wide.intersection(node.outputs)
        if node.op == "Layer":
            linear = node.get("linear")
            linear.apply_gain()
            tolerant = not makes_coordinates and fits(linear)
            at_an_end = first.intersection(node.inputs) or last.intersection(node.outputs)
            linear.half = tolerant and not at_an_end
            # A residual has the result's type, and that of a float32 layer must not be rounded.
            node.half = linear.half or (tolerant and may_round and len(node.inputs) == 1)
        else:
            tolerant = is_tolerant(node, graph) and may_round
            node.half = tolerant and not first.intersection(node.outputs)
            if makes_coordinates:
                coordinates.update(filter(None, node.inputs))
        if node.op == "GridSample":
            coordinates.add(node.inputs[1])
        if not tolerant and node.op not in SHAPE_QUERIES:
            wanted_wide.update(filter(None, node.inputs))
    detach_exact_residuals(graph, wanted_wide)


def widened(graph: Graph) -> Graph:
    """A copy of a packed graph in which nothing is float16. The weights stay rounded."""
    nodes = [replace(node, half=False) for node in graph.nodes]
    for node in nodes:
        if node.op == "Layer" and node.get("dtype") == HALF:
            options = node.get("options")
            options = options | {"layer": rebuilt(options["layer"], FLOAT)}
            node.attributes = {"options": options, "rank": node.get("rank"), "dtype": FLOAT}
    return replace(graph, nodes=nodes)
