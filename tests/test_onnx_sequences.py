"""Sequences, as exporters use them to split a tensor and to collect a loop's results."""

import numpy as np
import pytest

import armgemm as ag
from onnx_models import Net, helper, onnx


@pytest.fixture
def net():
    return Net()


def body_of(nodes, inputs, outputs):
    ports = [
        [onnx.ValueInfoProto(name=name) for name in each.split()] for each in (inputs, outputs)
    ]
    return helper.make_graph(nodes, "body", *ports)


def node(op, inputs, output):
    return helper.make_node(op, inputs.split(), [output])


@pytest.mark.parametrize("declared", [[2, 7, 3], ["n", 7, "w"], ["n", "h", "w"]], ids=str)
@pytest.mark.parametrize(
    ("split", "keepdims"), [("", 0), ("", 1), (3, 0), (1, 1), ([2, 1, 4], 1)], ids=str
)
def test_splitting(net, declared, split, keepdims):
    x = net.input(2, 7, 3, declared=declared)
    parts = net.SplitToSequence(x, split, axis=-2, keepdims=keepdims or int(split != ""))
    items = [net.SequenceAt(parts, place) for place in (0, 1, -1)]
    net.check(*items, net.SequenceLength(parts), net.ConcatFromSequence(parts, axis=1))


def test_editing_leaves_the_old_sequence_alone(net):
    a, b, c = (net.input(2, 3) for _ in range(3))
    first = net.SequenceInsert(net.SequenceEmpty(), a)
    second = net.SequenceInsert(net.SequenceInsert(net.Identity(first), b, 0), c, -1)
    others = net.SequenceErase(second), net.SequenceErase(net.SequenceConstruct(c, a, b), -2)
    net.check(*(net.ConcatFromSequence(s, axis=-1, new_axis=1) for s in (first, second, *others)))


def test_float16_items_keep_their_type(net):
    x = net.input(value=net.random(2, 3).astype("float16"))
    sequence = net.SequenceInsert(net.SequenceEmpty(dtype=onnx.TensorProto.FLOAT16), x)
    net.check(net.SequenceAt(sequence, 0), net.ConcatFromSequence(sequence, axis=0))


@pytest.mark.parametrize("keepdims", [0, 1])
def test_a_computed_position_picks_from_a_split_by_ones(net, keepdims):
    parts = net.SplitToSequence(net.input(2, 5, 3), axis=1, keepdims=keepdims)
    net.check(net.SequenceAt(parts, net.ArgMax(net.input(5), keepdims=0)))


def test_a_loop_may_append_to_a_sequence(net):
    x = net.input(3, 4, declared=["n", 4])
    nodes = [
        node("Gather", f"{x} trip", "row"),
        node("Add", "total row", "sum"),
        node("SequenceInsert", "list sum", "longer"),
        node("Identity", "go", "on"),
    ]
    body = body_of(nodes, "trip go total list", "on sum longer row")
    body.input[0].type.CopyFrom(helper.make_tensor_type_proto(onnx.TensorProto.INT64, []))
    body.input[1].type.CopyFrom(helper.make_tensor_type_proto(onnx.TensorProto.BOOL, []))
    trips = net.Gather(net.Shape(x), 0)
    total, sums, rows = net.Loop(
        trips, True, net.random(4), net.SequenceEmpty(), body=body, outputs=3
    )
    net.check(total, net.ConcatFromSequence(sums, axis=0, new_axis=1), rows)


def test_mapping(net):
    parts = net.SplitToSequence(net.input(5, 3), 2)
    body = body_of([node("Mul", "item gain", "product")], "item gain", "product")
    y = net.ConcatFromSequence(net.SequenceMap(parts, net.input(3), body=body), axis=0)
    x, gain = net.feeds.values()
    np.testing.assert_array_equal(net.load(y)(x, gain), x * gain)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda n, s, x: n.SequenceAt(s, 3), ValueError, "no position 3 in a sequence of 3"),
        (lambda n, s, x: n.SequenceAt(x, 0), ValueError, "must be a sequence"),
        (lambda n, s, x: n.Relu(s), ValueError, "must be a tensor"),
        (lambda n, s, x: n.SequenceConstruct(x, [1]), ValueError, "must be float32"),
        (lambda n, s, x: n.SplitToSequence(x, 0), ValueError, "must be positive"),
        (lambda n, s, x: n.SplitToSequence(x, [1, 1]), ValueError, "does not split"),
        (lambda n, s, x: s, ag.UnsupportedModelError, "output .* must be a tensor"),
        (
            lambda n, s, x: n.SplitToSequence(n.input(10_001)),
            ag.UnsupportedModelError,
            "over 10000 tensors",
        ),
    ],
)
def test_misuse_is_refused(net, make, error, message):
    x = net.input(3, 2)
    with pytest.raises(error, match=message):
        net.load(make(net, net.SplitToSequence(x), x))


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize(("axis", "new_axis"), [(0, 0), (-1, 0), (0, 1), (1, 1), (-1, 1)])
def test_a_split_of_a_computed_length_is_joined_or_indexed(keepdims, axis, new_axis):
    net = Net()
    x = net.Compress(net.input(2, 5, 3), net.input(value=np.array([1, 0, 1, 1, 1], bool)), axis=1)
    parts = net.SplitToSequence(x, axis=1, keepdims=keepdims)
    joined = net.ConcatFromSequence(parts, axis=axis, new_axis=new_axis)
    net.check(joined, net.SequenceAt(parts, -2), net.SequenceLength(parts))


def test_a_split_of_an_open_length_is_compiled_for_that_if_it_changes():
    net = Net()
    parts = net.SplitToSequence(net.input(4, 3, declared=["n", 3]))
    net.check(net.ConcatFromSequence(net.SequenceErase(parts, 1), axis=0))
