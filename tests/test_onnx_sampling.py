"""Resize, GridSample and AffineGrid in every mode, on planar and channels-last images."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import armgemm as ag
from onnx_models import Net

MODES = ["nearest", "linear", "cubic"]


def layouts(x):
    """The same values, planar, channels-last, and with gaps and reversed rows."""
    last = np.moveaxis(np.ascontiguousarray(np.moveaxis(x, 1, -1)), -1, 1)
    return [x, last, np.repeat(x[..., ::-1], 2, -1)[..., ::-2]]


def filter_matrix(size, new_size, mode, antialias, excludes, a):
    """Row i has the weights of result i, at half-pixel coordinates."""
    centres = (np.arange(new_size)[:, None] + 0.5) * size / new_size - 0.5
    if mode == "nearest":
        return np.eye(size)[np.ceil(centres[:, 0] - 0.5 - 1e-9).clip(0, size - 1).astype(int)]
    places = np.arange(-2 * size - 2, 3 * size + 2)
    d = abs(places - centres) / (max(size / new_size, 1) if antialias else 1)
    near, far = (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)
    weights = (1 - d).clip(0) if mode == "linear" else np.where(d <= 1, near, far * (d < 2))
    if excludes:
        weights *= (places >= 0) & (places < size)
    return weights / weights.sum(1, keepdims=True) @ np.eye(size)[places.clip(0, size - 1)]


def resized(x, sizes, mode, antialias=0, excludes=0, a=-0.75):
    for axis, (size, new_size) in enumerate(zip(x.shape, sizes, strict=True)):
        if size != new_size:
            matrix = filter_matrix(size, new_size, mode, antialias, excludes, a)
            x = np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)
    return x


RESIZES = [
    ((2, 3, 9, 37), (2, 3, 40, 75)),
    ((1, 21, 30, 70), (1, 21, 7, 33)),
    ((1, 2, 20, 150), (1, 2, 45, 11)),
    ((1, 40, 1, 1), (1, 40, 5, 6)),
    ((1, 70, 5, 30), (1, 70, 37, 90)),
    ((1, 1, 3, 20), (1, 1, 4, 5000)),
    ((3, 5, 50), (3, 5, 81)),
    ((4, 3, 20, 20), (7, 3, 20, 20)),
    ((2, 3, 4, 5, 6), (3, 2, 7, 3, 13)),
]


@pytest.mark.parametrize(
    ("mode", "antialias", "excludes"),
    [*((mode, 0, 0) for mode in MODES), ("linear", 1, 0), ("cubic", 1, 1), ("cubic", 0, 1)],
)
@pytest.mark.parametrize(("shape", "sizes"), RESIZES)
def test_resize(shape, sizes, mode, antialias, excludes):
    net = Net()
    x = net.input(*shape, declared=[f"n{axis}" for axis in range(len(shape))])
    how = {"antialias": antialias, "exclude_outside": excludes, "cubic_coeff_a": -0.5}
    model = net.load(net.Resize(x, "", "", sizes, mode=mode, **how))
    expected = resized(net.feeds[x], sizes, mode, antialias, excludes, -0.5)
    for view in layouts(net.feeds[x]):
        assert_allclose(model(view), expected, atol=3e-6)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int32", "float16", "int64"])
@pytest.mark.parametrize("channels", [1, 3, 20])
def test_nearest_resize_of_any_type(dtype, channels):
    net = Net()
    x = (abs(net.random(2, channels, 7, 9)) * 50).round().astype(dtype)
    sizes = (2, channels, 17, 31)
    model = net.load(net.Resize(net.input(value=x), "", "", sizes))
    for view in layouts(x):
        assert_array_equal(model(view), resized(x, sizes, "nearest").astype(dtype), strict=True)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_resized_bytes_are_rounded_and_saturate(dtype):
    net = Net()
    limits = np.iinfo(dtype)
    x = net.generator.choice([limits.min, limits.max], (1, 3, 9, 9)).astype(dtype)
    y = net.load(net.Resize(net.input(value=x), "", "", (1, 3, 20, 31), mode="cubic"))(x)
    assert y.dtype == dtype
    assert abs(y - resized(x, y.shape, "cubic").clip(limits.min, limits.max)).max() < 0.501


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("scale", [0.5, 2.0])
@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_resize_between_layers_and_into_a_concat(mode, scale, precision):
    net = Net()
    x = net.conv(net.conv(net.input(1, 3, 12, 14), 3, 8), 8, 8)
    x = net.Slice(x, [1], [7], [1])
    parts = [net.Resize(x, "", [1, 1, scale, scale], mode=each) for each in (mode, "linear")]
    y = net.conv(net.conv(net.Concat(*parts, axis=1), 12, 8), 8, 2)
    ours = net.load(y, precision=precision).run(None, net.feeds)[0]
    assert_allclose(ours, net.expected(y)[0], atol=1e-4 if precision == "float32" else 3e-2)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_a_crop_extrapolates(mode):
    net = Net()
    how = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    region = net.input(value=np.float32([0, 0, -0.23, 1.17, 1, 1, 0.81, 0.09]))
    net.check(net.Resize(net.input(2, 3, 11, 40), region, "", (2, 3, 20, 57), mode=mode, **how))


def test_an_infinity_reaches_only_the_results_that_weigh_it():
    net = Net()
    x = np.float32([1, np.inf, 3, 4])
    how = {"mode": "linear", "coordinate_transformation_mode": "asymmetric"}
    y = net.load(net.Resize(net.input(value=x), "", [2.0], **how))(x)
    assert y.tolist() == [1, np.inf, np.inf, np.inf, 3, 3.5, 4, 4]


def sampled(x, grid, mode, border, aligned):
    """In float64, with a matrix of weights for each axis."""
    y = np.broadcast_to(x[:, None], (len(x), grid[0, ..., 0].size, *x.shape[1:]))
    for index, size in enumerate(x.shape[:1:-1]):
        unit = (grid[..., index].reshape(len(x), -1, 1).astype(float) + 1) / 2
        centres = unit * (size - 1) if aligned else unit * size - 0.5
        places = np.arange(-3 * size - 3, 4 * size + 3)
        d = abs(places - centres)
        cubic = np.where(d <= 1, 1.25 * d**3 - 2.25 * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2)
        weights = {"nearest": places == centres.round(), "linear": (1 - d).clip(0)}
        weight = weights.get(mode, cubic * (d < 2))
        padding = {"zeros": "constant", "border": "edge"}
        how = padding.get(border, "reflect" if aligned else "symmetric")
        sources = np.pad(np.arange(1, size + 1), 3 * size + 3, how)
        y = np.einsum("np...i,npi->np...", y, weight @ np.eye(size + 1)[sources, 1:])
    return y.swapaxes(1, 2).reshape(*x.shape[:2], *grid.shape[1:-1])


@pytest.mark.parametrize("aligned", [0, 1])
@pytest.mark.parametrize("border", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", MODES)
def test_grid_sample(mode, border, aligned):
    for shape, points in [
        ((3, 1, 6, 9), (7, 7)),
        ((1, 2, 1, 5), (11, 13)),
        ((2, 19, 8, 5), (10, 15)),
        ((1, 5, 30, 30), (1, 3)),
        ((2, 3, 4, 5, 6), (3, 4, 5)),
        ((2, 3, 7), (20,)),
    ]:
        net = Net(opset=20)
        x = net.random(*shape)
        grid = net.generator.uniform(-2, 2, (shape[0], *points, len(points))).astype("float32")
        how = {"mode": mode, "padding_mode": border, "align_corners": aligned}
        inputs = [net.input(value=each, declared=[None] * each.ndim) for each in (x, grid)]
        model = net.load(net.GridSample(*inputs, **how))
        for view in layouts(x):
            assert_allclose(model(view, grid), sampled(x, grid, mode, border, aligned), atol=3e-5)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("channels", [1, 4])
def test_points_far_outside_are_zero_whatever_the_image_holds(mode, channels):
    net = Net(opset=20)
    x = np.full((1, channels, 3, 3), np.nan, "float32")
    grid = np.float32([[[[np.nan, 0], [0, np.inf], [-np.inf, 0], [1e30, -1e30], [0, 5]]]])
    inputs = net.input(value=x), net.input(value=grid)
    assert not net.load(net.GridSample(*inputs, mode=mode))(x, grid).any()
    for border in ("border", "reflection"):
        model = net.load(net.GridSample(*inputs, mode=mode, padding_mode=border))
        assert_allclose(model(np.ones_like(x), grid), 1, atol=1e-6)


@pytest.mark.parametrize("aligned", [0, 1])
@pytest.mark.parametrize("size", [(2, 3, 5, 7), (2, 1, 3, 4, 5)])
def test_affine_grid(size, aligned):
    net = Net(opset=20)
    theta = net.input(2, len(size) - 2, len(size) - 1)
    net.check(net.AffineGrid(theta, net.input(value=np.int64(size)), align_corners=aligned))


def test_sampling_does_not_depend_on_the_threads():
    net = Net(opset=20)
    x = net.input(1, 3, 100, 130)
    ys = [net.Resize(x, "", [1, 1, scale, scale], mode="cubic") for scale in (0.6, 2.3)]
    ys.append(net.GridSample(x, net.input(1, 90, 90, 2)))
    shared = net.load(*ys).run(None, net.feeds)
    ag.set_num_threads(1)
    for a, b in zip(shared, net.load(*ys).run(None, net.feeds), strict=True):
        assert_array_equal(a, b)
