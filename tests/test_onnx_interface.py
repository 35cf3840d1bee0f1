"""What a model says of itself, the options of `load`, and the stand-in for onnxruntime."""

import pickle

import numpy as np
import pytest

import armgemm as ag
from armgemm import onnxruntime as facade
from onnx_models import Net, helper, onnx, plain_session

HAS_HALVES = "fp16" in ag.cpu_info().features


def kernels(model, *inputs):
    return " ".join(step.kernel for step in model.profile(*inputs))


# ---- outputs=


def test_outputs_may_name_any_tensors():
    net = Net()
    x = net.input(2, 3, 5, 5, declared=["n", 3, 5, 5])
    inner = net.conv(x, 3, 4)
    y = net.Relu(inner)
    names = [inner, y, x, "c1", inner]
    model = net.load(net.Mystery(y, domain="elsewhere"), outputs=iter(names))
    assert [port.name for port in model.outputs] == model.output_names == names
    assert model.outputs[0] == (inner, np.float32, ("?", 4, 5, 5))
    assert model.outputs[2] == model.inputs[0]
    ours = model(net.feeds[x])
    net.nodes.pop()
    np.testing.assert_allclose(ours[:2], net.expected(inner, y), 0, 1e-5)
    np.testing.assert_array_equal(ours[2], net.feeds[x])
    np.testing.assert_array_equal(ours[3], onnx.numpy_helper.to_array(net.constants[1]))
    np.testing.assert_array_equal(ours[4], ours[0])
    assert not np.shares_memory(ours[2], net.feeds[x])


@pytest.mark.parametrize(
    ("outputs", "error", "message"),
    [
        (["t0_0", "lost"], ValueError, r"none of \['lost'\]"),
        ([], ValueError, "outputs is empty"),
        ([""], ValueError, "none of"),
        ("t0_0", TypeError, "list of names"),
        ([0], TypeError, "list of names"),
    ],
)
def test_outputs_must_be_a_list_of_names_that_exist(outputs, error, message):
    net = Net()
    with pytest.raises(error, match=message):
        net.load(net.Relu(net.input(2)), outputs=outputs)


# ---- Precision


def layers(net, x, dtype):
    for _ in range(4):
        weight, bias = net.random(8, 8, 3, 3) / 6, net.random(8)
        x = net.Relu(net.Conv(x, weight.astype(dtype), bias.astype(dtype), pads=[1] * 4))
    return x


def test_auto_is_float16_only_where_that_is_faster():
    net = Net()
    y, x = layers(net, net.input(1, 8, 6, 6), "float32"), net.feeds["x0"]
    model = net.load(y, precision="auto")
    same = net.load(y, precision="float16" if HAS_HALVES else "float32")
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert ("float16" in kernels(each, x)) == HAS_HALVES
        np.testing.assert_array_equal(each(x), same(x))


@pytest.mark.parametrize("ends", ["float16", "float32"])
def test_a_float16_file_runs_as_auto(ends):
    net = Net()
    x = net.input(value=net.random(2, 8, 6, 6).astype(ends), declared=["n", 8, "h", "w"])
    y = layers(net, net.Cast(x, to=onnx.TensorProto.FLOAT16), "float16")
    y = net.Cast(
        net.Resize(y, "", [1.0, 1, 2, 2]), to=helper.np_dtype_to_tensor_dtype(np.dtype(ends))
    )
    (theirs,) = net.expected(y)
    for precision, rounds in (("float32", HAS_HALVES), ("float16", True)):
        model = net.load(y, precision=precision)
        assert model.outputs[0].dtype == ends
        assert ("float16 + relu" in kernels(model, net.feeds[x])) == rounds
        np.testing.assert_allclose(model(net.feeds[x]), theirs, 0, 1e-2 * theirs.max(), strict=True)


def test_float16_keeps_its_type_through_other_operators_and_branches():
    net = Net()
    x = net.input(value=net.random(2, 3).astype("float16"))
    condition = net.input(value=np.array(False))
    branches = {
        name: helper.make_graph(
            [helper.make_node(op, [x], [op])], name, [], [onnx.ValueInfoProto(name=op)]
        )
        for name, op in (("then_branch", "Abs"), ("else_branch", "Neg"))
    }
    net.check(
        net.If(condition, **branches),
        net.Where(condition, x, net.Neg(x)),
        net.Expand(net.ConstantOfShape([3], value=helper.make_tensor("v", 10, [1], [2])), [2, 1]),
        net.CastLike(net.input(3), x),
        net.Cast(x, to=onnx.TensorProto.FLOAT),
        net.ArgMax(x),
    )


# ---- armgemm.onnxruntime


@pytest.fixture
def file():
    net = Net()
    x = net.input(2, 3, 4, declared=["batch", None, 4])
    proto = net.proto(net.Relu(x), net.Shape(net.input(value=np.ones(2, "float64"))))
    for port, kind, shape in zip(
        proto.graph.output, (1, 7), (["batch", None, 4], [1]), strict=True
    ):
        port.type.CopyFrom(helper.make_tensor_type_proto(kind, shape))
    proto.producer_name, proto.domain, proto.model_version = "maker", "org.example", 3
    proto.doc_string, proto.graph.doc_string = "of the model", "of the graph"
    helper.set_model_props(proto, {"names": "{0: 'é'}", "stride": "32"})
    return proto.SerializeToString(), net.feeds


def test_a_model_and_its_pickle_have_the_metadata(file):
    model = pickle.loads(pickle.dumps(ag.load(file[0])))
    assert model.metadata == {"names": "{0: 'é'}", "stride": "32"}
    assert [port.shape for port in model.outputs] == [("batch", "?", 4), (1,)]


def test_a_session_answers_as_onnxruntime(file):
    data, feeds = file

    def answers(session):
        ports = [*session.get_inputs(), *session.get_outputs()]
        meta = session.get_modelmeta()
        as_lists = {name: x.tolist() for name, x in feeds.items()}
        runs = session.run(None, feeds), session.run([ports[-1].name, ports[-2].name], as_lists)
        return (
            [(port.name, port.type, port.shape) for port in ports],
            {name: getattr(meta, name) for name in facade.ModelMetadata.__annotations__},
            [[(y.dtype, y.tolist()) for y in outputs] for outputs in runs],
            session.get_overridable_initializers(),
        )

    assert answers(facade.InferenceSession(data)) == answers(plain_session(data))


def test_every_name_is_one_of_onnxruntime():
    real = pytest.importorskip("onnxruntime")
    assert [name for name in facade.__all__ if not hasattr(real, name)] == []
    for kind in (facade.InferenceSession, facade.SessionOptions, facade.RunOptions):
        public = [name for name in dir(kind) if not name.startswith("_")]
        assert [name for name in public if not hasattr(getattr(real, kind.__name__), name)] == []


def test_options_set_the_threads_and_other_providers_warn(file):
    before, options = ag.get_num_threads(), facade.SessionOptions()
    facade.InferenceSession(file[0], options, [("CPUExecutionProvider", {})])
    assert ag.get_num_threads() == before
    options.intra_op_num_threads = before + 1
    try:
        with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
            session = facade.InferenceSession(file[0], options, ["CUDAExecutionProvider"])
        assert ag.get_num_threads() == before + 1
    finally:
        ag.set_num_threads(before)
    assert session.get_providers() == facade.get_available_providers() == ["CPUExecutionProvider"]
