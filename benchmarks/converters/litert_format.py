"""Builds a LiteRT flatbuffer from tensors and operators."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import DTypeLike

from formats import Scaling

SAME, VALID = 0, 1  # kinds of padding
ACTIVATIONS = {None: 0, (0, np.inf): 1, (0, 6): 3}  # by the limits that they clamp to


def table(kind: str, /, **fields: object) -> Any:
    made = getattr(schema, kind + "T")()
    vars(made).update(fields)
    return made


class Flatbuffer:
    """A tensor is known by its index."""

    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self.operators: list[Any] = []
        self.buffers = [table("Buffer")]  # the first is empty, for tensors that have no data
        self.codes: list[int] = []

    def buffer(self, data: bytes) -> int:
        self.buffers.append(table("Buffer", data=np.frombuffer(data, np.uint8)))
        return len(self.buffers) - 1

    def tensor(
        self, shape: Sequence[int], dtype: DTypeLike, scaling: Scaling | None = None, axis: int = 0
    ) -> int:
        """``axis`` is the one along which the scale varies."""
        kind = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        tensor = table("Tensor", shape=list(shape), type=kind, name=f"t{len(self.tensors)}")
        if scaling:
            tensor.quantization = table(
                "QuantizationParameters",
                scale=scaling.scale.astype(np.float32),
                zeroPoint=[scaling.zero] * len(scaling.scale),
                quantizedDimension=axis,
            )
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def shape(self, tensor: int) -> list[int]:
        return list(self.tensors[tensor].shape)

    def constant(self, array: np.ndarray, scaling: Scaling | None = None, axis: int = 0) -> int:
        index = self.tensor(array.shape, array.dtype, scaling, axis)
        self.tensors[index].buffer = self.buffer(array.tobytes())
        return index

    def integers(self, values: object) -> int:
        return self.constant(np.array(values, np.int32))

    def emit(self, op: str, inputs: list[int], y: int, options: str = "", **fields: object) -> int:
        """Adds an operator, and returns its output ``y``. The fields go in its table of options."""
        code = getattr(schema.BuiltinOperator, op)
        if code not in self.codes:
            self.codes.append(code)
        operator = table("Operator", opcodeIndex=self.codes.index(code), inputs=inputs, outputs=[y])
        if options:
            operator.builtinOptions = table(f"{options}Options", **fields)
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
        self.operators.append(operator)
        return y

    def serialize(self, source: int, sink: int, allow_float16: bool = False) -> bytes:
        graph = table("SubGraph", tensors=self.tensors, operators=self.operators)
        graph.inputs, graph.outputs = [source], [sink]
        model = table("Model", version=3, subgraphs=[graph], buffers=self.buffers)
        model.operatorCodes = [
            table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)
            for code in self.codes
        ]
        if allow_float16:  # this note lets XNNPACK compute a float32 model in float16
            note = self.buffer(b"fp16accfp16")
            model.metadata = [table("Metadata", name="reduced_precision_support", buffer=note)]
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
