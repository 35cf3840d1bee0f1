"""A call of each operator on random operands, paired with its reference.

Shapes are given as NHWC whatever the layout.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import armgemm as ag
import reference
from armgemm._core import chosen_method, force_method
from support import assert_close


@dataclass
class Case:
    operator: Any
    reference: Any
    operands: dict  # arrays by argument name, with the input first; tests may change them
    activation: Any = None

    @property
    def input(self):
        return next(iter(self.operands.values()))

    def run(self, out=None, **replaced):
        return self.operator(**self.operands | replaced, out=out)

    def exact(self):
        with np.errstate(invalid="ignore"):
            return np.asarray(self.reference(**self.operands))

    def check(self, result=None, tolerance=None):
        """Compares `result`, or else that of a new run, with the reference."""
        print(self.reference, self.activation, {k: v.shape for k, v in self.operands.items()})
        result = np.asarray(self.run() if result is None else result)
        assert result.dtype == self.input.dtype
        assert_close(result, self.exact(), self.activation, tolerance)

    def layer(self):
        return self.operator.prepare(self.operands["weight"], self.operands.get("bias"))

    def algorithm(self):
        return self.layer().algorithm(self.input.shape)

    def method(self):
        return chosen_method(self.layer(), self.input.shape)


class Prepared:
    """Makes and runs a layer in one call, so that a test can treat it as a function."""

    def __init__(self, layer_type, method=None, points=0, **options):
        self.make = partial(layer_type, **options)
        self.method = method
        self.points = points

    def prepare(self, weight, bias=None):
        layer = self.make(weight, bias)
        if self.method:
            force_method(layer, self.method, self.points)
        return layer

    def __call__(self, x, weight, bias=None, **arguments):
        return self.prepare(weight, bias)(x, **arguments)


def images(draw, shape, layout):
    *batch, height, width, channels = shape
    return draw.array(*shape) if layout == "NHWC" else draw.array(*batch, channels, height, width)


def matmul(draw, a_shape, b_shape, transposed=""):
    """The operands named in `transposed` are stored column by column."""
    operands = {"a": draw.array(*a_shape), "b": draw.array(*b_shape, terms=a_shape[-1])}
    for name in transposed:
        operands[name] = operands[name].swapaxes(-1, -2).copy().swapaxes(-1, -2)
    return Case(ag.matmul, reference.gemm, operands)


def gemm(draw, a_shape, b_shape, c_shape, transposed="", **factors):
    operands = matmul(draw, a_shape, b_shape, transposed).operands
    if c_shape is not None:
        operands["c"] = draw.array(*c_shape)
    return Case(partial(ag.gemm, **factors), partial(reference.gemm, **factors), operands)


def dense(draw, shape, filters, bias=True, activation=None):
    operands = {"x": draw.array(*shape), "weight": draw.array(shape[-1], filters, terms=shape[-1])}
    if bias:
        operands["bias"] = draw.array(filters)
    return Case(Prepared(ag.Dense, activation=activation), reference.dense, operands, activation)


def conv(
    draw,
    shape,
    window,
    filters,
    layout="NHWC",
    *,
    transposed=False,
    prepared=True,
    bias=True,
    residual=False,
    activation=None,
    algorithm="auto",
    method=None,
    points=0,
    groups=1,
    **geometry,
):
    """A prepared layer can be forced to a `method`, and Winograd to transforms of `points`."""
    window, channels = reference.pair(window), shape[-1]
    matrix = (channels, filters // groups) if transposed else (channels // groups, filters)
    weight = draw.array(*window, *matrix, terms=window[0] * window[1] * channels // groups)
    weight = weight.transpose(reference.weight_axes(layout, transposed)).copy()
    operands = {"x": images(draw, shape, layout), "weight": weight}
    if bias:
        operands["bias"] = draw.array(filters)
    if residual:
        plane = reference.Sliding(shape[-3:-1], window, backward=transposed, **geometry).plane
        operands["residual"] = images(draw, (*shape[:-3], *plane, filters), layout)
    options = dict(geometry, groups=groups, layout=layout)
    exact = partial(reference.conv2d, transposed=transposed, **options)
    options.update(activation=activation, algorithm=algorithm)
    if prepared:
        operator = Prepared(
            ag.ConvTranspose2d if transposed else ag.Conv2d, method, points, **options
        )
    else:
        operator = partial(ag.conv_transpose2d if transposed else ag.conv2d, **options)
    return Case(operator, exact, operands, activation)


def conv_gemm(
    draw,
    shape,
    window,
    filters,
    output,
    *,
    stride=(1, 1),
    dilation=(1, 1),
    start_pads=(0, 0),
    padding_value=0.0,
    bias=True,
    activation=None,
):
    fields = {"input_channels": shape[-1], "padding_value": padding_value}
    for names, values in [
        (("input_height", "input_width"), shape[-3:-1]),
        (("kernel_height", "kernel_width"), window),
        (("output_height", "output_width"), output),
        (("output_stride_h", "output_stride_w"), stride),
        (("dilation_h", "dilation_w"), dilation),
        (("padding_top", "padding_left"), start_pads),
    ]:
        fields.update(zip(names, values, strict=True))
    depth = window[0] * window[1] * shape[-1]
    operands = {"x": draw.array(*shape), "b": draw.array(depth, filters, terms=depth)}
    if bias:
        operands["bias"] = draw.array(filters)
    params = ag.ConvolutionParameters(**fields)
    exact = partial(
        reference.conv_gemm,
        window=window,
        output=output,
        stride=stride,
        dilation=dilation,
        start_pads=start_pads,
        padding_value=padding_value,
    )
    operator = partial(ag.conv_gemm, params=params, activation=activation)
    return Case(operator, exact, operands, activation)


def pool(draw, shape, kind, window, layout="NHWC", *, padding=0, **options):
    attrs = ag.Pool2dAttributes(
        pool_size=window, pool_type=ag.PoolingType[kind], pad=padding, **options
    )
    options.update(kind=kind, window=window, padding=padding, layout=layout)
    operator = partial(ag.pool2d, attrs=attrs, layout=layout)
    return Case(operator, partial(reference.pool2d, **options), {"x": images(draw, shape, layout)})


def global_pool(draw, shape, kind, layout="NHWC"):
    operator = {"MAX": ag.global_max_pool2d, "AVG": ag.global_avg_pool2d}[kind]
    exact = partial(reference.global_pool2d, kind=kind, layout=layout)
    return Case(partial(operator, layout=layout), exact, {"x": images(draw, shape, layout)})


def correlation(draw, shape, layout="NHWC", *, activation=None, **fields):
    attrs = ag.CorrelationAttrs(**fields)
    operator = partial(ag.correlation, attrs=attrs, activation=activation, layout=layout)
    operands = {name: images(draw, shape, layout) for name in "ab"}
    exact = partial(reference.correlation, layout=layout, **fields)
    return Case(operator, exact, operands, activation)


def frame(draw, plane, format):
    """Random bytes for a picture of (H, W), or a batch of (N, H, W)."""
    *batch, height, width = plane
    if format in ("nv12", "i420"):
        shape = height * 3 // 2, width
    else:
        shape = height, width, {"gray": 1, "yuyv": 2}.get(format, len(format))
    return np.random.default_rng(draw.getrandbits(32)).integers(0, 256, (*batch, *shape), np.uint8)


class FrameCase(Case):
    def check(self, result=None):
        """The result is the nearest whole level, but for the error of 16-bit arithmetic."""
        result = np.asarray(self.run() if result is None else result)
        exact = self.exact()
        assert result.dtype == self.operator.keywords["dtype"]
        assert result.shape == exact.shape
        np.testing.assert_allclose(result, exact, rtol=0, atol=0.58)


def preprocess(draw, plane, size, format="rgb", layout="NHWC", dtype=np.float32, **fields):
    fields = {"size": reference.pair(size), "format": format} | fields
    operator = partial(ag.preprocess, options=ag.FrameOptions(**fields), dtype=dtype, layout=layout)
    exact = partial(reference.preprocess, layout=layout, **fields)
    return FrameCase(operator, exact, {"frame": frame(draw, plane, format)})


def slice(draw, shape, **bounds):
    operands = {"x": draw.array(*shape)}
    return Case(partial(ag.slice, **bounds), partial(reference.slice, **bounds), operands)


def slice_grad(draw, shape, **bounds):
    operands = {"grad": reference.slice(draw.array(*shape), **bounds).copy()}
    bounds["input_shape"] = shape
    return Case(partial(ag.slice_grad, **bounds), partial(reference.slice_grad, **bounds), operands)
