"""Writes MNN's files by its own converter and quantizer, without the wrappers that report usage."""

import json
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from converters.programs import run_converter
from converters.to_onnx import onnx_model
from layers import Network, Workload


def run_tool(tool: str, arguments: list[str], product: Path) -> Path:
    """Each has a process of its own, as the quantizer leaves the converter broken."""
    code = f"import sys, _tools; _tools.{tool}(sys.argv)"
    run_converter(tool, [sys.executable, "-c", code, *arguments], product)
    return product


def convert(model: bytes, folder: Path) -> Path:
    (folder / "float.onnx").write_bytes(model)
    arguments = ["-f", "ONNX", "--modelFile", "float.onnx", "--MNNModel", "float.mnn"]
    arguments += ["--bizCode", "x", "--keepInputFormat=0"]
    return run_tool("mnnconvert", arguments, folder / "float.mnn")


def write_image(x: np.ndarray, samples: Path) -> dict[str, object]:
    """Returns the settings with which the quantizer reads it."""
    pixels = (x[0].transpose(1, 2, 0) * 255).astype(np.uint8)
    height, width, _ = pixels.shape
    (samples / "x.ppm").write_bytes(f"P6 {width} {height} 255\n".encode() + pixels.tobytes())
    size = {"width": width, "height": height, "used_image_num": 1}
    return {"format": "RGB", "mean": [0.0] * 3, "normal": [1 / 255] * 3, **size}


def write_tensor(x: np.ndarray, samples: Path, graph: onnx.GraphProto) -> dict[str, object]:
    """Returns the settings with which the quantizer reads it."""
    source, sink = graph.input[0].name, graph.output[0].name
    (samples / "0").mkdir()
    x.tofile(samples / "0" / f"{source}.txt", "\n")
    ends = {"inputs": [{"name": source, "shape": x.shape}], "outputs": [sink]}
    (samples / "0" / "input.json").write_text(json.dumps(ends))
    return {"input_type": "sequence", "used_sample_num": 1}


def quantize(model: bytes, x: np.ndarray, folder: Path) -> Path:
    """Calibrates a float model on ``x``."""
    graph = onnx.load_from_string(model).graph
    samples = folder / "samples"
    samples.mkdir()
    # EMA leaves no layer in floats, but gets ResNet wrong. KL crashes on all but images.
    if any(node.op_type == "MaxPool" for node in graph.node):
        method, settings = "KL", write_image(x, samples)
    else:
        method, settings = "EMA", write_tensor(x, samples, graph)
    settings |= {"path": "samples/", "batch_size": 1}
    settings |= {"feature_quantize_method": method, "weight_quantize_method": "MAX_ABS"}
    (folder / "settings.json").write_text(json.dumps(settings))
    arguments = [convert(model, folder).name, "int8.mnn", "settings.json"]
    return run_tool("mnnquant", arguments, folder / "int8.mnn")


def to_quantize(workload: Workload) -> Workload:
    """MNN's converter aborts on QDQ files, so it quantizes NAME.onnx in place of NAME.int8.onnx."""
    if not isinstance(workload, Network):
        return replace(workload, kind="conv")  # a linear layer too
    floats = workload.path.removesuffix(".int8.onnx") + ".onnx"
    if not Path(floats).exists():
        raise NotImplementedError("a quantized file, unless it is NAME.int8.onnx beside NAME.onnx")
    return replace(workload, path=floats)


def write(workload: Workload, precision: str, target: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if precision == "i8":
            product = quantize(*onnx_model(to_quantize(workload), "f32"), Path(folder))
        else:
            product = convert(onnx_model(workload, "f32")[0], Path(folder))
        shutil.move(product, target)
