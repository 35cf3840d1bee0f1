"""What each node becomes, once its inputs' shapes are known: a value, a view, or steps."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..builder import Builder
from ..folding import FOLDS
from ..ir import Blame, Node
from ..views import View
from . import elementwise, layers, movement, normalization, pooling, quantized, sampling  # noqa: F401
from .registry import OPERATORS, Operator

__all__ = ["OPERATORS", "can_fold", "evaluate"]

REAL_PARAMETERS = ("scale", "scales", "roi")


def can_fold(node: Node) -> bool:
    """Whether known inputs give known outputs."""
    if node.op in FOLDS:
        return not node.get("activation")
    return node.op in OPERATORS and OPERATORS[node.op].moves


def given_parameters(node: Node, operator: Operator, inputs: list[Any]) -> Node:
    """The node with its parameters among its attributes."""
    given = {}
    for index, name in operator.parameters_of(node).items():
        if name not in REAL_PARAMETERS and inputs[index].dtype.kind not in "iu":
            raise TypeError(f"its {name} is {inputs[index].dtype}, but must be integers")
        # A scalar becomes a list of one, so that no rule takes a 0 for an absent parameter.
        given[name] = inputs[index] if operator.as_arrays else np.atleast_1d(inputs[index]).tolist()
    return replace(node, attributes=node.attributes | given)


def lower(builder: Builder, node: Node, inputs: list[Any]) -> Any:
    operator = OPERATORS[node.op]
    if operator.parameters:
        node = given_parameters(node, operator, inputs)
        inputs = [x for index, x in enumerate(inputs) if index not in operator.parameters]
    builder.node, builder.half = node.name, node.half
    result = operator.rule(builder, node, *inputs)
    return builder.reshape(result, (1,)) if node.least_rank and not result.ndim else result


def evaluate(builder: Builder, node: Node, values: dict[str, Any]) -> None:
    """Adds the node's results to `values`."""
    inputs: list[Any] = list(map(values.get, node.inputs))
    with Blame(node):
        if node.op in FOLDS and (
            node.op not in OPERATORS or (View not in map(type, inputs) and can_fold(node))
        ):
            with np.errstate(all="ignore"):
                results = np.asarray(FOLDS[node.op](node, *inputs))
        else:
            results = lower(builder, node, inputs)
        made = results if isinstance(results, list) else [results]
        for index, name in enumerate(node.outputs):
            if name:
                values[name] = made[index]
