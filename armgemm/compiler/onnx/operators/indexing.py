"""Operators that take or give indices."""

from ... import primitives as p
from ...builder import to_axis
from ...graph import BOOL, INT64, Value
from ..lowering import Lowering, Tensor
from ..nodes import OnnxNode
from ..registry import operator
from .constants import integer, result_type

REDUCTIONS = {"reduction": ("none", "add", "mul", "max", "min", "mean")}

# ---- Gathers


@operator("Gather")
def gather(g: Lowering, node: OnnxNode, x: Value, indices: Value) -> Value:
    return g.gather(x, node.get("axis", 0), indices)


@operator("GatherElements")
def gather_elements(g: Lowering, node: OnnxNode, x: Value, indices: Value) -> Value:
    return g.gather(x, node.get("axis", 0), indices, elementwise=True)


def index_lists(g: Lowering, tuples: Value, axes: int) -> list[Value]:
    """One for each place in the tuples that lie along the last axis, which index up to `axes`."""
    count = g.known_size(tuples, to_axis(-1, tuples.rank), "the length of its index tuples")
    if count > axes:
        raise ValueError(f"its indices are tuples of {count}, but there are {axes} axes to index")
    tuples = g.indices(tuples)
    return [g.gather(tuples, -1, g.constant(place, INT64)) for place in range(count)]


def with_one_index(g: Lowering, x: Value, axis: int, tuples: Value) -> tuple[Value, list[Value]]:
    """Empty tuples pick all of `x`, as the index 0 does along a new axis."""
    return g.unsqueeze(x, [axis]), [g.full([g.shape(tuples, 0, -1)], 0, INT64)]


@operator("GatherND")
def gather_nd(g: Lowering, node: OnnxNode, x: Value, indices: Value) -> Value:
    batched = node.get("batch_dims", 0)
    if not 0 <= batched < min(x.rank, indices.rank):
        raise ValueError(f"batch_dims is {batched}, for shapes {x.shape} and {indices.shape}")
    lists = index_lists(g, indices, x.rank - batched)
    if not lists:
        x, lists = with_one_index(g, x, batched, indices)
    batches = [g.along(g.arange(g.size(x, axis)), axis, lists[0].rank) for axis in range(batched)]
    return g.gather(x, 0, *batches, *lists)


@operator("ReverseSequence")
def reverse_sequence(g: Lowering, node: OnnxNode, x: Value, lengths: Value) -> Value:
    time, batch = node.get("time_axis", 0), node.get("batch_axis", 1)
    if {time, batch} != {0, 1}:
        raise ValueError(f"time_axis and batch_axis are {time} and {batch}, but must be 0 and 1")
    ends, steps = g.along(g.indices(lengths), batch, x.rank), g.places(x, time)
    mirrored = g.map("subtract", g.map("subtract", ends, 1), steps)
    sources = g.map("where", g.map("less", steps, ends), mirrored, steps)
    return g.gather(x, time, g.broadcast(sources, [g.shape(x)]), elementwise=True)


# ---- Scatters


def scattered(
    g: Lowering, node: OnnxNode, x: Value, updates: Value, *lists: Value, elementwise: bool = False
) -> Value:
    def scatter(table: Value, values: Value, reduction: str) -> Value:
        axis = node.get("axis", 0)
        return g.scatter(table, axis, values, *lists, elementwise=elementwise, reduction=reduction)

    if node.get("reduction") != "mean":
        return scatter(x, updates, node.get("reduction", "none"))
    sums = scatter(g.widened(x), g.widened(updates), "add")
    own, added = (g.full([g.shape(each)], 1, sums.dtype) for each in (x, updates))
    counts = scatter(own, added, "add")
    if sums.dtype.kind == "i":  # the mean is rounded down, and not towards zero
        sums = g.map("subtract", sums, g.map("modulo", sums, counts))
    return g.cast(g.map("divide", sums, counts), x.dtype)


@operator("Scatter", "ScatterElements", choices=REDUCTIONS)
def scatter_elements(
    g: Lowering, node: OnnxNode, x: Value, indices: Value, updates: Value
) -> Value:
    return scattered(g, node, x, updates, indices, elementwise=True)


@operator("ScatterND", choices=REDUCTIONS)
def scatter_nd(g: Lowering, node: OnnxNode, x: Value, indices: Value, updates: Value) -> Value:
    if lists := index_lists(g, indices, x.rank):
        return scattered(g, node, x, updates, *lists)
    x, lists = with_one_index(g, x, 0, indices)
    return g.squeeze(scattered(g, node, x, updates, *lists), [0])


@operator("TensorScatter", choices={"mode": ("linear", "circular")})
def write_to_cache(
    g: Lowering, node: OnnxNode, cache: Value, updates: Value, starts: Value | None = None
) -> Value:
    axis = to_axis(node.get("axis", -2), cache.rank)
    if axis == 0:
        raise ValueError("its axis must not be that of the batch")
    size = g.size(cache, axis)
    places = g.places(updates, axis)
    if starts:
        places = g.map("add", places, g.along(g.indices(starts), 0, updates.rank))
    if node.get("mode") == "circular":
        places = g.map("modulo", places, size)
    else:
        # A negative place is to be an error, and not to count from the end.
        places = g.map("where", g.map("less", places, 0), g.map("subtract", places, size), places)
    sizes = [g.shape(cache, 0, axis), g.size(updates, axis), g.shape(cache, axis + 1)]
    return g.scatter(cache, axis, updates, g.broadcast(places, sizes), elementwise=True)


# ---- Masks


@operator("NonZero")
def nonzero(g: Lowering, node: OnnxNode, x: Value) -> Value:
    mask = g.cast(x if x.rank else g.unsqueeze(x, [0]), BOOL)
    return g.swap_last(g.counted_rows(p.NonZero(), mask))


def true_places(g: Lowering, flags: Value) -> Value:
    """The indices of the true elements of a list."""
    if flags.rank != 1:
        raise ValueError(f"its condition has shape {flags.shape}, but must be a list")
    return g.squeeze(g.counted_rows(p.NonZero(), flags), [1])


def along_axis(g: Lowering, node: OnnxNode, x: Value) -> tuple[Value, int]:
    """With no axis, the node works on all the elements as one list."""
    axis = node.get("axis")
    return (g.reshape(x, [g.count(x)]), 0) if axis is None else (x, to_axis(axis, x.rank))


@operator("Compress")
def compress(g: Lowering, node: OnnxNode, x: Value, condition: Value) -> Value:
    x, axis = along_axis(g, node, x)
    return g.gather(x, axis, true_places(g, g.slice(condition, 0, 0, g.size(x, axis))))


@operator("OneHot")
def one_hot(g: Lowering, node: OnnxNode, indices: Value, depth: Value, values: Value) -> Tensor:
    axis, count = node.get("axis", -1), integer(g, depth)
    given = g.unsqueeze(g.cast(indices, INT64), [axis])
    wanted = g.map("where", g.map("less", given, 0), g.map("add", given, count), given)
    is_hot = g.map("equal", wanted, g.along(g.arange(count), axis, given.rank))
    pair = g.reshape(values, [2])
    off, on = (g.gather(pair, 0, g.constant(place, INT64)) for place in range(2))
    return Tensor(g.map("where", is_hot, on, off), node.types[2] or values.dtype)


@operator("Hardmax")
def hardmax(g: Lowering, node: OnnxNode, x: Value) -> Value:
    """Before opset 13, it takes all the axes from its own on as one."""
    is_old = node.opset < 13
    axis = to_axis(node.get("axis", 1 if is_old else -1), x.rank)
    rows = g.reshape(x, [g.shape(x, 0, axis), g.count(x, axis)]) if is_old else x
    firsts = g.reduce("argmax", rows, [axis])
    zeros, ones = g.full([g.shape(rows)], 0, x.dtype), g.full([g.shape(firsts)], 1, x.dtype)
    return g.reshape(g.scatter(zeros, axis, ones, firsts, elementwise=True), [g.shape(x)])


def diagonal_numbers(g: Lowering, x: Value) -> Value:
    """For each place in a matrix, its column less its row."""
    return g.map("subtract", g.places(x, -1), g.places(x, -2))


@operator("Trilu")
def triangle(g: Lowering, node: OnnxNode, x: Value, k: Value | None = None) -> Value:
    sides = [integer(g, k) if k else g.sizes([0]), diagonal_numbers(g, x)]
    is_kept = g.map("less_equal", *(sides if node.get("upper", 1) else sides[::-1]))
    return g.map("where", is_kept, x, 0)


@operator("EyeLike", sets_types=True)
def eye_like(g: Lowering, node: OnnxNode, x: Value) -> Value:
    if x.rank != 2:
        raise ValueError(f"its input has shape {x.shape}, but must be a matrix")
    is_one = g.map("equal", diagonal_numbers(g, x), node.get("k", 0))
    return g.cast(is_one, result_type(node, node.types[0]))
