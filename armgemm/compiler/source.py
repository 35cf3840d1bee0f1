"""The road from a file to a compiled model: read, lower, rewrite, encode."""

import os
from collections.abc import Sequence

from ..interface import Array, Compiled, Port
from .encoding import encode_model
from .graph import Graph, Value
from .onnx import Fixed, Lowered, Needs, lower_model, read_model
from .passes import optimise


def described(declared: Port, value: Value | None) -> Port:
    """An output as it was inferred, with the file's names for the sizes that are open."""
    if value is None:
        return declared
    given = declared.shape if declared.shape and len(declared.shape) == value.rank else None
    names = [size if isinstance(size, str) else "?" for size in given or "?" * value.rank]
    shape = [name if size is None else size for size, name in zip(value.shape, names, strict=True)]
    return Port(declared.name, value.dtype, tuple(shape))


class Source:
    """An ONNX model that has been read."""

    def __init__(
        self, file: str | os.PathLike[str] | bytes, precision: str, outputs: Sequence[str] | None
    ) -> None:
        self.graph, self.description = read_model(file, outputs)
        self.precision = precision
        self.inputs, self.outputs = self.graph.inputs, self.graph.outputs
        self.needs = Needs()

    def compile(self) -> Compiled | None:
        """For all inputs, or None if the graph depends on more than their sizes.

        Unless it is None, this lets go of the file's weights, so that each is freed once packed.
        """
        lowered = lower_model(self.graph, Fixed())
        self.outputs = list(map(described, self.outputs, lowered.outputs))
        self.needs = lowered.needs
        if lowered.graph is None:
            return None
        del self.graph
        return self.finish(lowered, lowered.graph)

    def key(self, inputs: Sequence[Array]) -> object:
        """Equal for inputs that `compile_for` gives the same model."""
        return self.needs.of(self.inputs, inputs).key()

    def compile_for(self, inputs: Sequence[Array]) -> tuple[object, Compiled]:
        """For inputs like these, with their key. What it needs of them may grow as it goes."""
        while True:
            fixed = self.needs.of(self.inputs, inputs)
            lowered = lower_model(self.graph, fixed)
            if lowered.graph is not None:
                return fixed.key(), self.finish(lowered, lowered.graph)
            self.needs |= lowered.needs

    def finish(self, lowered: Lowered, graph: Graph) -> Compiled:
        follows_file = self.precision == "float32" and lowered.has_float16
        precision = "auto" if follows_file else self.precision
        optimise(graph)
        return Compiled(*encode_model(graph), precision)
