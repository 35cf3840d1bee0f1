"""int8 and uint8: every result is the same bits as the definition gives."""

import pickle
from functools import partial
from itertools import product

import numpy as np
import pytest

import armgemm as ag
import cases
import random_cases
import reference
import views
from armgemm._core import force_method
from catalogue import LARGE
from integer_cases import BYTES, integers, quantized, requantize
from support import assert_same_bits, trials

pytestmark = pytest.mark.kernels


@trials(16)
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("grouping", ["dense", "grouped", "depthwise"])
def test_convolution_between_guard_pages(draw, layout, grouping, transposed, trial):
    case = random_cases.conv(draw, layout, grouping, transposed)
    layer, x, expected = quantized(draw, case, layout, transposed)
    for at_end in (False, True):
        out = views.guarded(np.zeros_like(expected), at_end)
        assert_same_bits(layer(views.guarded(x, at_end), out=out), expected)
    assert_same_bits(pickle.loads(pickle.dumps(layer))(draw.choice(views.STRIDED)(x)), expected)


@pytest.mark.parametrize("name", ["stem", "direct", "depthwise", "winograd"])
def test_large_inputs(draw, name):
    layer, x, expected = quantized(draw, LARGE[name](draw))
    assert_same_bits(layer(x), expected)


@trials(12)
def test_wide_3x3_layers(draw, layout, trial):
    """ARMv8.0 takes these through an integer Winograd transform, if their weights allow."""
    groups = draw.choice([1, 1, 2])
    shape = draw.randint(1, 2), *draw.pair(13, 20), 8 * groups * draw.randint(6, 8)
    filters, dilation = groups * draw.randint(40, 70), draw.choice([1, 1, (2, 1)])
    case = cases.conv(
        draw, shape, 3, filters, layout, groups=groups, dilation=dilation, padding=draw.padding(2)
    )
    layer, x, expected = quantized(draw, case, layout)
    force_method(layer, "winograd")
    out = views.guarded(np.zeros_like(expected), draw.flag())
    assert_same_bits(layer(views.guarded(x, draw.flag()), out=out), expected)


@pytest.mark.parametrize(
    ("channels", "level", "zero_point"),
    [(224, -128, 0), (232, -128, 0), (64, -128, 99), (64, -128, 100)],
)
def test_the_largest_sums_and_weights_of_integer_winograd(channels, level, zero_point):
    x = np.full((18, 18, channels), -128, np.int8)
    x[:9:2, ::2] = x[1:9:2, 1::2] = 127
    weight = np.full((3, 3, channels, 32), level, np.int8)
    layer = ag.Conv2d(weight, quantization=Q(weight_zero_point=zero_point, output_scale=None))
    force_method(layer, "winograd")
    if ag.cpu_info().isa == "neon":
        assert layer.algorithm(x.shape).startswith("winograd") == (
            channels < 232 and zero_point < 100
        )
    windows = np.lib.stride_tricks.sliding_window_view(x.sum(2), (3, 3)).sum((2, 3))
    assert (layer(x) == windows[..., None] * (level - zero_point)).all()


@trials(12)
def test_rows_of_padding_under_long_sums(draw, trial):
    shape, window = (2, draw.randint(1, 6), draw.randint(9, 14), 150), (draw.randint(2, 5), 3)
    padding = draw.randint(4, 6), 1, draw.randint(0, 6), 1
    filters, stride = draw.choice([5, 70, 270]), (draw.randint(1, 2), 1)
    case = cases.conv(
        draw, shape, window, filters, stride=stride, padding=padding, algorithm="direct"
    )
    layer, x, expected = quantized(draw, case, symmetric=trial > 2)
    assert_same_bits(layer(x), expected)


@trials(16)
def test_small_planes_under_long_sums(draw, trial):
    """Their windows lie largely in the padding, which is then left out on all four sides."""
    groups = draw.choice([1, 1, 2])
    shape = draw.randint(1, 2), *draw.pair(5, 8), groups * draw.choice([200, 204, 256, 130])
    case = cases.conv(
        draw,
        shape,
        (draw.randint(1, 3), 3),
        groups * draw.choice([5, 16, 70]),
        groups=groups,
        stride=(1, draw.randint(1, 2)),
        dilation=draw.mostly_ones(2),
        padding=(1, draw.randint(1, 4), draw.randint(1, 3), draw.randint(1, 4)),
        algorithm="direct",
    )
    layer, x, expected = quantized(draw, case, symmetric=True)
    out = views.guarded(np.zeros_like(expected), draw.flag())
    assert_same_bits(layer(x, out=out), expected)


@trials(8)
@pytest.mark.parametrize("window", [(3, 3), (5, 5), (7, 2), (2, 7), (4, 1), (9, 9)], ids=str)
def test_depthwise_at_each_width(draw, window, trial):
    channels = draw.choice([15, 16, 17, 24, 33, 64, 70, 129, 200])
    shape = 1, *draw.pair(9, 19), channels
    case = cases.conv(
        draw,
        shape,
        window,
        channels,
        groups=channels,
        stride=draw.mostly_ones(2),
        padding=draw.padding(4),
    )
    layer, x, expected = quantized(draw, case)
    for at_end in (False, True):
        out = views.guarded(np.zeros_like(expected), at_end)
        assert_same_bits(layer(views.guarded(x, at_end), out=out), expected)


@pytest.mark.parametrize("stride", [1, 2, (1, 2), (2, 1), (3, 1)], ids=str)
@pytest.mark.parametrize("dtype", BYTES)
def test_depthwise_3x3_in_rows_of_each_length(draw, layout, stride, dtype):
    for width in [*range(3, 12), 150]:
        channels, each = draw.choice([(8, 1), (8, 2), (16, 1), (72, 1)])
        case = cases.conv(
            draw,
            (draw.randint(1, 2), draw.randint(5, 8), width, channels),
            3,
            channels * each,
            layout,
            groups=channels,
            stride=stride,
            dilation=(draw.choice([1, 1, 2]), 1),
            padding=draw.padding(draw.choice([1, 7])),
        )
        layer, x, expected = quantized(draw, case, layout, kind=dtype, symmetric=True)
        out = views.guarded(np.zeros_like(expected), draw.flag())
        assert_same_bits(layer(views.guarded(x, draw.flag()), out=out), expected)


@trials(4)
@pytest.mark.parametrize(("channels", "window"), [(1, 5), (3, 3), (3, 7), (5, (2, 9)), (3, 11)])
def test_stems_with_short_runs(draw, layout, channels, window, trial):
    shape = draw.randint(1, 2), *draw.pair(11, 30), channels
    filters, stride = draw.choice([32, 70, 260]), draw.pair(1, 2)
    case = cases.conv(draw, shape, window, filters, layout, stride=stride, padding=draw.padding(3))
    layer, x, expected = quantized(draw, case, layout)
    assert_same_bits(layer(views.guarded(x, draw.flag())), expected)
    assert_same_bits(pickle.loads(pickle.dumps(layer))(x), expected)


@pytest.mark.parametrize("method", ["direct", "winograd"])
@pytest.mark.parametrize("distance", [None, 1, 2, 3])
def test_asymmetric_weights(draw, distance, method):
    """ARMv8.0 adds the products of terms that are two apart in 16 bits, which two weights of the
    lowest value would overflow."""
    x = integers(draw, (21, 21, 8), np.int8)
    x[:4] = -128
    weight, zero_points = integers(draw, (3, 3, 8, 70), np.uint8, 1), np.arange(90, 160)
    weight[1, 1, 4, 69] = 0
    if distance:
        weight[1, 1, 4 + distance, 69] = 0
    q = Q(input_zero_point=5, weight_zero_point=zero_points, output_scale=None)
    layer = ag.Conv2d(weight, quantization=q)
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(int) - 5, (3, 3), (0, 1))
    expected = np.einsum("yxcij,ijcf->yxf", windows, weight - zero_points).astype(np.int32)
    assert_same_bits(pickle.loads(pickle.dumps(layer))(x), expected)
    force_method(layer, method)
    assert_same_bits(layer(x), expected)


LIMITS = [2**22, 2**23, 2**24, 2**29]


@pytest.mark.parametrize("multiplier", [2.0**-24, 2.0**-17, 1.6e-5, 3e-5, 0.0038, 0.0076, 0.008])
@pytest.mark.parametrize("zero_point", [0, 100, -128])
def test_sums_around_the_limits_of_the_short_requantization(multiplier, zero_point):
    x, weight = np.arange(-128, 128).astype(np.int8)[:, None], np.int8([[127] * 16])
    q = Q(weight_scale=multiplier, output_zero_point=zero_point)
    for limit, sign, margin in product(LIMITS, [1, -1], [-16257, -16128, 0, 70000]):
        bias = sign * (limit + margin)
        expected = requantize(reference.gemm(x, weight) + bias, q, np.int8)
        assert_same_bits(ag.Dense(weight, np.int32([bias] * 16), quantization=q)(x), expected)


@pytest.mark.parametrize("zero_point", [0, 1, 127])
@pytest.mark.parametrize("activation", [None, ("clip", -20.5, 33)])
@pytest.mark.parametrize("last_level", [40.2, 40.5])
def test_dead_filters_beside_live_ones(draw, zero_point, activation, last_level):
    """One layer takes both types of byte. At 40.5 the last filter is not quite dead."""
    weight = integers(draw, (3, 8), np.int8)
    bias = np.int32([50, -50, 2**31 - 2**17, 2**17 - 2**31, 2**30, -(2**30), 0x34C00000, 2**26])
    scales = [0.01, 0.003, *abs(np.array([17, 60, 900, 900, 0.1, last_level]) / bias[2:])]
    q = Q(weight_scale=scales, output_zero_point=zero_point)
    layer = ag.Dense(weight, bias, activation=activation, quantization=q)
    for dtype in BYTES:
        x = integers(draw, (50, 3), dtype)
        assert_same_bits(
            layer(x), requantize(reference.gemm(x, weight) + bias, q, dtype, activation)
        )


@trials(20)
def test_matmul(draw, trial):
    shapes = [array.shape for array in random_cases.matmul(draw).operands.values()]
    a, b = (integers(draw, (*draw.choice([(), (2,)]), *s), draw.choice(BYTES)) for s in shapes)
    assert_same_bits(ag.matmul(a, b), reference.gemm(a, b).astype(np.int32))


@trials(6)
@pytest.mark.parametrize("a_type", BYTES)
@pytest.mark.parametrize("b_type", BYTES)
def test_batches_of_small_products(draw, a_type, b_type, trial):
    rows, depth, columns = (draw.choice([1, 3, 8, 17, 32, 49, 70]) for _ in range(3))
    a = integers(draw, (*draw.choice([(5, 3), (5, 1), (3,)]), rows, depth), a_type)
    b = integers(draw, (*draw.choice([(5, 3), (5, 1)]), depth, columns), b_type)
    if draw.flag():
        b = b.clip(np.iinfo(b_type).min + 1, None)  # which ARMv8.0 then packs as one piece
    expected = reference.gemm(a, b).astype(np.int32)
    assert_same_bits(ag.matmul(views.guarded(a, True), views.guarded(b, True)), expected)
    a, b, out = (draw.choice(views.STRIDED)(x) for x in (a, b, np.zeros_like(expected)))
    assert_same_bits(ag.matmul(a, b, out=out), expected)


@pytest.mark.parametrize("x", [np.int8(-128), np.int8(127), np.uint8(255)])
@pytest.mark.parametrize("w", [np.int8(-128), np.int8(-127), np.int8(127), np.uint8(255)])
def test_extremes_do_not_wrap(x, w):
    product = int(x) * int(w)
    assert (ag.matmul(np.full((7, 1001), x), np.full((1001, 19), w)) == 1001 * product).all()
    batch = ag.matmul(np.full((2, 1, 16384), x), np.full((2, 16384, 1), w))
    assert (batch == 16384 * product).all()
    depthwise = ag.conv2d(np.full((6, 15, 19), x), np.full((5, 5, 1, 19), w), groups=19)
    assert (depthwise == 25 * product).all()


def test_a_product_beyond_int32_is_refused_and_one_within_it_is_exact():
    a, b = np.full((2, 1, 70000), 255, np.uint8), np.full((70000, 2), 127, np.int8)
    a[0, 0, 60000:] = 0
    assert ag.matmul(a[0], b).tolist() == [[60000 * 255 * 127] * 2]
    out = np.zeros((2, 3, 2), np.int32)
    with pytest.raises(ValueError, match=f"is {70000 * 255 * 127}, which overflows int32"):
        ag.matmul(a, b, out=out[:, :1])
    assert not out.any()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("make", [ag.Conv2d, ag.ConvTranspose2d])
@pytest.mark.parametrize("groups", [1, 4])
def test_a_bias_at_the_end_of_int32(draw, make, groups, sign):
    """The largest sum just fits. With one more in the bias, it does not."""
    transposed, options = make is ag.ConvTranspose2d, {"groups": groups, "stride": 2, "padding": 1}
    case = cases.conv(draw, (2, 5, 6, 4), 3, 4, transposed=transposed, **options)
    x = integers(draw, case.input.shape, np.uint8)
    weight = integers(draw, case.operands["weight"].shape, np.int8)
    sums = case.reference(x=x - 7.0, weight=weight.astype(float))
    bias = np.zeros(4, np.int32)
    bias[2] = (2**31 - 1 - sums[..., 2].max()) if sign > 0 else (-(2**31) - sums[..., 2].min())
    options["quantization"] = Q(input_zero_point=7, output_scale=None)
    assert_same_bits(make(weight, bias, **options)(x), (sums + bias).astype(np.int32))
    bias[2] += sign
    with pytest.raises(ValueError, match=r"filter 2 .* overflows int32"):
        make(weight, bias, **options)(x)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("level", [0, 255])
def test_extreme_weights_at_any_zero_point(dtype, level):
    lowest, x = np.iinfo(dtype).min, np.ones((1, 1, 2), np.int8)
    weight = np.full((1, 1, 1, 2), lowest + level, dtype)
    for zero in (0, 1, 2, 126, 127, 128, 129, 253, 254, 255):
        q = Q(weight_zero_point=lowest + zero, output_scale=None)
        assert (ag.conv2d(x[..., :1], weight, quantization=q) == level - zero).all()
        assert (ag.conv2d(x, weight, groups=2, quantization=q) == level - zero).all()


@pytest.mark.parametrize("zero_point", [0, 1, -128])
@pytest.mark.parametrize("multiplier", [0.5, 0.25, 1, 3, 1e30])
def test_ties_and_saturation(multiplier, zero_point):
    q = ag.Quantization(
        input_scale=1,
        input_zero_point=0,
        weight_scale=multiplier,
        output_scale=1,
        output_zero_point=zero_point,
    )
    x, weight = np.arange(-128, 128).astype(np.int8)[:, None], np.int8([[1, -1, 2, 3, 127]])
    expected = requantize(reference.gemm(x, weight), q, np.int8)
    assert_same_bits(ag.Dense(weight, quantization=q)(x), expected)


@trials(12)
def test_conv_gemm_multiplies_the_padding_value(draw, trial):
    kind = draw.choice(BYTES)
    padding = integers(draw, (), kind).item()
    case = cases.conv_gemm(
        draw, (2, 5, 6, 3), (3, 3), 5, (6, 7), start_pads=(2, 1), padding_value=padding, bias=False
    )
    x, b = integers(draw, case.input.shape, kind), integers(draw, (27, 5), np.int8)
    assert_same_bits(case.run(x=x, b=b), case.reference(x=x, b=b).astype(np.int32))


@trials(12)
@pytest.mark.parametrize("kind", ["MAX", "AVG"])
def test_pooling(draw, layout, kind, trial):
    windowed = random_cases.pool(draw, layout, kind)
    for case in windowed, cases.global_pool(draw, (2, *draw.pair(1, 9), 21), kind, layout):
        x = integers(draw, case.input.shape, draw.choice(BYTES))
        expected = np.rint(case.reference(x=x)).astype(x.dtype)
        assert_same_bits(case.run(x=views.guarded(x, draw.flag())), expected)


@pytest.mark.parametrize("width", [2, 6, 2**15, 2**15 + 2, 2**17])
def test_a_mean_near_a_tie_rounds_exactly(width):
    x = np.repeat(np.uint8([[253, 254, 253, 254], [254, 255, 254, 255]]), width // 2, axis=0)
    x[0, 3] += 1
    x[-1, 2] -= 1
    assert ag.global_avg_pool2d(x[None]).tolist() == [[[254, 254, 253, 255]]]


@pytest.mark.parametrize(("dtype", "zero_point"), [(np.int8, -3), (np.uint8, 128), (np.uint8, 0)])
@pytest.mark.parametrize("scale", [0.5, 0.3, 1])
def test_quantize_and_dequantize(draw, dtype, zero_point, scale):
    x = np.append(np.arange(-1200, 1201) / 4, [np.inf, -np.inf, np.nan, 3e38]).astype(np.float32)
    x, info = draw.choice(views.STRIDED)(x.reshape(1, 5, 1, 13, 37)), np.iinfo(dtype)
    with np.errstate(over="ignore"):
        rounded = np.nan_to_num(np.rint(x / np.float32(scale))).astype(float)
    expected = (rounded + zero_point).clip(info.min, info.max).astype(dtype)
    assert_same_bits(ag.quantize(x, scale, zero_point, dtype), expected)
    real = (expected.astype(np.float32) - zero_point) * np.float32(scale)
    assert_same_bits(ag.dequantize(expected, scale, zero_point), real)


@pytest.mark.parametrize("scale", [2 / 255, 0.3, 1 - 2.0**-24, 3e-18, 1e-37, 7e17, 1e36])
def test_quantizing_rounds_the_quotient_at_and_beside_each_tie(scale):
    ties = np.arange(-0.5, 256, dtype=np.float32) * np.float32(scale)
    x = (ties.view(np.int32) + np.arange(-2, 3, dtype=np.int32)[:, None]).view(np.float32)
    x[0, :4] = np.inf, -np.inf, np.nan, 1e-44
    with np.errstate(under="ignore"):
        expected = np.nan_to_num(np.rint(x / np.float32(scale))).clip(0, 255)
    assert_same_bits(ag.quantize(x, scale, 0, np.uint8), expected.astype(np.uint8))
    assert_same_bits(ag.quantize(-x, scale, 127, np.int8), (127 - expected).astype(np.int8))


def test_a_large_array_survives_a_round_trip(draw):
    levels = integers(draw, (300, 301), np.int8).T
    assert_same_bits(ag.quantize(ag.dequantize(levels, 0.1, 5), 0.1, 5), levels.copy())


def test_quantize_weights(draw):
    weight = draw.array(4, 3, 2, 2) * np.float32([1, 100, 0, 1e-3]).reshape(4, 1, 1, 1)
    levels, scale = ag.quantize_weights(weight, axis=0)
    assert np.abs(levels).max((1, 2, 3)).tolist() == [127, 127, 0, 127]
    step = scale.reshape(4, 1, 1, 1)
    assert (abs(levels * step - weight) <= 0.501 * step).all()


Q = partial(ag.Quantization, input_scale=1, input_zero_point=0, weight_scale=1, output_scale=1)
WEIGHT = np.ones((3, 4), np.int8)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: Q(input_scale=0), ValueError, "input_scale"),
        (lambda: Q(weight_scale=[1, np.nan]), ValueError, "weight_scale"),
        (lambda: Q(output_scale=1e-60), ValueError, "output_scale"),
        (lambda: Q(input_scale=1e30, weight_scale=1e30), ValueError, "overflows"),
        (lambda: Q(output_zero_point=256), ValueError, "output_zero_point"),
        (lambda: ag.Dense(WEIGHT, quantization=Q(weight_scale=[1, 2])), ValueError, "has 2 values"),
        (lambda: ag.Dense(WEIGHT, quantization=Q(weight_zero_point=128)), ValueError, "for int8"),
        (
            lambda: ag.Dense(WEIGHT, quantization=Q(input_zero_point=200))(WEIGHT.T),
            ValueError,
            "200",
        ),
        (lambda: ag.Dense(WEIGHT, quantization=Q(), activation="silu"), ValueError, "activation"),
        (lambda: ag.Dense(WEIGHT, activation="relu6"), ValueError, "output_scale"),
        (lambda: ag.Dense(WEIGHT, np.ones(4, np.float32)), TypeError, "int32"),
        (lambda: ag.Dense(np.float32(WEIGHT), quantization=Q()), TypeError, "float32"),
        (lambda: ag.gemm(WEIGHT, WEIGHT.T, alpha=2), TypeError, "alpha"),
        (lambda: ag.quantize(np.float32(WEIGHT), 1, -1, np.uint8), ValueError, "zero_point"),
    ],
)
def test_errors_name_the_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
