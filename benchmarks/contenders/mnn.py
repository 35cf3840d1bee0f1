"""MNN, on the layer's ONNX model converted to its own format."""

import tempfile
from pathlib import Path

import _tools  # MNN's converter, without the wrapper that reports usage
import MNN
import numpy as np

from contenders import Entry
from contenders.formats import channels_last
from contenders.onnx_graph import onnx_model
from layers import Network, Workload

SCRATCH = tempfile.TemporaryDirectory()


def prepare(layer: Workload, precision: str, threads: int) -> Entry | None:
    if layer.kind == "corr" or precision == "i8":
        return None
    model, x = onnx_model(layer, "f32")
    source, target = (str(Path(SCRATCH.name, name)) for name in ("layer.onnx", "layer.mnn"))
    Path(source).write_bytes(model)
    files = ["--modelFile", source, "--MNNModel", target]
    _tools.mnnconvert(["convert", "-f", "ONNX", *files, "--bizCode", "x", "--keepInputFormat=0"])
    net = MNN.Interpreter(target)
    mode = "low" if precision == "f16" else "high"
    session = net.createSession({"numThread": threads, "precision": mode})
    plain = MNN.Tensor_DimensionType_Caffe

    def result() -> np.ndarray:
        net.getSessionInput(session).copyFrom(MNN.Tensor(x.shape, MNN.Halide_Type_Float, x, plain))
        net.runSession(session)
        output = net.getSessionOutput(session)
        shape = output.getShape()
        backing = np.zeros(shape, np.float32)  # the tensor borrows it
        host = MNN.Tensor(shape, MNN.Halide_Type_Float, backing, plain)
        output.copyToHostTensor(host)
        y = np.array(host.getNumpyData()).reshape(shape)
        return y if isinstance(layer, Network) else channels_last(y)

    result()
    return Entry(lambda: net.runSession(session), result)
