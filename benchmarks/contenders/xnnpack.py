"""XNNPACK, as LiteRT's default delegate on a model of one operator."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from contenders import Entry
from contenders.formats import X_SCALE, X_ZERO, Y_SCALE, Y_ZERO, quantized, real
from layers import Layer, Network, Workload

INPUT, OUTPUT = 0, 1  # the first two tensors; the rest are constants


def table(kind: str, /, **fields: object) -> Any:
    made = getattr(schema, kind + "T")()
    vars(made).update(fields)
    return made


class Graph:
    def __init__(self, is_quantized: bool) -> None:
        self.is_quantized = is_quantized
        self.tensors: list[Any] = []
        self.buffers = [table("Buffer")]

    def tensor(self, array: np.ndarray, scale: Any = None, zero: int = 0, axis: int = 0) -> int:
        index = len(self.tensors)
        kind = getattr(schema.TensorType, array.dtype.name.upper())
        tensor = table("Tensor", shape=array.shape, type=kind, name=f"t{index}")
        if index > OUTPUT:
            tensor.buffer = len(self.buffers)
            self.buffers.append(table("Buffer", data=np.frombuffer(array.tobytes(), np.uint8)))
        if self.is_quantized and scale is not None:
            scales = np.atleast_1d(scale).astype(np.float32)
            fields = {"scale": scales, "zeroPoint": [zero] * len(scales)}
            tensor.quantization = table("QuantizationParameters", **fields, quantizedDimension=axis)
        self.tensors.append(tensor)
        return index

    def serialize(self, op: str, inputs: list[int], options: str, fields: dict[str, int]) -> bytes:
        operator = table("Operator", inputs=inputs, outputs=[OUTPUT])
        operator.builtinOptions = table(options, **fields)
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
        ends = {"inputs": [INPUT], "outputs": [OUTPUT]}
        graph = table("SubGraph", tensors=self.tensors, operators=[operator], **ends)
        code = getattr(schema.BuiltinOperator, op)
        model = table("Model", version=3, subgraphs=[graph], buffers=self.buffers)
        model.operatorCodes = [table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)]
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def tflite_model(layer: Layer, precision: str) -> tuple[bytes, np.ndarray]:
    """The serialized model and its input."""
    graph = Graph(precision == "i8")
    x, w, bias = layer.data()
    scale = np.ones(1)
    if graph.is_quantized:
        x, w, scale, bias = quantized(layer)
    shape = (1, *layer.plane, layer.filters or layer.channels)
    inputs = [graph.tensor(x, X_SCALE, X_ZERO)]
    graph.tensor(np.empty(shape, x.dtype), Y_SCALE, Y_ZERO)
    fields = {"strideW": layer.stride, "strideH": layer.stride}
    if layer.weighted:
        fields |= {"dilationWFactor": layer.dilation, "dilationHFactor": layer.dilation}
        fields |= {"fusedActivationFunction": 1, "depthMultiplier": 1}
        op, options, weight, axis = "CONV_2D", "Conv2DOptions", w.transpose(3, 0, 1, 2), 0
        if layer.family == "depthwise":
            op, options = "DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions"
            weight, axis = w.transpose(2, 0, 1, 3), 3
        inputs += [graph.tensor(weight, scale, 0, axis), graph.tensor(bias, scale * X_SCALE)]
        if layer.kind == "deconv":
            op, options = "TRANSPOSE_CONV", "TransposeConvOptions"
            inputs = [graph.tensor(np.array(shape, np.int32)), inputs[1], inputs[0], inputs[2]]
    elif layer.kind == "mean":
        op, options, fields = "MEAN", "ReducerOptions", {"keepDims": True}
        inputs += [graph.tensor(np.array([1, 2], np.int32))]
    else:
        op, options = "MAX_POOL_2D" if layer.kind == "max" else "AVERAGE_POOL_2D", "Pool2DOptions"
        fields |= {"filterWidth": layer.kernel, "filterHeight": layer.kernel}
    return graph.serialize(op, inputs, options, fields), x


def prepare(layer: Workload, precision: str, threads: int) -> Entry | None:
    if isinstance(layer, Network) or layer.kind == "corr" or precision == "f16":
        return None
    model, x = tflite_model(layer, precision)
    interpreter = Interpreter(model_content=model, num_threads=threads)
    interpreter.allocate_tensors()
    interpreter.set_tensor(INPUT, x)
    return Entry(interpreter.invoke, lambda: real(interpreter.get_tensor(OUTPUT)))
