"""Models that take frames. The judge is `preprocess`, which test_frames.py checks."""

import pickle

import numpy as np
import pytest

import armgemm as ag
from armgemm.cli import main
from onnx_models import Net, counts
from support import assert_same_bits

OPTIONS = ag.FrameOptions(
    (6, 8), "nv12", "bgr", "letterbox", (1, 2, 3), (100, 110, 120.1), (50, 60, 70), True, "bt709"
)


def frame(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, "uint8")


def classifier(declared=("n", 3, 6, 8)):
    net = Net()
    net.y = net.conv(net.input(1, 3, 6, 8, declared=declared), 3, 4)
    return net


@pytest.mark.parametrize("declared", [("n", 3, 6, 8), (1, 3, "h", "w"), ("n", "c", "h", "w")])
def test_frames_of_any_size_share_one_plan(declared):
    net = classifier(declared)
    model = net.load(net.y, frames=OPTIONS)
    for picture in (frame(18, 20), frame(60, 30)[:, 4:20]):
        net.feeds["x0"] = ag.preprocess(picture, OPTIONS, layout="NCHW")[None]
        np.testing.assert_allclose(model(picture), net.expected(net.y)[0], atol=1e-5)
    assert counts(model)["plans_made"] == 1
    assert model.inputs == [("x0", np.uint8, None)]


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
@pytest.mark.parametrize(
    ("shape", "layout"),
    [((1, 6, 8, 3), "NHWC"), ((1, 3, 6, 8), "NCHW"), ((6, 8, 3), "NHWC"), ((3, 6, 8), "NCHW")],
)
def test_the_input_decides_the_layout_and_the_type(shape, layout, dtype):
    net, options = Net(), ag.FrameOptions((6, 8))
    model = net.load(net.Identity(net.input(value=np.zeros(shape, dtype))), frames=options)
    expected = ag.preprocess(frame(9, 7, 3), options, dtype=dtype, layout=layout)
    np.testing.assert_array_equal(model(frame(9, 7, 3)), expected.reshape(shape), strict=True)


def test_a_batch():
    net = classifier()
    model, pictures = net.load(net.y, frames=OPTIONS), frame(3, 18, 20)
    np.testing.assert_allclose(model(pictures), np.vstack([*map(model, pictures)]), atol=1e-6)


def test_both_images_of_a_pair_take_frames_and_other_inputs_do_not():
    net, options = Net(), ag.FrameOptions(4, channels="gray", format="gray")
    scale, left, right = net.input(1, 4, 4), net.input(1, 1, 4, 4), net.input(1, 1, 4, 4)
    model = net.load(net.Mul(net.Sub(left, right), scale), frames=options)
    dark, bright = np.full((9, 9), 5, "uint8"), np.full((2, 3), 7, "uint8")
    np.testing.assert_allclose(model(net.feeds[scale], bright, dark)[0], 2 * net.feeds[scale], 1e-5)


@pytest.mark.parametrize("options", [OPTIONS, ag.FrameOptions((6, 8), "nv12")])
def test_the_options_are_saved_and_pickled(options, tmp_path):
    net = classifier()
    model = net.load(net.y, frames=options)
    model.save(tmp_path / "model.agm")
    for again in (ag.load(tmp_path / "model.agm"), pickle.loads(pickle.dumps(model))):
        assert again.frames == options
        np.testing.assert_array_equal(again(frame(18, 20)), model(frame(18, 20)))


def test_a_saved_model_may_be_given_another_camera(tmp_path):
    net, other = classifier(), OPTIONS.replace(format="rgba")
    net.load(net.y, frames=OPTIONS).save(tmp_path / "model.agm")
    model = ag.load(tmp_path / "model.agm", frames=other)
    expected = net.load(net.y, frames=other)(frame(9, 9, 4))
    np.testing.assert_array_equal(model(frame(9, 9, 4)), expected)


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        (np.zeros((1, 3, 6, 8), "f"), {"size": 7}, r"7 x 7 with 3 channels.*\(1, 3, 6, 8\)"),
        (np.zeros((1, 3, 6, 6), "B"), {"size": 6, "std": 255}, "cannot have a mean or a std"),
        (np.zeros((1, 6), "f"), {"size": 6}, "needs an input that is an image"),
    ],
)
def test_options_that_do_not_fit_the_input_are_refused(value, options, message):
    net = Net()
    with pytest.raises(ValueError, match=message):
        net.load(net.Identity(net.input(value=value)), frames=ag.FrameOptions(**options))


def test_a_bad_frame_is_named():
    net = classifier((1, 3, 6, 8))
    model = net.load(net.y, frames=OPTIONS)
    with pytest.raises(TypeError, match="is float32, but must be uint8"):
        model(net.feeds["x0"])
    with pytest.raises(ValueError, match="was given 2 frames, but takes 1"):
        model(frame(2, 18, 20))
    with pytest.raises(ValueError, match="nv12"):
        model(frame(17, 20))


def test_the_width_of_a_padded_picture_is_saved(tmp_path):
    net, options = classifier(), OPTIONS.replace(picture_width=14)
    net.load(net.y, frames=options).save(tmp_path / "a.agm")
    model, padded = ag.load(tmp_path / "a.agm"), frame(18, 20)
    assert model.frames == options
    assert_same_bits(model(padded), net.load(net.y, frames=OPTIONS)(padded[:, :14]))
    net.load(net.y, frames=OPTIONS.replace(picture_width=1920)).save(tmp_path / "a.agm")
    assert main(["bench", str(tmp_path / "a.agm"), "--seconds", "0.01"]) == 0


def test_the_command_converts_with_frames(tmp_path, capsys):
    net, source, target = classifier(), tmp_path / "a.onnx", str(tmp_path / "a.agm")
    source.write_bytes(net.proto(net.y).SerializeToString())
    flags = "--format nv12 --channels bgr --fit letterbox --fill 1 2 3 --mean 100 110 120.1"
    flags += " --std 50 60 70 --antialias --yuv bt709"
    assert main(["convert", str(source), target, *flags.split()]) == 2
    assert "--format needs --size" in capsys.readouterr().err
    assert main(["convert", str(source), target, *flags.split(), "--size", "6", "8"]) == 0
    assert ag.load(target).frames == OPTIONS
    assert main(["bench", target, "--seconds", "0.01"]) == 0
