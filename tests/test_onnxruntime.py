"""Agreement with onnxruntime, on what PyTorch lacks: uneven padding, QLinearConv, LpPool, Slice."""

import numpy as np
import pytest

import armgemm as ag
import cases
import random_cases
from support import assert_close, assert_same_bits, trials

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def run_node(operator, inputs, **attributes):
    helper = onnx.helper
    feeds = {f"input{i}": array for i, array in enumerate(inputs)}
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    node = helper.make_node(operator, feeds, ["y"], **attributes)
    graph = helper.make_graph(
        [node], operator, declared, [helper.make_empty_tensor_value_info("y")]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]


def assert_agrees(case, theirs):
    assert_close(theirs, case.exact())
    case.check()


@trials(30)
@pytest.mark.parametrize("operator", ["Conv", "ConvTranspose"])
def test_convolution(draw, operator, trial):
    window, stride, groups = draw.pair(3, 5), draw.pair(1, 3), draw.randint(1, 3)
    if draw.flag():
        padding, dilation = "same", (1, 1)
        attributes = {"auto_pad": "SAME_UPPER"}
    else:
        padding, dilation = draw.pair(0, 3) + draw.pair(0, 3), draw.pair(1, 2)
        attributes = {"pads": padding, "dilations": dilation}
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    shape = 2, *draw.pair(9, 14), 6
    case = cases.conv(draw, shape, window, 12, "NCHW", transposed=operator != "Conv", **options)
    inputs = case.operands.values()
    assert_agrees(case, run_node(operator, inputs, strides=stride, group=groups, **attributes))


@trials(12)
@pytest.mark.parametrize("groups", [1, 2, 6])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantized_convolution(draw, dtype, groups, trial):
    random, lowest = np.random.default_rng(draw.getrandbits(32)), np.iinfo(dtype).min
    x = random.integers(lowest, lowest + 256, (2, 6, *draw.pair(9, 14)), dtype)
    # With larger int8 weights, onnxruntime's sums saturate on x86 CPUs that lack VNNI.
    levels = (-64, 64) if dtype == np.int8 else (0, 256)
    weight = random.integers(*levels, (12, 6 // groups, *draw.pair(1, 4)), dtype)
    bias = random.integers(-9999, 9999, 12, np.int32)
    scales = random.uniform(0.5, 2, draw.choice([(), 12])) / (200 * weight[0].size ** 0.5)
    fields = {
        "input_scale": np.float32(0.05),
        "input_zero_point": dtype(lowest + draw.randrange(256)),
        "weight_scale": np.float32(scales),
        "weight_zero_point": dtype(lowest + draw.choice([127, 128, draw.randrange(100, 156)])),
        "output_scale": np.float32(0.07),
        "output_zero_point": dtype(lowest + draw.randrange(64, 192)),
    }
    stride, dilation, pads = draw.pair(1, 3), draw.pair(1, 2), draw.pair(0, 3) + draw.pair(0, 3)
    values = [np.asarray(value) for value in fields.values()]
    inputs = x, *values[:2], weight, *values[2:], bias
    theirs = run_node(
        "QLinearConv", inputs, strides=stride, dilations=dilation, pads=pads, group=groups
    )
    options = {"stride": stride, "dilation": dilation, "padding": pads, "groups": groups}
    ours = ag.conv2d(
        x, weight, bias, quantization=ag.Quantization(**fields), layout="NCHW", **options
    )
    assert_same_bits(ours, theirs)


@trials(20)
@pytest.mark.parametrize("kind", ["MAX", "AVG", "L2"])
def test_pooling(draw, kind, trial):
    window, stride, dilation = draw.pair(2, 4), draw.pair(1, 3), draw.pair(1, 2)
    pads = tuple(draw.randrange(k) for k in window * 2)
    options = {"stride": stride, "dilation": dilation, "padding": pads}
    options["exclude_padding"] = kind != "L2" and draw.flag()
    case = cases.pool(draw, (2, *draw.pair(9, 14), 5), kind, window, "NCHW", **options)
    attributes = {"kernel_shape": window, "strides": stride, "dilations": dilation, "pads": pads}
    if kind == "AVG":
        attributes["count_include_pad"] = int(not options["exclude_padding"])
    operator = {"MAX": "MaxPool", "AVG": "AveragePool", "L2": "LpPool"}[kind]
    theirs = run_node(operator, [case.input], **attributes)
    if kind == "L2":
        theirs /= np.sqrt(np.prod(window))  # LpPool does not divide by the count
    assert_agrees(case, theirs)


@trials(10)
def test_gemm(draw, trial):
    factors = {"alpha": draw.choice([1.0, 0.5]), "beta": draw.choice([1.0, -2.0])}
    case = cases.gemm(draw, (7, 19), (19, 5), draw.choice([(5,), (7, 1), (7, 5)]), **factors)
    assert_agrees(case, run_node("Gemm", case.operands.values(), **factors))


@trials(20)
def test_slice(draw, trial):
    shape, bounds = random_cases.slice_bounds(draw)
    # ONNX and NumPy clamp a start below the axis differently when the step is negative.
    bounds["steps"] = [min(abs(step), 9) for step in bounds["steps"]]
    case = cases.slice(draw, shape, **bounds)
    assert_agrees(case, run_node("Slice", [case.input, *map(np.int64, bounds.values())]))
