"""Rewrites that hold for every input shape, and so are done once, at load."""

from ..ir import Graph
from ..support import check_support, steering_inputs
from . import cleanup, fusion, layers, patterns


def rewrite(graph: Graph) -> Graph:
    cleanup.remove_unused(graph)
    cleanup.fold_constants(graph)
    cleanup.skip_identities(graph)
    graph.steering = steering_inputs(graph)
    check_support(graph)

    patterns.recognise_gated_activations(graph)
    patterns.recognise_normalizations(graph)
    patterns.name_activations(graph)
    layers.adopt_weights(graph)
    cleanup.remove_unused(graph)
    fusion.fold_scales_and_biases(graph)
    fusion.fuse_residuals(graph)
    fusion.fuse_multiply_adds(graph)
    fusion.fuse_activations(graph)
    cleanup.remove_unused(graph)
    layers.pack_weights(graph)
    return graph
