"""ncnn. A single layer's input and output are left in its packed layout."""

from typing import Any

import ncnn
import numpy as np

from contenders import Entry, remembering
from converters import FOLDER, converted
from converters.ncnn_format import FLOAT32_TAG, PARAM_MAGIC, int8_weights
from formats import X_SCALE, Y_SCALE, channels_last
from layers import Layer, Network, Workload

INT8_Y_SCALE = 2 * Y_SCALE  # with no zero point, ReLU leaves it half of the integers


def param_line(layer: Layer, weights: int) -> str:
    """The layer in ncnn's .param format, which numbers the options."""
    top, left, bottom, right = layer.pads
    conv = f"0={layer.filters} 1={layer.kernel} 2={layer.dilation} 3={layer.stride} 4={left} "
    conv += f"14={top} 15={right} 16={bottom} 5=1 6={weights} 9=1"
    pool = f"1={layer.kernel} 2={layer.stride} 3={left} 13={top} 14={right} 15={bottom} 5=1"
    grouped = ("ConvolutionDepthWise", f"{conv} 7={layer.groups}")
    op, options = {
        "conv": grouped if layer.groups > 1 else ("Convolution", conv),
        "linear": ("Convolution", conv),
        "deconv": ("Deconvolution", conv),
        "max": ("Pooling", f"0=0 {pool}"),
        "avg": ("Pooling", f"0=1 {pool}"),
        "mean": ("Pooling", "0=1 4=1"),
    }[layer.kind]
    return f"{op} l 1 1 x y {options}"


def new_net(precision: str, threads: int) -> Any:
    """As by default, an int8 net uses float16 wherever it has no int8."""
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_vulkan_compute = net.opt.use_bf16_storage = False
    half = precision != "f32"
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = half
    return net


def quantized_weights(layer: Layer, w: np.ndarray, bias: np.ndarray) -> bytes:
    """A grouped layer has one scale for each group."""
    scale = 127 / np.abs(w).max((0, 1, 2))
    if layer.groups > 1:
        scale = scale.reshape(layer.groups, -1).min(1)
    w = np.rint(w * scale.repeat(layer.filters // len(scale))).astype(np.int8)
    return int8_weights(w.transpose(3, 2, 0, 1), bias, scale, 1 / X_SCALE, 1 / INT8_Y_SCALE)


def prepare_layer(layer: Layer, precision: str, threads: int) -> Entry:
    x, w, bias = layer.data()
    line = param_line(layer, w.size)
    # A first layer, which runs only once, brings the input into ncnn's packed layout.
    if precision == "i8":
        packer, unit = "Quantize", INT8_Y_SCALE
        line += " 8=101"  # int8 in and out
        weights = np.float32(1 / X_SCALE).tobytes() + quantized_weights(layer, w, bias)
    else:
        packer, unit = "Clip", 1.0
        weights = FLOAT32_TAG + w.transpose(3, 2, 0, 1).tobytes() + bias.tobytes()
    net = new_net(precision, threads)
    net.load_param_mem(f"{PARAM_MAGIC}\n3 3\nInput i 0 1 raw\n{packer} c 1 1 raw x\n{line}\n")
    path = FOLDER / f"{layer.name}.bin"
    path.write_bytes(weights)
    net.load_model(str(path))
    planes = x[0].transpose(2, 0, 1).copy()
    with net.create_extractor() as extractor:
        extractor.input("raw", ncnn.Mat(planes).clone())
        packed = extractor.extract("x", 1)[1].clone()

    def run(keep_packed: int = 1) -> object:
        with net.create_extractor() as extractor:
            extractor.input("x", packed)
            return extractor.extract("y", keep_packed)[1]

    return Entry(run, lambda: channels_last(np.array(run(0))[None]) * unit)


def prepare_network(network: Network, precision: str, threads: int) -> Entry | None:
    if not (path := converted("ncnn", network, precision)):
        return None
    net = new_net(precision, threads)
    if net.load_param(str(path)) or net.load_model(str(path.with_suffix(".bin"))):
        return None  # ncnn has said why
    planes = network.data()[0]
    image = ncnn.Mat(planes).clone()
    source, sink = net.input_names()[0], net.output_names()[0]

    def run() -> object:
        with net.create_extractor() as extractor:
            extractor.input(source, image)
            return extractor.extract(sink)[1]

    return remembering(run, np.array)


def prepare(workload: Workload, precision: str, threads: int) -> Entry | None:
    if isinstance(workload, Network):
        return prepare_network(workload, precision, threads)
    if workload.kind == "corr" or (workload.kind, precision) == ("deconv", "i8"):
        return None
    return prepare_layer(workload, precision, threads)
