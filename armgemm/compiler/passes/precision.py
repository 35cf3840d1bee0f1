"""Marks what may run in float16: the inner layers, and the tensors that lead from one to another.

All else stays float32. That covers the layers that read a model's inputs or make its outputs, and
whatever leads to a function that magnifies errors or leaves the range, as a variance may.
"""

from dataclasses import replace

import numpy as np

from .. import primitives as p
from ..graph import HALF, Graph, Node, Stage, Value
from .fusion import PLAIN_ACTIVATIONS
from .layers import LayerNode, layer_of, packed_layer_of

# Rounding an input of these does no more harm than rounding their result.
TOLERANT_FUNCTIONS = {
    *("add", "subtract", "multiply", "multiply_add", "minimum", "maximum", "negate", "abs"),
    *("clip", "prelu", "tanh", *PLAIN_ACTIVATIONS),
}


def fits(layer: LayerNode) -> bool:
    """Whether no weight or bias would become infinite, and the weights are not all subnormal."""
    limits, weights = np.finfo(HALF), np.asarray(layer.weight.constant)
    weight = max(weights.max(initial=0), -weights.min(initial=0))
    bias = np.abs(np.asarray(layer.bias.constant)).max(initial=0) if layer.bias else 0
    return bool(limits.smallest_normal <= weight <= limits.max and bias <= limits.max)


def is_tolerant(node: Node) -> bool:
    op = node.op
    if isinstance(op, p.Map):
        by_constant = op.function == "divide" and node.given[1].constant is not None
        return by_constant or op.function in TOLERANT_FUNCTIONS
    if isinstance(op, p.Reduce):
        return op.function in ("mean", "max")
    if isinstance(op, p.Pool):
        return not op.sums
    return isinstance(op, p.Pad | p.Resize) or op.moved_inputs(len(node.inputs)) > 0


def data_read(node: Node) -> list[Value]:
    """The inputs whose elements it reads, and that are neither constants nor sizes."""
    return (
        [] if isinstance(node.op, p.ShapeOf) else [x for x in node.given if x.stage == Stage.DATA]
    )


def made_from_layers(graph: Graph) -> set[Value]:
    """The values that a layer's result reaches, and that so may be rounded already."""
    reached: set[Value] = set()
    for node in graph.nodes:
        if packed_layer_of(node.result) or not reached.isdisjoint(data_read(node)):
            reached.update(node.outputs)
    return reached


def holding_inputs(graph: Graph) -> set[Value]:
    """The graph's inputs, what is made of them alone with no layer, and any concat with those."""
    held = set(graph.inputs)
    for node in graph.nodes:
        operands = [x in held for x in data_read(node)]
        holds = any(operands) and (all(operands) or isinstance(node.op, p.Concat))
        if holds and not layer_of(node.result):
            held.update(node.outputs)
    return held


def leading_to_outputs(graph: Graph) -> set[Value]:
    """The graph's outputs, and the values that reach them through no layer."""
    leading = set(graph.outputs)
    for node in reversed(graph.nodes):
        if not packed_layer_of(node.result) and not leading.isdisjoint(node.outputs):
            leading.update(data_read(node))
    return leading


def mark_exact_residuals(graph: Graph, wanted_wide: set[Value]) -> None:
    """Keeps a sum that must be float32 out of a float16 layer, if it adds what no layer made.

    The layer would round that term, which may be a grid of anchors or a mask of -1e9.
    """
    rounded = made_from_layers(graph)
    for node in graph.nodes:
        layer = layer_of(node.result) if node.result in wanted_wide else None
        if (
            layer
            and layer.op.may_round_weights
            and layer.residual
            and layer.residual not in rounded
        ):
            node.op = replace(layer.op, keeps_residual=True)


def is_bound_by_weights(layer: LayerNode) -> bool:
    """Whether a dense layer usually has a single row, so that its time goes on reading weights."""
    return layer.x.rank == 2 and layer.x.shape[0] in (1, None)


def round_last_operands(graph: Graph) -> None:
    """Halves the weights of a last layer, as a classifier has, if its input is rounded anyway."""
    rounded: set[Value] = set()
    for node in graph.nodes:
        layer = packed_layer_of(node.result)
        if layer and layer.op.may_round_weights:
            rounded.add(node.result)
        elif layer and isinstance(layer.op, p.Dense) and not node.may_round:
            if layer.x in rounded and is_bound_by_weights(layer) and fits(layer):
                node.op = replace(layer.op, may_round_operands=not layer.residual)
        elif node.may_round and not rounded.isdisjoint(data_read(node)):
            rounded.update(node.outputs)


def choose_halves(graph: Graph) -> None:
    if not any(isinstance(node.op, p.Layer) for node in graph.nodes):
        return
    first, last = holding_inputs(graph), leading_to_outputs(graph)
    wanted_wide = set(graph.outputs)
    coordinates: set[Value] = set()  # which even a layer must make in float32
    for node in reversed(graph.nodes):
        makes_coordinates = not coordinates.isdisjoint(node.outputs)
        may_round = wanted_wide.isdisjoint(node.outputs)
        if layer := packed_layer_of(node.result):
            tolerant = not makes_coordinates and fits(layer)
            is_at_an_end = not first.isdisjoint(node.given) or node.result in last
            node.op = replace(layer.op, may_round_weights=tolerant and not is_at_an_end)
            node.may_round = tolerant and may_round
        else:
            tolerant = is_tolerant(node) and may_round
            node.may_round = tolerant and first.isdisjoint(node.outputs)
            if makes_coordinates:
                coordinates.update(data_read(node))
        if isinstance(node.op, p.Sample):
            coordinates.add(node.given[1])
        if not tolerant:
            wanted_wide.update(data_read(node))
    mark_exact_residuals(graph, wanted_wide)
    round_last_operands(graph)
