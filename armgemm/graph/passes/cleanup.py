"""Passes that take away what need not run."""

import numpy as np

from ..builder import Builder
from ..ir import Graph
from ..operators import can_fold, evaluate
from ..operators.movement import in_training


def remove_unused(graph: Graph) -> None:
    used, kept = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if used.intersection(node.outputs):
            node.outputs = [name if name in used else "" for name in node.outputs]
            used.update(filter(None, node.inputs))
            kept.append(node)
    graph.nodes = kept[::-1]
    graph.constants = {name: value for name, value in graph.constants.items() if name in used}


def fold_constants(graph: Graph, also: str = "") -> None:
    """`also` is a conversion, which is folded only once the passes that look for it are done."""
    kept, builder = [], Builder()
    for node in graph.nodes:
        foldable = can_fold(node) or node.op == also
        if foldable and all(name in graph.constants for name in node.inputs if name):
            evaluate(builder, node, graph.constants)
            for name in filter(None, node.outputs):
                graph.constants[name] = np.asarray(graph.constants[name])
        else:
            kept.append(node)
    graph.nodes = kept


def skip_identities(graph: Graph) -> None:
    """They cost nothing to run, but would stand between nodes that can fuse."""
    source: dict[str, str] = {}
    for node in graph.nodes:
        node.inputs = [source.get(name, name) for name in node.inputs]
        if node.op in ("Identity", "Dropout") and node.outputs[0] and not in_training(node, graph):
            source[node.outputs[0]] = node.inputs[0]
    remove_unused(graph)
