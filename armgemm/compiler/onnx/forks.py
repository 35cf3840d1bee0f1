"""Makes room for an If whose branches differ in rank.

Every value has one rank, so such an If cannot end where it does in the file. It "forks": it takes
all the nodes after it into both branches. That serves if the ranks agree again by the end of its
graph, or if those nodes can follow only one branch. PyTorch writes such an If for each `squeeze` of
an open size.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from .nodes import OnnxGraph, OnnxNode

Result = TypeVar("Result")

MAY_FORK = "may_fork"  # an attribute that `with_forks` gives to the nodes that it looks after


class ForkError(Exception):
    """Asks `with_forks` to fork at the If that has these outputs."""

    def __init__(self, outputs: list[str]) -> None:
        self.outputs = outputs


def marked(node: OnnxNode) -> OnnxNode:
    return replace(node, attributes=node.attributes | {MAY_FORK: True}) if node.op == "If" else node


def forked(graph: OnnxGraph, outputs: list[str]) -> OnnxGraph:
    place = next(i for i, node in enumerate(graph.nodes) if node.outputs == outputs)
    node, *later = graph.nodes[place:]
    condition = f"the condition of {node.label}"

    def rest(holds: bool) -> OnnxGraph:
        nodes = [replace(node, inputs=[condition]), *later]
        return OnnxGraph(nodes, [], graph.outputs, {condition: np.array(holds)})

    branches = {"then_branch": rest(True), "else_branch": rest(False)}
    fork = replace(node, outputs=[port.name for port in graph.outputs], attributes=branches)
    return replace(graph, nodes=[*graph.nodes[:place], fork])


def with_forks(graph: OnnxGraph, lower: Callable[[OnnxGraph], Result]) -> Result:
    """Lowers a graph, and if one of its nodes asks to fork, does so again with that fork."""
    try:
        return lower(replace(graph, nodes=list(map(marked, graph.nodes))))
    except ForkError as error:
        return lower(forked(graph, error.outputs))
