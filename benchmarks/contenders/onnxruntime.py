"""onnxruntime's CPU provider, with input and output bound once."""

import numpy as np
import onnxruntime as ort

from contenders import Entry, remembering
from converters.to_onnx import onnx_model
from formats import channels_last, real
from layers import Network, Workload


def prepare(layer: Workload, precision: str, threads: int) -> Entry | None:
    if layer.kind == "corr" or precision == "f16" or (precision == "i8" and layer.kind == "deconv"):
        return None
    model, x = onnx_model(layer, precision)
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    if isinstance(layer, Network):
        feeds = {session.get_inputs()[0].name: x}
        return remembering(lambda: session.run(None, feeds), lambda outputs: outputs[0])
    y = np.empty_like(session.run(None, {"x": x})[0])
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, y.dtype, y.shape, y.ctypes.data)
    finish = real if precision == "i8" else channels_last
    return Entry(lambda borrowed=(x, y): session.run_with_iobinding(binding), lambda: finish(y))
