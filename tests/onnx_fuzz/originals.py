"""The valid models that mutation starts from, each with inputs for it."""

import warnings

import numpy as np

import armgemm as ag
from onnx_models import Net, onnx


def classifier(net):
    x = net.input(2, 3, 9, 8, declared=["n", 3, "h", 8])
    x = net.BatchNormalization(net.conv(x, 3, 6), *net.random(3, 6), net.random(6) ** 2 + 0.1)
    y = net.Conv(net.Relu(x), net.random(6, 1, 3, 3), group=6, pads=[1] * 4, dilations=[1, 1])
    y = net.Clip(net.Add(net.Mul(y, net.random(6, 1, 1)), x), 0.0, 6.0)
    y = net.MaxPool(y, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    y = net.Gemm(net.Flatten(net.GlobalAveragePool(y)), net.random(5, 6), net.random(5), transB=1)
    return [net.Softmax(y)]


def decoder(net):
    x = net.conv(net.input(1, 4, 5, 6), 4, 8)
    left, right = net.Split(net.Mul(x, net.Sigmoid(x)), [3, 5], axis=1, outputs=2)
    left = net.ConvTranspose(left, net.random(3, 2, 4, 4), strides=[2, 2], pads=[1] * 4)
    right = net.Resize(net.LeakyRelu(right), "", [1, 1, 2.0, 2.0], mode="linear")
    y = net.InstanceNormalization(net.Concat(left, right, axis=1), *net.random(2, 7))
    y = net.Pad(net.Slice(y, [1], [-1], [2], [2]), [0, 0, 1, 0, 0, 0, 0, 2], mode="reflect")
    return [net.AveragePool(y, kernel_shape=[2, 3], ceil_mode=1), left]


def bottleneck(net):
    """Large enough to run in strips."""
    x = net.conv(net.input(1, 3, 71, 53), 3, 4, 1)
    y = net.Relu(net.conv(x, 4, 36, 1))
    y = net.Conv(y, net.random(36, 1, 3, 3) / 3, group=36, pads=[1] * 4, strides=[1, 1])
    return [net.Add(net.conv(net.Sigmoid(y), 36, 4, 1), x)]


def attention(net):
    x = net.input(2, 5, 8, declared=["n", "t", 8])
    centred = net.Sub(x, net.ReduceMean(x, [-1]))
    variance = net.ReduceMean(net.Pow(centred, 2.0), [-1])
    y = net.Div(centred, net.Sqrt(net.Add(variance, 0.1)))
    y = net.Add(net.MatMul(y, net.random(8, 8)), net.random(8))
    shape = net.Concat(net.Gather(net.Shape(x), [0, 1]), [2, -1], axis=0)
    heads = net.Transpose(net.Reshape(y, shape), perm=[0, 2, 1, 3])
    y = net.MatMul(heads, net.Transpose(heads, perm=[0, 1, 3, 2]))
    return [net.Mul(net.Mul(y, net.Add(net.Erf(net.Div(y, 2**0.5)), 1.0)), 0.5)]


def quantized(net):
    """Scales are powers of two and weights are small, so that onnxruntime is exact."""
    scaling = 2.0**-4, np.int8(-3)

    def levels(*shape):
        return net.generator.integers(-60, 60, shape).astype("int8")

    x = net.DequantizeLinear(net.input(value=levels(1, 4, 6, 7)), *scaling)
    weight = net.DequantizeLinear(levels(5, 4, 3, 3), [2.0**-8] * 5, np.zeros(5, "int8"), axis=0)
    bias = net.DequantizeLinear(levels(5).astype("int32"), 2.0**-12)
    y = net.QuantizeLinear(net.Relu(net.Conv(x, weight, bias, pads=[1] * 4)), *scaling)
    other = net.DequantizeLinear(net.input(value=levels(1, 5, 6, 7)), 2.0**-3, np.int8(5))
    y = net.QuantizeLinear(net.Add(net.DequantizeLinear(y, *scaling), other), *scaling)
    y = net.MaxPool(net.DequantizeLinear(y, *scaling), kernel_shape=[2, 2])
    return [net.MatMul(y, net.DequantizeLinear(levels(6, 3), 2.0**-7, np.int8(2)))]


def dynamic(net):
    x = net.input(2, 3, 6, 5, declared=["n", 3, "h", 5])
    levels, scale, zero = net.DynamicQuantizeLinear(x, outputs=3)
    weight, matrix = (
        net.generator.integers(-60, 60, s).astype("int8") for s in ((4, 3, 3, 3), (5, 2))
    )
    image = net.ConvInteger(levels, weight, zero, np.int8(2), pads=[1, 0, 2, 1], strides=[1, 2])
    sums = net.MatMulInteger(levels, matrix, zero)
    square = net.MatMulInteger(levels, net.Transpose(levels, perm=[0, 1, 3, 2]), zero, zero)
    return [image, net.Mul(net.Cast(sums, to=1), scale), square]


def qoperator(net):
    scaling, domain = (2.0**-4, np.uint8(120)), {"domain": "com.microsoft"}
    x = net.QuantizeLinear(net.input(1, 4, 6, 6), *scaling), *scaling
    y = net.QLinearMul(*x, net.QLinearSigmoid(*x, *scaling, **domain), *scaling * 2, **domain)
    y = net.QLinearConcat(*scaling, *x, y, 2.0**-3, np.uint8(9), axis=1, **domain)
    y = net.QLinearAveragePool(y, *scaling * 2, kernel_shape=[2, 2], strides=[2, 2], **domain)
    y = net.Flatten(net.QLinearGlobalAveragePool(y, *scaling * 2, channels_last=0, **domain))
    weight = net.generator.integers(-60, 60, (3, 8)).astype("int8"), 2.0**-6, np.int8(0)
    y = net.QGemm(y, *scaling, *weight, np.int32([5, -9, 0]), *scaling, transB=1, **domain)
    y = net.QLinearSoftmax(y, *scaling, 2.0**-8, np.uint8(0), opset=13, **domain)
    return [net.DequantizeLinear(y, 2.0**-8)]


def sequences(net):
    parts = net.SplitToSequence(net.input(2, 7, declared=["n", 7]), 3, axis=1)
    longer = net.SequenceInsert(
        net.SequenceErase(parts, 1), net.Shrink(net.SequenceAt(parts, -1)), 0
    )
    return [net.ConcatFromSequence(longer, axis=1), net.SequenceLength(parts)]


BUILDERS = classifier, decoder, bottleneck, attention, quantized, dynamic, qoperator, sequences


def networks():
    for build in BUILDERS:
        net = Net()
        proto = net.proto(*build(net))
        proto.opset_import.add(domain="com.microsoft", version=1)
        yield proto, net.feeds


def single_nodes():
    """ONNX's own tests, of those that load and are small."""
    from onnx.backend.test.loader import load_model_tests  # once onnx is known to be there

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")
    for case in cases:
        if not case.model or not case.data_sets or len(case.model.graph.node) > 12:
            continue
        try:
            ag.load(case.model.SerializeToString())
        except ValueError:
            continue
        values = [
            onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)
            for x in case.data_sets[0][0]
        ]
        if sum(x.size for x in values) < 20_000:
            case.model.ir_version = min(case.model.ir_version, 10)  # which onnxruntime can read
            names = (each.name for each in case.model.graph.input)
            yield case.model, dict(zip(names, values, strict=True))
