"""Weights are read from files, and outputs written to them, whole or not at all."""

import errno

import numpy as np
import pytest

import armgemm as ag
from armgemm.cli import main
from onnx_models import Net, onnx


def model_of_weight(folder, type_name, count, data, external=True, **where):
    """Its output is the weight, as float32. An external one has other bytes on both sides."""
    if not hasattr(onnx.TensorProto, type_name):
        pytest.skip(f"this release of onnx has no {type_name}")
    weight = onnx.TensorProto(
        name="w", data_type=getattr(onnx.TensorProto, type_name), dims=[count]
    )
    if external:
        (folder / "weights").write_bytes(b"\xff" * 3 + data + b"\xff" * 9)
        weight.data_location = weight.EXTERNAL
        for key, value in {"location": "weights", "offset": 3, **where}.items():
            weight.external_data.add(key=key, value=str(value))
    else:
        weight.raw_data = data
    net = Net(opset=21)
    net.constants.append(weight)
    path = folder / "model.onnx"
    path.write_bytes(net.proto(net.Cast("w", to=1)).SerializeToString())
    return path


# The first element is in the lowest bits.
WEIGHTS = [
    ("INT4", b"\xe1\x43\x08", [1, -2, 3, 4, -8]),
    ("UINT4", b"\xe1\x43", [1, 14, 3, 4]),
    ("FLOAT4E2M1", b"\xa1\x07", [0.5, -1, 6]),
    ("INT2", b"\xe4\x01", [0, 1, -2, -1, 1]),
    ("UINT2", b"\xe4", [0, 1, 2, 3]),
    ("FLOAT6E2M3", b"\x08\x04", [1, 2]),
    ("FLOAT6E3M2", b"\x0c\x04", [1, 2]),
    ("BFLOAT16", b"\x80\x3f\x00\xc0", [1, -2]),
    ("FLOAT", b"\x00\x00\x80\x3f", [1]),
]


@pytest.mark.parametrize(("name", "data", "values"), WEIGHTS, ids=[each[0] for each in WEIGHTS])
def test_weights_of_each_width(tmp_path, name, data, values):
    for how in ({}, {"length": len(data)}, {"external": False}):
        path = model_of_weight(tmp_path, name, len(values), data, **how)
        assert ag.load(path)().tolist() == values


@pytest.mark.parametrize("length", [0, 3, 5, 8])
@pytest.mark.parametrize("external", [True, False])
@pytest.mark.parametrize(("name", "count"), [("FLOAT", 1), ("INT4", 8)])
def test_a_wrong_length_is_refused(tmp_path, name, count, external, length):
    path = model_of_weight(tmp_path, name, count, bytes(length), external, length=length)
    with pytest.raises(ValueError, match=f"'w': its length is {length} bytes, .* take 4"):
        ag.load(path)


def test_an_ir_version_from_the_future_is_refused():
    net = Net()
    proto = net.proto(net.Relu(net.input(1)))
    proto.ir_version = 99
    with pytest.raises(ValueError, match="its IR version is 99"):
        ag.load(proto.SerializeToString())


def run_with_outputs(folder, names, file="out.npz"):
    """Each output is its own index."""
    net = Net()
    for index, name in enumerate(names):
        net.nodes.append(onnx.helper.make_node("Identity", [net.name([index])], [name]))
    (folder / "model.onnx").write_bytes(net.proto(*names).SerializeToString())
    return main(["run", str(folder / "model.onnx"), "--output", str(folder / file)])


def test_run_saves_outputs_of_any_name(tmp_path):
    names = ["file", "allow_pickle", "/head/Conv_0", "../up", "..", "a/", "y.npy", "é 中", "a\\b"]
    assert run_with_outputs(tmp_path, names, "out") == 0
    with np.load(tmp_path / "out.npz") as saved:
        assert saved.files == names
        assert [saved[name].item() for name in names] == list(range(len(names)))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "out.npz"]


@pytest.mark.parametrize("names", [["y", "y.npy"], ["a\0b"], ["é" * 40_000]], ids=range(3))
def test_run_refuses_names_that_would_be_lost(tmp_path, capsys, names):
    assert run_with_outputs(tmp_path, names) == 2
    assert "cannot hold" in capsys.readouterr().err
    assert not (tmp_path / "out.npz").exists()


def test_a_failed_save_leaves_the_old_file(tmp_path, capsys, monkeypatch):
    def fill_the_disk(file, array):
        file.write(b"part")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "save", fill_the_disk)
    (tmp_path / "out.npz").write_bytes(b"old")
    assert run_with_outputs(tmp_path, ["y"]) == 2
    assert "out.npz: No space" in capsys.readouterr().err
    assert (tmp_path / "out.npz").read_bytes() == b"old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "out.npz"]
