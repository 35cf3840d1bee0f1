"""Small .agm files that ask for far more than they seem to, or that lie about what they give."""

import numpy as np
import pytest

import armgemm as ag
from agm_fuzz.records import OPEN, Graph, Model, Node, Value, constant, write

MAX_BYTES = 2**24
BEFORE_ALLOCATING = "more bytes would take the model past max_bytes"


@pytest.fixture(autouse=True)
def small_limits():
    before = ag.get_model_limits()
    ag.set_model_limits(max_bytes=MAX_BYTES, max_operations=1e8)
    yield
    ag.set_model_limits(**before)


def ones(*shape, dtype="float32"):
    """A constant of which the file holds one element."""
    return constant(np.ones([min(size, 1) for size in shape], dtype), shape)


def integers(*values):
    return constant(np.int64(values))


def opened(rank, dtype="float32"):
    return Value(dtype, [OPEN] * rank)


def one_node(primitive, operands, results, **attributes):
    """Loads it. Those operands that are no constants are its inputs."""
    inputs = [value for value in dict.fromkeys(operands) if not value.constant]
    node = Node(primitive, attributes, operands, results)
    return ag.load(write(Model([Graph(inputs, [node], results)])))


def repeated(*shape):
    return np.broadcast_to(np.float32(1), shape)


# ---- Memory that is in no tensor


@pytest.mark.parametrize(
    ("primitive", "shape", "attributes"),
    [
        ("dense", (0, 2**26), {}),  # which has no weights, but a bias for each filter
        (
            "conv_transpose",
            (1, 1, 500, 500),
            {"stride": [500, 500], "dilation": [3, 3]},
        ),  # a phase a tap
    ],
)
def test_packed_weights_count_as_what_they_take(primitive, shape, attributes):
    assert 4 * np.prod(shape) < MAX_BYTES
    rank = len(shape)
    with pytest.raises(MemoryError, match=BEFORE_ALLOCATING):
        one_node(primitive, [opened(rank), ones(*shape)], [opened(rank)], **attributes)


def test_weights_that_are_packed_in_each_run_count():
    model = one_node("dense", [opened(2), opened(2)], [opened(2)])
    with pytest.raises(MemoryError, match=BEFORE_ALLOCATING):
        model(repeated(1, 3000), repeated(3000, 3000))
    np.testing.assert_array_equal(model(repeated(1, 3), repeated(3, 2)), [[3, 3]])


def test_the_tables_count_as_what_they_become():
    inputs = [opened(0) for _ in range(10_000)]
    contents = write(Model([Graph(inputs, [], inputs[:1])]))
    ag.set_model_limits(max_bytes=2 * len(contents))
    with pytest.raises(MemoryError, match=BEFORE_ALLOCATING):
        ag.load(contents)


def test_the_steps_of_a_plan_count():
    model = one_node("concat", [opened(1)] * 60_000, [opened(1)])
    with pytest.raises(MemoryError, match=BEFORE_ALLOCATING):
        model(repeated(1))


def test_the_taps_of_a_resize_count():
    cubic = {"axes": [0], "interpolation": ["cubic"], "antialias": [1]}
    model = one_node("resize", [opened(1), integers(1)], [opened(1)], **cubic)
    with pytest.raises(MemoryError, match=BEFORE_ALLOCATING):
        model(repeated(2**20))


def test_scratch_that_grows_with_a_row_counts():
    model = one_node("topk", [opened(1), integers(2**20)], [opened(1, "int64")])
    with pytest.raises(MemoryError, match=BEFORE_ALLOCATING):
        model(repeated(2**21))


# ---- Time that is out of proportion to the tensors


def test_a_transposed_layer_counts_the_taps_of_its_outputs():
    model = one_node("conv_transpose", [ones(1, 1, 2, 2), opened(4)], [opened(4)], dilation=[2, 2])
    with pytest.raises(ValueError, match="max_operations"):
        model(repeated(1, 2, 1, 65536))


def test_suppression_counts_each_pair_of_boxes():
    operands = [opened(3), opened(3), integers(2**62), constant(np.float32(1))]
    model = one_node("nms", operands, [opened(2, "int64"), opened(1, "int64")])
    with pytest.raises(ValueError, match="max_operations"):
        model(repeated(1, 20_000, 4), repeated(1, 1, 20_000))


@pytest.mark.parametrize(
    ("image", "attributes"),
    [
        ((1, 1, 4, 4), {"samples": [1024], "bins": [20, 20]}),
        ((1, 1, 1, 100_000), {"bins": [1, 100_000]}),
        ((1, 1, 20_000, 20_000), {"samples": [1], "function": ["max_of_pixels"]}),
    ],
)
def test_pooling_regions_counts_its_taps(image, attributes):
    operands = [opened(4), ones(1, 4), integers(0)]
    with pytest.raises(ValueError, match="max_operations"):
        one_node("roi_pool", operands, [opened(4)], **attributes)(repeated(*image))


@pytest.mark.parametrize("corner", [np.nan, -np.inf])
def test_a_region_that_is_not_finite_has_no_pixels(corner):
    """Each of its bins would be the whole image."""
    operands = [opened(4), constant(np.float32([[corner, corner, 3, 3]])), integers(0)]
    model = one_node("roi_pool", operands, [opened(4)], function=["max_of_pixels"], bins=[2, 2])
    assert not model(repeated(1, 1, 4, 4)).any()


def test_very_many_windows_are_checked_by_the_step_and_not_by_inference():
    side = 2**16
    spread = {"size": [1, 3], "dilation": [1, side], "padding": [0, 2 * side, 0, 2 * side]}
    model = one_node("pool", [Value("float32", [1, 1, 1, side - 1])], [opened(4)], **spread)
    with pytest.raises(ValueError, match="covers only padding"):
        model(repeated(1, 1, 1, side - 1))


def test_sampling_counts_its_taps():
    model = one_node("sample", [opened(5), opened(5)], [opened(5)], interpolation=["cubic"])
    with pytest.raises(ValueError, match="max_operations"):
        model(repeated(1, 1, 2, 2, 2), repeated(1, 1, 1, 2**21, 3))


def test_resizing_counts_the_image_between_its_passes():
    linear = {"axes": [0, 1], "interpolation": ["linear"], "antialias": [1]}
    model = one_node("resize", [opened(2), integers(1, 20_000)], [opened(2)], **linear)
    with pytest.raises(ValueError, match="max_operations"):
        model(repeated(20_000, 2))


def test_gathering_counts_only_what_it_picks():
    model = one_node("gather", [ones(2**30, 2), opened(1, "int64")], [opened(2)])
    np.testing.assert_array_equal(model(np.int64([5, -1, 0])), np.ones((3, 2)))


def test_branches_that_do_nothing_count():
    trip, goes_on = opened(0, "int64"), opened(0, "bool")
    branches = [Graph([], [], []) for _ in range(2000)]
    choices = [Node("if", {"branches": [i, i + 1]}, [goes_on], []) for i in range(0, 2000, 2)]
    body = Graph([trip, goes_on], choices, [goes_on])
    endless = Node("loop", {"body": [2000]}, [constant(np.int64(2**62)), constant(True)], [])
    model = ag.load(write(Model([*branches, body, Graph([], [endless], [])])))
    ag.set_model_limits(max_trips=10_000)
    with pytest.raises(ValueError, match="max_operations"):
        model()


def test_searching_a_fragmented_arena_counts():
    """Every other small tensor ends early, and leaves a gap that no later one fits."""
    count, small, large = 3000, opened(1), opened(1)

    def negated(x):
        return Node("map", {"functions": ["negate"], "operands": [0]}, [x], [opened(1)])

    first = [negated(small) for _ in range(2 * count)]
    readers = [negated(node.results[0]) for node in first]
    later = [negated(large) for _ in range(count)]
    nodes = first + readers[::2] + later + readers[1::2]
    # Planning and running the nodes themselves counts as under 2e7.
    ag.set_model_limits(max_bytes=2**28, max_operations=2.5e7)
    model = ag.load(write(Model([Graph([small, large], nodes, nodes[-1].results)])))
    with pytest.raises(ValueError, match="max_operations"):
        model(repeated(1), repeated(17))


def test_copies_that_are_not_worth_searching_for_are_made():
    """Each concat would have `x` made in place, but its first reader needs the rows adjacent."""
    given, x, flat = opened(2), opened(2), opened(1)
    negate = {"functions": ["negate"], "operands": [0]}
    concats = [Node("concat", {"axis": [1]}, [x, given], [opened(2)]) for _ in range(300)]
    nodes = [
        Node("map", negate, [given], [x]),
        Node("reshape", {}, [x, integers(8)], [flat]),
        Node("map", negate, [flat], [opened(1)]),
        *concats,
    ]
    model = ag.load(write(Model([Graph([given], nodes, [n.results[0] for n in nodes[2:]])])))
    numbers = np.arange(8, dtype="float32").reshape(2, 4)
    same, *joined = model(numbers)
    np.testing.assert_array_equal(same, numbers.flat)
    np.testing.assert_array_equal(joined, [np.hstack([-numbers, numbers])] * len(concats))


# ---- Declarations


@pytest.mark.parametrize("stride", [[1], [1, 1, 1]], ids=str)
def test_an_attribute_must_have_its_own_length(stride):
    with pytest.raises(ValueError, match=f"stride has {len(stride)} values, but must have 2"):
        one_node("conv", [opened(4), ones(1, 1, 1, 1)], [opened(4)], stride=stride)


def test_an_output_must_have_the_sizes_that_its_port_declares():
    model = one_node("softmax", [opened(1)], [Value("float32", [1000])], axes=[0])
    assert model(repeated(1000)).shape == (1000,)
    with pytest.raises(ValueError, match=r"'y0' has shape \(2,\), but .* declares the size 1000"):
        model(repeated(2))


def test_a_type_that_numpy_lacks_is_refused():
    with pytest.raises(ValueError, match="'bfloat16' needs a later armgemm"):
        one_node("transpose", [opened(0, "bfloat16")], [opened(0, "bfloat16")])


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(2, 1, 8), (2, 6), (1, 4)], "do not suit its cell"),
        ([(2, 1, 7), (2, 8), (1, 4)], "does not suit weights"),
        ([(2, 3, 8), (2, 8), (1, 4)], "a state of shape"),
        ([(2, 1, 8), (2, 8), (1, 2)], "a state of shape"),
        ([(2, 1, 8), (2, 8), (1, 4), (3,)], "the bias has shape"),
    ],
)
def test_a_cell_checks_its_shapes(shapes, message):
    with pytest.raises(ValueError, match=message):
        one_node("recur", [ones(*shape) for shape in shapes], [opened(3)])


def test_a_cells_weights_are_constant_and_count():
    with pytest.raises(ValueError, match="must be a constant"):
        one_node("recur", [opened(3), Value("float32", [2, 8]), opened(2)], [opened(3)])
    with pytest.raises(MemoryError, match="max_bytes"):
        one_node("recur", [opened(3), ones(2**12, 2**14), opened(2)], [opened(3)])
    model = one_node("recur", [opened(3), ones(256, 1024), opened(2)], [opened(3)])
    with pytest.raises(ValueError, match="max_operations"):
        model(repeated(1000, 1, 1024), repeated(1, 512))
