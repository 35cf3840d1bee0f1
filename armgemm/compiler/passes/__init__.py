"""Rewrites that hold for every input, and so are done once."""

from ..graph import Graph
from . import (
    composites,
    conversions,
    expressions,
    fusion,
    integers,
    patterns,
    precision,
    zero_points,
)
from .attention import attention
from .concats import rejoin_parts
from .cost_volume import cost_volume
from .mixing import mixed_channels
from .rewriting import rewrite
from .siblings import join_siblings
from .upsampling import mix_before_upsampling


def keep_integers(graph: Graph) -> None:
    """Has quantized tensors stay bytes, and quantized layers run on them."""
    rewrite(graph, conversions.positive_scales)
    rewrite(graph, conversions.delay_dequantizing, conversions.cancel_round_trip)
    rewrite(graph, conversions.hasten_quantizing)
    rewrite(graph, conversions.cancel_round_trip)
    rewrite(graph, integers.requantizing_layer, integers.skip_retyping)
    rewrite(graph, integers.summing_layer)
    rewrite(graph, conversions.fold_constants, folds_dequantizing=True)


def optimise(model: Graph) -> None:
    model.remove_unused()
    for graph in model.nested():
        if any(node.op.kind == "dequantize" for node in graph.nodes):
            keep_integers(graph)
        rewrite(graph, zero_points.correct_in_floats)
        rewrite(graph, zero_points.centre_weights)
        rewrite(graph, patterns.gated_activation, patterns.normalization, attention, cost_volume)
        rewrite(graph, composites.mish, composites.group_norm, rejoin_parts)
        rewrite(graph, fusion.scale_or_shift, fusion.affine_normalization)
        rewrite(graph, mixed_channels, mix_before_upsampling, fusion.residual)
        rewrite(graph, fusion.activation, fusion.multiply_add)
        join_siblings(graph)
        precision.choose_halves(graph)
        expressions.fuse_maps(graph)
