"""Merges a node into the one that makes its input, so that the tensor between is never stored."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..ir import FLOAT, Array, Blame, Graph, Node
from ..linear import Linear
from ..operators.normalization import batch_norm_terms
from ..support import known_values

TAKE_ACTIVATIONS = {
    "Layer",
    "Add",
    "Sub",
    "Mul",
    "Div",
    "MultiplyAdd",
    "BatchNormalization",
    "armgemm.Correlation",
}


def absorb(graph: Graph, merge: Callable[[Node, Node], bool]) -> None:
    """Offers `merge` each node and its only reader. If it accepts, the first stands for both."""
    readers = graph.readers()
    producers: dict[str, Node] = {}
    kept: dict[Node, None] = {}
    for node in graph.nodes:
        for name in node.inputs:
            first = producers.get(name)
            if not first or readers[name] > 1 or first.get("activation"):
                continue
            with Blame(node):
                merged = merge(first, node)
            if merged:
                del kept[first]  # it moves down, to where any input that it gained exists
                first.outputs, node = node.outputs[:1], first
                break
        kept[node] = None
        producers[node.outputs[0]] = node
    graph.nodes = list(kept)


def affine_terms(graph: Graph, linear: Linear, x: str, node: Node) -> list[Array | None]:
    """The scale and shift of each filter, if that is all that `node` does to `x`."""
    others = [graph.constants.get(name) for name in node.inputs if name != x]
    given = [value for value in others if value is not None]
    leads = node.inputs[0] == x
    terms: list[Array | float] = []
    if len(given) < len(others):
        return []
    if node.op == "BatchNormalization" and leads and linear.rank:
        terms = [term.reshape(linear.filter_shape(-1)) for term in batch_norm_terms(node, *given)]
    elif node.op == "HardSigmoid":
        terms = [node.get("alpha", 0.2), node.get("beta", 0.5)]
    elif node.op == "Add":
        terms = [1, given[0]]
    elif node.op == "Sub":
        terms = [1, -given[0]] if leads else [-1, given[0]]
    elif node.op == "Mul":
        terms = [given[0], 0]
    elif node.op == "Div" and leads and given[0].all():
        terms = [1 / given[0], 0]
    return [linear.per_filter(np.asarray(term, FLOAT)) for term in terms]


def fold_scales_and_biases(graph: Graph) -> None:
    def into_layer(first: Node, second: Node) -> bool:
        linear = first.get("linear")
        terms = affine_terms(graph, linear, first.outputs[0], second)
        if not terms or any(term is None or not np.isfinite(term).all() for term in terms):
            return False
        linear.scale_and_shift(*terms)
        if second.op == "HardSigmoid":
            first.attributes["activation"] = ("clip", 0, 1)
        return True

    def into_normalization(first: Node, second: Node) -> bool:
        """Its inputs are x, then a scale, then a bias."""
        slot = {"Mul": 1, "Add": 2}.get(second.op, 0)
        if len(first.inputs) > slot:
            return False
        first.inputs += [""] * (slot - len(first.inputs)) + [second.other_input(first.outputs[0])]
        return True

    rules = {"Layer": into_layer, "Normalization": into_normalization}
    absorb(graph, lambda first, second: first.op in rules and rules[first.op](first, second))


def fuse_residuals(graph: Graph) -> None:
    def merge(first: Node, second: Node) -> bool:
        adds = second.op in ("Add", "Sum") and len(second.inputs) == 2
        if not adds or first.op != "Layer" or len(first.inputs) > 1:
            return False
        first.inputs.append(second.other_input(first.outputs[0]))
        return True

    absorb(graph, merge)


def fuse_multiply_adds(graph: Graph) -> None:
    known = known_values(graph)  # arithmetic on shapes must stay as it is, to be folded

    def merge(first: Node, second: Node) -> bool:
        if (first.op, second.op) != ("Mul", "Add") or first.outputs[0] in known:
            return False
        first.op = "MultiplyAdd"
        first.inputs.append(second.other_input(first.outputs[0]))
        return True

    absorb(graph, merge)


def scatters_thin_pixels(node: Node) -> bool:
    """Whether a pass over what it wrote would leave most lanes of each vector empty."""
    linear = node.get("linear")
    return bool(linear and linear.kind == "ConvTranspose" and linear.filters < 4)


def is_clamp(activation: Any) -> bool:
    return bool(activation == "relu" or activation[0] == "clip")


def fuse_activations(graph: Graph) -> None:
    def merge(first: Node, second: Node) -> bool:
        if second.op != "Activation" or first.op not in TAKE_ACTIVATIONS:
            return False
        if scatters_thin_pixels(first) and not is_clamp(second.get("activation")):
            return False
        first.attributes["activation"] = second.get("activation")
        first.least_rank = second.least_rank
        return True

    absorb(graph, merge)
