"""What a model holds, and where a plan puts its tensors."""

import ctypes
import pickle
from collections import defaultdict
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from armgemm import _core
from onnx_models import Net, counts, session_of
from support import linux_only, native_only, run_python


def random_network(net, seed):
    """Branches that are joined, cut and read again much later. Some run in strips."""
    choose = np.random.default_rng(seed)
    side = int(choose.choice([6, 48]))
    made = [(net.conv(net.input(1, 2, side, side), 2, 8, 1), 8)]
    for _ in range(14):
        x, channels = made[-1] if choose.random() < 0.6 else made[choose.integers(len(made))]
        other, more = made[choose.integers(len(made))]
        filters, half = int(choose.choice([3, 8, 64])), -(-channels // 2)
        taps = net.random(channels, 1, 3, 3) / 3
        options = [
            (net.conv(x, channels, filters, 1), filters),
            (net.Conv(x, taps, group=channels, pads=[1] * 4), channels),
            (net.Concat(x, other, axis=1), channels + more),
            (net.Slice(x, [0], [half], [1]), half),
            (net.Add(net.conv(x, channels, more, 1), other), more),
            (net.Tanh(net.Mul(x, net.GlobalAveragePool(x))), channels),
            (net.MaxPool(net.Pad(x, [0, 0, 1, 1] * 2, mode="edge"), kernel_shape=[3, 3]), channels),
        ]
        made.append(options[choose.integers(len(options))])
    return [net.GlobalAveragePool(x) for x, _ in made[2::3]]


@pytest.mark.parametrize("seed", range(30))
def test_no_two_live_tensors_overlap_in_the_arena(seed):
    net = Net()
    outputs = random_network(net, seed)
    net.check(*outputs)
    model = net.load(*outputs)
    model.run(None, net.feeds)
    by_tensor = defaultdict(list)
    for time, tensor, first, end in _core.arena_accesses(session_of(model)):
        by_tensor[tensor].append((time, first, end))
    lives = [(*np.min(rows, 0)[:2], *np.max(rows, 0)[[0, 2]]) for rows in by_tensor.values()]
    assert lives
    assert all(first >= 0 and end <= counts(model)["arena_bytes"] for _, first, _, end in lives)
    for (born, first, dies, end), (born2, first2, dies2, end2) in combinations(lives, 2):
        assert dies < born2 or dies2 < born or end <= first2 or end2 <= first


def test_nested_concats_are_made_in_place():
    net = Net()
    y = x = net.input(1, 2, 3)
    for number in range(300):
        y = net.Concat(y, net.Add(x, float(number)), axis=1)
    assert net.check(y) == ["add", "copy"] + ["add"] * 299
    model = net.load(y)
    model.run(None, net.feeds)
    assert counts(model)["arena_bytes"] == 0


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_a_long_pad_takes_few_steps(mode, size):
    net = Net()
    x = net.input(2, size)
    model = net.load(net.Pad(x, [1, 1000, 3, 77], mode=mode))
    assert_array_equal(model(net.feeds[x]), np.pad(net.feeds[x], [(1, 3), (1000, 77)], mode))
    assert len(model.profile(net.feeds[x])) < 30


def test_any_constant_subgraph_folds():
    net = Net()
    image = net.Resize(net.conv(net.random(1, 3, 5, 5), 3, 4), "", [1, 1, 2, 1.5], mode="linear")
    rows = net.Softmax(net.MatMul(net.MaxPool(image, kernel_shape=[2, 2]), net.random(6, 6)))
    table = net.Gather(net.Flatten(rows), net.generator.integers(0, 216, (9, 9)), axis=1)
    weight = net.LayerNormalization(net.Squeeze(table, [0]), net.random(9))
    assert net.check(net.MatMul(net.input(2, 9), weight)) == ["Dense"]


def test_what_depends_only_on_shapes_is_not_done_on_each_run():
    net = Net()
    x = net.input(3, 5, declared=["n", "w"])
    ramp = net.Cast(net.Range(0, net.Gather(net.Shape(x), 1), 1), to=1)
    assert net.check(net.Add(x, net.Sin(net.Mul(ramp, 0.1)))) == ["add"]


def test_fixed_sizes_are_followed_through_arithmetic_on_shapes():
    net = Net()
    x = net.input(2, 6, 4, declared=["n", 6, "w"])
    sizes = net.Concat(
        net.Slice(net.Shape(x), [0], [1]), net.Div(net.Shape(x, start=1), [2, 1]), [2], axis=0
    )
    assert net.load(net.Reshape(x, sizes)).outputs[0].shape == ("?", 3, "?", 2)


# ---- Pickles


def pickled_kinds():
    net = Net()
    x = net.input(1, 3, 9, 8, declared=[1, 3, "h", 8])
    shared = net.random(8, 8, 3, 3) / 8
    y = net.Conv(net.Conv(net.conv(x, 3, 8), shared, pads=[1] * 4), shared, strides=[2, 2])
    y = net.ConvTranspose(net.Relu(y), net.random(8, 2, 3, 3), group=2, strides=[2, 2])
    levels = net.DequantizeLinear(net.generator.integers(-99, 99, (7, 5), "int8"), 0.01)
    y = net.DequantizeLinear(net.QuantizeLinear(y, 0.1, np.int8(0)), 0.1, np.int8(0))
    return net, [net.MatMul(y, levels), net.Conv(net.Reshape(x, [1, 3, -1]), net.random(2, 3, 4))]


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_a_pickled_model_gives_the_same_bits(precision):
    net, outputs = pickled_kinds()
    model = net.load(*outputs, precision=precision)
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    assert (copy.inputs, copy.outputs) == (model.inputs, model.outputs)
    for ours, theirs in zip(copy.run(None, net.feeds), model.run(None, net.feeds), strict=True):
        assert_array_equal(ours, theirs, strict=True)


def test_outputs_outlive_their_model_and_later_runs():
    net = Net()
    x = net.input(3)
    model = net.load(net.Neg(x), x)
    first = model(np.float32([1, 2, 3]))
    model(np.float32([4, 5, 6]))
    del model
    first[0][0] = 7
    assert [y.tolist() for y in first] == [[7, -2, -3], [1, 2, 3]]


# ---- The heap, in a process of its own


def megabytes_held(net, y, tmp_path):
    """By a model that has been loaded and run, less its result."""
    (tmp_path / "model.onnx").write_bytes(net.proto(y).SerializeToString())
    code = f"""
import ctypes, gc, numpy as np, armgemm as ag

class Heap(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in "a b c d mapped e f used g h".split()]

def held():
    gc.collect()
    describe = ctypes.CDLL(None).mallinfo2
    describe.restype = Heap
    heap = describe()
    return heap.mapped + heap.used

ag.set_num_threads(1)
x = np.ones({net.feeds["x0"].shape}, "float32")
path = {str(tmp_path / "model.onnx")!r}
ag.load(path)  # onnx builds its tables of operators on first use
before = held()
model = ag.load(path)
model(x)
print((held() - before) / 2**20)
"""
    return float(run_python("-c", code))


needs_glibc = pytest.mark.skipif(
    not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33"
)


@native_only
@linux_only
@needs_glibc
@pytest.mark.lengthy
def test_nodes_that_share_a_weight_share_its_packing(tmp_path):
    net = Net()
    y, weight = net.input(1, 256, 16, 16), net.name(net.random(256, 256, 3, 3))
    statistics = [net.name(abs(each)) for each in net.random(4, 256)]
    for index in range(32):
        y = net.BatchNormalization(net.Conv(y, weight, pads=[1] * 4), *statistics)
        y = net.Relu(y) if index % 2 else net.Tanh(y)
    assert 2 < megabytes_held(net, y, tmp_path) < 25  # the weights, and one Winograd form of them


@native_only
@linux_only
@needs_glibc
@pytest.mark.lengthy
@pytest.mark.parametrize("op", ["InstanceNormalization", "Softmax"])
def test_scratch_does_not_grow_with_a_plane(tmp_path, op):
    net = Net(opset=12)
    x = net.input(value=np.ones((1, 1, 2160, 3840), "float32"))
    y = net.Softmax(x) if op == "Softmax" else net.InstanceNormalization(x, [1.0], [0.0])
    assert megabytes_held(net, y, tmp_path) < 2
