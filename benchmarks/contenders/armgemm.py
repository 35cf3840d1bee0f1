"""armgemm's models, and its prepared layers, which write into an array that is reused."""

import os
import zlib
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

import armgemm as ag
from armgemm._core import chosen_method, force_method
from contenders import Entry, remembering
from formats import X_SCALE, X_ZERO, Y_SCALE, Y_ZERO, floats, quantized, real
from layers import ForcedLayer, Layer, Network, Workload
from machine import CACHE


def operator(layer: Layer, precision: str) -> partial[np.ndarray]:
    """The layer bound to its input. It takes ``out=``."""
    options: dict[str, Any] = {"activation": "relu"}
    if precision == "i8":
        x, w, scale, bias = quantized(layer)
        options["quantization"] = ag.Quantization(
            input_scale=X_SCALE,
            input_zero_point=X_ZERO,
            weight_scale=scale,
            output_scale=Y_SCALE,
            output_zero_point=Y_ZERO,
        )
    else:
        x, w, bias = floats(layer, precision)
    return bind(layer, x, w, bias, **options)


def bind(
    layer: Layer, x: np.ndarray, w: np.ndarray, bias: np.ndarray, **options: Any
) -> partial[np.ndarray]:
    """``layout`` goes to operators on images, and the other ``options`` to weighted layers."""
    layout = options.pop("layout", "NHWC")
    window: dict[str, Any] = {"stride": layer.stride, "padding": "same"}
    if layer.kind in ("conv", "deconv"):
        make = ag.Conv2d if layer.kind == "conv" else ag.ConvTranspose2d
        window |= {"dilation": layer.dilation, "groups": layer.groups}
        return partial(make(w, bias, layout=layout, **window, **options), x)
    if layer.kind == "linear":
        return partial(ag.Dense(w[0, 0], bias, **options), x)
    if layer.kind == "mean":
        return partial(ag.global_avg_pool2d, x, layout=layout)
    if layer.kind == "corr":
        reach = layer.kernel
        attrs = ag.CorrelationAttrs(max_displacement=reach, stride2=layer.stride, padding=reach)
        return partial(ag.correlation, x, w, attrs, layout=layout)
    pool = ag.max_pool2d if layer.kind == "max" else ag.avg_pool2d
    return partial(pool, x, layer.kernel, **window, layout=layout)


def force(call: partial[np.ndarray], layer: ForcedLayer) -> bool:
    """Returns whether the layer has that method and tile."""
    prepared: Any = call.func
    force_method(prepared, layer.method, layer.points)
    return chosen_method(prepared, call.args[0].shape) == layer.method


def load_compiled(path: str, *, precision: Literal["float32", "float16"]) -> ag.Model:
    """Compiles only when the file or armgemm's Python changes, as that is slow under QEMU."""
    checksum = zlib.crc32(Path(path).read_bytes())
    for source in sorted(Path(ag.__file__).parent.rglob("*.py")):
        checksum = zlib.crc32(source.read_bytes(), checksum)
    folder = CACHE / "compiled" / f"{Path(path).stem} {precision}"
    saved = folder / f"{checksum:08x}.agm"
    if not saved.exists():
        model = ag.load(path, precision=precision)
        folder.mkdir(parents=True, exist_ok=True)
        for older in folder.glob("*.agm"):
            older.unlink(missing_ok=True)
        try:
            model.save(saved)
        except ag.UnsupportedModelError:
            return model
    return ag.load(saved)


def first_output(outputs: np.ndarray | tuple[np.ndarray, ...]) -> np.ndarray:
    return outputs[0] if isinstance(outputs, tuple) else outputs


def prepare(layer: Workload, precision: str, threads: int) -> Entry | None:
    ag.set_num_threads(threads)
    if isinstance(layer, Network):
        load = load_compiled if "ARMSIM_NAMES" in os.environ else ag.load
        model = load(layer.path, precision="float16" if precision == "f16" else "float32")
        return remembering(partial(model, layer.data()), first_output)
    call = operator(layer, precision)
    if isinstance(layer, ForcedLayer) and not force(call, layer):
        return None
    out = None  # the first run makes it, since one more call is slow under QEMU

    def run() -> np.ndarray:
        nonlocal out
        out = call(out=out)
        return out

    return remembering(run, real)
