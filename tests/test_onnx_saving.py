"""Models that are saved as .agm files, and loaded again."""

import os
import pickle
import struct
import threading

import numpy as np
import pytest

import armgemm as ag
from armgemm.cli import main
from onnx_fuzz.originals import networks
from onnx_models import Net, helper
from support import native_only, run_python

NETWORKS = list(networks())


def saved(model, folder, **options):
    model.save(folder / "model.agm")
    return ag.load(folder / "model.agm", **options)


def assert_same_bits(ours, theirs):
    for a, b in zip(ours, theirs, strict=True):
        assert (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())


@pytest.fixture
def net():
    net = Net()
    net.y = net.Relu(net.conv(net.input(1, 3, 6, 5, declared=["n", 3, "h", 5]), 3, 4))
    return net


@pytest.fixture
def contents(net, tmp_path):
    net.load(net.y).save(tmp_path / "good.agm")
    return (tmp_path / "good.agm").read_bytes()


@pytest.mark.parametrize("precision", ["float32", "float16", "auto"])
@pytest.mark.parametrize("index", range(len(NETWORKS)))
def test_a_saved_model_gives_the_same_bits(index, precision, tmp_path):
    proto, feeds = NETWORKS[index]
    model = ag.load(proto.SerializeToString(), precision=precision)
    again = saved(model, tmp_path)
    assert (again.inputs, again.outputs) == (model.inputs, model.outputs)
    assert_same_bits(again.run(None, feeds), model.run(None, feeds))


def test_a_precision_may_be_chosen_when_the_file_is_opened(tmp_path):
    proto, feeds = NETWORKS[2]
    in_full, in_half = (
        ag.load(proto.SerializeToString(), precision=name) for name in ("float32", "float16")
    )
    results = saved(in_full, tmp_path, precision="float16").run(None, feeds)
    assert_same_bits(results, in_half.run(None, feeds))
    assert not np.array_equal(results[0], in_full.run(None, feeds)[0])


@pytest.mark.parametrize("index", range(len(NETWORKS)))
def test_a_file_does_not_depend_on_earlier_saves_and_runs(index, tmp_path):
    proto, feeds = NETWORKS[index]
    model = ag.load(proto.SerializeToString())
    model.save(tmp_path / "first.agm")
    again = ag.load(tmp_path / "first.agm")
    again.run(None, feeds)
    again.save(tmp_path / "second.agm")
    assert (tmp_path / "first.agm").read_bytes() == (tmp_path / "second.agm").read_bytes()


@native_only
def test_the_portable_kernels_write_the_same_file(net, contents, tmp_path):
    (tmp_path / "a.onnx").write_bytes(net.proto(net.y).SerializeToString())
    run_python(
        "-m", "armgemm", "convert", tmp_path / "a.onnx", tmp_path / "a.agm", ARMGEMM_ISA="scalar"
    )
    assert (tmp_path / "a.agm").read_bytes() == contents


def test_open_sizes_stay_open(net, contents):
    model = ag.load(contents)
    assert model.inputs == [("x0", np.float32, ("n", 3, "h", 5))]
    net.feeds["x0"] = net.random(2, 3, 11, 5)
    np.testing.assert_allclose(model(net.feeds["x0"]), net.expected(net.y)[0], atol=1e-5)


def test_names_and_metadata_stay_text(tmp_path):
    net = Net()
    proto = net.proto(net.Neg(net.input(2, name="größe\n%s"), outputs=1))
    helper.set_model_props(proto, {"names": "{0: '猫'}\0more", "": ""})
    model = saved(ag.load(proto.SerializeToString()), tmp_path)
    assert model.inputs[0].name == "größe\n%s"
    assert model.metadata == {"names": "{0: '猫'}\0more", "": ""}


def test_a_name_that_c_would_cut_short_is_refused(tmp_path):
    net = Net()
    model = net.load(net.Neg(net.input(2, name="a\0b")))
    with pytest.raises(ValueError, match="cannot hold the name"):
        model.save(tmp_path / "model.agm")
    assert not os.listdir(tmp_path)


def test_a_repeated_constant_is_stored_once(tmp_path):
    net = Net()
    ramp = net.Expand(np.arange(300.0), [400, 300])
    model = net.load(net.Add(net.input(400, 300), ramp))
    again = saved(model, tmp_path)
    assert (tmp_path / "model.agm").stat().st_size < 4000
    assert_same_bits(again.run(None, net.feeds), [net.feeds["x0"] + np.arange(300, dtype="f")])


def test_empty_and_scalar_constants(tmp_path):
    net = Net()
    outputs = net.Identity(np.zeros((2, 0, 3))), net.Identity(np.int64(7))
    assert_same_bits(saved(net.load(*outputs), tmp_path)(), net.expected(*outputs))


def test_a_model_that_is_compiled_for_its_inputs_says_why_it_cannot_be_saved(tmp_path):
    net = Net()
    model = net.load(net.ReduceSum(net.input(2, 3), net.input(value=np.array([1]), name="axes")))
    with pytest.raises(ag.UnsupportedModelError, match=r"make the inputs \['axes'\] constants"):
        model.save(tmp_path / "model.agm")


def test_a_saved_model_pickles(net, contents):
    model = ag.load(contents)
    again = pickle.loads(pickle.dumps(model))
    assert_same_bits(again.run(None, net.feeds), model.run(None, net.feeds))


def test_a_file_is_known_by_its_contents(net, contents, tmp_path):
    (tmp_path / "saved.onnx").write_bytes(contents)
    (tmp_path / "onnx.agm").write_bytes(net.proto(net.y).SerializeToString())
    results = [ag.load(tmp_path / name).run(None, net.feeds) for name in ("saved.onnx", "onnx.agm")]
    assert_same_bits(*results)


def test_a_file_may_be_a_pipe(net, contents, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[contents])
    writer.start()
    assert ag.load(tmp_path / "pipe").output_names == [net.y]
    writer.join()


@native_only
def test_it_runs_with_numpy_alone(contents, tmp_path):
    script = f"""
import sys
sys.modules["onnx"] = sys.modules["google"] = None
import armgemm, numpy
model = armgemm.load({str(tmp_path / "good.agm")!r})
model.save({str(tmp_path / "again.agm")!r})
print(model(numpy.ones((1, 3, 2, 5), "float32")).shape)
"""
    assert run_python("-c", script).strip() == "(1, 4, 2, 5)"


# ---- Damage


def test_a_file_cut_anywhere_is_refused(contents, tmp_path):
    for size in range(0, len(contents), 7):
        (tmp_path / "cut.agm").write_bytes(contents[:size])
        with pytest.raises(ValueError, match=r"cannot load .*cut\.agm: it is cut short"):
            ag.load(tmp_path / "cut.agm")


def test_a_bit_flipped_in_any_byte_is_found(contents):
    for place in range(8, len(contents)):
        damaged = bytearray(contents)
        damaged[place] ^= 1 << place % 8
        with pytest.raises(ValueError, match=r"corrupt|cut short|later armgemm"):
            ag.load(damaged)


def test_a_longer_file_is_refused(contents):
    with pytest.raises(ValueError, match=f"should have {len(contents)}"):
        ag.load(contents + bytes(64))


def test_a_newer_file_says_so(contents):
    with pytest.raises(ValueError, match="version 2 of the format, which needs a later armgemm"):
        ag.load(contents[:8] + struct.pack("<Q", 2) + contents[16:])


def test_changed_line_ends_are_found(contents, tmp_path):
    (tmp_path / "text.agm").write_bytes(contents.replace(b"\r\n", b"\n"))
    with pytest.raises(ValueError, match=r"does not start as an \.agm file does"):
        ag.load(tmp_path / "text.agm")


def test_outputs_are_chosen_before_saving(contents):
    with pytest.raises(ValueError, match="give outputs when converting"):
        ag.load(contents, outputs=["t0_0"])


# ---- Saving safely


@pytest.mark.parametrize("failing", ["fsync", "replace"])
def test_a_failed_save_leaves_the_old_file(failing, net, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    model = net.load(net.y)
    (tmp_path / "model.agm").write_bytes(b"old")
    monkeypatch.setattr(os, failing, fail)
    with pytest.raises(OSError, match=r"cannot save .*model\.agm: No space left"):
        model.save(tmp_path / "model.agm")
    assert os.listdir(tmp_path) == ["model.agm"]
    assert (tmp_path / "model.agm").read_bytes() == b"old"


def test_saving_keeps_a_link_and_a_mode(net, contents, tmp_path):
    (tmp_path / "real").write_bytes(b"old")
    (tmp_path / "real").chmod(0o640)
    (tmp_path / "link").symlink_to("real")
    net.load(net.y).save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_bytes() == contents
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o640


def test_only_a_regular_file_is_replaced(net, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not a regular file"):
        net.load(net.y).save(tmp_path / "pipe")


# ---- Limits


@pytest.fixture
def limits():
    before = ag.get_model_limits()
    yield ag.set_model_limits
    ag.set_model_limits(**before)
    assert ag.get_model_limits() == before


@pytest.mark.parametrize("name", ["max_bytes", "max_operations"])
def test_a_call_past_a_limit_is_refused_and_the_model_lives_on(name, net, contents, limits):
    model = ag.load(contents)
    limits(**{name: 1e6})
    with pytest.raises((ValueError, MemoryError), match=name):
        model(np.zeros((1, 3, 100_000, 5), "float32"))
    np.testing.assert_allclose(model(net.feeds["x0"]), net.expected(net.y)[0], atol=1e-5)


@pytest.mark.parametrize("value", [0, -1, float("nan")])
def test_a_limit_must_be_positive(value, limits):
    with pytest.raises(ValueError, match="max_trips"):
        limits(max_trips=value)


# ---- The command


def test_convert_then_run_and_bench(net, tmp_path, capsys):
    source, target, x, y = (str(tmp_path / n) for n in ("a.onnx", "a.agm", "x.npy", "y.npz"))
    (tmp_path / "a.onnx").write_bytes(net.proto(net.y).SerializeToString())
    np.save(x, net.feeds["x0"])
    assert main(["convert", source, target, "--outputs", "t0_0"]) == 0
    assert main(["run", target, x, "--output", y]) == 0
    np.testing.assert_allclose(np.load(y)["t0_0"], net.expected("t0_0")[0], atol=1e-5)
    assert main(["bench", target, "--shape", "1x3x6x5"]) == 0
    assert "whole model" in capsys.readouterr().out


def test_convert_does_not_write_over_an_onnx_file(contents, tmp_path, capsys):
    (tmp_path / "a.onnx").write_bytes(b"precious")
    assert main(["convert", str(tmp_path / "good.agm"), str(tmp_path / "a.onnx")]) == 2
    assert "name an .agm file second" in capsys.readouterr().err
    assert (tmp_path / "a.onnx").read_bytes() == b"precious"


def test_a_constant_that_is_not_packed_outlives_the_weights_read_after_it(tmp_path):
    net = Net()
    addend = np.arange(64 * 64, dtype="float32").reshape(64, 64)
    y = net.MatMul(net.Add(net.input(64, 64), addend), addend.T.copy())
    model = net.load(y)
    model.save(tmp_path / "a.agm")
    assert_same_bits(ag.load(tmp_path / "a.agm")(*net.feeds.values()), model(*net.feeds.values()))
