"""Gathers, scatters, rankings, running totals, and the operators at the end of a detector."""

import numpy as np
import pytest

import armgemm as ag
from onnx_models import Net, counts, onnx

TYPES = ["float32", "float64", "int64", "int32", "uint8"]


def given(net, value, is_open=True):
    """An input whose sizes are open."""
    value = np.asarray(value)
    names = [f"n{len(net.inputs)}_{axis}" for axis in range(value.ndim)]
    return net.input(value=value, declared=names if is_open else None)


def permuted(net, value):
    """The same, with its first axis innermost in memory."""
    return net.Transpose(given(net, np.ascontiguousarray(value.T)))


def run(net, *outputs):
    return net.load(*outputs).run(None, net.feeds)


def integers(net, low, high, *shape):
    return net.generator.integers(low, high, shape)


@pytest.fixture(params=[given, permuted])
def feed(request):
    return request.param


# ---- Gathers and scatters


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("dtype", ["float32", "int64", "uint8", "int16"])
def test_gather_elements_may_have_fewer_indices_than_elements(axis, dtype, feed):
    net = Net()
    x = feed(net, integers(net, 0, 99, 5, 6, 7).astype(dtype))
    net.check(net.GatherElements(x, feed(net, integers(net, -5, 5, 4, 6, 3)), axis=axis))


def test_gather_elements_of_broadcast_indices():
    net = Net()
    indices = net.Expand(given(net, integers(net, 0, 50, 2, 9, 1)), [2, 9, 20])
    net.check(net.GatherElements(net.input(2, 50, 20), indices, axis=1))


@pytest.mark.parametrize(("batched", "count"), [(0, 1), (0, 2), (0, 4), (1, 1), (1, 3), (2, 1)])
def test_gather_nd(batched, count, feed):
    net = Net()
    indices = net.input(value=integers(net, -3, 3, 3, 4, 2, count), declared=[*"abc", count])
    net.check(net.GatherND(feed(net, net.random(3, 4, 5, 6)), indices, batch_dims=batched))


UFUNCS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def scattered(x, places, updates, reduction):
    """One update at a time, in row-major order."""
    y, places = x.copy(), np.broadcast_arrays(*places)
    for at in np.ndindex(places[0].shape):
        to = tuple(each[at] for each in places)
        y[to] = UFUNCS[reduction](y[to], updates[at]) if reduction in UFUNCS else updates[at]
    return y


@pytest.mark.parametrize("reduction", ["none", *UFUNCS])
@pytest.mark.parametrize("dtype", TYPES)
def test_updates_that_meet_do_so_in_order(reduction, dtype, feed):
    net = Net()
    shapes = (3, 4, 6), (2, 9, 5), (3, 5, 6)
    x, updates, rows = ((abs(net.random(*shape)) * 9).astype(dtype) for shape in shapes)
    indices, pairs = integers(net, -4, 4, *updates.shape), integers(net, -2, 2, 3, 5, 2)
    table = feed(net, x)
    by_element = net.ScatterElements(
        table, feed(net, indices), feed(net, updates), axis=1, reduction=reduction
    )
    by_row = net.ScatterND(table, net.input(value=pairs), feed(net, rows), reduction=reduction)
    got = run(net, by_element, by_row)
    first, _, last = np.indices(updates.shape)
    np.testing.assert_array_equal(got[0], scattered(x, (first, indices, last), updates, reduction))
    np.testing.assert_array_equal(got[1], scattered(x, np.moveaxis(pairs, 2, 0), rows, reduction))


def test_a_scatter_leaves_its_table_for_other_readers():
    net = Net()
    table = net.Relu(net.input(4, 3))
    changed = net.ScatterND(table, [[1], [3]], net.input(2, 3))
    net.check(net.Concat(changed, net.Neg(table), axis=1))


def test_a_scatter_may_have_no_updates():
    net = Net()
    empty = given(net, np.zeros((0, 3), "float32"))
    net.check(net.ScatterElements(net.input(4, 3), net.Cast(empty, to=7), empty))


@pytest.mark.parametrize("index", [4, -5, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize("op", ["GatherElements", "ScatterElements", "GatherND", "ScatterND"])
def test_an_index_out_of_range_is_an_error(op, index):
    net = Net()
    updates = [net.random(1, 1)] if op.startswith("Scatter") else []
    y = getattr(net, op)(net.input(4, 1), net.input(value=np.int64([[index]])), *updates)
    with pytest.raises(ValueError, match=f"{op} .*the index {index} is outside axis 0"):
        run(net, y)


def test_shapes_that_do_not_fit_are_errors():
    net = Net()
    x, indices = given(net, net.random(4, 3)), given(net, integers(net, 0, 2, 2, 5))
    with pytest.raises(ValueError, match=r"indices of shape \(2, 5\) do not fit"):
        run(net, net.GatherElements(x, indices))
    with pytest.raises(ValueError, match=r"updates have shape \(2, 2\), but .* \(2, 3\)"):
        run(net, net.ScatterND(x, [[0], [1]], net.random(2, 2)))


def test_masks_and_patterns_with_open_sizes(feed):
    net = Net()
    x, matrix = feed(net, net.random(4, 5, 6)), feed(net, net.random(3, 5))
    flags = given(net, net.random(4) > 0)
    net.check(
        net.Compress(x, flags, axis=1),
        net.Compress(x, flags),
        net.Trilu(x, given(net, -1)),
        net.Trilu(x, upper=0),
        net.EyeLike(matrix, k=1, dtype=onnx.TensorProto.INT32),
        net.Hardmax(net.Round(x), axis=1),
        net.OneHot(feed(net, integers(net, -9, 9, 3, 4)), 6, [2.0, 5.0], axis=1),
        net.ReverseSequence(x, given(net, [4, 1, 2, 3, 4])),
        net.CenterCropPad(x, [7, 3], axes=[0, 2]),
    )


def test_one_hot_has_the_type_of_its_values():
    net = Net()
    y = net.OneHot(net.input(value=np.float32([1])), 2, np.float16([0, 1]))
    np.testing.assert_array_equal(run(net, y)[0], np.float16([[0, 1]]), strict=True)


def test_blocks_and_maxima_go_back_into_images(feed):
    net = Net()
    blocks = feed(net, net.random(2, 3 * 6, 4 * 7))
    image = net.Col2Im(blocks, [7, 8], [2, 3], strides=[2, 1], dilations=[1, 2], pads=[1, 2, 0, 1])
    places = net.generator.permutation(2 * 3 * 6 * 8)[:72].reshape(2, 3, 3, 4)
    maxima = feed(net, net.random(*places.shape))
    net.check(image, net.MaxUnpool(maxima, feed(net, places), kernel_shape=[2, 2], strides=[2, 2]))


# ---- Order


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("dtype", [*TYPES, "uint64"])
def test_top_k_is_stable(largest, dtype, feed):
    net = Net()
    x = integers(net, -100, 100, 2, 333, 3).astype(dtype)
    x[1, :, 0].sort()
    x[1, ::-1, 1].sort()
    k = net.input(value=np.int64([0]))
    model = net.load(*net.TopK(feed(net, x), k, axis=1, largest=largest, outputs=2))
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if largest else ranks, 1, kind="stable")
    for count in 0, 1, 2, 16, 17, 40, 166, 167, 332, 333:
        values, indices = model.run(None, net.feeds | {k: np.int64([count])})
        np.testing.assert_array_equal(indices, order[:, :count])
        np.testing.assert_array_equal(values, np.take_along_axis(x, order[:, :count], 1))
    for count, words in (334, "the axis has only 333"), (-1, "must not be negative"):
        with pytest.raises(ValueError, match=words):
            model.run(None, net.feeds | {k: np.int64([count])})


@pytest.mark.parametrize("k", [1, 3, 20])
def test_top_k_takes_nan_as_the_largest_and_both_zeros_as_equal(k):
    net = Net()
    x = np.float32([np.nan] * 2 + [0.0, -0.0] * 40 + [np.inf, -np.nan, -np.inf] + [0] * 30)
    most, least = (net.TopK(net.input(value=x), [k], largest=i, outputs=2)[1] for i in (1, 0))
    most, least = run(net, most, least)
    assert most.tolist() == [0, 1, 83, 82, *range(2, k)][:k]
    assert least.tolist() == [84, *range(2, k + 1)]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_top_k_sorts_keys_of_all_magnitudes(dtype):
    net = Net()
    x = np.ldexp(net.random(3000), integers(net, -150, 120, 3000)).astype(dtype)
    for k in 100, 3000:
        values = run(net, net.TopK(net.input(value=x), [k], largest=0, outputs=2)[0])[0]
        np.testing.assert_array_equal(values, np.sort(x)[:k])


@pytest.mark.parametrize("is_sorted", [0, 1])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_unique(axis, is_sorted, feed):
    net = Net()
    x = feed(net, integers(net, -1, 2, *((40, 2) if axis == 0 else (2, 40))).astype("float32"))
    net.check(*net.Unique(x, axis=axis, sorted=is_sorted, outputs=4))


@pytest.mark.parametrize("shape", [(0,), (1,)])
def test_unique_of_few_elements(shape):
    net = Net()
    results = run(net, *net.Unique(given(net, np.ones(shape, "int32")), outputs=4))
    assert [y.tolist() for y in results] == [[each] * shape[0] for each in (1, 0, 0, 1)]


@pytest.mark.parametrize("dtype", TYPES[:4])
@pytest.mark.parametrize("shape", [(3, 20, 275), (1, 1, 1), (2, 0, 3)])
def test_cumsum(dtype, shape, feed):
    net = Net()
    x = feed(net, (net.random(*shape) * 9).astype(dtype))
    ways = [(axis, i, j) for axis in (0, 1, -1) for i in (0, 1) for j in (0, 1)]
    net.check(*(net.CumSum(x, axis, exclusive=i, reverse=j) for axis, i, j in ways))


# ---- Detectors


def boxes_and_scores(net, images, classes, count):
    corners = net.generator.uniform(0, 30, (images, count, 2))
    boxes = np.concatenate([corners, corners + net.random(images, count, 2) * 8], 2)
    return boxes.astype("float32"), np.round(net.random(images, classes, count), 1)


@pytest.mark.parametrize("limit", [0, 1, 7, 50, 2**63 - 1])
@pytest.mark.parametrize(
    ("overlap", "min_score"), [(0.0, None), (0.02, -1.5), (0.4, 0.5), (1.0, 9.0)]
)
def test_non_maximum_suppression(limit, overlap, min_score, feed):
    net = Net()
    boxes, scores = boxes_and_scores(net, 2, 3, 600)
    thresholds = [[overlap]] if min_score is None else [[overlap], [min_score]]
    net.check(net.NonMaxSuppression(feed(net, boxes), feed(net, scores), [limit], *thresholds))


@pytest.mark.parametrize("sizes", [(0, 2, 5), (2, 0, 5), (1, 1, 0)])
def test_suppression_of_no_boxes(sizes):
    net = Net()
    inputs = (given(net, x) for x in boxes_and_scores(net, *sizes))
    assert run(net, net.NonMaxSuppression(*inputs, [5], [0.5]))[0].shape == (0, 3)


def test_suppression_drops_a_score_of_nan_and_checks_its_threshold():
    net = Net()
    overlap = net.input(value=np.float32([0.5]))
    boxes = np.float32([[[0, 0, 1, 1]] * 2])
    model = net.load(net.NonMaxSuppression(boxes, [[[np.nan, 1.0]]], [5], overlap))
    assert model(np.float32([0.5])).tolist() == [[0, 0, 1]]
    with pytest.raises(ValueError, match=r"threshold of overlap is 1\.5"):
        model(np.float32([1.5]))


def test_new_scores_need_no_new_plan():
    net = Net()
    x = net.input(1, 40)
    model = net.load(net.GatherElements(x, net.TopK(x, [5], outputs=2)[1], axis=1))
    for _ in range(3):
        model(net.random(1, 40))
    assert counts(model)["plans_made"] == 1


def regions(net):
    corners = net.generator.uniform(-12, 30, (30, 2))
    return np.hstack([corners, corners + net.generator.uniform(0, 40, (30, 2))]).astype("float32")


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("samples", [0, 1, 3])
@pytest.mark.parametrize("coordinates", ["half_pixel", "output_half_pixel"])
def test_roi_align(mode, samples, coordinates, feed):
    net = Net()
    inputs = net.random(2, 19, 11, 14), regions(net), integers(net, 0, 2, 30)
    y = net.RoiAlign(
        *(feed(net, x) for x in inputs),
        mode=mode,
        sampling_ratio=samples,
        coordinate_transformation_mode=coordinates,
        output_height=3,
        output_width=2,
        spatial_scale=0.5,
    )
    net.check(y)


def test_max_roi_pool(feed):
    net = Net()
    rows = np.hstack([integers(net, 0, 2, 30, 1), regions(net)]).astype("float32")
    x = feed(net, net.random(2, 19, 11, 14))
    net.check(net.MaxRoiPool(x, feed(net, rows), pooled_shape=[3, 2], spatial_scale=0.5))


def test_absurd_regions_take_no_longer_and_a_missing_image_is_an_error():
    net = Net()
    extremes = [-3e38, -1e9, 0, 1e9, 3e38, np.inf, -np.inf, np.nan]
    boxes = np.float32([[a, a, b, b] for a in extremes for b in extremes])
    x, images = net.input(1, 2, 5, 5), net.input(value=np.zeros(len(boxes), "int64"))
    rows = np.pad(boxes, [(0, 0), (1, 0)])
    model = net.load(net.RoiAlign(x, boxes, images), net.MaxRoiPool(x, rows, pooled_shape=[2, 2]))
    assert all(np.isfinite(y).all() for y in model.run(None, net.feeds))
    with pytest.raises(ValueError, match="a region is in image 1"):
        model(net.feeds[x], net.feeds[images] + 1)


def test_bits_do_not_depend_on_the_threads():
    net = Net()
    boxes, scores = (net.input(value=x) for x in boxes_and_scores(net, 2, 40, 900))
    ranked = net.TopK(scores, [100], outputs=2)[1]
    picked = net.GatherElements(scores, net.Tile(ranked, [1, 1, 20]), axis=2)
    model = net.load(picked, net.NonMaxSuppression(boxes, scores, [30], [0.3]))
    threads, results = ag.get_num_threads(), []
    try:
        for count in 1, 3:
            ag.set_num_threads(count)
            results.append([y.tobytes() for y in model.run(None, net.feeds)])
    finally:
        ag.set_num_threads(threads)
    assert results[0] == results[1]


def test_the_tail_of_a_half_precision_model():
    net = Net()
    x = net.input(1, 8, 6, 6)
    for _ in range(3):
        x = net.conv(x, 8, 8)
    y = net.CumSum(net.TopK(x, [4], outputs=2)[0], 2)
    y = net.ScatterElements(y, np.zeros((1, 8, 1, 1), "int64"), net.ReduceMax(x, [2, 3]))
    y = net.conv(net.conv(y, 8, 8), 8, 8)
    (got,), (expected,) = net.load(y, precision="float16").run(None, net.feeds), net.expected(y)
    np.testing.assert_allclose(got, expected, 0, 1e-2 * abs(expected).max())
