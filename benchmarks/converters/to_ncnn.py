"""Writes a network's .param and .bin files: by pnnx for floats, and as ncnn2int8 would for int8."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from converters.graph import Graph, Step, read_graph
from converters.ncnn_format import PARAM_MAGIC, int8_weights
from converters.programs import run_converter
from layers import Network
from machine import CACHE

# A .param file numbers its options. These are the kernel's height and width, the strides, and the
# padding at the top, left, bottom and right.
CONVOLUTION_WINDOW = (11, 1, 13, 3, 14, 4, 16, 15)
POOLING_WINDOW = (11, 1, 12, 2, 13, 3, 15, 14)
RELU, RELU6 = "9=1", "9=3 -23310=2,0.0,6.0"


def pnnx() -> Path:
    """Its package requires PyTorch, which its program does not, so it is installed apart."""
    program = CACHE / "pnnx/pnnx/pnnx"
    if not program.exists():
        print(f"installing ncnn's converter, pnnx, in {CACHE}", file=sys.stderr)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
        if subprocess.run([*pip, f"--target={CACHE / 'pnnx'}", "pnnx"]).returncode:
            sys.exit("pnnx could not be installed; leave ncnn out with --who")
    return program


def convert_floats(network: Network) -> tuple[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(network.path, Path(folder, "net.onnx"))
        shape = f"inputshape=[{network.shape.replace('x', ',')}]"
        param = Path(folder, "net.ncnn.param")
        run_converter("pnnx", [str(pnnx()), "net.onnx", shape, "fp16=0"], param)
        return param.read_text(), param.with_suffix(".bin").read_bytes()


def limits(graph: Graph, name: str) -> tuple[float, float]:
    """The least and the greatest real that the tensor can hold."""
    if name not in graph.scalings:
        raise NotImplementedError(f"{name}, which is not quantized")
    scale, zero = graph.scalings[name]
    return (-128 - zero) * scale.item(), (127 - zero) * scale.item()


def multiplier(graph: Graph, name: str) -> float:
    """ncnn's int8 has no zero point."""
    return 127 / max(map(abs, limits(graph, name)))


def activation(graph: Graph, name: str) -> str:
    """The quantizer has folded any ReLU or ReLU6 into the tensor's limits."""
    low, high = limits(graph, name)
    if low != 0:
        return ""
    return RELU6 if np.isclose(high, 6) else RELU


def window(step: Step, keys: tuple[int, ...]) -> str:
    get = step.attributes.get
    values = [*step.attributes["kernel_shape"], *get("strides", [1, 1]), *get("pads", [0] * 4)]
    return " ".join(f"{key}={value}" for key, value in zip(keys, values, strict=True))


class Int8Writer:
    """Covers ResNet and MobileNetV2. Between convolutions the tensors stay int8."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.lines: list[str] = []
        self.weights: list[bytes] = []
        self.blobs = 0
        self.unread: dict[str, list[str]] = {}  # each tensor's blobs that no layer has taken yet

    def emit(self, op: str, inputs: list[str], options: str = "", count: int = 1) -> list[str]:
        outputs = [f"b{self.blobs + index}" for index in range(count)]
        self.blobs += count
        names = " ".join(inputs + outputs)
        self.lines.append(f"{op} l{len(self.lines)} {len(inputs)} {count} {names} {options}")
        return outputs

    def share(self, name: str, blob: list[str]) -> None:
        """A blob has one reader, so a Split makes one for each."""
        count = len(self.graph.readers(name))
        self.unread[name] = self.emit("Split", blob, count=count) if count > 1 else blob

    def weighted(self, step: Step, inputs: list[str]) -> list[str]:
        graph = self.graph
        fused = activation(graph, step.outputs[0])
        if len(step.inputs) < 3:
            raise NotImplementedError(f"{step.op} without a bias")
        (x, weight, bias), y = step.inputs, step.outputs[0]
        w, groups = graph.constants[weight], step.attributes.get("group", 1)
        floats = [graph.constants[bias] * graph.scalings[bias].scale]
        floats += [1 / graph.scalings[weight].scale, multiplier(graph, x)]
        if step.op == "Gemm":
            op, options = "InnerProduct", f"0={len(w)} 1=1 2={w.size} 8=2"
        else:
            op, scale_term = ("ConvolutionDepthWise", 1) if groups > 1 else ("Convolution", 2)
            if {reader.op for reader in graph.readers(y)} == {"Conv"}:
                scale_term += 100  # the output is int8 too, and its scale follows
                floats.append(multiplier(graph, y))
            options = f"0={len(w)} {window(step, CONVOLUTION_WINDOW)} 5=1 6={w.size} 7={groups}"
            options += f" 8={scale_term}"
        self.weights.append(int8_weights(w, *floats))
        return self.emit(op, inputs, f"{options} {fused}")

    def write(self, step: Step) -> list[str]:
        inputs = [self.unread[name].pop() for name in step.inputs if name in self.unread]
        match step.op:
            case "Conv" | "Gemm":
                return self.weighted(step, inputs)
            case "Add":
                total = self.emit("BinaryOp", inputs)
                return (
                    self.emit("ReLU", total) if activation(self.graph, step.outputs[0]) else total
                )
            case "MaxPool":
                return self.emit("Pooling", inputs, f"5=1 {window(step, POOLING_WINDOW)}")
            case "GlobalAveragePool":
                return self.emit("Pooling", inputs, "0=1 4=1")
            case "Flatten":
                return inputs
        raise NotImplementedError(step.op)


def convert_int8(graph: Graph) -> tuple[str, bytes]:
    writer = Int8Writer(graph)
    writer.share(graph.source, writer.emit("Input", []))
    for step in graph.steps:
        writer.share(step.outputs[0], writer.write(step))
    lines = [PARAM_MAGIC, f"{len(writer.lines)} {writer.blobs}", *writer.lines, ""]
    return "\n".join(lines), b"".join(writer.weights)


def write(network: Network, precision: str, target: Path) -> None:
    if precision == "i8":
        text, weights = convert_int8(read_graph(network))
    else:
        text, weights = convert_floats(network)
    target.write_text(text)
    target.with_suffix(".bin").write_bytes(weights)
