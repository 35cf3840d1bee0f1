"""Moves and removes QuantizeLinear and DequantizeLinear nodes, so that tensors stay integers."""

from dataclasses import replace
from math import inf

import numpy as np

from ..ir import BYTES, Graph, Node, Scaling
from ..operators import OPERATORS
from ..operators.elementwise import DIRECT
from ..support import value_types
from .cleanup import skip_identities
from .fusion import absorb


def scalings(graph: Graph, op: str) -> dict[str, Scaling]:
    """Of the nodes of one kind of conversion, by result, where that is constant and per tensor."""
    types, found = value_types(graph), {}
    for node in graph.nodes:
        if node.op == op:
            x, scale_name, zero_name = [*node.inputs, ""][:3]
            scale, zero_point = (
                graph.scalar(scale_name),
                graph.scalar(zero_name) if zero_name else 0,
            )
            dtype = types.get(node.outputs[0] if op == "QuantizeLinear" else x)
            if (
                scale
                and 0 < scale < inf
                and zero_point is not None
                and dtype is not None
                and dtype in BYTES
                and np.iinfo(dtype).min <= zero_point <= np.iinfo(dtype).max
            ):
                found[node.outputs[0]] = Scaling(scale, int(zero_point), dtype)
    return found


def selected_inputs(node: Node) -> list[str]:
    """The inputs of a node each of whose results is an element of one of them."""
    if node.op == "Concat":
        return node.inputs
    if node.op == "Pad" and node.get("mode", "constant") == "constant":
        return []
    selects = node.op in ("MaxPool", "DepthToSpace") or (
        node.op in OPERATORS and OPERATORS[node.op].moves
    )
    return node.inputs[:1] if selects else []


def delay_dequantizing(graph: Graph) -> None:
    """Has MaxPool and the nodes that rearrange work on the integers, and converts their results."""
    dequantized, producers = scalings(graph, "DequantizeLinear"), graph.producers()
    nodes = []
    for node in graph.nodes:
        nodes.append(node)
        selected = selected_inputs(node)
        if len({dequantized.get(name) for name in selected}) != 1 or selected[0] not in dequantized:
            continue
        first, results = selected[0], node.outputs
        integers = [producers[name].inputs[0] for name in selected]
        node.inputs = integers + node.inputs[len(integers) :]
        node.outputs = [name and f"{name}#integers" for name in results]
        for name, source in zip(results, node.outputs, strict=True):
            if name:
                inputs = [source, *producers[first].inputs[1:]]
                producers[name] = replace(producers[first], inputs=inputs, outputs=[name])
                dequantized[name] = dequantized[first]
                nodes.append(producers[name])
    graph.nodes = nodes


def cancel_round_trips(graph: Graph) -> None:
    """Quantizing what was dequantized with the same scaling gives back the same integers."""
    dequantized, producers = scalings(graph, "DequantizeLinear"), graph.producers()
    for name, scaling in scalings(graph, "QuantizeLinear").items():
        node = producers[name]
        if dequantized.get(node.inputs[0]) == scaling:
            node.op, node.inputs = "Identity", producers[node.inputs[0]].inputs[:1]
    skip_identities(graph)


def fuse_conversions(graph: Graph) -> None:
    """Has the nodes that go element by element read and write bytes, with no floats stored."""
    dequantized, producers = scalings(graph, "DequantizeLinear"), graph.producers()
    quantized = scalings(graph, "QuantizeLinear")

    for node in graph.nodes:
        sources = [dequantized.get(name) for name in node.inputs]
        if node.op in DIRECT and any(sources):
            node.inputs = [producers[x].inputs[0] if x in dequantized else x for x in node.inputs]
            node.attributes = {
                "operation": DIRECT[node.op],
                "options": {"activation": node.get("activation"), "scalings": [None, *sources]},
            }
            node.op = "Scaled"

    def merge(first: Node, second: Node) -> bool:
        if first.op != "Scaled" or second.outputs[0] not in quantized:
            return False
        first.get("options")["scalings"][0] = quantized[second.outputs[0]]
        return True

    absorb(graph, merge)
