"""The passes that move a layer before a resize, join thin layers, and rejoin a split's parts."""

import pytest

from onnx_models import Net

RESIZES = {
    "nearest": lambda n, x: n.Resize(x, "", [1, 1, 2.0, 2.0]),
    "linear, to sizes": lambda n, x: n.Resize(x, "", "", [2, 16, 10, 12], mode="linear"),
    "cubic, on two axes": lambda n, x: n.Resize(x, "", [2.0, 2.0], axes=[3, 2], mode="cubic"),
}


def shapes_made(net, y):
    return [step.shape for step in net.load(y).profile(*net.feeds.values())]


@pytest.mark.parametrize("name", RESIZES)
@pytest.mark.parametrize("place", [None, 0, 1, 2])
def test_a_pointwise_layer_goes_before_upsampling(name, place):
    net = Net()
    parts = [] if place is None else [net.input(2, 3, 10, 12), net.input(2, 5, 10, 12)]
    channels = 24 if parts else 16
    parts.insert(place or 0, RESIZES[name](net, net.input(2, 16, 5, 6)))
    y = net.Sigmoid(net.conv(net.Concat(*parts, axis=1), channels, 7, 1))
    net.check(y)
    assert (2, 7, 5, 6) in shapes_made(net, y)


KEPT = {
    "shrinking": (lambda n, x: n.Resize(x, "", [1, 1, 0.5, 0.5]), 16, 1),
    "along the channels": (lambda n, x: n.Resize(x, "", [1, 2.0, 2, 2]), 32, 1),
    "within the channels": (lambda n, x: n.Resize(x, "", [1, 1.05, 2, 2], mode="nearest"), 16, 1),
    "before a window": (RESIZES["nearest"], 16, 3),
}


@pytest.mark.parametrize("name", KEPT)
def test_other_resizes_stay_first(name):
    net = Net()
    resize, channels, size = KEPT[name]
    y = net.conv(resize(net, net.input(2, 16, 6, 6)), channels, 7, size)
    net.check(y)
    assert (2, 7, 6, 6) not in shapes_made(net, y)


@pytest.mark.parametrize(
    ("order", "copies"), [("abcx", 0), ("xabc", 0), ("bacx", 3), ("abx", 2), ("aabcx", 1)]
)
def test_all_the_parts_of_a_split_are_made_in_place(order, copies):
    net = Net()
    a, b, c = net.Split(net.conv(net.input(1, 4, 5, 6), 4, 12, 1), [3, 4, 5], axis=1, outputs=3)
    parts = {"a": a, "b": b, "c": c, "x": net.conv(b, 4, 6)}
    joined = net.Concat(*(parts[letter] for letter in order), axis=1)
    kernels = net.check(net.GlobalMaxPool(joined))
    assert kernels.count("copy") == copies


def test_thin_layers_on_one_tensor_are_joined():
    net = Net()
    x = net.input(2, 12, 5, 6)
    scores, boxes = net.conv(x, 12, 1, 1), net.conv(x, 12, 4, 1)
    unbiased = net.Conv(x, net.random(10, 12, 1, 1))
    others = net.Relu(net.conv(x, 12, 2, 1)), net.conv(x, 12, 3, 3), net.conv(x, 12, 16, 1)
    outputs = net.Transpose(scores, perm=[0, 2, 3, 1]), boxes, unbiased, *others
    net.check(*outputs)
    steps = net.load(*outputs).profile(*net.feeds.values())
    assert sorted(step.shape[1] for step in steps if "Conv2d" in step.kernel) == [2, 3, 15, 16]


def test_joined_layers_may_read_a_part_of_others():
    net = Net()
    x = net.input(1, 12, 5, 6)
    first, second = net.conv(x, 12, 5, 1), net.conv(x, 12, 6, 1)
    kernels = net.check(net.conv(second, 6, 2, 1), first, net.conv(second, 6, 3, 1))
    assert kernels.count("Conv2d") == 2
