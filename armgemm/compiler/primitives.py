"""The primitives. `src_c/primitives/` defines each under the same name, and says what it means."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from ..interface import DType
from .graph import Graph, Primitive

Axes: TypeAlias = tuple[int, ...]

# ---- Views and shapes


@dataclass(frozen=True)
class Movement(Primitive):
    """Rearranges the elements of its first input."""

    def moved_inputs(self, count: int) -> int:
        return 1


@dataclass(frozen=True)
class Reshape(Movement):
    """(x, shape). A size of 0 is that of the axis of x that `copies` has at its place."""

    name = "reshape"
    copies: Axes = ()


@dataclass(frozen=True)
class Transpose(Movement):
    name = "transpose"
    axes: Axes


@dataclass(frozen=True)
class Slice(Movement):
    """(x, starts, ends, steps)"""

    name = "slice"
    axes: Axes


@dataclass(frozen=True)
class Broadcast(Movement):
    """(x, shape)"""

    name = "broadcast"


@dataclass(frozen=True)
class Require(Movement):
    """(x, condition, message)"""

    name = "require"


@dataclass(frozen=True)
class Concat(Primitive):
    name = "concat"
    axis: int

    def moved_inputs(self, count: int) -> int:
        return count


@dataclass(frozen=True)
class Pad(Primitive):
    """(x, pads, value)"""

    name = "pad"
    axes: Axes
    mode: str = "constant"

    def moved_inputs(self, count: int) -> int:
        return 0 if self.mode == "constant" else 1


@dataclass(frozen=True)
class ShapeOf(Primitive):
    name = "shape"


@dataclass(frozen=True)
class Iota(Primitive):
    """(start, limit, delta)"""

    name = "iota"


@dataclass(frozen=True)
class Random(Primitive):
    """(like), a list that must come from `control.at_run_time`."""

    name = "random"
    is_seeded: bool
    seed: int


# ---- By element


@dataclass(frozen=True)
class Map(Primitive):
    """One function of `src_c/steps/functions.h`. Only a cast has a `dtype`."""

    name = "map"
    function: str
    arity: int
    dtype: DType | None = None

    @property
    def kind(self) -> str:
        return self.function

    def attributes(self) -> dict[str, Any]:
        types = () if self.dtype is None else (self.dtype.name,)
        return Expression((self.function,), tuple(range(self.arity)), types).attributes()


@dataclass(frozen=True)
class Expression(Primitive):
    """Several maps in one. Operands count the inputs first, and then the functions' results."""

    name = "map"
    functions: tuple[str, ...]
    operands: tuple[int, ...]
    types: tuple[str, ...]


# ---- By row


@dataclass(frozen=True)
class Reduce(Primitive):
    name = "reduce"
    function: str
    axes: Axes


@dataclass(frozen=True)
class CumSum(Primitive):
    """Along the last axis."""

    name = "cumsum"
    function: str = "sum"


@dataclass(frozen=True)
class Softmax(Primitive):
    name = "softmax"
    axes: Axes


@dataclass(frozen=True)
class LogSoftmax(Primitive):
    name = "log_softmax"
    axes: Axes


@dataclass(frozen=True)
class Normalize(Primitive):
    """(x, scale, bias)"""

    name = "normalize"
    axes: Axes
    epsilon: float


# ---- Layers


class Activation(NamedTuple):
    activation: str
    low: float | None = None
    high: float | None = None
    slope: float | None = None


class Window(NamedTuple):
    """Pairs are (height, width), and the padding is (top, left, bottom, right)."""

    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: tuple[int, ...]
    padding_mode: str = "as_given"
    output_padding: tuple[int, ...] | None = None
    output_size: tuple[int, ...] | None = None


class Quantization(NamedTuple):
    """With no output scale, the layer gives its int32 sums."""

    input_scale: float = 1.0
    input_zero_point: int = 0
    weight_scales: tuple[float, ...] = ()
    weight_zero_points: tuple[int, ...] = ()
    output_scale: float | None = None
    output_zero_point: int | None = None


@dataclass(frozen=True, kw_only=True)
class Layer(Primitive):
    """(x, weight, bias, residual)"""

    activation: Activation | None = None
    quantization: Quantization | None = None
    may_round_weights: bool = False
    keeps_residual: bool = False


@dataclass(frozen=True)
class Dense(Layer):
    name = "dense"
    may_round_operands: bool = False


@dataclass(frozen=True)
class Conv(Layer):
    name = "conv"
    window: Window
    groups: int = 1


@dataclass(frozen=True)
class ConvTranspose(Layer):
    name = "conv_transpose"
    window: Window
    groups: int = 1


@dataclass(frozen=True)
class MatMul(Primitive):
    """(a, b, c)"""

    name = "matmul"
    alpha: float = 1.0
    beta: float = 1.0


@dataclass(frozen=True)
class Attention(Primitive):
    """(queries, keys, values, mask), where the keys have a column for each position."""

    name = "attention"
    scale: float
    zeroes_nan: bool = False


@dataclass(frozen=True)
class Recur(Primitive):
    """(given, weights, initial, bias). Gives the initial state, and then that after each step."""

    name = "recur"
    cell: str


@dataclass(frozen=True)
class Pool(Primitive):
    name = "pool"
    function: str
    size: tuple[int, ...]
    window: Window
    rounds_up: bool = False
    counts_padding: bool = False
    sums: bool = False


@dataclass(frozen=True)
class Correlation(Primitive):
    name = "correlation"
    kernel_size: int
    max_displacement: tuple[int, ...]
    stride1: int
    stride2: int
    padding: tuple[int, ...]
    is_multiply: bool
    activation: Activation | None = None


@dataclass(frozen=True)
class Resize(Primitive):
    """(x, sizes or scales, region)"""

    name = "resize"
    axes: Axes
    interpolation: str
    coordinates: str
    nearness: str
    fitting: str
    antialias: bool = False
    excludes_outside: bool = False
    cubic_coefficient: float = -0.75
    extrapolation: float = 0.0

    def moved_inputs(self, count: int) -> int:
        return int(self.interpolation == "nearest" and self.coordinates != "tf_crop_and_resize")


@dataclass(frozen=True)
class Sample(Primitive):
    """(x, grid)"""

    name = "sample"
    interpolation: str
    border: str
    align_corners: bool


# ---- Indexing


@dataclass(frozen=True)
class Gather(Movement):
    """(table, indices...), as NumPy indexes that many axes from `axis` on, or if `elementwise`,
    as its take_along_axis."""

    name = "gather"
    axis: int
    elementwise: bool = False


@dataclass(frozen=True)
class Scatter(Primitive):
    """(table, updates, indices...). The updates go where a gather would take them from."""

    name = "scatter"
    axis: int
    elementwise: bool = False
    reduction: str = "none"


@dataclass(frozen=True)
class TopK(Primitive):
    """(x, k). Gives the indices of the best k along the last axis, in order."""

    name = "topk"
    smallest: bool


@dataclass(frozen=True)
class Nms(Primitive):
    """(boxes, scores, limit, max_overlap, min_score). Gives rows and a count, as NonZero does."""

    name = "nms"


@dataclass(frozen=True)
class RoiPool(Primitive):
    """(x, regions, images)"""

    name = "roi_pool"
    function: str
    bins: tuple[int, ...]
    scale: float
    samples: int = 0
    half_pixel: bool = False


@dataclass(frozen=True)
class NonZero(Primitive):
    """Gives a row of indices for each element of a mask, and the count of those that are set."""

    name = "nonzero"


# ---- Control. The encoder writes each graph's index in its place.


@dataclass(frozen=True)
class If(Primitive):
    """(condition, inputs...)"""

    name = "if"
    branches: tuple[Graph, Graph] = field(repr=False)  # for false, and for true

    def graphs(self) -> tuple[Graph, ...]:
        return self.branches


@dataclass(frozen=True)
class Loop(Primitive):
    """(trips, condition, carried..., inputs...)"""

    name = "loop"
    body: Graph = field(repr=False)
    carried: int

    def graphs(self) -> tuple[Graph, ...]:
        return (self.body,)
