"""A graph at one set of input shapes, as steps that C runs."""

from typing import NamedTuple

import numpy as np

from .._core import Steps
from .builder import Builder, Step
from .ir import FLOAT, HALF, Array, DType, Graph, Shape
from .memory import elide_copies, lifetimes, place_buffers
from .operators import evaluate
from .strips import find_chains, keep_through
from .views import Value, View, dense


class InputKey(NamedTuple):
    """All that a plan depends on, of one input."""

    shape: Shape
    order: tuple[int, ...] = ()  # of its axes in memory
    value: bytes = b""  # of a steering input


def declared_type(x: Value) -> DType:
    """A tensor is float16 only by the choice of precision."""
    return FLOAT if isinstance(x, View) and x.dtype == HALF else x.dtype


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
            evaluate(builder, node, values)
        self.results = [(values[name].shape, declared_type(values[name])) for name in graph.outputs]
        for index, name in enumerate(graph.outputs):
            builder.node = name
            builder.copy(dense(*self.results[index], base=first_output + index), values[name])
        self.steps = elide_copies(builder.steps)
        lives = lifetimes(self.steps)
        self.chains = find_chains(self.steps, lives)
        for chain in self.chains:
            keep_through(chain, self.steps, lives)
        self.arena_bytes = place_buffers(lives)
        self.constants = builder.constants
        self.compiled = Steps(self.steps, {i for chain in self.chains for i in chain[:-1]})

    def run(self, arena: Array, inputs: list[Array], seconds: Array | None) -> list[Array] | None:
        """The outputs, or None if a float16 tensor left its range."""
        outputs = [np.empty(*result) for result in self.results]
        in_range = self.compiled.run((arena, *inputs, *outputs, *self.constants), seconds)
        return outputs if in_range else None

    def kernel_names(self) -> list[str]:
        names = [kernel_name(step) for step in self.steps]
        for chain in self.chains:
            for time in chain:
                names[time] += " (in strips)"
        return names


def kernel_name(step: Step) -> str:
    options, (out, x) = step.options, step.views[:2]
    assert out and x
    name, extras = step.operation, []
    if layer := options.get("layer"):
        name = f"{type(layer).__name__} {layer.algorithm(x.shape)}"
        extras += ["residual"] if step.views[2] else []
    elif "pooling" in options:
        name += f" {options['pooling'].pool_type.name.lower()}"
    if x.dtype != FLOAT and step.operation not in ("copy", "cast", "dequantize"):
        name += f" {x.dtype}"
    if activation := options.get("activation"):
        extras.append(activation if isinstance(activation, str) else activation[0])
    return " + ".join([name, *extras])
