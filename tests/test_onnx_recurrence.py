"""LSTM, GRU, RNN and Scan, and the Ifs that exporters put around them."""

import pickle

import numpy as np
import pytest

import armgemm as ag
from onnx_models import Net, counts, helper, onnx

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
SIZE, FEATURES = 5, 3


def recurrent(net, op, steps=6, batch=4, is_open=True, has_options=True, **attributes):
    """With options, it has every optional input."""
    ways, width = 1 + (attributes.get("direction") == "bidirectional"), GATES[op] * SIZE
    declared = ["steps", "batch", FEATURES] if is_open else None
    inputs = [net.input(steps, batch, FEATURES, declared=declared)]
    inputs += [net.random(ways, width, FEATURES) / 2, net.random(ways, width, SIZE) / 2]
    if has_options:
        lengths = np.int32([steps, 0, 1, steps // 2][:batch])
        inputs += [net.random(ways, 2 * width), net.input(value=lengths, declared=["batch"])]
        for _ in range(1 + (op == "LSTM")):
            inputs.append(net.input(ways, batch, SIZE, declared=[ways, "batch", SIZE]))
        inputs += [net.random(ways, 3 * SIZE)] if op == "LSTM" else []
    return getattr(net, op)(*inputs, hidden_size=SIZE, outputs=2 + (op == "LSTM"), **attributes)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("has_options", [False, True])
@pytest.mark.parametrize(("steps", "is_open"), [(6, True), (6, False), (1, False)])
def test_directions_and_inputs(op, direction, has_options, steps, is_open):
    net = Net()
    net.check(*recurrent(net, op, steps, 4, is_open, has_options, direction=direction))


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"linear_before_reset": 1, "clip": 0.7}),
        ("GRU", {"clip": 0.7}),
        ("RNN", {"clip": 0.7}),
        ("LSTM", {"clip": 0.7}),
        ("LSTM", {"input_forget": 1}),
        ("RNN", {"activations": ["Relu", "Sigmoid"]}),
        (
            "LSTM",
            {
                "activations": [
                    "HardSigmoid",
                    "Softsign",
                    "Elu",
                    "Sigmoid",
                    "ScaledTanh",
                    "Affine",
                ],
                "activation_alpha": [0.3, 0.8, 1.2, 0.6],
                "activation_beta": [0.4, 0.7, 0.1],
            },
        ),
        (
            "GRU",
            {
                "activations": ["Sigmoid", "LeakyRelu", "HardSigmoid", "ThresholdedRelu"],
                "activation_alpha": [0.1, 0.3, 0.5],
                "activation_beta": [0.5],
            },
        ),
    ],
)
def test_attributes(op, attributes):
    net = Net()
    net.check(*recurrent(net, op, direction="bidirectional", **attributes))


def usual_cell(net, op, size, batch, **attributes):
    """In both directions, from states whose elements are not adjacent."""
    width = GATES[op] * size
    x = net.input(5, batch, FEATURES, declared=["steps", "batch", FEATURES])
    weights = net.random(2, width, FEATURES), net.random(2, width, size) / size**0.5
    count = 1 + (op == "LSTM")
    states = [net.input(value=net.random(size, batch, 2).T) for _ in range(count)]
    attributes |= {"hidden_size": size, "direction": "bidirectional", "outputs": 1 + count}
    return getattr(net, op)(x, *weights, net.random(2, 2 * width), "", *states, **attributes)


@pytest.mark.kernels
@pytest.mark.parametrize(("size", "batch"), [(1, 1), (19, 1), (32, 3), (70, 27)])
@pytest.mark.parametrize(
    ("op", "attributes"), [("LSTM", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1})]
)
def test_a_usual_cell_is_one_step_on_any_threads(op, attributes, size, batch):
    net = Net()
    outputs = usual_cell(net, op, size, batch, **attributes)
    assert net.check(*outputs).count(op.lower()) == 2
    model = pickle.loads(pickle.dumps(net.load(*outputs)))
    ag.set_num_threads(4)
    shared = model.run(None, net.feeds)
    ag.set_num_threads(1)
    for ours, alone in zip(shared, net.load(*outputs).run(None, net.feeds), strict=True):
        np.testing.assert_array_equal(ours, alone)


@pytest.mark.parametrize(
    ("size", "attributes"),
    [
        (130, {}),
        (4, {"clip": 0.7}),
        (4, {"input_forget": 1}),
        (4, {"activations": ["Sigmoid", "Tanh", "Tanh", "Sigmoid", "Relu", "Tanh"]}),
    ],
)
def test_other_cells_are_loops(size, attributes):
    net = Net()
    assert net.check(*usual_cell(net, "LSTM", size, 2, **attributes)).count("loop") == 2


def test_a_cell_of_constants_is_computed_at_load():
    net = Net()
    y = net.GRU(net.random(3, 2, 4), net.random(1, 6, 4), net.random(1, 6, 2), hidden_size=2)
    assert net.check(net.Add(y, net.input(2))) == ["add"]


def test_layout_1_has_the_batch_first():
    net = Net()
    outputs = recurrent(net, "LSTM", direction="bidirectional")
    y, *states = net.expected(*outputs)
    net.nodes[-1].attribute.append(helper.make_attribute("layout", 1))
    for port in net.inputs:
        port.type.tensor_type.ClearField("shape")
    feeds = {name: x.swapaxes(0, 1) if x.ndim == 3 else x for name, x in net.feeds.items()}
    expected = [np.moveaxis(y, 2, 0), *(state.swapaxes(0, 1) for state in states)]
    for ours, theirs in zip(net.load(*outputs).run(None, feeds), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 0, 1e-5)


@pytest.mark.parametrize(("steps", "batch"), [(0, 2), (3, 0)])
def test_empty_sequences(steps, batch):
    net = Net()
    y, last = net.load(*recurrent(net, "GRU", steps, batch, has_options=False))(*net.feeds.values())
    assert y.shape == (steps, 1, batch, SIZE)
    np.testing.assert_array_equal(last, np.zeros((1, batch, SIZE), "float32"), strict=True)


def test_trips_make_no_plans():
    made = []
    for steps in 4, 50:
        net = Net()
        model = net.load(*recurrent(net, "LSTM", steps))
        model.run(None, net.feeds)
        made.append(counts(model)["plans_made"])
    assert made[0] == made[1]


def test_a_state_of_another_batch_is_an_error():
    net = Net()
    model = net.load(*recurrent(net, "GRU"))
    with pytest.raises(ValueError, match="the shape of its initial state does not suit"):
        model.run(None, net.feeds | {"x2": net.random(1, 1, SIZE)})


# ---- Graphs within graphs


def subgraph(net, make, *inputs):
    """Of the nodes that `make` adds, which may read any tensor so far."""
    start = len(net.nodes)
    outputs = make(*inputs)
    nodes = net.nodes[start:]
    # Net names a tensor by the count of nodes, so each of these leaves one in its place.
    net.nodes[start:] = [
        helper.make_node("Constant", [], [f"unused{i}"], value_int=0)
        for i in range(start, len(net.nodes))
    ]
    ports = [[onnx.ValueInfoProto(name=name) for name in names] for names in (inputs, outputs)]
    return helper.make_graph(nodes, "inner", *ports)


def choice(net, condition, if_true, if_false):
    branches = [subgraph(net, lambda make=make: [make()]) for make in (if_true, if_false)]
    return net.If(condition, then_branch=branches[0], else_branch=branches[1])


@pytest.mark.parametrize("steps", [1, 5])
@pytest.mark.parametrize("is_open", [False, True])
def test_scan_along_any_axes(steps, is_open):
    net = Net()
    gain = net.input(3)
    a = net.input(steps, 3, declared=["steps", 3] if is_open else None)
    b = net.input(3, steps, declared=[3, "steps"] if is_open else None)

    def step(state, x, y):
        total = net.Add(net.Mul(state, gain), net.Sub(x, y))
        return [total, net.Neg(total), net.Mul(x, state)]

    results = net.Scan(
        *(net.input(3), a, b),
        body=subgraph(net, step, "state", "a", "b"),
        num_scan_inputs=2,
        scan_input_axes=[0, -1],
        scan_input_directions=[0, 1],
        scan_output_axes=[1, 0],
        scan_output_directions=[0, 1],
        outputs=3,
    )
    net.check(*results)


def test_a_scans_inputs_must_be_equally_long():
    net = Net()
    body = subgraph(net, lambda a, b: [net.Add(a, b)], "a", "b")
    inputs = net.input(2, declared=["m"]), net.input(3, declared=["n"])
    model = net.load(net.Scan(*inputs, body=body, num_scan_inputs=2))
    with pytest.raises(ValueError, match="its inputs differ in length"):
        model.run(None, net.feeds)


def squeezed(net, x):
    """As PyTorch exports x.squeeze(-1)."""
    is_one = net.Equal(net.Shape(x, start=-1), [1])
    return choice(net, is_one, lambda: net.Squeeze(x, [-1]), lambda: net.Identity(x))


def is_compiled(model):
    return hasattr(model._runner, "packed")


def test_branches_may_differ_in_rank_if_later_nodes_agree_again():
    net = Net()
    x, flag = net.input(2, 3, 1, declared=[2, 3, "n"]), net.input(value=np.array(True))

    def inner():
        y = squeezed(net, x)
        return net.Mul(net.Flatten(y), net.Cast(net.Size(net.Shape(y)), to=1))

    model = net.load(choice(net, flag, inner, lambda: net.Flatten(x)))
    assert is_compiled(model)
    for width, rank in (1, 2), (4, 3):
        value = net.random(2, 3, width)
        np.testing.assert_array_equal(model(value, np.array(True)), value.reshape(2, -1) * rank)


@pytest.mark.parametrize("needs_matrix", [False, True])
def test_a_branch_that_later_nodes_cannot_follow_fails_only_if_it_is_taken(needs_matrix):
    net = Net()
    x, flag = net.input(2, 3, 1, declared=[2, 3, "n"]), net.input(value=np.array(True))
    order = [1, 0] if needs_matrix else [1, 0, 2]
    y = choice(
        net,
        flag,
        lambda: net.Flatten(net.Transpose(squeezed(net, x), perm=order)),
        lambda: net.Flatten(x),
    )
    model = net.load(y)
    assert is_compiled(model)
    good, bad = (net.random(2, 3, width) for width in ((1, 4) if needs_matrix else (4, 1)))
    np.testing.assert_array_equal(model(good, np.array(True)), good.swapaxes(0, 1).reshape(3, -1))
    np.testing.assert_array_equal(model(bad, np.array(False)), bad.reshape(2, -1))
    with pytest.raises(ValueError, match=r"node (Transpose|Squeeze)"):
        model(bad, np.array(True))


def test_an_if_with_no_sound_branch_is_an_error_at_load():
    net = Net()
    x, flag = net.input(2, 3), net.input(value=np.array(True))
    y = choice(net, flag, lambda: net.Squeeze(x, [0]), lambda: net.Squeeze(x, [1]))
    with pytest.raises(ValueError, match="node Squeeze"):
        net.load(y)


def test_a_branch_keeps_the_files_float16():
    net = Net()
    x, flag = net.input(value=np.float16([1, 2])), net.input(value=np.array(True))
    net.check(choice(net, flag, lambda: net.Neg(x), lambda: net.Abs(x)))
