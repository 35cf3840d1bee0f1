"""The kernels of a map: the errors of its functions, integers, casts, tables and narrow rows."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from onnx_models import Net, helper

SMALLEST = 2.0**-149
ENDS = np.float32([0, SMALLEST, 0.5, 1, 2, 3, 88.7, 89, 2**17, 2**23, 3.4e38, np.inf, np.nan])


def all_sizes():
    """Floats of every exponent, many of a usual size, and the ends."""
    generator = np.random.default_rng(0)
    anywhere = generator.integers(0, 0x7F800000, 10_000, "int32").view("float32")
    usual = generator.uniform(0, 1, (4, 4000)) * [[1], [4], [100], [2**17]]
    x = np.float32([*ENDS, *anywhere, *usual.ravel()])
    return np.concatenate([x, -x])


def run(op, *inputs, **attributes):
    net = Net(opset=20)
    y = getattr(net, op)(*[net.input(value=x) for x in inputs], **attributes)
    return net.load(y)(*inputs)


# The definition, the relative error allowed, and the absolute one.
FUNCTIONS = {
    "Floor": (np.floor, 0, 0),
    "Ceil": (np.ceil, 0, 0),
    "Round": (np.round, 0, 0),
    "Sign": (np.sign, 0, 0),
    "Log": (np.log, 2e-7, 0),
    "Sin": (np.sin, 2e-7, 2e-11),
    "Cos": (np.cos, 2e-7, 2e-11),
    "Elu": (lambda x: np.where(x < 0, np.expm1(x), x), 3e-7, 0),
    "Softplus": (lambda x: np.logaddexp(x, 0), 6e-7, SMALLEST),
    "Mish": (lambda x: x * np.tanh(np.logaddexp(x, 0)), 6e-7, 100 * SMALLEST),
}


@pytest.mark.parametrize("op", FUNCTIONS)
def test_a_function_keeps_its_stated_error(op):
    function, rtol, atol = FUNCTIONS[op]
    x = all_sizes()
    with np.errstate(all="ignore"):
        assert_allclose(run(op, x), function(x.astype(float)), rtol, atol)


def test_expm1_of_positive_numbers():
    x = -abs(all_sizes())
    with np.errstate(all="ignore"):
        expected = -np.expm1(-x.astype(float)).astype("float32")
    assert_allclose(run("Celu", x, alpha=-1.0), expected, 3e-7)


def test_power():
    x = all_sizes()[::13, None]
    x[: 2 * len(ENDS), 0] = [*ENDS, *-ENDS]
    exponents = np.float32([*ENDS, *-ENDS, 0.1, 2.2, -0.75, 7, 40, 1000.5])
    with np.errstate(all="ignore"):
        exact = x.astype(float) ** exponents.astype(float)
        expected = np.where(abs(exact) > 3.4028235e38, exact.astype("float32"), exact)
    assert_allclose(run("Pow", x, exponents), expected, 7e-8, SMALLEST)


def test_a_power_that_float32_holds_is_exact():
    bases, exponents = np.arange(-15, 16, dtype="float32")[:, None], np.arange(7, dtype="float32")
    assert_array_equal(run("Pow", bases, exponents), bases.astype(float) ** exponents)


def any_values(generator, dtype, shape):
    """With many that are equal, and with the ends of the type."""
    if dtype == "bool":
        return generator.random(shape) < 0.5
    limits = np.iinfo(dtype)
    few = generator.integers(limits.min, limits.max, 6, dtype)
    return generator.choice(np.array([*few, limits.min, limits.max, 0, 1], dtype), shape)


ON_INTEGERS = {
    **{"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Min": np.minimum},
    **{"Max": np.maximum, "Equal": np.equal, "Less": np.less, "LessOrEqual": np.less_equal},
    **{"BitwiseAnd": np.bitwise_and, "BitwiseOr": np.bitwise_or, "BitwiseXor": np.bitwise_xor},
}
ON_BOOLS = {"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor, "Equal": np.equal}
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_integers_and_logic(dtype):
    functions = ON_BOOLS if dtype == "bool" else ON_INTEGERS
    net = Net(opset=20)
    a, b, mask = (
        net.input(value=np.zeros((1, 1), each), declared=[None] * 2)
        for each in (dtype, dtype, "bool")
    )
    outputs = [getattr(net, op)(a, b) for op in functions]
    outputs += [net.Where(mask, a, b), net.Where(net.And(net.Not(net.Equal(a, b)), mask), a, b)]
    model = net.load(*outputs)
    for shapes in [((3, 131), (3, 131)), ((5, 70), (5, 1)), ((40, 3), (1, 3)), ((1, 1), (1, 1))]:
        x, y = (any_values(net.generator, dtype, shape) for shape in shapes)
        chosen = any_values(net.generator, "bool", x.shape)
        expected = [f(x, y) for f in functions.values()] + [np.where(chosen, x, y)] * 2
        for ours, theirs in zip(model(x, y, chosen), expected, strict=True):
            assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32"])
def test_integers_are_divided_towards_zero(dtype):
    limits = np.iinfo(dtype)
    numbers = np.array([limits.min, limits.min + 1, -7, -1, 0, 1, 2, 7, limits.max - 1, limits.max])
    x = numbers.astype(dtype)
    wide = x.astype("int64")
    expected = abs(wide[:, None]) // abs(wide).clip(1) * np.sign(wide[:, None] * wide)
    assert_array_equal(run("Div", x[:, None], x), expected.astype(dtype), strict=True)


@pytest.mark.parametrize("source", ["bool", *INTEGERS, "float32", "float64"])
def test_casts(source):
    net = Net(opset=20)
    if source.startswith("float"):
        x = net.generator.uniform(-300, 300, 1001).astype(source)
        x[[500, -1]] = 2**31, -(2**40) - 2**20
    else:
        x = any_values(net.generator, source, 1001)
    given, types = net.input(value=x), ["bool", *INTEGERS, "float32", "float64"]
    codes = [helper.np_dtype_to_tensor_dtype(np.dtype(each)) for each in types]
    results = net.load(*[net.Cast(given, to=code) for code in codes])(x)
    for ours, dtype in zip(results, types, strict=True):
        whole = x.astype("int64") if source.startswith("float") and dtype in INTEGERS else x
        assert_array_equal(ours, whole.astype(dtype), strict=True)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
@pytest.mark.parametrize("axis", [0, 1])
def test_quantizing_by_axis(dtype, axis):
    net = Net(opset=21)
    x = net.random(35, 35) * 200
    x[0, :3] = np.nan, np.inf, -np.inf
    scales, zeros = 2.0 ** np.arange(-17, 18, dtype="float32"), any_values(net.generator, dtype, 35)
    y = net.load(net.QuantizeLinear(net.input(value=x), scales, zeros, axis=axis))(x)
    levels = np.nan_to_num((x / np.expand_dims(scales, 1 - axis)).round().astype(float))
    limits = np.iinfo(dtype)
    assert_array_equal(y, (levels + np.expand_dims(zeros, 1 - axis)).clip(limits.min, limits.max))


@pytest.mark.parametrize(("source", "target"), list(product(["int8", "uint8"], repeat=2)))
def test_a_function_of_bytes_is_the_same_from_a_table(source, target):
    """There are too few elements in a single row for a table to be made."""
    net = Net()
    x = net.generator.permutation(16 * 131).astype(source).reshape(16, 131)
    real = net.DequantizeLinear(net.input(value=x, declared=[None] * 2), 0.04, np.array(9, source))
    y = net.QuantizeLinear(net.Mul(real, net.Sigmoid(real)), 0.03, np.array(5, target))
    model = net.load(y)
    expected = np.concatenate([model(row[None]) for row in x])
    assert abs(expected.astype(int) - net.expected(y)[0]).max() <= 1
    for part in (np.s_[:], np.s_[:, :100], np.s_[:, :20], np.s_[:, ::2]):
        assert_array_equal(model(x[part]), expected[part])


@pytest.mark.parametrize("other", ["bytes", "itself", "floats"])
def test_a_table_within_a_longer_expression(other):
    net = Net()
    scaling = 0.05, np.int8(3)
    a, b = (net.input(value=net.generator.integers(-128, 128, (170, 100), "int8")) for _ in "ab")
    real = net.DequantizeLinear(a, *scaling)
    gate = net.DequantizeLinear(net.QuantizeLinear(net.Abs(real), *scaling), *scaling)
    addends = {"bytes": net.DequantizeLinear(b, *scaling), "itself": real, "floats": net.input(100)}
    kernels = net.check(net.Add(gate, addends[other]))
    assert len(kernels) == (1 if other == "itself" else 2)


def test_operands_that_leave_no_long_rows():
    net = Net()
    net.check(net.Add(net.input(1100, 1, 1, 2), net.input(1, 3, 1, 1)))
    net.check(net.Add("x0", net.input(1, 5, 7, 2)))


@pytest.mark.parametrize("channels", [2, 5])
def test_small_operands_that_repeat_along_inner_axes(channels):
    net = Net()
    x = net.Mul(net.input(2, 40, 30, 4, channels), net.input(2, 1, 1, 4, 1))
    net.check(net.Sub(net.Add(x, net.random(channels)), net.random(40, 1, 1, 1)))


@pytest.mark.parametrize("width", [2, 3, 7, 15])
def test_narrow_rows(width):
    net = Net()
    x = net.Slice(net.input(2, 1500, width + 1), [1], [width + 1], [2])
    by_row = net.Add(net.Mul(x, net.random(width)), net.input(2, 1, width))
    net.check(net.Concat(by_row, net.Sub(x, net.input(1500, 1)), axis=2))


@pytest.mark.parametrize("declared", [None, ["n", 12, "h", "w"]])
def test_an_exported_group_normalization_needs_no_copies(declared):
    net = Net()
    x = net.conv(net.input(2, 12, 9, 11, declared=declared), 12, 12)
    groups = net.InstanceNormalization(net.Reshape(x, [0, 3, -1]), net.random(3), net.random(3))
    y = net.Add(net.Mul(net.Reshape(groups, net.Shape(x)), net.random(12, 1, 1)), 1.0)
    gated = net.Mul(y, net.Tanh(net.Softplus(y)))
    kernels = net.check(net.GlobalMaxPool(gated))
    assert "layer_norm" not in kernels
    assert any(kernel.endswith("mish") for kernel in kernels)
