"""Bad input is refused with a message that names the argument and what was given."""

import sys
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

import armgemm as ag
from support import assert_same_bits, capped


@pytest.fixture(autouse=True)
def at_once():
    with capped(spare_bytes=256 << 20, cpu_seconds=5):
        yield


def zeros(*shape):
    """Takes no memory, whatever its size."""
    return np.broadcast_to(np.float32(0), shape)


X, WEIGHT = zeros(1, 8, 9, 4), zeros(3, 3, 4, 6)
PAST_LIMIT = 2**24 + 1
PARAMS = ag.ConvolutionParameters(
    input_width=9,
    input_height=8,
    input_channels=4,
    kernel_width=3,
    kernel_height=3,
    output_width=7,
    output_height=6,
)

# Valid calls, of which each row below changes an argument or two.
conv2d = partial(ag.conv2d, x=X, weight=WEIGHT)
conv_transpose2d = partial(ag.conv_transpose2d, x=X, weight=WEIGHT)
conv_gemm = partial(ag.conv_gemm, x=X, b=zeros(36, 6), params=PARAMS)
matmul = partial(ag.matmul, a=zeros(2, 3), b=zeros(3, 4))
gemm = partial(ag.gemm, a=zeros(2, 3), b=zeros(3, 4))
dense = partial(ag.Dense, weight=zeros(3, 4))
pool2d = partial(ag.pool2d, x=X, attrs=ag.Pool2dAttributes(pool_size=2))
max_pool2d = partial(ag.max_pool2d, x=X, kernel_size=2)
correlation = partial(ag.correlation, a=X, b=X, attrs=ag.CorrelationAttrs())
slice_ = partial(ag.slice, x=X, starts=[0, 1], ends=[1, 3])
slice_grad = partial(ag.slice_grad, grad=zeros(2), input_shape=(5,), starts=[1], ends=[3])
infer_plane = partial(ag.infer_plane, plane=8, window=3)

BAD_VALUES = [
    (conv2d, {"stride": 0}, "stride 0"),
    (conv2d, {"stride": (1, -2)}, "stride -2"),
    (conv2d, {"stride": (1, 2, 3)}, "stride 3"),
    (conv2d, {"stride": PAST_LIMIT}, "stride 16777217 16777216"),
    (conv2d, {"stride": 2**70}, "stride"),
    (conv2d, {"dilation": 0}, "dilation 0"),
    (conv2d, {"dilation": 5}, "window 11"),
    (conv2d, {"padding": -1}, "padding -1"),
    (conv2d, {"padding": (1, 2, 3)}, "padding 3"),
    (conv2d, {"padding": "full"}, "padding full same"),
    (conv2d, {"padding": 2**62}, "padding"),
    (conv2d, {"padding": PAST_LIMIT}, "padding 16777217"),
    (conv2d, {"dilation": PAST_LIMIT}, "dilation 16777217"),
    (conv2d, {"weight": zeros(1, PAST_LIMIT, 4, 6)}, "kernel 16777217"),
    (conv_transpose2d, {"weight": zeros(PAST_LIMIT, 1, 4, 6)}, "kernel 16777217"),
    (conv_transpose2d, {"stride": PAST_LIMIT}, "stride 16777217"),
    (conv2d, {"groups": 0}, "groups 0"),
    (conv2d, {"groups": 4}, "groups 4 6"),
    (conv2d, {"layout": "HWCN"}, "layout HWCN NHWC"),
    (conv2d, {"algorithm": "fft"}, "algorithm fft direct"),
    (conv2d, {"activation": "swish"}, "activation swish silu"),
    (conv2d, {"activation": "leaky_relu"}, "activation leaky_relu"),
    (conv2d, {"activation": ("clip", 1)}, "activation clip"),
    (conv2d, {"activation": ("clip", 2, 1)}, "clip 2 1"),
    (conv2d, {"activation": ("clip", np.nan, 1)}, "clip nan"),
    (conv2d, {"x": zeros(1, 8, 9, 5)}, "x channels 5 4"),
    (conv2d, {"x": zeros(8, 9)}, "x 9 axes 4"),
    (conv2d, {"x": zeros(1, 1, 8, 9, 4)}, "x 9 axes"),
    (conv2d, {"x": zeros(1, 0, 9, 4)}, "0"),
    (conv2d, {"weight": zeros(3, 4, 6)}, "weight 3"),
    (conv2d, {"weight": zeros(0, 3, 4, 6)}, "weight 0"),
    (conv2d, {"bias": zeros(5)}, "bias 5 6"),
    (conv2d, {"residual": zeros(1, 6, 7, 1)}, "residual 1 6"),
    (conv_transpose2d, {"stride": 2, "output_padding": 2}, "output_padding 2"),
    (conv_transpose2d, {"output_padding": -1}, "output_padding -1"),
    (conv_transpose2d, {"padding": 5}, "padding"),
    (conv_transpose2d, {"groups": 3}, "groups 3 4"),
    (conv_gemm, {"x": zeros(1, 8, 10, 4)}, "x 10 9"),
    (conv_gemm, {"b": zeros(35, 6)}, "b 35 36"),
    (conv_gemm, {"bias": zeros(7)}, "bias 7 6"),
    (PARAMS.replace, {"kernel_width": 0}, "kernel_width 0"),
    (PARAMS.replace, {"output_stride_h": 0}, "output_stride_h 0"),
    (PARAMS.replace, {"padding_left": -3}, "padding_left -3"),
    (PARAMS.replace, {"dilation_w": PAST_LIMIT}, "dilation_w 16777217"),
    (matmul, {"b": zeros(5, 4)}, "a b 3 5"),
    (matmul, {"a": zeros()}, "a"),
    (matmul, {"a": zeros(7, 2, 3), "b": zeros(5, 3, 4)}, "broadcast 7 5"),
    (matmul, {"out": np.lib.stride_tricks.as_strided(X.copy(), (2, 4), (0, 4))}, "out overlap"),
    (gemm, {"c": zeros(3)}, "c 3 4"),
    (gemm, {"c": zeros(5, 2, 4)}, "c 5"),
    (dense, {"weight": zeros(3)}, "weight"),
    (dense, {"bias": zeros(3)}, "bias 3 4"),
    (lambda x: dense()(x), {"x": zeros(2, 5)}, "x 5 3"),
    (lambda shape: ag.Conv2d(WEIGHT).output_shape(shape), {"shape": (1, -8, 9, 4)}, "-8"),
    (ag.Pool2dAttributes, {"pool_size": 0}, "pool_size 0"),
    (ag.Pool2dAttributes, {"pool_size": PAST_LIMIT}, "pool_size 16777217"),
    (ag.Pool2dAttributes, {"pool_size": 2, "pad": -1}, "pad -1"),
    (max_pool2d, {"kernel_size": 10}, "window 10"),
    (max_pool2d, {"stride": 0}, "stride 0"),
    (max_pool2d, {"padding": 2}, "window"),
    (ag.global_avg_pool2d, {"x": zeros(1, 0, 3, 4)}, "0"),
    (ag.CorrelationAttrs, {"kernel_size": 2}, "kernel_size 2 odd"),
    (ag.CorrelationAttrs, {"max_displacement": (0, -1)}, "max_displacement -1"),
    (ag.CorrelationAttrs, {"max_displacement": PAST_LIMIT}, "max_displacement 16777217"),
    (ag.CorrelationAttrs, {"kernel_size": PAST_LIMIT}, "kernel_size 16777217"),
    (ag.CorrelationAttrs, {"kernel_size": PAST_LIMIT, "padding": "same"}, "kernel_size"),
    (ag.CorrelationAttrs, {"stride2": PAST_LIMIT}, "stride2 16777217"),
    (ag.CorrelationAttrs, {"stride1": 0}, "stride1 0"),
    (ag.CorrelationAttrs, {"stride2": 0}, "stride2 0"),
    (correlation, {"b": zeros(1, 8, 7, 4)}, "b 7 9"),
    (correlation, {"attrs": ag.CorrelationAttrs(max_displacement=4)}, "displacement"),
    (slice_, {"steps": [1, 0]}, "step 0"),
    (slice_, {"axes": [1, -3]}, "axes 1"),
    (slice_, {"axes": [0, 4]}, "axes 4"),
    (slice_, {"axes": [0]}, "axes"),
    (slice_, {"ends": [1]}, "ends"),
    (slice_, {"starts": [0] * 5, "ends": [1] * 5}, "5"),
    (slice_grad, {"grad": zeros(3)}, "grad 3 2"),
    (infer_plane, {"stride": 2, "rounding": "exact"}, "exact stride"),
    (infer_plane, {"rounding": "up"}, "rounding up ceil"),
    (infer_plane, {"plane": 0}, "plane 0"),
    (infer_plane, {"output_padding": 1}, "output_padding"),
    (ag.Padding2D, {"left": -1}, "left -1"),
    (ag.Size2D, {"height": -1, "width": 2}, "height -1"),
    (lambda n: ag.set_num_threads(n), {"n": 0}, "thread 0"),
    (lambda n: ag.set_num_threads(n), {"n": 257}, "thread 257 256"),
]

BAD_TYPES = [
    (conv2d, {"x": X.astype(np.float64)}, "x float64 float32"),
    (conv2d, {"weight": WEIGHT.astype(np.float64)}, "weight float64 float32"),
    (conv2d, {"bias": np.zeros(6)}, "bias float64 float32"),
    (conv2d, {"x": X.astype(np.uint8)}, "uint8 float32"),
    (conv2d, {"x": None}, "x"),
    (conv2d, {"stride": 1.5}, "stride 1.5"),
    (conv2d, {"padding": None}, "padding None"),
    (conv2d, {"groups": "2"}, "groups 2"),
    (conv_gemm, {"params": {}}, "params ConvolutionParameters"),
    (conv_gemm, {"params": None}, "params ConvolutionParameters"),
    (matmul, {"b": zeros(3, 4).astype(np.float16)}, "float16 float32"),
    (matmul, {"a": zeros(2, 3).astype(np.complex64)}, "a complex64"),
    (pool2d, {"attrs": None}, "attrs Pool2dAttributes"),
    (correlation, {"attrs": None}, "attrs CorrelationAttrs"),
    (slice_, {"x": X.astype(object)}, "object"),
    (slice_, {"starts": [0.5, 1]}, "starts 0.5"),
]


def rows(table):
    return pytest.mark.parametrize(("call", "changes", "words"), table, ids=[r[2] for r in table])


def assert_refused(error, call, changes, words):
    with pytest.raises(error) as raised:
        call(**changes)
    for word in words.split():
        raised.match(rf"\b{word}\b" if len(word) == 1 else word)


@rows(BAD_VALUES)
def test_bad_values(call, changes, words):
    assert_refused(ValueError, call, changes, words)


@rows(BAD_TYPES)
def test_bad_types(call, changes, words):
    assert_refused(TypeError, call, changes, words)


@pytest.mark.parametrize(
    ("call", "changes"),
    [
        (matmul, {"a": zeros(2**40, 3), "b": zeros(3, 2**40)}),
        (conv2d, {"x": zeros(2**20, 8, 9, 4), "padding": 2**24}),
        (conv_transpose2d, {"x": zeros(1, 2**25, 2**25, 4), "stride": 2**24}),
        (conv_transpose2d, {"x": zeros(1, 2**45, 1, 4), "stride": 2**24}),
        (correlation, {"attrs": ag.CorrelationAttrs(max_displacement=2**23, padding=2**24)}),
        (conv_gemm, {"params": PARAMS.replace(output_width=2**31 - 1, output_height=2**31 - 1)}),
        (max_pool2d, {"kernel_size": 2**24, "stride": 1, "padding": 2**24 - 1}),
        (slice_grad, {"input_shape": (5, 2**62, 2**62)}),
        (slice_grad, {"input_shape": (2**47,)}),
        (ag.quantize, {"x": zeros(2**50), "scale": 1}),
    ],
)
def test_sizes_that_overflow(call, changes):
    with pytest.raises(ValueError, match=r"large|overflow"):
        call(**changes)


@pytest.mark.parametrize(
    ("call", "changes"),
    [
        (matmul, {"a": zeros(2**23, 3), "b": zeros(3, 2**23 - 1)}),
        (conv2d, {"padding": 1_700_000}),
        (dense, {"weight": zeros(2**23, 2**23 - 64)}),
    ],
)
def test_sizes_that_no_memory_holds(call, changes):
    """They are just under the limit of 2**48 bytes."""
    with pytest.raises(MemoryError):
        call(**changes)


def test_integer_weights_that_no_memory_holds_are_not_read_first():
    with pytest.raises(MemoryError):
        ag.Dense(np.broadcast_to(np.uint8(0), (2**24, 2**24 - 64)))


def test_each_python_allocation_may_fail(case):
    """The C library's own are failed by c/fuzz/test_failures.c."""
    hooks = pytest.importorskip("_testcapi")
    expected, arrays = case.run(), list(case.operands.values())
    references, failures = list(map(sys.getrefcount, arrays)), 0
    for allocation in range(120):
        result = None
        with suppress(MemoryError):
            hooks.set_nomemory(allocation, allocation + 1)
            try:
                result = case.run()
            finally:
                hooks.remove_mem_hooks()
        failures += result is None
        assert_same_bits(case.run() if result is None else result, expected)
        assert list(map(sys.getrefcount, arrays)) == references
    assert failures
