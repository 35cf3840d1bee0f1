"""Rewrites that hold for every input shape, and so are done once, at load."""

from ..ir import CONVERSIONS, Graph
from ..support import check_support, steering_inputs
from . import cleanup, conversions, fusion, integers, layers, patterns, precision, qlinear


def keep_integers(graph: Graph) -> None:
    """Has quantized tensors stay bytes, and quantized layers run on them."""
    cleanup.fold_constants(graph, also="QuantizeLinear")
    conversions.delay_dequantizing(graph)
    conversions.cancel_round_trips(graph)
    cleanup.fold_constants(graph)
    integers.adopt_quantized_layers(graph)
    cleanup.remove_unused(graph)
    cleanup.fold_constants(graph, also="DequantizeLinear")


def rewrite(graph: Graph, half: bool) -> Graph:
    qlinear.spell_out(graph)
    cleanup.remove_unused(graph)
    cleanup.fold_constants(graph)
    cleanup.skip_identities(graph)
    graph.steering = steering_inputs(graph)
    check_support(graph)

    if any(node.op in CONVERSIONS for node in graph.nodes):
        keep_integers(graph)
    integers.adopt_integer_sums(graph)
    patterns.recognise_gated_activations(graph)
    patterns.recognise_normalizations(graph)
    patterns.name_activations(graph)
    layers.adopt_weights(graph)
    cleanup.remove_unused(graph)
    fusion.fold_scales_and_biases(graph)
    fusion.fuse_residuals(graph)
    fusion.fuse_multiply_adds(graph)
    fusion.fuse_activations(graph)
    conversions.fuse_conversions(graph)
    cleanup.remove_unused(graph)
    if half:
        precision.choose_halves(graph)
    layers.pack_weights(graph)
    return graph
