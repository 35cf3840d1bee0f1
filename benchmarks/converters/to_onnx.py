"""A layer, or a network at a fixed size, as an ONNX model, for the peers that read one."""

from typing import Any

import numpy as np
from onnx import ModelProto, helper, load, numpy_helper

from formats import X_SCALE, X_ZERO, Y_SCALE, Y_ZERO, quantized
from layers import Network, Workload


def sized(network: Network) -> ModelProto:
    model = load(network.path)
    dims = model.graph.input[0].type.tensor_type.shape.dim
    for dim, size in zip(dims, network.shape.split("x"), strict=True):
        dim.dim_value = int(size)
    return model


def onnx_model(layer: Workload, precision: str) -> tuple[bytes, np.ndarray]:
    """The serialized model and its input."""
    if isinstance(layer, Network):
        return sized(layer).SerializeToString(), layer.data()
    x, w, bias = layer.data()
    window: dict[str, Any] = {
        "kernel_shape": [layer.kernel] * 2,
        "strides": [layer.stride] * 2,
        "pads": layer.pads,
    }
    conv = window | {"dilations": [layer.dilation] * 2, "group": layer.groups}
    if precision == "i8":
        x, w, scale, bias = quantized(layer)
        constants = [np.float32(X_SCALE), np.int8(X_ZERO), w.transpose(3, 2, 0, 1), scale]
        constants += [np.zeros(len(scale), np.int8), np.float32(Y_SCALE), np.int8(Y_ZERO), bias]
        op, attributes = "QLinearConv", conv
    else:
        op, attributes, constants = {
            "conv": ("Conv", conv, [w.transpose(3, 2, 0, 1), bias]),
            "deconv": ("ConvTranspose", window, [w.transpose(2, 3, 0, 1), bias]),
            "linear": ("Gemm", {"transB": 1}, [w[0, 0].T, bias]),
            "max": ("MaxPool", window, []),
            "avg": ("AveragePool", window, []),
            "mean": ("GlobalAveragePool", {}, []),
        }[layer.kind]
    names = [f"c{index}" for index in range(len(constants))]
    steps = [(op, names, attributes)]
    if precision == "i8":  # the optimizer cancels these against its own NHWC transposes
        steps = [("Transpose", [], {"perm": [0, 3, 1, 2]}), *steps]
        steps += [("Transpose", [], {"perm": [0, 2, 3, 1]})]
    else:
        x = x.reshape(-1, layer.channels) if op == "Gemm" else x.transpose(0, 3, 1, 2).copy()
        steps += [("Relu", [], {})] * layer.weighted
    values = ["x", *(f"t{index}" for index in range(len(steps) - 1)), "y"]
    nodes = [
        helper.make_node(kind, [values[index], *inputs], [values[index + 1]], **options)
        for index, (kind, inputs, options) in enumerate(steps)
    ]
    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        nodes, "layer", [helper.make_tensor_value_info("x", element, x.shape)],
        [helper.make_tensor_value_info("y", element, None)],
        [numpy_helper.from_array(np.asarray(c), n) for c, n in zip(constants, names, strict=True)],
    )  # fmt: skip
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString(), x
