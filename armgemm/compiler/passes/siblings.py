"""Joins the thin 1x1 convolutions that read the same tensor, as the heads of a detector do.

Each alone fills a small part of the GEMM's tile, and reads the whole input again.
"""

from collections import defaultdict

import numpy as np

from ..graph import FLOAT, Graph, Node, Primitive, Value
from ..primitives import Conv
from .layers import LayerNode, packed_layer_of
from .rewriting import Rewriter, rewrite

CHANNELS = 1  # their axis
FULL_TILE_FILTERS = 16


def families_of(graph: Graph) -> list[list[LayerNode]]:
    """The thin layers that differ only in their weights and biases."""
    families: dict[tuple[Value, Primitive], list[LayerNode]] = defaultdict(list)
    for node in graph.nodes:
        layer = packed_layer_of(node.result) if isinstance(node.op, Conv) else None
        if not layer or not isinstance(layer.op, Conv) or layer.op.groups > 1 or layer.residual:
            continue
        if layer.is_pointwise and layer.filters < FULL_TILE_FILTERS:
            families[layer.x, layer.op].append(layer)
    return [family for family in families.values() if len(family) > 1]


def join(g: Rewriter, first: Node, family: list[LayerNode]) -> dict[Value, Value]:
    """Adds one layer with all their filters. Returns the part of it that stands for each result."""
    weights = [np.asarray(layer.weight.constant) for layer in family]
    biases = [
        np.asarray(layer.bias.constant) if layer.bias else np.zeros(layer.filters, FLOAT)
        for layer in family
    ]
    weight, bias = g.constant(np.concatenate(weights)), g.constant(np.concatenate(biases))
    joined = g.redo(first, first.op, first.given[0], weight, bias)
    parts, start = {}, 0
    for layer in family:
        parts[layer.node.result] = g.slice(joined, CHANNELS, start, start + layer.filters)
        start += layer.filters
    return parts


def join_siblings(graph: Graph) -> None:
    families = {family[0].node.result: family for family in families_of(graph)}
    parts: dict[Value, Value] = {}

    def take_part(g: Rewriter, node: Node) -> Value | None:
        if node.result in families:
            parts.update(join(g, node, families[node.result]))
        return parts.get(node.result)

    if families:
        rewrite(graph, take_part)
