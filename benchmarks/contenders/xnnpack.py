"""XNNPACK, as LiteRT's default delegate."""

from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from contenders import Entry
from converters import converted
from converters.litert_format import ACTIVATIONS, Flatbuffer
from formats import real, typed
from layers import Layer, Network, Workload


def one_operator(layer: Layer, precision: str) -> tuple[bytes, np.ndarray]:
    """The serialized model and its input."""
    model = Flatbuffer()
    (x, w, bias), scalings = typed(layer, precision)
    source = model.tensor(x.shape, x.dtype, scalings.get("x"))
    sink = model.tensor(layer.output_shape, x.dtype, scalings.get("y"))
    inputs = [source]
    fields = {"strideW": layer.stride, "strideH": layer.stride}
    if layer.weighted:
        fields |= {"dilationWFactor": layer.dilation, "dilationHFactor": layer.dilation}
        fields |= {"fusedActivationFunction": ACTIVATIONS[0, np.inf], "depthMultiplier": 1}
        if layer.family == "depthwise":
            op, options = "DEPTHWISE_CONV_2D", "DepthwiseConv2D"
            weight = model.constant(w.transpose(2, 0, 1, 3), scalings.get("w"), axis=3)
        else:
            op, options = "CONV_2D", "Conv2D"
            weight = model.constant(w.transpose(3, 0, 1, 2), scalings.get("w"))
        if layer.kind == "deconv":
            op, options = "TRANSPOSE_CONV", "TransposeConv"
            inputs = [model.integers(layer.output_shape), weight, source]
        else:
            inputs.append(weight)
        inputs.append(model.constant(bias, scalings.get("bias")))
    elif layer.kind == "mean":
        op, options, fields = "MEAN", "Reducer", {"keepDims": True}
        inputs.append(model.integers([1, 2]))
    else:
        op, options = "MAX_POOL_2D" if layer.kind == "max" else "AVERAGE_POOL_2D", "Pool2D"
        fields |= {"filterWidth": layer.kernel, "filterHeight": layer.kernel}
    model.emit(op, inputs, sink, options, **fields)
    return model.serialize(source, sink), x


def entry(interpreter: Any, x: np.ndarray) -> Entry:
    interpreter.allocate_tensors()
    source, sink = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    interpreter.set_tensor(source["index"], x)
    return Entry(interpreter.invoke, lambda: real(interpreter.get_tensor(sink["index"])))


def prepare(workload: Workload, precision: str, threads: int) -> Entry | None:
    if isinstance(workload, Network):
        if not (path := converted("xnnpack", workload, precision)):
            return None
        image = workload.data().transpose(0, 2, 3, 1)
        return entry(Interpreter(model_path=str(path), num_threads=threads), image)
    if workload.kind == "corr" or (precision == "f16" and workload.kind not in ("conv", "linear")):
        return None
    model, x = one_operator(workload, precision)
    return entry(Interpreter(model_content=model, num_threads=threads), x)
