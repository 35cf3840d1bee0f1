"""Agreement with PyTorch, which also vouches for the references."""

import numpy as np
import pytest

import armgemm as ag
import cases
import random_cases
import reference
from draw import ACTIVATIONS
from support import assert_close, trials

torch = pytest.importorskip("torch")
F = torch.nn.functional


def tensors(case):
    return [torch.from_numpy(array).double() for array in case.operands.values()]


def assert_agrees(case, theirs):
    np.testing.assert_allclose(case.exact(), theirs.numpy(), atol=1e-12)
    assert_close(case.run(), theirs.numpy())


@trials(40)
@pytest.mark.parametrize("transposed", [False, True])
def test_convolution(draw, transposed, trial):
    grouping = draw.choice(["dense", "grouped", "depthwise"])
    channels, filters, groups = random_cases.channels_filters_groups(draw, grouping)
    window, stride, dilation = draw.pair(1, 4), draw.pair(1, 3), draw.pair(1, 3)
    options = {"stride": stride, "dilation": dilation, "padding": draw.pair(0, 3), "groups": groups}
    if transposed:
        options["output_padding"] = tuple(map(draw.randrange, map(max, stride, dilation)))
    shape = 2, *draw.pair(10, 14), channels
    case = cases.conv(draw, shape, window, filters, "NCHW", transposed=transposed, **options)
    assert_agrees(case, (F.conv_transpose2d if transposed else F.conv2d)(*tensors(case), **options))


@trials(40)
@pytest.mark.parametrize("kind", ["MAX", "AVG"])
def test_pooling(draw, kind, trial):
    window = draw.pair(1, 5)
    padding = tuple(draw.randint(0, k // 2) for k in window)
    options = {"stride": draw.pair(1, 3), "padding": padding, "ceil_mode": draw.flag()}
    if kind == "MAX":
        ours = theirs = {"dilation": draw.pair(1, 2)}
    else:
        ours = {"exclude_padding": draw.flag()}
        theirs = {"count_include_pad": not ours["exclude_padding"]}
    case = cases.pool(draw, (2, *draw.pair(9, 14), 5), kind, window, "NCHW", **options, **ours)
    pool = F.max_pool2d if kind == "MAX" else F.avg_pool2d
    assert_agrees(case, pool(*tensors(case), window, **options, **theirs))


def test_the_weight_of_dense_is_that_of_linear_transposed(draw):
    case = cases.dense(draw, (2, 3, 17), 5)
    x, weight, bias = tensors(case)
    assert_agrees(case, F.linear(x, weight.T, bias))


@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
def test_activations(activation):
    name, *arguments = activation if isinstance(activation, tuple) else (activation,)
    x = torch.linspace(-9, 9, 181, dtype=torch.float64)
    theirs = getattr(F, {"clip": "hardtanh"}.get(name, name))(x, *arguments)
    np.testing.assert_allclose(reference.activate(x.numpy(), activation), theirs, atol=1e-12)


def test_tensors_are_taken_as_operands(case):
    case.check(case.run(**{name: torch.from_numpy(x) for name, x in case.operands.items()}))


def test_a_tensor_is_taken_as_out(draw):
    a, out = draw.array(5, 5), torch.zeros(5, 5)
    assert ag.matmul(a, a, out=out) is out
    assert_close(out.numpy(), reference.gemm(a, a))


def test_a_callers_flush_to_zero_mode_is_left_on(draw):
    if not torch.set_flush_denormal(True):
        pytest.skip("PyTorch cannot set the mode on this CPU")
    try:
        ag.matmul(draw.array(9, 9), draw.array(9, 9))
        assert np.float32(1e-30) * np.float32(1e-10) == 0
    finally:
        torch.set_flush_denormal(False)
