"""Integer layers on random operands, with the results that their definition gives."""

import numpy as np

import armgemm as ag

BYTES = [np.int8, np.uint8]


def integers(draw, shape, dtype, low=None, high=None):
    """Over the whole range by default, with the two extremes far more often than by chance."""
    info, random = np.iinfo(dtype), np.random.default_rng(draw.getrandbits(32))
    low, high = info.min if low is None else low, info.max if high is None else high
    return random.integers(low - 20, high + 20, shape).clip(low, high).astype(dtype)


def requantize(sums, q, dtype, activation=None, axis=-1):
    if q.output_scale is None:
        return np.maximum(sums, 0 if activation else -np.inf).astype(np.int32)
    scale, info = np.float32(q.output_scale), np.iinfo(dtype)
    multiplier = np.float32(q.input_scale) * np.float32(q.weight_scale) / scale
    y = np.rint(np.moveaxis(sums, axis, -1).astype(np.float32) * multiplier)
    named = {None: (-np.inf, np.inf), "relu": (0, np.inf), "relu6": (0, 6)}
    y = y.clip(*np.rint(np.float32(named.get(activation) or activation[1:]) / scale))
    y = (y.astype(float) + q.output_zero_point).clip(info.min, info.max)
    return np.moveaxis(y, -1, axis).astype(dtype)


def quantized(draw, case, layout="NHWC", transposed=False, kind=None, symmetric=False):
    """A float case's geometry on integers: its layer, its input and the expected result."""
    shape, options = case.operands["weight"].shape, case.reference.keywords
    kind, weight_kind = kind or draw.choice(BYTES), draw.choice(BYTES)
    filters = case.exact().shape[-1 if layout == "NHWC" else -3]
    x, bias = integers(draw, case.input.shape, kind), integers(draw, filters, np.int32, -9999, 9999)
    weight, middle = integers(draw, shape, weight_kind), np.iinfo(weight_kind).min + 128
    zero_point = draw.choice([middle, middle, integers(draw, (), weight_kind).item()])
    if symmetric:
        zero_point = middle
    if draw.flag():
        weight = weight.clip(middle - 127, None)
    centred = weight.astype(float) - zero_point
    if not transposed and not symmetric and draw.random() < 0.2:
        zero_point = integers(draw, filters, weight_kind)
        centred = weight - zero_point.astype(float).reshape(-1, *[1] * 3 * (layout == "NCHW"))
    typical = 100 * (weight.size / filters) ** 0.5
    q = ag.Quantization(
        input_scale=0.05,
        input_zero_point=integers(draw, (), kind).item(),
        weight_scale=draw.choice([0.5, 2 ** draw.array(filters)]) / typical,
        weight_zero_point=zero_point,
        output_scale=draw.choice([0.05, 0.07, 0.1, None]),
        output_zero_point=draw.choice([np.iinfo(kind).min, integers(draw, (), kind).item()]),
    )
    activation = draw.choice([None, "relu", *["relu6", ("clip", -1.3, 2.1)] * bool(q.output_scale)])
    sums = case.reference(x=x - np.float64(q.input_zero_point), weight=centred, bias=bias)
    make = ag.ConvTranspose2d if transposed else ag.Conv2d
    options = {name: value for name, value in options.items() if name != "transposed"}
    layer = make(weight, bias, activation=activation, quantization=q, **options)
    return layer, x, requantize(sums, q, kind, activation, -1 if layout == "NHWC" else -3)
