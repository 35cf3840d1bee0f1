"""ncnn, with input and output left in its packed layout."""

import tempfile
from pathlib import Path

import ncnn
import numpy as np

from contenders import Entry
from contenders.formats import channels_last
from layers import Layer, Network, Workload

SCRATCH = tempfile.TemporaryDirectory()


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


def prepare(layer: Workload, precision: str, threads: int) -> Entry | None:
    if isinstance(layer, Network) or layer.kind == "corr" or precision == "i8":
        return None
    x, w, bias = layer.data()
    net = ncnn.Net()
    net.opt.num_threads, net.opt.use_vulkan_compute = threads, False
    half = precision == "f16"
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = half
    net.opt.use_bf16_storage = False
    weights = Path(SCRATCH.name, "layer.bin")
    weights.write_bytes(bytes(4) + w.transpose(3, 2, 0, 1).tobytes() + bias.tobytes())
    net.load_param_mem(  # Clip only brings the input into ncnn's packed layout, once
        f"7767517\n3 3\nInput i 0 1 raw\nClip c 1 1 raw x\n{param_line(layer, w.size)}\n"
    )
    net.load_model(str(weights))
    planes = x[0].transpose(2, 0, 1).copy()
    with net.create_extractor() as extractor:
        extractor.input("raw", ncnn.Mat(planes).clone())
        packed = extractor.extract("x", 1)[1].clone()

    def run(keep_packed: int = 1) -> object:
        with net.create_extractor() as extractor:
            extractor.input("x", packed)
            return extractor.extract("y", keep_packed)[1]

    return Entry(run, lambda: channels_last(np.array(run(0))[None]))
