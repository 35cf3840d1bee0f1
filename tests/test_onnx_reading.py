"""Files as tools really write them."""

import os
import pickle

import numpy as np
import pytest

import armgemm as ag
from armgemm.cli import main
from onnx_models import Net, helper, onnx, plain_session

OPERATORS = pytest.importorskip("armgemm.compiler.onnx.registry").OPERATORS


def load(proto, **options):
    return ag.load(proto.SerializeToString(), **options)


def assert_same_results(proto, feeds, original=None):
    expected = plain_session((original or proto).SerializeToString()).run(None, feeds)
    for ours, theirs in zip(load(proto).run(None, feeds), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5, strict=True)


def node(op, inputs, output, **attributes):
    return helper.make_node(op, inputs.split(), [output], **attributes)


def graph_of(*nodes):
    return helper.make_graph(nodes, "inner", [], [onnx.ValueInfoProto(name=nodes[0].output[0])])


# ---- Order and domains


@pytest.mark.parametrize("seed", range(4))
def test_nodes_may_come_in_any_order(seed):
    net = Net()
    x = net.conv(net.input(1, 3, 5, 5), 3, 4)
    late = net.Tanh(net.Add(x, net.Relu(x)))
    backwards = graph_of(node("Neg", "b", "a"), node("Abs", late, "b"))
    condition = net.input(value=np.array(True))
    y = net.If(condition, then_branch=backwards, else_branch=graph_of(node("Abs", x, "c")))
    model = net.load(y, late)
    net.nodes = [net.nodes[i] for i in np.random.default_rng(seed).permutation(len(net.nodes))]
    ours, tanh = net.load(y, late).run(None, net.feeds)
    np.testing.assert_array_equal(ours, -abs(tanh))
    np.testing.assert_array_equal(tanh, model.run(None, net.feeds)[1])


@pytest.mark.parametrize("read", ["a", "b"])
def test_a_circle_of_nodes_is_refused(read):
    net = Net()
    net.nodes += [node("Add", f"{net.input(2)} {read}", "a"), node("Relu", "a", "b")]
    with pytest.raises(ValueError, match="circle"):
        net.load("b")


def test_the_default_domain_may_be_spelled_out():
    net = Net()
    original = net.proto(net.Shrink(net.conv(net.input(1, 3, 5, 5), 3, 4)))
    proto = onnx.ModelProto.FromString(original.SerializeToString())
    for each in (*proto.graph.node, *proto.opset_import):
        each.domain = "ai.onnx"
    assert_same_results(proto, net.feeds, original)


# ---- Sparse tensors


def sparse(places, shape=(2, 3)):
    values = onnx.numpy_helper.from_array(np.float32([5, -7]), "w")
    return helper.make_sparse_tensor(values, onnx.numpy_helper.from_array(np.array(places)), shape)


@pytest.mark.parametrize("places", [[1, 5], [[0, 1], [1, 2]]], ids=["flat", "by axis"])
def test_sparse_weights_and_constants(places):
    net = Net()
    proto = net.proto(net.Identity("w"), net.Constant(sparse_value=sparse(places)))
    proto.graph.sparse_initializer.append(sparse(places))
    assert [y.tolist() for y in load(proto)()] == [[[0, 5, 0], [0, 0, -7]]] * 2


@pytest.mark.parametrize("places", [[1, 6], [-1, 2], [1], [[0, 3], [1, 2]], [1.0, 2.0]], ids=str)
def test_a_sparse_tensor_must_have_places_within_it(places):
    net = Net()
    with pytest.raises(ValueError, match=r"sparse weight 'w' .* place"):
        net.load(net.Constant(sparse_value=sparse(places)))


# ---- Weights behind links


def link(path, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    path.rename(target)
    path.symlink_to(os.path.relpath(target, path.parent))
    return target


@pytest.fixture
def cached(tmp_path):
    """A model that adds 1, in a Hugging Face cache, but with its weights still in place."""
    net, folder = Net(), tmp_path / "models--a--b/snapshots/main/onnx"
    folder.mkdir(parents=True)
    proto = net.proto(net.Add(net.input(4), [1.0] * 4))
    path = folder / "model.onnx"
    onnx.save(proto, path, save_as_external_data=True, location="weights", size_threshold=0)
    link(path, tmp_path / "models--a--b/blobs/1234")
    return path


def test_weights_may_be_links_into_the_cache(cached, tmp_path):
    blob = link(cached.with_name("weights"), tmp_path / "models--a--b/blobs/5678")
    assert ag.load(cached)(np.zeros(4, "float32")).tolist() == [1] * 4
    link(blob, tmp_path / "blobs/ab/abcd")  # which all repositories share
    assert ag.load(cached)(np.zeros(4, "float32")).tolist() == [1] * 4


@pytest.mark.parametrize("target", ["other", "models--a--b/other", "models--c--d/blobs/1"])
def test_a_link_out_of_the_cache_is_refused(cached, tmp_path, target):
    blob = link(cached.with_name("weights"), tmp_path / "models--a--b/blobs/5678")
    link(blob, tmp_path / target)
    with pytest.raises(ValueError, match="outside the model's folder"):
        ag.load(cached)


def test_a_location_may_not_climb_to_the_blobs(cached, tmp_path):
    cached.with_name("weights").rename(tmp_path / "models--a--b/blobs/5678")
    proto = onnx.load(cached, load_external_data=False)
    proto.graph.initializer[0].external_data[0].value = "../../../blobs/5678"
    cached.write_bytes(proto.SerializeToString())
    with pytest.raises(ValueError, match="outside the model's folder"):
        ag.load(cached)


# ---- Old opsets


def old_forms(net, x):
    channels = abs(net.random(4, 4)) + 0.1
    yield net.BatchNormalization(x, *channels)
    yield net.Clip(x, min=-0.5, max=0.25)
    yield net.Clip(x, max=0.25)
    yield net.Pad(x, pads=[0, 0, 1, 2, 0, 0, 0, 1], value=1.5)
    yield net.Pad(x, pads=[0, 0, 1, 2, 0, 0, 0, 1], mode="reflect")
    yield from net.Split(x, axis=1, split=[1, 3], outputs=2)
    yield from net.Split(x, axis=3, outputs=3)
    yield net.Squeeze(net.Unsqueeze(x, axes=[0, 3]), axes=[3])
    yield net.Softmax(x)
    yield net.ReduceSum(x, axes=[1], keepdims=0)
    yield net.ArgMax(x, axis=2)
    yield net.Dropout(x, ratio=0.5)
    yield net.PRelu(x, net.random(4, 1, 1))
    yield net.Gemm(net.Flatten(x, axis=3), net.random(6, 2), net.random(1), alpha=0.5)
    yield net.AveragePool(x, kernel_shape=[2, 3], pads=[1] * 4, count_include_pad=1)
    yield net.MaxPool(x, kernel_shape=[2, 3], auto_pad="SAME_LOWER")
    yield net.ConvTranspose(x, net.random(4, 2, 3, 3), strides=[2, 2], output_padding=[1, 1])
    yield net.DepthToSpace(x, blocksize=2)
    yield net.Tile(net.Max(x, net.Neg(x)), [1, 2, 1, 1])
    yield net.ThresholdedRelu(x, alpha=0.5)
    yield net.LayerNormalization(x, net.random(6), net.random(6))
    for mode in ("nearest", "linear"):
        scales = [1.0, 1.0, 2.0, 1.5]
        if net.opset < 9:
            yield net.Upsample(x, scales=scales, mode=mode)
        else:
            yield (net.Upsample if net.opset < 10 else net.Resize)(x, scales, mode=mode)
    if net.opset < 10:
        yield net.Slice(x, starts=[1, -4], ends=[100, -1], axes=[1, 3])
        yield net.ImageScaler(x, scale=0.5, bias=channels[0].tolist())
        yield net.Affine(x, alpha=2.0, beta=-1.0)


@pytest.mark.parametrize("opset", [7, 8, 9, 10])
def test_the_old_forms_of_operators(opset):
    net = Net(opset)
    net.check(*old_forms(net, net.input(2, 4, 5, 6, declared=["n", 4, "h", 6])))


def test_an_older_opset_serves_while_its_operators_have_not_changed():
    net = Net(opset=6)
    x = net.input(1, 3, 4, 4)
    y = net.Softmax(net.Relu(net.conv(x, 3, 2)))
    ours = net.load(y)(*net.feeds.values())
    with pytest.raises(ag.UnsupportedModelError, match=r"Add-6 .*\n.*version_converter"):
        net.load(net.Add(x, x))
    net.opset = 7
    np.testing.assert_allclose(ours, net.expected(y)[0], 1e-5)


# ---- Functions


def function(name, nodes, opset=19, inputs=("a",), **options):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, ["b"], nodes, opsets, **options)


def with_functions(net, outputs, *functions):
    proto = net.proto(*outputs)
    proto.opset_import.add(domain="local", version=1)
    proto.functions.extend(functions)
    return proto


@pytest.mark.parametrize("opset", [16, 19])
def test_local_functions_nest_and_take_attributes(opset):
    leak = node("LeakyRelu", "a", "b")
    leak.attribute.add(name="alpha", ref_attr_name="alpha", type="FLOAT")
    inner = function("Leak", [leak], opset, attribute_protos=[helper.make_attribute("alpha", 0.5)])
    # Its inner name is also that of one of the model's weights.
    steps = node("Leak", "a", "c0", domain="local", alpha=0.25), node("Add", "c0 w", "b")
    outer = function("Block", steps, opset, inputs=["a", "w"])
    net = Net()
    x = net.input(value=np.float32([-8, 8]))
    y = net.Block(net.Block(x, [1.0, 2.0], domain="local"), "c0", domain="local")
    model = load(with_functions(net, [y, net.Leak(x, domain="local")], outer, inner))
    assert [y.tolist() for y in model.run(None, net.feeds)] == [[0.75, 12], [-4, 8]]


def test_functions_that_cannot_be_inlined_are_refused():
    def calling(name, callee, times):
        calls = [node(callee, "a", f"t{i}", domain="local") for i in range(times)]
        return function(name, [*calls, node("Identity", "t0", "b")])

    refused = {
        "calls itself": [calling("F0", "F1", 1), calling("F1", "F0", 1)],
        "over 1000000 nodes": [calling(f"F{i}", f"F{i + 1}", 2) for i in range(40)],
        "over 100 deep": [calling(f"F{i}", f"F{i + 1}", 1) for i in range(200)],
        "Softmax is not as in": [function("F0", [node("Softmax", "a", "b")], opset=11)],
    }
    net = Net()
    y = net.F0(net.input(2, 2), domain="local")
    for message, functions in refused.items():
        with pytest.raises(ValueError, match=message):
            load(with_functions(net, [y], *functions))


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_an_operator_with_no_rule_runs_as_its_body(monkeypatch, dtype):
    """One body is fixed, and one depends on types and on which inputs and outputs there are."""
    for op in ("Selu", "LayerNormalization"):
        monkeypatch.delitem(OPERATORS, op)
    net = Net()
    x = net.input(value=net.random(3, 8).astype(dtype), declared=["n", 8])
    y = net.LayerNormalization(net.Selu(x, gamma=2.0), net.random(8).astype(dtype), epsilon=0.5)
    model = net.load(y)
    np.testing.assert_allclose(model(net.feeds[x]), net.expected(y)[0], 0, 4e-3, strict=True)
    assert {step.node for step in model.profile(net.feeds[x])} <= {x, "t0_0", y}


def test_a_model_that_expands_when_it_is_called_pickles():
    net = Net()
    proto = net.proto(net.Shrink(net.input(3), lambd=0.25))
    proto.graph.input[0].type.tensor_type.ClearField("shape")
    model = pickle.loads(pickle.dumps(load(proto)))
    assert model(np.float32([[0.2, -3]])).tolist() == [[0, -3]]


# ---- Errors


def test_a_refusal_groups_its_causes_and_its_advice_works():
    net = Net()
    x = net.Relu(net.input(2))
    results = [getattr(net, f"Op{i % 20}")(x, domain="custom") for i in range(200)]
    with pytest.raises(ag.UnsupportedModelError) as caught:
        net.load(*results)
    lines = str(caught.value).splitlines()
    assert len(lines) == 12
    assert lines[1] == "  custom.Op0 't1_0' and 9 more: no such operator"
    assert lines[-3].startswith("  and 12 more causes, in custom.Op8, ")
    assert lines[-1].endswith(f"outputs={[x]}.")
    assert net.load(*results, outputs=[x])(np.float32([-1, 1])).tolist() == [0, 1]


@pytest.mark.parametrize("damage", ["empty", "header", "cut", "text", "archive", "objects"])
def test_the_command_names_a_damaged_input(tmp_path, capsys, damage):
    net, path = Net(), tmp_path / "frame.npy"
    onnx.save(net.proto(net.Relu(net.input(2, 3))), tmp_path / "model.onnx")
    command = ["run", str(tmp_path / "model.onnx"), str(path), "--precision", "auto"]
    np.save(path, net.feeds["x0"])
    assert main(command) == 0
    good = path.read_bytes()
    np.save(path, np.array([None]))
    contents = {"empty": b"", "header": good.replace(b"3),", b"3 ,"), "cut": good[:-1]}
    contents |= {"text": b"1,2,3\n", "archive": b"PK\3\4" + good, "objects": path.read_bytes()}
    path.write_bytes(contents[damage])
    assert main(command) == 2
    assert "frame.npy is not an array" in capsys.readouterr().err
