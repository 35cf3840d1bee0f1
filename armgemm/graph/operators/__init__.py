"""What each node becomes, once its inputs' shapes are known: a value, a view, or steps."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..builder import Builder
from ..folding import FOLDS
from ..ir import Blame, Node
from ..views import Value, View
from . import elementwise, layers, movement, normalization, pooling, quantized, sampling  # noqa: F401
from .registry import OPERATORS

__all__ = ["OPERATORS", "can_fold", "evaluate"]

REAL_PARAMETERS = ("scale", "scales", "roi")


def can_fold(node: Node) -> bool:
    """Whether known inputs give known outputs."""
    if node.op in FOLDS:
        return not node.get("activation")
    return node.op in OPERATORS and OPERATORS[node.op].moves


def lower(builder: Builder, node: Node, inputs: list[Any]) -> Any:
    operator = OPERATORS[node.op]
    if parameters := operator.parameters_of(node):
        for index, name in parameters.items():
            if name not in REAL_PARAMETERS and inputs[index].dtype.kind not in "iu":
                raise TypeError(f"its {name} is {inputs[index].dtype}, but must be integers")
        given = {
            name: inputs[index] if operator.as_arrays else inputs[index].tolist()
            for index, name in parameters.items()
        }
        node = replace(node, attributes=node.attributes | given)
    builder.node, builder.half = node.name, node.half
    data = [x for index, x in enumerate(inputs) if index not in operator.parameters]
    result = operator.rule(builder, node, *data)
    return builder.reshape(result, (1,)) if node.least_rank and not result.ndim else result


def evaluate(builder: Builder, node: Node, values: Mapping[str, Value]) -> dict[str, Value]:
    inputs = [values[name] if name else None for name in node.inputs]
    with Blame(node):
        if node.op in FOLDS and (
            node.op not in OPERATORS
            or (can_fold(node) and not any(isinstance(x, View) for x in inputs))
        ):
            with np.errstate(all="ignore"):
                results = np.asarray(FOLDS[node.op](node, *inputs))
        else:
            results = lower(builder, node, inputs)
        made = dict(enumerate(results)) if isinstance(results, list) else {0: results}
        return {name: made[index] for index, name in enumerate(node.outputs) if name}
