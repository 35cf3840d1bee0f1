"""Checks how a graph's nodes connect, and puts them in order, which not every tool does."""

from heapq import heappop, heappush

from .nodes import OnnxGraph, OnnxNode


def sorted_nodes(nodes: list[OnnxNode], makers: dict[str, int]) -> list[OnnxNode]:
    """Each after those that it reads, and otherwise as they were: that order may save memory."""
    awaited = [{makers[name] for name in node.reads() if name in makers} for node in nodes]
    readers: list[list[int]] = [[] for _ in nodes]
    for reader, indices in enumerate(awaited):
        for index in indices:
            readers[index].append(reader)
    ready = [index for index, indices in enumerate(awaited) if not indices]
    ordered = []
    while ready:
        index = heappop(ready)
        ordered.append(nodes[index])
        for reader in readers[index]:
            awaited[reader].remove(index)
            if not awaited[reader]:
                heappush(ready, reader)
    for node, indices in zip(nodes, awaited, strict=True):
        if indices:
            raise ValueError(f"node {node.label} depends on nodes that read each other in a circle")
    return ordered


def put_in_order(graph: OnnxGraph) -> tuple[set[str], set[str]]:
    """Returns the names that the graph defines, and those that its nodes read. The graphs within it
    are also pruned."""
    listed = [*graph.constants, *(each.name for each in graph.inputs)]
    given = set(listed)
    if "" in given or len(given) < len(listed):
        raise ValueError("an input or a weight has no name of its own")
    makers: dict[str, int] = {}
    read: set[str] = set()
    is_sorted = True
    for index, node in enumerate(graph.nodes):
        for inner in node.graphs():
            put_in_order(inner)
            inner.prune()
        read.update(node.reads())
        for name in filter(None, node.outputs):
            if name in given or name in makers:
                raise ValueError(f"node {node.label} makes {name!r}, which exists already")
            makers[name] = index
            is_sorted &= name not in read
    if not is_sorted:
        graph.nodes = sorted_nodes(graph.nodes, makers)
    return given | makers.keys(), read


def connect(graph: OnnxGraph) -> set[str]:
    """Orders a graph that has nothing around it, and returns the names that it defines."""
    defined, read = put_in_order(graph)
    if missing := read - defined:
        node, name = next((each, x) for each in graph.nodes for x in each.reads() if x in missing)
        raise ValueError(f"node {node.label} reads {name!r}, which nothing makes")
    for port in graph.outputs:
        if port.name not in defined:
            raise ValueError(f"nothing makes the output {port.name!r}")
    return defined
