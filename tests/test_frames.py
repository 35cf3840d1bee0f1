"""`preprocess` and `FrameOptions`."""

import inspect
import pickle

import numpy as np
import pytest

import armgemm as ag
import cases
import views
from catalogue import FRAMES
from support import assert_same_bits, trials

pytestmark = pytest.mark.kernels

FORMATS = ["rgb", "bgr", "rgba", "bgra", "gray", "nv12", "i420", "yuyv"]
CHANNELS = ["rgb", "bgr", "gray"]
FITS = ["stretch", "letterbox", "crop"]
STANDARDS = ["bt601", "bt709", "bt601-full", "bt709-full"]
MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


@pytest.fixture(params=FRAMES)
def case(request, draw):
    return FRAMES[request.param](draw)


# ---- Values


@trials(12)
@pytest.mark.parametrize("format", FORMATS)
def test_any_options_between_guard_pages(draw, format, trial):
    unit = 2 if format in ("nv12", "i420", "yuyv") else 1
    plane = [unit * draw.randint(1, draw.choice([3, 40, 150])) for _ in "hw"]
    channels = draw.choice(CHANNELS)
    case = cases.preprocess(
        draw,
        plane=draw.choice([[], [], [2]]) + plane,
        size=[draw.randint(1, draw.choice([3, 70, 70])) for _ in "hw"],
        format=format,
        layout=draw.choice(["NHWC", "NCHW"]),
        dtype=draw.choice([np.float32, np.float32, np.float16, np.uint8]),
        channels=channels,
        fit=draw.choice(FITS),
        fill=114 if channels == "gray" else (0, 114, 255),
        antialias=draw.flag(),
        yuv=draw.choice(STANDARDS),
    )
    expected = case.run()
    case.check(expected)
    for at_end in (False, True):
        out = views.guarded(np.zeros_like(expected), at_end)
        assert_same_bits(case.run(out, frame=views.guarded(case.input, at_end)), expected)


@pytest.mark.parametrize("format", ["rgb", "rgba", "gray", "nv12", "i420", "yuyv"])
def test_every_scale_at_which_columns_stop_sharing_their_loads(draw, format):
    for width in range(64, 560, 2):
        cases.preprocess(draw, (2, width), (1, 64), format).check()


@pytest.mark.parametrize("channels", ["rgb", "gray"])
@pytest.mark.parametrize("format", FORMATS)
def test_whole_number_scales_between_guard_pages(draw, format, channels):
    for plane, size, fit in [
        ((2, 2), 1, "stretch"),
        ((6, 130), (3, 65), "stretch"),
        ((6, 130), (5, 65), "stretch"),
        ((6, 210), (4, 70), "stretch"),
        ((8, 70), (4, 50), "letterbox"),
        ((8, 150), (4, 33), "crop"),
        ((20, 64), (3, 32), "crop"),
    ]:
        case = cases.preprocess(draw, plane, size, format, channels=channels, fit=fit)
        expected = case.run()
        case.check(expected)
        for frame in views.guarded(case.input, at_end=True), np.asfortranarray(case.input):
            assert_same_bits(case.run(frame=frame), expected)


@pytest.mark.parametrize("plane", [(3, 9000), (9000, 3), (700, 700)], ids=str)
def test_antialiasing_averages_thousands_of_pixels(draw, plane):
    case = cases.preprocess(draw, plane, 2, antialias=True)
    case.check()
    case.input[...] = 255
    assert (case.run() == 255).all()


@pytest.mark.parametrize(
    ("yuv", "red", "green", "blue"),
    [
        ("bt601", (81, 90, 240), (145, 54, 34), (41, 240, 110)),
        ("bt709", (63, 102, 240), (173, 42, 26), (32, 240, 118)),
        ("bt601-full", (76, 85, 255), (150, 44, 21), (29, 255, 107)),
        ("bt709-full", (54, 99, 255), (182, 30, 12), (18, 255, 116)),
    ],
)
def test_the_colour_bars_of_each_standard(yuv, red, green, blue):
    frame = np.uint8([[pixel for y, u, v in (red, green, blue) for pixel in ((y, u), (y, v))]])
    result = ag.preprocess(frame, ag.FrameOptions((1, 6), "yuyv", yuv=yuv))
    np.testing.assert_allclose(result[0, ::2], 255 * np.eye(3), atol=1)


def test_a_frame_of_the_same_size_is_unchanged(draw):
    frame = cases.frame(draw, (37, 41), "rgb")
    assert_same_bits(ag.preprocess(frame, ag.FrameOptions((37, 41)), dtype=np.uint8), frame)


def test_floats_are_the_pixels_normalized_and_so_is_the_fill(draw, layout):
    frame = cases.frame(draw, (30, 90), "nv12")
    options = ag.FrameOptions(45, "nv12", "bgr", "letterbox", (1, 2, 3), MEAN, STD)
    pixels = ag.preprocess(frame, options, dtype=np.uint8)
    assert pixels[0, 0].tolist() == [1, 2, 3]
    floats = ag.preprocess(frame, options, layout=layout)
    halves = ag.preprocess(frame, options, dtype=np.float16, layout=layout)
    assert_same_bits(halves, floats.astype(np.float16))
    floats = floats if layout == "NHWC" else floats.transpose(1, 2, 0)
    np.testing.assert_allclose(floats, (pixels - np.array(MEAN)) / STD, rtol=0, atol=1e-6)


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("plane", [(360, 640), (5, 120, 160)], ids=str)
def test_the_bits_do_not_depend_on_the_threads(draw, plane, antialias):
    case = cases.preprocess(draw, plane, (301, 155), "i420", fit="letterbox", antialias=antialias)
    expected = case.run()
    case.check(expected)
    for threads in (1, 16):
        ag.set_num_threads(threads)
        assert_same_bits(case.run(), expected)


# ---- Arrays


def with_pitch(frame):
    rows = frame.reshape(len(frame), -1)
    padded = np.full((len(rows), rows.shape[1] + 37), 255, np.uint8)
    return views.filled(padded[:, :-37].reshape(frame.shape), frame)


def last_axis_reversed(frame):
    return views.guarded(frame[..., ::-1], at_end=True)[..., ::-1]


def with_alpha(frame):
    wider = views.guarded(np.concatenate([frame[..., :1], frame], -1), at_end=True)
    return wider[..., 1:]


def upside_down(frame):
    return views.guarded(frame[::-1], at_end=True)[::-1]


def test_a_frame_may_have_any_strides(case):
    expected = case.run()
    usual = with_pitch, last_axis_reversed, with_alpha, upside_down, views.read_only, memoryview
    for view in (*usual, *views.STRIDED):
        print(view.__name__)
        assert_same_bits(case.run(frame=view(case.input)), expected)


def padded_by_a_camera(frame, format, pitch):
    """As V4L2 lays it out: each row of I420's chroma has half the padding of one of Y."""

    def padded(rows, width):
        wider = np.full((len(rows), width, *rows.shape[2:]), 255, np.uint8)
        wider[:, : rows.shape[1]] = rows
        return wider

    if format != "i420":
        return padded(frame, pitch)
    luma, chroma = np.split(frame, [len(frame) // 3 * 2])
    chroma = padded(chroma.reshape(len(luma), -1), pitch // 2)
    return np.concatenate([padded(luma, pitch), chroma.reshape(-1, pitch)])


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_the_columns_after_the_picture_are_padding(draw, format, antialias):
    frame = cases.frame(draw, (30, 100), format)
    padded = views.guarded(padded_by_a_camera(frame, format, 128), at_end=True)
    for size in (50, 37, 200):
        options = ag.FrameOptions(size, format, fit="letterbox", antialias=antialias)
        told = options.replace(picture_width=100)
        assert_same_bits(ag.preprocess(padded, told), ag.preprocess(frame, options))
        for shape in (padded.shape, padded.shape[:2]):
            assert told.to_frame([size, size], shape).tolist() == [100, 30]
    with pytest.raises(ValueError, match="picture_width is 130, but the frame's width is only 128"):
        ag.preprocess(padded, options.replace(picture_width=130))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_zero_strides(case, axis):
    case.operands["frame"] = np.broadcast_to(case.input.take([0], axis), case.input.shape)
    case.check()


def test_out_may_have_any_strides_and_nothing_around_it_is_written(case):
    expected = case.run()
    for view in views.STRIDED:
        out = view(np.full_like(expected, np.nan))
        assert case.run(out) is out
        assert_same_bits(out, expected)
    for axis in range(expected.ndim):
        around = np.concatenate([np.full_like(expected, -1)] * 3, axis)
        before, out, after = np.split(around, 3, axis)
        assert_same_bits(case.run(out), expected)
        assert (before == -1).all() and (after == -1).all()


def test_out_may_be_the_frame(draw):
    frame = cases.frame(draw, (40, 50), "bgr")
    expected = frame[..., ::-1].copy()
    ag.preprocess(frame, ag.FrameOptions((40, 50), "bgr"), dtype=np.uint8, out=frame)
    assert_same_bits(frame, expected)


def test_gray_needs_no_last_axis_and_a_batch_may_be_empty(draw):
    case = cases.preprocess(draw, (9, 11), (5, 7), "gray")
    case.check(case.run(frame=case.input[..., 0]))
    assert case.run(frame=np.empty((0, 9, 11, 1), np.uint8)).shape == (0, 5, 7, 3)


# ---- Against OpenCV and Pillow

SIZES = [(64, 64), (90, 160), (45, 80), (200, 333)]


def levels_apart(ours, theirs):
    return abs(ours.astype(int) - np.atleast_3d(theirs)).max()


@pytest.mark.parametrize("channels", CHANNELS)
@pytest.mark.parametrize("format", FORMATS)
def test_within_a_level_of_opencv(draw, format, channels):
    cv2 = pytest.importorskip("cv2")
    picture = frame = with_pitch(cases.frame(draw, (90, 160), format))
    if format != channels:
        is_yuv = format in ("nv12", "i420", "yuyv")
        name = f"YUV2{channels}_{format}" if is_yuv else f"{format}2{channels}"
        picture = cv2.cvtColor(frame, getattr(cv2, f"COLOR_{name.upper()}"))
    for size in SIZES:
        ours = ag.preprocess(frame, ag.FrameOptions(size, format, channels))
        assert levels_apart(ours, cv2.resize(picture, size[::-1])) <= 1


@pytest.mark.parametrize("plane", [(90, 160), (161, 90), (37, 128), (39, 128), (20, 30)], ids=str)
def test_a_letterbox_is_that_of_yolo(draw, plane):
    cv2 = pytest.importorskip("cv2")
    frame = cases.frame(draw, plane, "rgb")
    height, width = (round(side * 64 / max(plane)) for side in plane)
    pads = [round((64 - side) / 2 + nudge) for side in (height, width) for nudge in (-0.1, 0.1)]
    resized = cv2.resize(frame, (width, height))
    theirs = cv2.copyMakeBorder(resized, *pads, cv2.BORDER_CONSTANT, value=(114, 114, 114))
    ours = ag.preprocess(frame, ag.FrameOptions(64, fit="letterbox", fill=114))
    assert levels_apart(ours, theirs) <= 1


@pytest.mark.parametrize("size", [*SIZES, (7, 5), (200, 31)], ids=str)
def test_antialiasing_is_within_a_level_of_pillow(draw, size):
    image = pytest.importorskip("PIL.Image")
    frame = cases.frame(draw, (90, 160), "rgb")
    theirs = np.asarray(image.fromarray(frame).resize(size[::-1], image.Resampling.BILINEAR))
    assert levels_apart(ag.preprocess(frame, ag.FrameOptions(size, antialias=True)), theirs) <= 1


# ---- Mapping back


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("plane", [(120, 200), (200, 120)], ids=str)
def test_a_box_in_the_result_maps_to_where_it_was_drawn(plane, fit):
    frame = np.zeros(plane, np.uint8)
    frame[50:90, 60:110] = 255
    options = ag.FrameOptions((401, 431), "gray", "gray", fit)
    y, x, _ = np.nonzero(ag.preprocess(frame, options) > 127)
    box = options.to_frame([x.min(), y.min(), x.max() + 1, y.max() + 1], frame.shape)
    np.testing.assert_allclose(box, [60, 50, 110, 90], atol=0.3)


@pytest.mark.parametrize(
    ("format", "shape"),
    [
        ("rgb", (720, 1280, 3)),
        ("rgb", (720, 1280)),
        ("nv12", (1080, 1280)),
        ("yuyv", (720, 1280, 2)),
    ],
)
def test_points_keep_their_shape_and_are_clipped_to_the_picture(format, shape):
    options = ag.FrameOptions(640, format, fit="letterbox")
    points = np.float32([[[0, 140], [320, 320]], [[-5, 640], [700, np.nan]]])
    expected = np.float32([[[0, 0], [640, 360]], [[0, 720], [1280, np.nan]]])
    np.testing.assert_array_equal(options.to_frame(points, shape), expected)
    np.testing.assert_array_equal(options.to_frame(points[::-1], shape), expected[::-1])
    assert points[0, 0, 1] == 140
    for none in ([], np.empty((0, 4))):
        assert options.to_frame(none, shape).shape == np.shape(none)


# ---- Options and errors


def test_options_are_a_value():
    options = ag.FrameOptions((3, 4), "nv12", "bgr", "crop", [1, 2, 3], MEAN, 255, True, "bt709")
    assert (options.size, options.fill, options.std) == (ag.Size2D(3, 4), (1, 2, 3), 255)
    for twin in pickle.loads(pickle.dumps(options)), eval(repr(options), vars(ag)):
        assert twin == options == options.replace(std=np.full(3, 255))
        assert hash(twin) == hash(options)
    assert options.replace(fit="stretch") != options
    with pytest.raises(AttributeError):
        options.fit = "stretch"
    _, *optional = inspect.signature(ag.FrameOptions).parameters.values()
    assert ag.FrameOptions(8) == ag.FrameOptions(8, **{p.name: p.default for p in optional})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"size": 0}, "height must be .*, not 0"),
        ({"size": (1, 65537)}, "width must be .*, not 65537"),
        ({"format": "nv21"}, "format must be one of"),
        ({"channels": "rgba"}, "channels must be one of"),
        ({"fit": "pad"}, "fit must be one of"),
        ({"yuv": "bt2020"}, "yuv must be one of"),
        ({"fill": (0, 0, 256)}, "fill must be .*, not 256"),
        ({"mean": (1, 2)}, "mean must be one number or three"),
        ({"mean": MEAN, "channels": "gray"}, "the result is gray"),
        ({"mean": np.nan}, "mean is nan"),
        ({"std": (1, 0, 1)}, "std is 0"),
        ({"std": 1e-38}, "overflow"),
        ({"picture_width": -1}, "picture_width must be .*, not -1"),
        ({"picture_width": 5, "format": "i420"}, "i420 needs an even width"),
    ],
    ids=str,
)
def test_bad_options(fields, message):
    with pytest.raises(ValueError, match=message):
        ag.FrameOptions(8).replace(**fields)


@pytest.mark.parametrize(
    ("format", "shape", "message"),
    [
        ("rgb", (4, 4, 4), r"rgb needs \(H, W, 3\)"),
        ("rgb", (), r"rgb needs \(H, W, 3\)"),
        ("gray", (4, 4, 3), "gray needs"),
        ("nv12", (4, 4), r"H \* 3 / 2 rows"),
        ("i420", (6, 5), "even width"),
        ("yuyv", (4, 5, 2), "even width"),
        ("rgb", (0, 4, 3), "height must be .*, not 0"),
        ("gray", (1, 65537), "width must be .*, not 65537"),
    ],
    ids=str,
)
def test_bad_frames(format, shape, message):
    options = ag.FrameOptions(8, format)
    with pytest.raises(ValueError, match=message):
        ag.preprocess(np.zeros(shape, np.uint8), options)
    with pytest.raises(ValueError, match=message):
        options.to_frame([0, 0], shape)


def test_bad_arguments():
    frame, options = np.zeros((4, 4, 3), np.uint8), ag.FrameOptions(8)
    with pytest.raises(TypeError, match="frame is float64, but must be uint8"):
        ag.preprocess(frame / 255, options)
    with pytest.raises(TypeError, match="not int8"):
        ag.preprocess(frame, options, dtype=np.int8)
    with pytest.raises(TypeError, match="out is uint8, but dtype is float32"):
        ag.preprocess(frame, options, out=np.zeros((8, 8, 3), np.uint8))
    with pytest.raises(ValueError, match="out has shape"):
        ag.preprocess(frame, options, out=np.zeros((8, 9, 3), np.float32))
    with pytest.raises(ValueError, match="last axis"):
        options.to_frame([1, 2, 3], frame.shape)
    with pytest.raises(TypeError, match="real numbers"):
        options.to_frame(["1", "2"], frame.shape)
