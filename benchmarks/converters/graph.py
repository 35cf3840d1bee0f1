"""An ONNX network as plain steps of fixed shape, from which the peers' own formats are written."""

import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from converters.to_onnx import sized
from formats import Scaling
from layers import Network


@dataclass
class Step:
    op: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]
    clamp: tuple[float, float] | None = None  # a Relu or Clip that was folded in


@dataclass
class Graph:
    """QuantizeLinear and DequantizeLinear are gone: the tensors they described have a scaling."""

    source: str
    sink: str
    shapes: dict[str, tuple[int, ...]]
    constants: dict[str, np.ndarray]
    scalings: dict[str, Scaling] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)

    def readers(self, name: str) -> list[Step]:
        return [step for step in self.steps for each in step.inputs if each == name]


def folded(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with its shape arithmetic worked out."""
    import onnxruntime as ort

    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(Path(folder, "folded.onnx"))
        ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        return onnx.load(options.optimized_model_filepath)


def with_shapes(network: Network) -> onnx.GraphProto:
    model = sized(network)
    if any(node.op_type in ("Shape", "Constant") for node in model.graph.node):
        model = folded(model)
    del model.graph.value_info[:]
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return onnx.shape_inference.infer_shapes(model).graph


def takes_clamp(step: Step) -> bool:
    return step.op in ("Conv", "Gemm", "Add") and not step.clamp


def read_graph(network: Network) -> Graph:
    body = with_shapes(network)
    shapes = {
        value.name: tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim)
        for value in (*body.input, *body.value_info, *body.output)
    }
    constants = {each.name: numpy_helper.to_array(each) for each in body.initializer}
    graph = Graph(body.input[0].name, body.output[0].name, shapes, constants)
    uses = Counter(name for node in body.node for name in node.input)
    aliases: dict[str, str] = {}  # from the output of a node that is gone, to its input
    makers: dict[str, Step] = {}
    for node in body.node:
        inputs = [aliases.get(name, name) for name in node.input]
        x, *parameters = inputs
        is_clamp = node.op_type == "Relu" or (node.op_type == "Clip" and len(parameters) == 2)
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            scale, zero = (constants[name].ravel() for name in parameters)
            if zero.dtype == np.uint8:
                raise NotImplementedError("uint8")
            graph.scalings[x] = Scaling(scale, int(zero[0]))
            aliases[node.output[0]] = x
        elif is_clamp and x in makers and takes_clamp(makers[x]) and uses[node.input[0]] == 1:
            low, high = [constants[name].item() for name in parameters] or (0, np.inf)
            makers[x].clamp = low, high
            aliases[node.output[0]] = x
        else:
            attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            graph.steps.append(Step(node.op_type, inputs, list(node.output), attributes))
            makers[node.output[0]] = graph.steps[-1]
    graph.sink = aliases.get(graph.sink, graph.sink)
    return graph
