"""Shapes that depend on data cut a graph into segments, and nothing else causes planning."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from onnx_models import Net, counts, loop, subgraph


@pytest.fixture
def net():
    return Net()


def test_token_ids_are_gathered_by_one_plan(net):
    table = net.random(50, 6)
    ids = net.input(value=np.zeros((2, 7), "int64"))
    model = net.load(net.Tanh(net.Gather(table, ids)))
    for _ in range(20):
        x = net.generator.integers(-50, 50, (2, 7))
        assert_allclose(model(x), np.tanh(table[x]), 1e-5)
    assert (counts(model)["segments"], counts(model)["plans_made"]) == (1, 1)


@pytest.mark.parametrize("index", [50, -51, 2**63 - 1, -(2**63)])
def test_an_index_out_of_range_is_named(net, index):
    model = net.load(net.Gather(net.random(50, 6), net.input(value=np.int64([1, 2]))))
    with pytest.raises(
        ValueError, match=rf"Gather .* index {index} is outside axis 0 of shape \(50, 6"
    ):
        model(np.int64([3, index]))
    assert model(np.int64([3, 4])).shape == (2, 6)


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int16", "int64"])
@pytest.mark.parametrize("axis", range(4))
def test_gathering_from_any_layout(net, axis, dtype):
    x = (net.random(5, 30, 40, 6) * 50).astype(dtype).transpose(0, 3, 1, 2)[:, :, ::-1]
    indices = net.generator.integers(-5, 5, (3, 9), "int32")
    model = net.load(net.Gather(net.input(value=x), net.input(value=indices), axis=axis))
    assert_array_equal(model(x, indices), x.take(indices, axis), strict=True)


def test_an_input_that_is_a_shape_gets_a_plan_for_each_value(net):
    x, sizes = net.input(4, 6), net.input(value=np.int64([2, 4]))
    model = net.load(net.Reshape(net.Relu(x), net.Mul(sizes, [1, 3])))
    for given in ([2, 4], [4, 2], [2, 4], [4, 2]):
        assert model(net.feeds[x], np.int64(given)).shape == (given[0], given[1] * 3)
    assert (counts(model)["segments"], counts(model)["plans_made"]) == (1, 2)


def detector(net):
    """Keeps the rows of a convolution's result whose first element is positive."""
    x = net.input(1, 3, 6, 5, declared=[1, 3, "h", 5])
    rows = net.Transpose(net.Reshape(net.conv(x, 3, 4), [4, -1]))
    places = net.Squeeze(net.NonZero(net.Greater(net.Gather(rows, 0, axis=1), 0.0)), [0])
    return net.Sigmoid(net.Gather(rows, places)), net.Shape(places)


def test_nonzero_runs_in_two_segments_of_which_the_first_is_planned_once(net):
    outputs = detector(net)
    model, found = net.load(*outputs), set()
    for _ in range(12):
        net.feeds["x0"] = net.random(1, 3, 6, 5)
        for ours, theirs in zip(model.run(None, net.feeds), net.expected(*outputs), strict=True):
            assert_allclose(ours, theirs, 1e-5, strict=True)
        found.add(ours.item())
    assert len(found) > 2
    assert (counts(model)["segments"], counts(model)["plans_made"]) == (2, 1 + len(found))


@pytest.mark.parametrize("shape", [(7,), (3, 4, 5), (2, 0, 3), (1, 1)])
@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_nonzero(net, shape, share):
    x = (net.generator.random(shape[::-1]) < share).astype("float32").T
    assert_array_equal(
        net.load(net.NonZero(net.input(value=x)))(x), np.array(np.nonzero(x)), strict=True
    )


def test_threads_share_a_model_whose_shapes_depend_on_data(net):
    model = net.load(detector(net)[0])
    images = [net.random(1, 3, 3 + size, 5) for size in range(24)]
    expected = [model(x) for x in images]
    with ThreadPoolExecutor(4) as pool:
        for ours, theirs in zip(pool.map(model, images * 4), expected * 4, strict=True):
            assert_array_equal(ours, theirs)


@pytest.mark.parametrize("trips", [0, 1, 2, 30])
def test_a_loop_plans_its_body_once(net, trips):
    x, steps = net.input(2, 4), net.input(30, 2, 4)
    weight = net.random(4, 4)

    def trip(number, goes_on, state):
        after = net.Tanh(net.Add(net.MatMul(state, weight), net.Gather(steps, number)))
        return [goes_on, after, net.Neg(after)]

    count = net.input(value=np.array(trips))
    model = net.load(*loop(net, count, "", [x], trip, outputs=2))
    states = [net.feeds[x]]
    for step in net.feeds[steps][:trips]:
        states.append(np.tanh(states[-1] @ weight + step))
    last, stacked = model(*net.feeds.values())
    assert_allclose(last, states[-1], 0, 1e-4)
    assert_allclose(stacked, -np.array(states)[1:], 0, 1e-4, strict=True)
    assert counts(model)["plans_made"] == 1 + (trips > 0)
    assert model.profile(*net.feeds.values())[0].kernel == "loop"


def test_a_loop_may_grow_what_it_carries_until_a_condition_fails(net):
    def trip(number, goes_on, values, other):
        longer = net.Concat(values, net.ReduceSum(values), axis=0)
        return [net.Less(net.ReduceMax(longer), 100.0), longer, values]

    start = net.input(value=np.float32([1]))
    last, before = net.load(*loop(net, "", True, [start, start], trip, outputs=2))(np.float32([1]))
    assert (last.tolist(), before.tolist()) == (
        [1, 1, 2, 4, 8, 16, 32, 64, 128],
        last[:-1].tolist(),
    )


def test_what_a_loop_stacks_must_keep_its_shape(net):
    def trip(number, goes_on, values):
        longer = net.Concat(values, values, axis=0)
        return [goes_on, longer, longer]

    model = net.load(*loop(net, 3, "", [net.input(1)], trip, outputs=2))
    with pytest.raises(ValueError, match=r"node Loop .* changes shape"):
        model(*net.feeds.values())


def test_branches_within_a_loop_within_a_loop(net):
    x, weight = net.input(3), net.random(3, 3)

    def inner(number, goes_on, state):
        branches = {
            "then_branch": subgraph(net, {}, lambda: [net.MatMul(state, weight)]),
            "else_branch": subgraph(net, {}, lambda: [net.Sub(x, state)]),
        }
        return [goes_on, net.If(net.Equal(net.Mod(number, 2), 0), **branches)]

    def outer(number, goes_on, state):
        return [goes_on, loop(net, number, "", [state], inner, outputs=1)]

    expected = start = net.feeds[x]
    for number in (number for trips in range(4) for number in range(trips)):
        expected = start - expected if number % 2 else expected @ weight
    assert_allclose(net.load(loop(net, 4, "", [x], outer, outputs=1))(start), expected, 1e-4)


def test_a_float16_tensor_that_leaves_its_range_within_a_loop(net):
    def trip(number, goes_on, state):
        for gain in (1e3, 1e3, 1e-3, 1e-3):
            state = net.MatMul(state, np.eye(8) * gain)
        return [goes_on, state]

    x = net.input(2, 8)
    model = net.load(loop(net, 3, "", [x], trip, outputs=1), precision="float16")
    assert_allclose(model(net.feeds[x]), net.feeds[x], 1e-2)


# ---- Models that are compiled when they are called


def test_an_input_of_any_rank(net):
    x = net.input(2, 3)
    net.inputs[0].type.tensor_type.ClearField("shape")
    model = net.load(net.ReduceSum(net.Relu(x), [-1], keepdims=0))
    for shape in [(4,), (2, 3, 4), (5,), (2, 2)]:
        value = net.random(*shape)
        for each in (model, pickle.loads(pickle.dumps(model))):
            assert_allclose(each(value), value.clip(0).sum(-1), 1e-5)


def test_axes_that_are_an_input(net):
    x, axes = net.input(2, 3), net.input(value=np.int64([0]))
    model = net.load(net.Unsqueeze(x, net.Neg(axes)))
    for axis in (0, 1, 2, 1):
        assert (
            model(net.feeds[x], np.int64([axis])).shape == np.expand_dims(net.feeds[x], -axis).shape
        )


def test_squeezing_every_axis_that_turns_out_to_be_1(net):
    model = net.load(net.Squeeze(net.input(1, 2, 1, declared=["a", "b", 1])))
    assert [model(net.random(a, b, 1)).shape for a, b in ((1, 2), (3, 2), (1, 1))] == [
        (2,),
        (3, 2),
        (),
    ]
