"""Writes a network as a LiteRT flatbuffer: NHWC, with activations fused, as its converter does."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from converters.graph import Graph, Step, read_graph
from converters.litert_format import ACTIVATIONS, SAME, VALID, Flatbuffer
from layers import Network

Order = tuple[int, ...]  # a tensor's ONNX axes, as they lie in memory
NHWC: Order = (0, 2, 3, 1)
UNARY = {"Relu": "RELU", "Sigmoid": "LOGISTIC", "HardSwish": "HARD_SWISH"}


class Value(NamedTuple):
    tensor: int
    order: Order


def fused(clamp: tuple[float, float] | None) -> dict[str, int]:
    if clamp not in ACTIVATIONS:
        raise NotImplementedError(f"Clip to {clamp}")
    return {"fusedActivationFunction": ACTIVATIONS[clamp]}


class Writer(Flatbuffer):
    """A Transpose only relabels axes: data moves when an operator needs another order."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph
        self.values: dict[str, Value] = {}

    def like(self, name: str, shape: Sequence[int]) -> int:
        """A new tensor with the type and scaling of the named one."""
        scaling = self.graph.scalings.get(name)
        return self.tensor(shape, np.int8 if scaling else np.float32, scaling)

    def result(self, name: str, order: Order) -> int:
        """A new tensor, which from now on holds the named value."""
        index = self.like(name, [self.graph.shapes[name][axis] for axis in order])
        self.values[name] = Value(index, order)
        return index

    def arranged(self, name: str, order: Order) -> int:
        """A tensor that has the named value in that order."""
        if name in self.graph.constants:
            array = self.graph.constants[name]
            array = array.reshape((1,) * (len(order) - array.ndim) + array.shape)
            return self.constant(array.transpose(order), self.graph.scalings.get(name))
        x, now = self.values[name]
        if now == order:
            return x
        shape = self.graph.shapes[name]
        y = self.like(name, [shape[axis] for axis in order])
        if [axis for axis in now if shape[axis] > 1] == [axis for axis in order if shape[axis] > 1]:
            return self.emit("RESHAPE", [x, self.integers(self.shape(y))], y)
        return self.emit("TRANSPOSE", [x, self.integers([now.index(axis) for axis in order])], y)

    def window(self, step: Step) -> tuple[int, dict[str, int]]:
        """The input and the window's fields. XNNPACK folds a PAD into the convolution after it."""
        name, shapes = step.inputs[0], self.graph.shapes
        x = self.arranged(name, NHWC)
        top, left, bottom, right = step.attributes.get("pads", [0] * 4)
        rows, columns = step.attributes.get("strides", [1, 1])
        is_same = rows == columns == 1 and (top, left) == (bottom, right)
        is_same &= shapes[name][2:] == shapes[step.outputs[0]][2:]
        if not is_same and top + left + bottom + right:  # zeros, so a pool's input must be >= 0
            pads = np.array([[0, 0], [top, bottom], [left, right], [0, 0]])
            padded = self.like(name, self.shape(x) + pads.sum(1))
            x = self.emit("PAD", [x, self.integers(pads)], padded)
        return x, {"padding": SAME if is_same else VALID, "strideH": rows, "strideW": columns}

    def parameters(self, step: Step, w: np.ndarray, axis: int = 0) -> list[int]:
        """The weight, whose output channels lie along ``axis``, and the bias."""
        name, scalings = step.inputs[2] if len(step.inputs) > 2 else "", self.graph.scalings
        bias = self.graph.constants.get(name, np.zeros(w.shape[axis], np.float32))
        weight = self.constant(w, scalings.get(step.inputs[1]), axis)
        return [weight, self.constant(bias, scalings.get(name))]

    def convolution(self, step: Step) -> None:
        w = self.graph.constants[step.inputs[1]]
        x, fields = self.window(step)
        fields["dilationHFactor"], fields["dilationWFactor"] = step.attributes.get(
            "dilations", [1, 1]
        )
        fields |= fused(step.clamp)
        if w.shape[1] == 1 < len(w) == step.attributes.get("group"):
            op, options = "DEPTHWISE_CONV_2D", "DepthwiseConv2D"
            parameters = self.parameters(step, w.transpose(1, 2, 3, 0), axis=3)
            fields["depthMultiplier"] = 1
        else:
            op, options = "CONV_2D", "Conv2D"
            parameters = self.parameters(step, w.transpose(NHWC))
        self.emit(op, [x, *parameters], self.result(step.outputs[0], NHWC), options, **fields)

    def gemm(self, step: Step) -> None:
        w = self.graph.constants[step.inputs[1]]
        inputs = [self.arranged(step.inputs[0], (0, 1))]
        inputs += self.parameters(step, w if step.attributes.get("transB") else w.T)
        y = self.result(step.outputs[0], (0, 1))
        self.emit("FULLY_CONNECTED", inputs, y, "FullyConnected", **fused(step.clamp))

    def hard_sigmoid(self, x: int, order: Order, name: str) -> None:
        three, sixth = (self.constant(np.array([value], np.float32)) for value in (3, 1 / 6))
        clamped = self.emit("ADD", [x, three], self.result(name, order), "Add", **fused((0, 6)))
        self.emit("MUL", [clamped, sixth], self.result(name, order), "Mul")

    def cut(self, x: int, order: Order, name: str, starts: dict[int, int]) -> None:
        y = self.result(name, order)
        corner = [starts.get(axis, 0) for axis in order]
        self.emit("SLICE", [x, self.integers(corner), self.integers(self.shape(y))], y)

    def write(self, step: Step) -> None:
        op, out, attributes = step.op, step.outputs[0], step.attributes
        x, order = next(self.values[name] for name in step.inputs if name in self.values)
        shape = self.graph.shapes[out]
        match op:
            case "Conv" if len(shape) == 4:
                self.convolution(step)
            case "Gemm":
                self.gemm(step)
            case _ if op in UNARY:
                self.emit(UNARY[op], [x], self.result(out, order))
            case "Add" | "Sub" | "Mul" | "Div":
                inputs = [self.arranged(name, order) for name in step.inputs]
                self.emit(op.upper(), inputs, self.result(out, order), op, **fused(step.clamp))
            case "HardSigmoid" if np.isclose(attributes.get("alpha", 0.2), 1 / 6):
                self.hard_sigmoid(x, order, out)
            case "MaxPool":
                x, fields = self.window(step)
                fields["filterHeight"], fields["filterWidth"] = attributes["kernel_shape"]
                self.emit("MAX_POOL_2D", [x], self.result(out, NHWC), "Pool2D", **fields)
            case "GlobalAveragePool":
                inputs = [self.arranged(step.inputs[0], NHWC), self.integers([1, 2])]
                self.emit("MEAN", inputs, self.result(out, NHWC), "Reducer", keepDims=True)
            case "Resize" if attributes.get("mode", b"nearest") == b"nearest":
                inputs = [self.arranged(step.inputs[0], NHWC), self.integers(shape[2:])]
                y = self.result(out, NHWC)
                self.emit("RESIZE_NEAREST_NEIGHBOR", inputs, y, "ResizeNearestNeighbor")
            case "Reshape" | "Flatten":
                x = self.arranged(step.inputs[0], tuple(sorted(order)))
                y = self.result(out, tuple(range(len(shape))))
                self.emit("RESHAPE", [x, self.integers(shape)], y)
            case "Transpose":
                self.values[out] = Value(x, tuple(map(attributes["perm"].index, order)))
            case "Softmax":
                last = attributes.get("axis", -1) % len(shape)
                order = (*(axis for axis in range(len(shape)) if axis != last), last)
                x = self.arranged(step.inputs[0], order)
                self.emit("SOFTMAX", [x], self.result(out, order), "Softmax", beta=1.0)
            case "Concat":
                inputs = [self.arranged(name, order) for name in step.inputs]
                axis = order.index(attributes["axis"] % len(shape))
                y = self.result(out, order)
                self.emit("CONCATENATION", inputs, y, "Concatenation", axis=axis)
            case "Split":
                axis, start = attributes.get("axis", 0) % len(shape), 0
                for name in step.outputs:
                    self.cut(x, order, name, {axis: start})
                    start += self.graph.shapes[name][axis]
            case "Slice" if len(step.inputs) > 3:
                starts, _, axes = (self.graph.constants[name].tolist() for name in step.inputs[1:4])
                self.cut(x, order, out, dict(zip(axes, starts, strict=True)))
            case _:
                raise NotImplementedError(op)


def write(network: Network, precision: str, target: Path) -> None:
    """The input is float32 NHWC, and the output float32 with ONNX's order of axes."""
    graph = read_graph(network)
    if len(graph.shapes[graph.source]) != len(NHWC):
        raise NotImplementedError("an input that is not an image")
    writer = Writer(graph)
    source = image = writer.result(graph.source, NHWC)
    if graph.source in graph.scalings:
        source = writer.tensor(writer.shape(image), np.float32)
        writer.emit("QUANTIZE", [source], image)
    for step in graph.steps:
        writer.write(step)
    shape = graph.shapes[graph.sink]
    sink = writer.arranged(graph.sink, tuple(range(len(shape))))
    if graph.sink in graph.scalings:
        sink = writer.emit("DEQUANTIZE", [sink], writer.tensor(shape, np.float32))
    target.write_bytes(writer.serialize(source, sink, allow_float16=precision == "f16"))
