"""Writes timm's ResNet-18 and mobile classifiers as ONNX models, with no need of PyTorch."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from pretrained import fold_batch_norm, load_weights


class Builder:
    def __init__(self, repository: str) -> None:
        self.repository = repository
        self.weights = load_weights(repository)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: object, **attributes: object) -> str:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value: object, dtype: type = np.float32) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def conv(self, x: str, name: str, norm: str = "", stride: int = 1) -> str:
        w = self.weights[f"{name}.weight"]
        bias = self.weights.get(f"{name}.bias", np.zeros(len(w)))
        if norm:
            w, bias = fold_batch_norm(self.weights, name, norm)
            w = w.transpose(3, 2, 0, 1)
        size, group = w.shape[2], len(w) if name.endswith("_dw") else 1
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        return self.op("Conv", x, w, bias, group=group, **window)

    def activate(self, kind: str, x: str) -> str:
        if kind == "SiLU":
            return self.op("Mul", x, self.op("Sigmoid", x))
        return self.op("Clip", x, 0, 6) if kind == "Relu6" else self.op(kind, x)

    def model(self, input_shape: list, output: str, output_shape: list) -> onnx.ModelProto:
        source = helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, input_shape)
        sink = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, output_shape)
        graph = helper.make_graph(self.nodes, self.repository, [source], [sink], self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def resnet(net: Builder) -> str:
    x = net.op("Relu", net.conv("input", "conv1", "bn1", 2))
    x = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{stage}.{index}." for stage in (1, 2, 3, 4) for index in (0, 1)):
        shrinks = f"{block}downsample.0.weight" in net.weights
        y = net.op("Relu", net.conv(x, f"{block}conv1", f"{block}bn1", 1 + shrinks))
        y = net.conv(y, f"{block}conv2", f"{block}bn2")
        skip = net.conv(x, f"{block}downsample.0", f"{block}downsample.1", 2) if shrinks else x
        x = net.op("Relu", net.op("Add", y, skip))
    return net.op("GlobalAveragePool", x)


def mobile(net: Builder, name: str) -> str:
    v3 = "v3" in name
    outer = "HardSwish" if v3 else "Relu6" if "v2" in name else "SiLU"
    strides = [2, 2, 2, 1, 2, 1] if v3 else [1, 2, 2, 2, 1, 2, 1]
    x = net.activate(outer, net.conv("input", "conv_stem", "bn1", 2))
    blocks = {".".join(key.split(".")[:3]) + "." for key in net.weights if key.startswith("blocks")}
    for block in sorted(blocks):
        stage, index = map(int, block.split(".")[1:3])
        kind = "Relu" if v3 and stage < 2 else outer
        if f"{block}conv.weight" in net.weights:
            x = net.activate(kind, net.conv(x, f"{block}conv", f"{block}bn1"))
            continue
        expands = f"{block}conv_pwl.weight" in net.weights
        y = net.activate(kind, net.conv(x, f"{block}conv_pw", f"{block}bn1")) if expands else x
        stride = 1 if index else strides[stage]
        y = net.activate(kind, net.conv(y, f"{block}conv_dw", f"{block}bn{1 + expands}", stride))
        if f"{block}se.conv_reduce.weight" in net.weights:
            gate = net.conv(net.op("GlobalAveragePool", y), f"{block}se.conv_reduce")
            gate = net.conv(net.activate("Relu" if v3 else outer, gate), f"{block}se.conv_expand")
            gate = net.op("HardSigmoid", gate, alpha=1 / 6) if v3 else net.op("Sigmoid", gate)
            y = net.op("Mul", y, gate)
        y = net.conv(y, f"{block}conv_pw" + "l" * expands, f"{block}bn{2 + expands}")
        x = net.op("Add", y, x) if index else y
    if v3:
        return net.activate(outer, net.conv(net.op("GlobalAveragePool", x), "conv_head"))
    return net.op("GlobalAveragePool", net.activate(outer, net.conv(x, "conv_head", "bn2")))


def classifier(name: str) -> onnx.ModelProto:
    """`name` is a repository's, such as timm/resnet18.a1_in1k."""
    net = Builder(name)
    x, head = (resnet(net), "fc") if "resnet" in name else (mobile(net, name), "classifier")
    head_weights = net.weights[f"{head}.weight"], net.weights[f"{head}.bias"]
    logits = net.op("Gemm", net.op("Flatten", x), *head_weights, transB=1)
    return net.model(["N", 3, 224, 224], logits, ["N", 1000])
