"""Loading, calling and sharing a model, and the errors on the way."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import armgemm as ag
from armgemm.cli import main
from onnx_models import Net, counts, onnx


@pytest.fixture
def net():
    """Two convolutions, for images of any size."""
    net = Net()
    x = net.input(1, 3, 8, 8, declared=["n", 3, "h", "w"])
    net.y = net.conv(net.Relu(net.conv(x, 3, 8)), 8, 4)
    return net


@pytest.fixture
def path(net, tmp_path):
    path = tmp_path / "model" / "net.onnx"
    path.parent.mkdir()
    onnx.save(net.proto(net.y), path, save_as_external_data=True, location="w", size_threshold=0)
    return path


def test_threads_share_a_model_at_more_sizes_than_it_keeps_plans_for(net):
    model = net.load(net.y)
    images = [net.random(1, 3, 20 + size, 40) for size in range(24)]
    expected = [model(x) for x in images]
    with ThreadPoolExecutor(4) as pool:
        for ours, theirs in zip(pool.map(model, images * 4), expected * 4, strict=True):
            np.testing.assert_array_equal(ours, theirs)


def test_memory_is_reused_and_stays_bounded(net):
    y = "x0"
    for _ in range(30):
        y = net.Softmax(y)
    model, x = net.load(y), net.random(1, 3, 300, 300)
    model(x)
    for width in range(1, 100):
        model(x[:, :, :2, :width])
    assert (
        2 * x.nbytes <= counts(model)["arena_bytes"] < 3.1 * x.nbytes
    )  # and half as much to spare


def test_inputs_may_have_any_strides(net):
    model, frame = net.load(net.y), net.random(2, 9, 10, 3).transpose(0, 3, 1, 2)
    for x in (frame, frame[:, ::-1, ::2], frame.astype(">f4"), frame[:0]):
        np.testing.assert_allclose(model(x), model(np.array(x, "float32", order="C")), 0, 1e-5)


def test_several_outputs_come_as_a_tuple_or_by_name(net):
    negated = net.Neg(net.y)
    model = net.load(net.y, negated)
    first, _ = model(*net.feeds.values())
    np.testing.assert_array_equal(model.run([negated], net.feeds), [-first])


def test_wrong_inputs_are_named(net):
    model, x = net.load(net.y), net.feeds["x0"]
    with pytest.raises(TypeError, match=r"'x0' is float64.*astype\(numpy.float32\)"):
        model(x.astype("float64"))
    with pytest.raises(ValueError, match=r"\(1, 2, 8, 8\), but must have shape \('n', 3, 'h', 'w'"):
        model(x[:, :2])
    with pytest.raises(ValueError, match=r"\['image'\], but the model takes \['x0'\]"):
        model.run(None, {"image": x})
    with pytest.raises(ValueError, match="outputs asked for"):
        model.run(["nothing"], net.feeds)
    with pytest.raises(TypeError, match="was given 2"):
        model(x, x)


def test_one_error_lists_every_unsupported_node(net):
    y = net.Pad(net.Relu(net.StringNormalizer(net.y)), [0] * 4, mode="mirror")
    axes = net.ArgMax(net.Flatten(net.y, axis=0), axis=1, keepdims=0)
    with pytest.raises(ag.UnsupportedModelError) as caught:
        net.load(net.Mystery(y, domain="elsewhere"), net.Squeeze(net.y, axes))
    listed = [line.split()[0] for line in str(caught.value).splitlines() if line[0] == " "]
    assert listed == ["StringNormalizer", "Pad", "elsewhere.Mystery", "Squeeze"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda n, x: n.Relu("nothing"), "reads 'nothing'"),
        (lambda n, x: n.Add(x), "input size 1"),
        (lambda n, x: n.conv(x, 5, 4), "node .* has 3 channels"),
        (lambda n, x: n.Add(x, n.random(5)), "node Add .* broadcast"),
        (lambda n, x: n.Reshape(x, [7, -1]), "node Reshape .* cannot become"),
        (lambda n, x: n.Concat(x, n.random(1, 3, 4), axis=1), "do not join"),
        (lambda n, x: n.Concat(x, np.ones((1, 3, 4, 4), "uint8"), axis=1), "mix"),
        (lambda n, x: n.Transpose(x, perm=[0, 1, 1, 2]), "repeat"),
        (lambda n, x: n.Expand(x, [2**50, 1, 1, 1]), "no tensor can have"),
        (
            lambda n, x: n.Mul(n.Conv(x, n.random(4, 3, 1, 1), n.random(5)), 2.0),
            "node Conv .* bias",
        ),
        (lambda n, x: n.Max("", x), "has no name"),
        (lambda n, x: n.Reshape(x, [6.0, 8.0]), "shape is float32, but must be integers"),
        (lambda n, x: n.ReduceMax(x, keepdims=2), "keepdims=2"),
        (lambda n, x: n.Constant(value=1.5), "attribute type"),
        (lambda n, x: n.Constant(), "must have one value"),
        (lambda n, x: n.Constant(value_int=1, value_float=1.0), "must have one value"),
        (lambda n, x: n.Split(x, axis=2, num_outputs=4, outputs=2)[0], "num_outputs is 4"),
        (lambda n, x: n.Split(x, [1, 2], axis=2, outputs=2)[0], "does not split into 2 parts"),
        (lambda n, x: n.Pad(x, [0] * 7 + [-5]), "take away more than there is"),
    ],
)
def test_an_inconsistent_model_fails_to_load(make, message):
    net = Net()
    with pytest.raises(ValueError, match=message):
        net.load(make(net, net.input(1, 3, 4, 4)))


@pytest.mark.parametrize("kind", ["UNDEFINED", "TENSOR", "TENSORS", "GRAPH", "SPARSE_TENSOR"])
def test_a_constant_whose_value_is_no_tensor_fails_to_load(kind):
    net = Net()
    y = net.Add(net.input(2), net.Constant())
    net.nodes[0].attribute.add(name="value", type=kind)
    with pytest.raises(ValueError, match=r"not a usable ONNX model|must be a tensor"):
        net.load(y)


def test_arguments_of_the_wrong_kind_name_the_right_one():
    net = Net()
    y = net.Relu(net.input(3))
    with pytest.raises(TypeError, match="SerializeToString"):
        ag.load(net.proto(y))
    with pytest.raises(TypeError, match="list of names"):
        net.load(y).run(y, net.feeds)
    with pytest.raises(TypeError, match=r"run\(None, feeds\)"):
        net.load(y)(net.feeds)


def test_operators_newer_than_the_loader_are_refused(monkeypatch):
    net = Net(opset=1000)
    y = net.Relu(net.Softmax(net.input(3)))
    with pytest.raises(ValueError, match="opset is 1000"):
        net.load(y)
    net.opset = 14
    monkeypatch.setattr("armgemm.compiler.onnx.reading.NEWEST_OPSET", 13)
    with pytest.raises(ag.UnsupportedModelError, match=r"support:\n  Relu-14 .*\nConvert the"):
        net.load(y)


def test_a_truncated_file_fails_to_load(net):
    data = net.proto(net.y).SerializeToString()
    for length in range(0, len(data), 7):
        with pytest.raises(ValueError, match="not a usable ONNX model"):
            ag.load(data[:length])


def test_weights_may_be_listed_or_raw_and_a_graph_may_come_in_pieces():
    net = Net()
    x = net.input(2)
    y = net.Add(net.Mul(x, [0.0, 0.0]), net.Cast(np.float16([3, 4]), to=1))
    first, second = net.proto(y), onnx.ModelProto()
    del first.graph.initializer[0]
    second.graph.initializer.append(onnx.helper.make_tensor("c0", 1, [2], [5.0, 6.0]))
    model = ag.load(first.SerializeToString() + second.SerializeToString())
    assert model(np.float32([1, 2])).tolist() == [8, 16]


def test_external_weights_are_read_from_the_folder(net, path):
    x = net.feeds["x0"]
    np.testing.assert_array_equal(ag.load(path)(x), net.load(net.y)(x))
    with pytest.raises(ValueError, match="by its path"):
        ag.load(path.read_bytes())
    path.with_name("w").write_bytes(b"1234")
    with pytest.raises(ValueError, match="too short"):
        ag.load(path)


@pytest.mark.parametrize("location", ["../w", "{}/w", "link"])
def test_external_weights_outside_the_folder_are_refused(path, tmp_path, location):
    path.with_name("link").symlink_to(path.with_name("w").rename(tmp_path / "w"))
    proto = onnx.load(path, load_external_data=False)
    proto.graph.initializer[0].external_data[0].value = location.format(tmp_path)
    path.write_bytes(proto.SerializeToString())
    with pytest.raises(ValueError, match="outside the model's folder"):
        ag.load(path)


def test_the_run_command(net, path, tmp_path, capsys):
    x, y = tmp_path / "x.npy", tmp_path / "y.npz"
    np.save(x, net.feeds["x0"])
    assert main(["run", str(path), str(x), "--output", str(y)]) == 0
    assert f"{net.y}: float32 (1, 4, 8, 8)" in capsys.readouterr().out
    np.testing.assert_array_equal(np.load(y)[net.y], ag.load(path)(np.load(x)))
    assert main(["run", "missing.onnx", str(x)]) == 2
    assert "missing.onnx" in capsys.readouterr().err


def test_the_bench_command_names_each_kernel(path, net, capsys):
    assert main(["bench", str(path)]) == 2
    assert "--shape" in capsys.readouterr().err
    command = ["bench", str(path), "--shape", "1x3x4x4", "--seconds", "0"]
    assert main(command) == 0
    assert "Conv2d direct + relu" in capsys.readouterr().out
    assert main([*command, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["layers"][0]["shape"] == [1, 8, 4, 4]
    # The layers at a model's ends stay float32, so this takes two more.
    onnx.save(net.proto(net.conv(net.Relu(net.conv(net.conv(net.y, 4, 8), 8, 8)), 8, 4)), path)
    assert main([*command, "--precision", "float16"]) == 0
    assert "Conv2d direct float16 + relu" in capsys.readouterr().out
