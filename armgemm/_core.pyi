import enum
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, SupportsIndex, TypeAlias, TypeVar

from numpy import dtype
from numpy.typing import ArrayLike, DTypeLike, NDArray

__version__: str

_Self = TypeVar("_Self")
_Array: TypeAlias = NDArray[Any]
_Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | _Array
_Size: TypeAlias = _Integers | Size2D
_Padding: TypeAlias = _Size | Padding2D | Literal["same", "valid"]
_Layout: TypeAlias = Literal["NHWC", "NCHW"]
_Algorithm: TypeAlias = Literal["auto", "direct"]
_Channels: TypeAlias = Literal["rgb", "bgr", "gray"]
_Format: TypeAlias = _Channels | Literal["rgba", "bgra", "nv12", "i420", "yuyv"]
_Fit: TypeAlias = Literal["stretch", "letterbox", "crop"]
_Yuv: TypeAlias = Literal["bt601", "bt709", "bt601-full", "bt709-full"]
_Activation: TypeAlias = (
    Literal["relu", "relu6", "hardswish", "silu", "sigmoid", "gelu"]
    | tuple[Literal["leaky_relu"], float]
    | tuple[Literal["clip"], float, float]
    | None
)

class Direction(enum.Enum):
    FORWARD = 0
    BACKWARD = 1

class PoolingType(enum.Enum):
    MAX = 0
    AVG = 1
    L2 = 2

class Parameters:
    def replace(self: _Self, **changes: Any) -> _Self: ...

class Size2D(Parameters):
    height: int
    width: int
    def __init__(self, height: SupportsIndex, width: SupportsIndex) -> None: ...
    def __iter__(self) -> Iterator[int]: ...

class Padding2D(Parameters):
    top: int
    left: int
    bottom: int
    right: int
    def __init__(self, *, top: int = 0, left: int = 0, bottom: int = 0, right: int = 0) -> None: ...
    def __iter__(self) -> Iterator[int]: ...

class ConvolutionParameters(Parameters):
    input_width: int
    input_height: int
    input_channels: int
    kernel_width: int
    kernel_height: int
    output_width: int
    output_height: int
    output_stride_w: int
    output_stride_h: int
    padding_top: int
    padding_left: int
    padding_value: float
    dilation_w: int
    dilation_h: int
    def __init__(
        self,
        *,
        input_width: int,
        input_height: int,
        input_channels: int,
        kernel_width: int,
        kernel_height: int,
        output_width: int,
        output_height: int,
        output_stride_w: int = 1,
        output_stride_h: int = 1,
        padding_top: int = 0,
        padding_left: int = 0,
        padding_value: float = 0.0,
        dilation_w: int = 1,
        dilation_h: int = 1,
    ) -> None: ...

class Pool2dAttributes(Parameters):
    pool_size: Size2D
    pool_type: PoolingType
    pad: Padding2D | Literal["same"]
    stride: Size2D
    exclude_padding: bool
    dilation: Size2D
    ceil_mode: bool
    def __init__(
        self,
        *,
        pool_size: _Size,
        pool_type: PoolingType = ...,
        pad: _Padding = 0,
        stride: _Size = 1,
        exclude_padding: bool = True,
        dilation: _Size = 1,
        ceil_mode: bool = False,
    ) -> None: ...

class CorrelationAttrs(Parameters):
    kernel_size: int
    max_displacement: Size2D
    stride1: int
    stride2: int
    padding: Padding2D
    is_multiply: bool
    def __init__(
        self,
        *,
        kernel_size: int = 1,
        max_displacement: _Size = 1,
        stride1: int = 1,
        stride2: int = 1,
        padding: _Padding = 0,
        is_multiply: bool = True,
    ) -> None: ...

class FrameOptions(Parameters):
    size: Size2D
    format: _Format
    channels: _Channels
    fit: _Fit
    fill: int | tuple[int, int, int]
    mean: float | tuple[float, float, float]
    std: float | tuple[float, float, float]
    antialias: bool
    yuv: _Yuv
    picture_width: int
    def __init__(
        self,
        size: _Size,
        format: _Format = "rgb",
        channels: _Channels = "rgb",
        fit: _Fit = "stretch",
        fill: _Integers = 0,
        mean: ArrayLike = 0.0,
        std: ArrayLike = 1.0,
        antialias: bool = False,
        yuv: _Yuv = "bt601",
        picture_width: int = 0,
    ) -> None: ...
    def to_frame(self, points: ArrayLike, frame_shape: _Size) -> _Array: ...

class Quantization(Parameters):
    input_scale: float
    input_zero_point: int
    weight_scale: float | tuple[float, ...]
    weight_zero_point: int | tuple[int, ...]
    output_scale: float | None
    output_zero_point: int
    def __init__(
        self,
        *,
        input_scale: float,
        input_zero_point: int,
        weight_scale: ArrayLike,
        weight_zero_point: _Integers = 0,
        output_scale: float | None = None,
        output_zero_point: int = 0,
    ) -> None: ...

class CpuInfo(NamedTuple):
    architecture: str
    isa: str
    isas: tuple[str, ...]
    features: tuple[str, ...]
    threads: int

class Layer:
    def output_shape(self, shape: _Integers) -> tuple[int, ...]: ...
    def algorithm(self, shape: _Integers) -> str: ...

class Dense(Layer):
    def __init__(
        self,
        weight: ArrayLike,
        bias: ArrayLike | None = None,
        *,
        activation: _Activation = None,
        quantization: Quantization | None = None,
    ) -> None: ...
    def __call__(self, x: ArrayLike, *, out: _Array | None = None) -> _Array: ...

class Conv2d(Layer):
    def __init__(
        self,
        weight: ArrayLike,
        bias: ArrayLike | None = None,
        *,
        stride: _Size = 1,
        padding: _Padding = 0,
        dilation: _Size = 1,
        groups: int = 1,
        activation: _Activation = None,
        quantization: Quantization | None = None,
        algorithm: _Algorithm = "auto",
        layout: _Layout = "NHWC",
    ) -> None: ...
    def __call__(
        self, x: ArrayLike, *, residual: ArrayLike | None = None, out: _Array | None = None
    ) -> _Array: ...

class ConvTranspose2d(Layer):
    def __init__(
        self,
        weight: ArrayLike,
        bias: ArrayLike | None = None,
        *,
        stride: _Size = 1,
        padding: _Padding = 0,
        output_padding: _Size = 0,
        dilation: _Size = 1,
        groups: int = 1,
        activation: _Activation = None,
        quantization: Quantization | None = None,
        algorithm: _Algorithm = "auto",
        layout: _Layout = "NHWC",
    ) -> None: ...
    def __call__(
        self, x: ArrayLike, *, residual: ArrayLike | None = None, out: _Array | None = None
    ) -> _Array: ...

def infer_plane(
    plane: _Size,
    window: _Size,
    *,
    stride: _Size = 1,
    padding: _Padding = 0,
    dilation: _Size = 1,
    output_padding: _Size = 0,
    direction: Direction = ...,
    rounding: Literal["floor", "ceil", "exact"] = "floor",
) -> Size2D: ...
def matmul(a: ArrayLike, b: ArrayLike, *, out: _Array | None = None) -> _Array: ...
def gemm(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    out: _Array | None = None,
) -> _Array: ...
def conv_gemm(
    x: ArrayLike,
    b: ArrayLike,
    params: ConvolutionParameters,
    *,
    bias: ArrayLike | None = None,
    activation: _Activation = None,
    quantization: Quantization | None = None,
    out: _Array | None = None,
) -> _Array: ...
def conv2d(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: _Size = 1,
    padding: _Padding = 0,
    dilation: _Size = 1,
    groups: int = 1,
    activation: _Activation = None,
    residual: ArrayLike | None = None,
    quantization: Quantization | None = None,
    algorithm: _Algorithm = "auto",
    layout: _Layout = "NHWC",
    out: _Array | None = None,
) -> _Array: ...
def conv_transpose2d(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: _Size = 1,
    padding: _Padding = 0,
    output_padding: _Size = 0,
    dilation: _Size = 1,
    groups: int = 1,
    activation: _Activation = None,
    residual: ArrayLike | None = None,
    quantization: Quantization | None = None,
    algorithm: _Algorithm = "auto",
    layout: _Layout = "NHWC",
    out: _Array | None = None,
) -> _Array: ...
def nms(
    boxes: ArrayLike,
    scores: ArrayLike,
    *,
    iou: float = 0.5,
    min_score: float | None = None,
    classes: ArrayLike | None = None,
    limit: SupportsIndex | None = None,
) -> _Array: ...
def preprocess(
    frame: ArrayLike,
    options: FrameOptions,
    *,
    dtype: DTypeLike = ...,
    layout: _Layout = "NHWC",
    out: _Array | None = None,
) -> _Array: ...
def pool2d(
    x: ArrayLike, attrs: Pool2dAttributes, *, layout: _Layout = "NHWC", out: _Array | None = None
) -> _Array: ...
def max_pool2d(
    x: ArrayLike,
    kernel_size: _Size,
    *,
    stride: _Size | None = None,
    padding: _Padding = 0,
    dilation: _Size = 1,
    ceil_mode: bool = False,
    layout: _Layout = "NHWC",
    out: _Array | None = None,
) -> _Array: ...
def avg_pool2d(
    x: ArrayLike,
    kernel_size: _Size,
    *,
    stride: _Size | None = None,
    padding: _Padding = 0,
    dilation: _Size = 1,
    ceil_mode: bool = False,
    exclude_padding: bool = True,
    layout: _Layout = "NHWC",
    out: _Array | None = None,
) -> _Array: ...
def global_avg_pool2d(
    x: ArrayLike, *, layout: _Layout = "NHWC", out: _Array | None = None
) -> _Array: ...
def global_max_pool2d(
    x: ArrayLike, *, layout: _Layout = "NHWC", out: _Array | None = None
) -> _Array: ...
def correlation(
    a: ArrayLike,
    b: ArrayLike,
    attrs: CorrelationAttrs,
    *,
    activation: _Activation = None,
    layout: _Layout = "NHWC",
    out: _Array | None = None,
) -> _Array: ...
def slice(
    x: ArrayLike,
    starts: _Integers,
    ends: _Integers,
    axes: _Integers | None = None,
    steps: _Integers | None = None,
    *,
    out: _Array | None = None,
) -> _Array: ...
def slice_grad(
    grad: ArrayLike,
    input_shape: _Integers,
    starts: _Integers,
    ends: _Integers,
    axes: _Integers | None = None,
    steps: _Integers | None = None,
    *,
    out: _Array | None = None,
) -> _Array: ...
def quantize(
    x: ArrayLike,
    scale: float,
    zero_point: int = 0,
    dtype: DTypeLike | None = None,
    *,
    out: _Array | None = None,
) -> _Array: ...
def dequantize(
    x: ArrayLike, scale: float, zero_point: int = 0, *, out: _Array | None = None
) -> _Array: ...
def set_num_threads(n: SupportsIndex) -> None: ...
def get_num_threads() -> int: ...
def cpu_info() -> CpuInfo: ...
def omitted_isas() -> tuple[str, ...]: ...

MAX_THREADS: int
ELEMENTS: tuple[dtype[Any], ...]
MAX_MODEL_RANK: int
MAX_TERMS: int
MAX_MAPPED: int
UNKNOWN: int

def infer_node(
    primitive: bytes, operands: list[Any]
) -> list[tuple[dtype[Any], tuple[int | None, ...]]]: ...
def evaluate_node(primitive: bytes, operands: list[_Array | None]) -> list[_Array]: ...

PRECISIONS: tuple[str, ...]
_Port: TypeAlias = tuple[str, dtype[Any], tuple[int | str, ...]]
_Outline: TypeAlias = tuple[dtype[Any], tuple[int, ...], tuple[int, ...]]

class PackedModel:
    def interface(self) -> tuple[list[_Port], list[_Port], dict[str, str]]: ...
    def frames(self) -> list[FrameOptions | None]: ...
    def set_frames(self, index: int, options: FrameOptions) -> None: ...
    def parts(self) -> tuple[bytes, str, list[_Outline]]: ...
    def constant(self, index: int) -> _Array: ...

def pack_model(tables: bytes, constants: list[_Array], precision: str) -> PackedModel: ...
def open_model(
    path: bytes | None, contents: bytes | None, precision: str | None
) -> PackedModel: ...
def checksum(data: bytes | _Array) -> tuple[int, int]: ...
def get_model_limits() -> dict[str, float]: ...
def set_model_limits(
    *,
    max_bytes: float | None = None,
    max_operations: float | None = None,
    max_trips: float | None = None,
) -> None: ...

class Session:
    def __init__(self, model: PackedModel) -> None: ...
    def run(self, inputs: list[_Array], profiles: bool = False) -> list[_Array]: ...
    def profile(self) -> list[tuple[str, str, tuple[int, ...], float]]: ...

def jobs_of(work: Callable[[], object]) -> list[tuple[float, int, int]]: ...
def allow_strips(session: Session, allowed: bool) -> None: ...
def session_counts(session: Session) -> dict[str, int]: ...
def arena_accesses(session: Session) -> list[tuple[int, int, int, int]]: ...
def layer_methods(layer: Conv2d | ConvTranspose2d | Dense) -> list[str]: ...
def force_method(layer: Conv2d | ConvTranspose2d | Dense, method: str, points: int = 0) -> None: ...
def chosen_method(layer: Conv2d | ConvTranspose2d | Dense, shape: Sequence[int]) -> str: ...
def vary_plane(layer: Conv2d | ConvTranspose2d) -> None: ...
def layer_transforms(layer: Conv2d | ConvTranspose2d) -> int: ...
