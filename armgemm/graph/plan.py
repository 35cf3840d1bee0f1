"""A graph at one set of input shapes, as steps that C runs."""

from typing import Any, NamedTuple

import numpy as np

from .._core import Steps
from .builder import Builder, Step
from .ir import FLOAT, Array, Graph, Shape
from .memory import elide_copies, place_buffers
from .operators import evaluate
from .views import Value, dense


class InputKey(NamedTuple):
    """All that a plan depends on, of one input."""

    shape: Shape
    order: tuple[int, ...] = ()  # of its axes in memory
    value: bytes = b""  # of a steering input


class Plan:
    """The bases of a run are the arena, the inputs, the outputs and the constants."""

    def __init__(self, graph: Graph, keys: tuple[InputKey, ...]) -> None:
        first_output = 1 + len(graph.inputs)
        builder = Builder(first_output + len(graph.outputs))
        values: dict[str, Value] = dict(graph.constants)
        for base, ((name, dtype, _), key) in enumerate(zip(graph.inputs, keys, strict=True), 1):
            if name in graph.steering:
                values[name] = np.frombuffer(key.value, dtype).reshape(key.shape)
            else:
                values[name] = dense(key.shape, dtype, key.order, base)
        for node in graph.nodes:
            values.update(evaluate(builder, node, values))
        self.results = [(values[name].shape, values[name].dtype) for name in graph.outputs]
        for index, name in enumerate(graph.outputs):
            builder.node = name
            builder.copy(dense(*self.results[index], base=first_output + index), values[name])
        self.steps = elide_copies(builder.steps)
        self.arena_bytes = place_buffers(self.steps)
        self.constants = builder.constants
        self.compiled = Steps(self.steps)

    def run(self, arena: Array, inputs: list[Array], seconds: Array | None) -> list[Array]:
        outputs = [np.empty(*result) for result in self.results]
        self.compiled.run((arena, *inputs, *outputs, *self.constants), seconds)
        return outputs


def kernel_name(step: Step) -> str:
    parts: list[Any] = [step.operation]
    options = step.options
    if "layer" in options and (x := step.views[1]):
        parts = [f"{type(options['layer']).__name__} {options['layer'].algorithm(x.shape)}"]
        parts[0] += "" if x.dtype == FLOAT else f" {x.dtype}"
        parts += ["residual"] if step.views[2] else []
    elif "pooling" in options:
        parts = [f"{step.operation} {options['pooling'].pool_type.name.lower()}"]
    if activation := options.get("activation"):
        parts.append(activation if isinstance(activation, str) else activation[0])
    return " + ".join(parts)
