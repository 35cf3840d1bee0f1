"""Convolutional networks on Arm CPUs: convolution, pooling, correlation and slice.

Operators are functions on NumPy arrays, channels-last by default: start with `conv2d`. `Conv2d`,
`ConvTranspose2d` and `Dense` pack their weights once, for many calls. `load` reads a whole model.
"""

from typing import TYPE_CHECKING

try:
    from ._core import __version__
except ModuleNotFoundError:
    # In the root of a checkout this folder hides the installed one, which has the extension.
    __path__ = __import__("pkgutil").extend_path(__path__, __name__)

from . import _threadpoolctl  # noqa: F401
from ._core import (
    Conv2d,
    ConvolutionParameters,
    ConvTranspose2d,
    CorrelationAttrs,
    CpuInfo,
    Dense,
    Direction,
    FrameOptions,
    Padding2D,
    Pool2dAttributes,
    PoolingType,
    Quantization,
    Size2D,
    __version__,
    avg_pool2d,
    conv2d,
    conv_gemm,
    conv_transpose2d,
    correlation,
    cpu_info,
    dequantize,
    gemm,
    get_model_limits,
    get_num_threads,
    global_avg_pool2d,
    global_max_pool2d,
    infer_plane,
    matmul,
    max_pool2d,
    nms,
    pool2d,
    preprocess,
    quantize,
    set_model_limits,
    set_num_threads,
    slice,
    slice_grad,
)
from ._paths import get_include, get_library_dir
from ._weights import quantize_weights

if TYPE_CHECKING:
    from .interface import UnsupportedModelError
    from .loading import load
    from .model import Model

__all__ = [
    "Conv2d",
    "ConvTranspose2d",
    "ConvolutionParameters",
    "CorrelationAttrs",
    "CpuInfo",
    "Dense",
    "Direction",
    "FrameOptions",
    "Model",
    "Padding2D",
    "Pool2dAttributes",
    "PoolingType",
    "Quantization",
    "Size2D",
    "UnsupportedModelError",
    "__version__",
    "avg_pool2d",
    "conv2d",
    "conv_gemm",
    "conv_transpose2d",
    "correlation",
    "cpu_info",
    "dequantize",
    "gemm",
    "get_include",
    "get_library_dir",
    "get_model_limits",
    "get_num_threads",
    "global_avg_pool2d",
    "global_max_pool2d",
    "infer_plane",
    "load",
    "matmul",
    "max_pool2d",
    "nms",
    "pool2d",
    "preprocess",
    "quantize",
    "quantize_weights",
    "set_model_limits",
    "set_num_threads",
    "slice",
    "slice_grad",
]


def __getattr__(name: str) -> object:
    """Imports what runs models on first use, so that the operators start sooner."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import loading

    return getattr(loading, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
