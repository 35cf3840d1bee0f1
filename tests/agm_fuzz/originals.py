"""The valid files that mutation starts from. Between them, the networks use every primitive."""

import tempfile
from pathlib import Path

import numpy as np

import armgemm as ag
from onnx_fuzz import originals as onnx_originals
from onnx_models import Net, loop, subgraph

from .records import read

FRAMES = {
    "photos": ag.FrameOptions((5, 6), fit="letterbox", fill=114, std=255, antialias=True),
    "camera": ag.FrameOptions((8, 4), "nv12", "bgr", fit="crop", mean=(1, 2, 3), yuv="bt709"),
    "padded": ag.FrameOptions((6, 4), "i420", picture_width=8),
}
FRAME_SHAPES = {"rgb": (6, 8, 3), "nv12": (12, 12), "i420": (12, 12)}


def control(net):
    x = net.input(3, 4, declared=["n", 4])
    is_positive = net.Greater(net.ReduceSum(x, keepdims=0), 0.0)

    def body(trip, goes_on, state):
        branches = {
            "then_branch": subgraph(net, {}, lambda: [net.MatMul(state, net.random(4, 4))]),
            "else_branch": subgraph(net, {}, lambda: [net.Add(state, x)]),
        }
        state = net.Tanh(net.If(net.Xor(is_positive, net.Less(trip, 1)), **branches))
        return [net.Identity(goes_on), state, net.ReduceMax(state, [0])]

    return loop(net, net.input(value=np.array(3)), True, [x], body, 2)


def recurrent(net):
    x, state = net.input(4, 2, 3, declared=["t", 2, 3]), net.input(1, 2, 5)
    weights = net.random(1, 20, 3), net.random(1, 20, 5), net.random(1, 40)
    y, last = net.LSTM(x, *weights, "", state, hidden_size=5, outputs=2)
    looped = net.LSTM(x, *weights, "", state, hidden_size=5, clip=2.0)
    return [net.LogSoftmax(y), last, looped]


def transformer(net):
    ids = net.input(value=net.generator.integers(0, 10, (1, 18)), declared=[1, "t"])
    places = net.Range(0, net.Gather(net.Shape(ids), 1), 1)
    x = net.Add(net.Gather(net.random(10, 16), ids), net.Gather(net.random(40, 16), places))
    x = net.LayerNormalization(x, net.random(16), net.random(16))
    queries, keys, values = (net.MatMul(x, net.random(16, 16)) for _ in range(3))
    scores = net.Mul(net.MatMul(queries, net.Transpose(keys, perm=[0, 2, 1])), 0.25)
    mask = net.input(18, 18, declared=["t", "t"])
    attended = net.MatMul(net.Softmax(net.Add(scores, mask)), values)
    return [attended, net.Expand(net.Einsum(mask, equation="ii->i"), net.Shape(ids))]


def detector(net):
    """Its shapes depend on its data."""
    image, boxes, scores = (
        net.input(1, 4, 9, 7),
        net.Mul(net.input(1, 12, 4), 4.0),
        net.input(1, 2, 12),
    )
    kept = net.Gather(net.NonMaxSuppression(boxes, scores, [5], [0.5], [-1.0]), 2, axis=1)
    regions = net.Gather(net.Squeeze(boxes, [0]), kept)
    pooled = net.RoiAlign(image, regions, net.Mul(kept, 0), output_height=2, output_width=3)
    return [pooled, net.NonZero(net.Greater(scores, 0.0))]


def indexing(net):
    x, places = net.input(5, 20), net.input(value=np.int64([[1], [-2], [1]]))
    best, where = net.TopK(x, [3], outputs=2)
    x = net.ScatterElements(net.CumSum(x, 1), where, best, axis=1, reduction="add")
    x = net.ScatterND(x, places, net.GatherND(x, places))
    noise = net.RandomUniformLike(x, seed=1.0)
    return [net.ArgMax(x, axis=1), net.Pad(x, [1, 3, 0, 25], mode="wrap"), net.Less(noise, 2.0)]


def flow(net):
    a, b = net.input(1, 4, 8, 9), net.input(1, 4, 8, 9)
    warped = net.GridSample(b, net.input(1, 8, 9, 2), padding_mode="reflection")
    costs = net.Correlation(a, warped, max_displacement=1, padding=1, domain="armgemm")
    smaller = net.Resize(costs, "", "", [1, 9, 3, 4], mode="cubic", antialias=1)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "axes": [2, 3]}
    return [smaller, net.Resize(a, [0.1, -0.2, 0.9, 1.1], "", [5, 6], **crop)]


def changing_weights(net):
    x = net.Conv(net.input(1, 8, 12, 12), net.input(8, 8, 3, 3), net.input(8), pads=[1] * 4)
    return [net.ConvTranspose(x, net.input(8, 2, 3, 3), strides=[2, 2])]


def signal(net):
    x = net.Conv(net.input(1, 2, 40, declared=[1, 2, "t"]), net.random(3, 2, 5), strides=[2])
    x = net.LpPool(x, kernel_shape=[3], auto_pad="SAME_LOWER")
    shifted = net.Cast(net.Mul(x, 100.0), to=6)
    spectrum = net.STFT(net.input(1, 32, 1), 4, "", 8)
    return [net.Mod(shifted, np.int32(7)), net.ReduceProd(net.Cast(x, to=11), [2]), spectrum]


def saved(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model.agm")
        return (Path(folder) / "model.agm").read_bytes()


def networks():
    """The contents of each one's file, and its inputs, by its name."""
    made = {}
    builders = control, recurrent, transformer, detector, indexing, flow, changing_weights, signal
    for build in *onnx_originals.BUILDERS, *builders:
        net = Net()
        proto = net.proto(*build(net))
        for domain in "com.microsoft", "armgemm":
            proto.opset_import.add(domain=domain, version=1)
        made[build.__name__] = saved(ag.load(proto.SerializeToString())), [*net.feeds.values()]
    for name in "bottleneck", "decoder":
        contents, inputs = made[name]
        made[f"{name}_in_float16"] = saved(ag.load(contents, precision="float16")), inputs
    for name, options in FRAMES.items():
        net = Net()
        model = net.load(
            net.conv(net.input(1, 3, 5, 6, declared=["n", 3, "h", "w"]), 3, 4), frames=options
        )
        made[name] = (
            saved(model),
            [np.arange(144, dtype="uint8").reshape(FRAME_SHAPES[options.format])],
        )
    return made


def single_nodes():
    for proto, feeds in onnx_originals.single_nodes():
        model = ag.load(proto.SerializeToString())
        try:
            yield saved(model), [feeds[port.name] for port in model.inputs]
        except ag.UnsupportedModelError:
            continue  # it is compiled anew for each input


def parsed(contents, inputs):
    model = read(contents)
    for value, example in zip(model.graphs[-1].inputs, inputs, strict=True):
        value.example = example
    return model
