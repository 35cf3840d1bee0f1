"""Windows over volumes, the places of maxima, and the rarer normalizations and products."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from onnx_models import Net

WINDOWS = {
    "plain": {},
    "padded": {"pads": [1, 0, 1, 2, 1, 0]},
    "strided": {"strides": [2, 1, 2], "pads": [1] * 6},
    "dilated": {"dilations": [2, 1, 1], "strides": [3, 1, 1]},
    "same upper": {"auto_pad": "SAME_UPPER", "strides": [2, 2, 1]},
    "same lower": {"auto_pad": "SAME_LOWER", "strides": [2, 1, 2]},
}


@pytest.fixture
def net():
    return Net(opset=21)


def volume(net):
    return net.input(2, 4, 8, 5, 6, declared=["n", 4, "d", "h", 6])


@pytest.mark.parametrize("name", WINDOWS)
def test_convolving_volumes(net, name):
    x, window = volume(net), WINDOWS[name] | {"group": 2}
    forward = net.Conv(x, net.random(6, 2, 3, 2, 3), net.random(6), **window)
    net.check(
        net.Relu(forward), net.ConvTranspose(x, net.random(4, 3, 3, 2, 3), net.random(6), **window)
    )


def test_a_transposed_convolution_of_volumes_takes_a_size_or_more_padding(net):
    x, weight, strides = volume(net), net.random(4, 3, 3, 2, 3), [2, 2, 2]
    net.check(
        net.ConvTranspose(x, weight, strides=strides, output_shape=[16, 10, 12]),
        net.ConvTranspose(x, weight, strides=strides, output_padding=[1, 0, 1], pads=[1] * 6),
    )


@pytest.mark.parametrize("name", WINDOWS)
@pytest.mark.parametrize("ceil", [0, 1])
def test_pooling_volumes(net, name, ceil):
    x, window = volume(net), WINDOWS[name] | {"kernel_shape": [3, 2, 3], "ceil_mode": ceil}
    pools = [
        net.AveragePool(x, count_include_pad=counts, **window)
        for counts in ([0] if ceil and name == "dilated" else [0, 1])
    ]
    maxima = [net.MaxPool(x, outputs=2, storage_order=order, **window) for order in (0, 1)]
    net.check(*pools, *maxima[0], *maxima[1], net.LpPool(x, **window), net.GlobalAveragePool(x))


def test_the_first_of_equal_maxima_is_found_even_at_minus_infinity(net):
    x = np.float32([[[-np.inf, -np.inf, 2, 2, 1]]])
    y, places = net.MaxPool(net.input(value=x), kernel_shape=[2], pads=[1, 1], outputs=2)
    assert net.load(y, places)(x)[1].tolist() == [[[0, 0, 2, 2, 3, 4]]]


def test_normalizations(net):
    x = net.conv(net.input(2, 3, 5, 4, declared=["n", 3, "h", 4]), 3, 6)
    net.check(
        net.GroupNormalization(x, *net.random(2, 6), num_groups=2),
        net.LRN(x, size=3, alpha=0.5),
        net.MeanVarianceNormalization(x),
        net.LpNormalization(net.Relu(net.Sub(x, 2.0)), axis=1),
        net.LpNormalization(x, p=1),
        net.LogSoftmax(net.Mul(x, 100.0), axis=1),
    )


EQUATIONS = {
    "bij,bjk->bik": [(2, 3, 4), (2, 4, 5)],
    "bhwc,hkc->bhwk": [(2, 3, 4, 5), (3, 6, 5)],
    "...ij,...jk": [(2, 1, 3, 4), (5, 4, 2)],
    "i,j": [(3,), (4,)],
    "i,i": [(3,), (3,)],
    "ij,jk->ik": [(2, 1), (3, 4)],
    "iji->j": [(3, 2, 3)],
    "...ii ->...i": [(2, 3, 3)],
    "ab,bc,cd->da": [(2, 3), (3, 4), (4, 5)],
    "Ba,c->": [(2, 3), (4,)],
    ",i->i": [(), (4,)],
    "ji": [(2, 3)],
}


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize("equation", EQUATIONS)
def test_einsum(net, equation, dtype):
    arrays = [np.asarray(net.random(*shape) * 5, dtype) for shape in EQUATIONS[equation]]
    inputs = [net.input(value=x, declared=["n", *x.shape[1:]] if x.ndim else None) for x in arrays]
    y = net.load(net.Einsum(*inputs, equation=equation))(*arrays)
    assert_allclose(y, np.einsum(equation, *arrays), 1e-5, 1e-3, strict=True)


@pytest.mark.parametrize("equation", ["i,j", "ijk", "i->j", "i..j", "ij->ii", "ii"])
def test_an_equation_that_does_not_fit_is_refused(net, equation):
    with pytest.raises(ValueError, match=r"node Einsum .*(equation|differ in size)"):
        net.load(net.Einsum(net.input(2, 3), equation=equation))


@pytest.mark.parametrize("shapes", [((2, 1, 3, 4), (5, 4, 2)), ((4,), (2, 4, 3)), ((3, 0), (0,))])
def test_a_product_of_integers_is_exact(net, shapes):
    a, b = (net.generator.integers(-(2**30), 2**30, shape) for shape in shapes)
    y = net.load(net.MatMul(net.input(value=a), net.input(value=b)))(a, b)
    assert_array_equal(y, a @ b, strict=True)
