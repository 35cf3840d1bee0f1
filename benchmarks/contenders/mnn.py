"""MNN, on a file that its own converter wrote."""

from collections.abc import Callable
from typing import Any

import MNN
import numpy as np

from contenders import Entry
from converters import converted
from formats import channels_last
from layers import Network, Workload

NCHW = MNN.Tensor_DimensionType_Caffe


def input_of(workload: Workload, shape: tuple[int, ...]) -> np.ndarray:
    if isinstance(workload, Network):
        return workload.data()
    x = workload.data()[0]
    return x.reshape(shape) if len(shape) == 2 else x.transpose(0, 3, 1, 2).copy()


def without_casts(net: Any, session: Any) -> Callable[[], object]:
    """A run that skips the casts from and to floats, as the others take int8 and give int8."""
    casts: set[str] = set()

    def note_cast(_: object, op: Any) -> bool:
        if op.getType().startswith(("FloatToInt8", "Int8ToFloat")):
            casts.add(op.getName())
        return False

    net.runSessionWithCallBackInfo(session, note_cast, lambda *_: True)
    return lambda: net.runSessionWithCallBack(
        session, lambda _, op: op not in casts, lambda *_: True
    )


def prepare(workload: Workload, precision: str, threads: int) -> Entry | None:
    if not (path := converted("mnn", workload, precision)):
        return None
    net = MNN.Interpreter(str(path))
    mode = "low" if precision == "f16" else "high"
    session = net.createSession({"numThread": threads, "precision": mode})
    source = net.getSessionInput(session)
    x = input_of(workload, source.getShape())

    def feed() -> None:
        source.copyFrom(MNN.Tensor(x.shape, MNN.Halide_Type_Float, x, NCHW))

    def result() -> np.ndarray:
        feed()  # a run overwrites its input
        net.runSession(session)
        output = net.getSessionOutput(session)
        shape = output.getShape()
        backing = np.zeros(shape, np.float32)  # the tensor borrows it
        host = MNN.Tensor(shape, MNN.Halide_Type_Float, backing, NCHW)
        output.copyToHostTensor(host)
        y = np.array(host.getNumpyData()).reshape(shape)
        return y if isinstance(workload, Network) else channels_last(y)

    feed()
    if precision == "i8" and not isinstance(workload, Network):
        return Entry(without_casts(net, session), result)
    return Entry(lambda: net.runSession(session), result)
